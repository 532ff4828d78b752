package lns

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
)

var inf = math.Inf(1)

// score ranks assignments: by excess first, then by cost.
type score struct{ cost, excess float64 }

// tinyReplicas is the size below which a cycle takes only a few dozen steps.
const tinyReplicas = 12

// sameExcess is the difference in excess that is put down to rounding.
const sameExcess = 1e-7

func scoreOf(s *state.State) score {
	cost, excess := s.Score()
	return score{cost, excess}
}

func (a score) better(b score) bool {
	if math.Abs(a.excess-b.excess) > sameExcess {
		return a.excess < b.excess
	}
	return a.cost < b.cost-1e-12*math.Abs(b.cost)
}

// pool is the workers that improve one assignment. The first is the primary, whose copy is the true one.
type pool struct {
	*search
	workers []*worker
	best    incumbent
	// updates lists what the other workers must copy from the primary at the start of a round.
	updates []state.Change

	// A cycle cools from hot to cold. Small instances have time for many.
	cycles     int
	cycleStart float64 // the run's progress
	cycleWork  int64
	// relativeTemperature is the temperature as a share of a typical step's loss.
	relativeTemperature float64
	// priceWeight is the share of its dual price at which capacity left free counts as a gain. It lets a
	// step that frees scarce room be accepted before another has used that room.
	priceWeight float64
	// roundWork is each worker's work in a round, and workLeft what is left of all of theirs.
	roundWork, longestRound int64
	workLeft                atomic.Int64
}

// incumbent is the best assignment so far, kept up by copying only what changed.
type incumbent struct {
	score
	nodes instance.Assignment
	// unoffered says that the run has not seen it yet.
	unoffered bool
	changed   []int32
	isStale   []bool
}

func (r *incumbent) touch(replica int32) {
	if !r.isStale[replica] {
		r.isStale[replica], r.changed = true, append(r.changed, replica)
	}
}

// commit makes a state's changes final, and records the state if it is the best.
func (r *incumbent) commit(s *state.State) {
	for _, change := range s.Changes() {
		r.touch(change.Replica)
	}
	s.Forget()
	if now := scoreOf(s); now.better(r.score) {
		for _, replica := range r.changed {
			r.nodes[replica], r.isStale[replica] = s.Node[replica], false
		}
		r.score, r.changed, r.unoffered = now, r.changed[:0], true
	}
}

func (p *pool) primary() *worker { return p.workers[0] }

// sharesWork reports whether the workers draw on one count of work in a round, so that none waits for
// another. That is not reproducible, so only a timed run does it.
func (p *pool) sharesWork() bool { return p.run.Timed() && len(p.workers) > 1 }

// construct builds the first assignment, around a start.
func (p *pool) construct(ctx context.Context, start instance.Assignment) {
	p.best = incumbent{score: score{inf, inf}, nodes: p.in.Empty(), isStale: make([]bool, p.in.Replicas())}
	p.roundWork = workPerEffort / 4
	p.primary().setAll(start)
	whole := p.primary().build(ctx, p.buildInParallel(ctx, p.primary().insertionOrder()))
	p.best.commit(p.primary().s)
	p.best.unoffered = whole
}

// beginRound sets the temperature for a round, given the share of the run that is done and the pool's work
// in all of it. It restarts the search if a cooling cycle has ended.
func (p *pool) beginRound(ctx context.Context, progress, budget float64) {
	const (
		// The first and last temperatures, as shares of a typical loss: at first small losses are
		// accepted, at last hardly any.
		hot, cold = 0.11, 0.008
		// A cycle gains little from more effort than the replicas squared, over this.
		cycleDivisor = 60
		// With fewer rounds the temperature would fall in jumps.
		fewestRounds = 30
	)
	replicas := float64(p.in.Replicas())
	done := max(float64(p.cycleWork)/(replicas*replicas*workPerEffort/cycleDivisor), (progress-p.cycleStart)/(1-p.cycleStart))
	if done >= 1 {
		p.cycles, p.cycleStart, p.cycleWork, done = p.cycles+1, progress, 0, 0
		p.restart(ctx)
	}
	// With little work for each replica, there is no time to repay a loss.
	tolerance := min(1, budget/replicas/workPerEffort)
	p.longestRound = workPerEffort * int64(max(1, min(8, p.in.Replicas()/100)))
	if len(p.workers) > 1 && !p.sharesWork() {
		// A round of fixed shares ends with a wait of about a step, so it had better be long.
		p.longestRound = max(p.longestRound, int64(min(24*workPerEffort, budget/float64(len(p.workers))/fewestRounds)))
	}
	p.workLeft.Store(p.roundWork * int64(len(p.workers)))
	p.priceWeight = tolerance * (1 - done)
	p.relativeTemperature = tolerance * hot * math.Pow(cold/hot, done)
}

// restart begins a cycle, in turn from nothing and from the best assignment. A tiny instance can also
// afford a random start, which reaches what no greedy one does.
func (p *pool) restart(ctx context.Context) {
	start, s := p.best.nodes, p.primary().s
	switch {
	case p.in.Replicas() < tinyReplicas && p.cycles%4 != 1:
		for id := range p.in.Operators {
			op := &p.in.Operators[id]
			p.primary().placeRandomly(op, op.Optional && p.primary().chance(0.3))
		}
		start = s.Node
	case p.cycles%2 == 1:
		start = p.in.Empty()
	}
	p.primary().setAll(start)
	waiting := p.primary().shuffled(p.primary().unplacedQueries())
	p.primary().drawStyle()
	p.primary().planner.Noise *= 10 * p.primary().random.Float64()
	p.primary().build(ctx, waiting)
	p.best.commit(s)
	p.updates = p.updates[:0]
	for replica, node := range s.Node {
		p.updates = append(p.updates, state.Change{Replica: int32(replica), To: node})
	}
}

// replayLogs has the primary replay the steps that the other workers logged, and lists the outcome in
// p.updates. It returns how many steps it tried, and a replica of each that no longer applied.
func (p *pool) replayLogs(workers []*worker) (tried int, lost []int32) {
	primary := p.primary()
	for _, w := range workers[1:] {
		first := 0
		for _, m := range w.log.steps {
			tried++
			if !primary.replay(w.log.changes[first:m.end], m.allowance) {
				lost = append(lost, w.log.changes[first].Replica)
			}
			first = m.end
		}
	}
	p.updates = p.updates[:0]
	for _, w := range workers {
		for _, change := range w.log.changes {
			p.updates = append(p.updates, state.Change{Replica: change.Replica, To: primary.s.Node[change.Replica]})
		}
		w.log.changes, w.log.steps = w.log.changes[:0], w.log.steps[:0]
	}
	return tried, lost
}

// endRound merges the workers' steps, adapts the length of a round, and returns the work that it took.
func (p *pool) endRound() (work int64) {
	tried, lost := p.replayLogs(p.workers)
	for _, w := range p.workers {
		work, w.s.Work = work+w.s.Work, 0
	}
	// Longer rounds wait less for each other, but lose more steps to collisions.
	if 3*len(lost) > tried {
		p.roundWork = max(p.roundWork*7/8, workPerEffort/2)
	} else {
		p.roundWork = min(p.roundWork*9/8, p.longestRound)
	}
	if p.in.Replicas() < tinyReplicas {
		p.roundWork = workPerEffort / 4
	}
	p.cycleWork += work
	return work
}
