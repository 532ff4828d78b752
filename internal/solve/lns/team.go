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

// tinyReplicas is the size below which a cycle takes only a few dozen moves.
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

// team is workers on one assignment. The first one's copy is the true one.
type team struct {
	*search
	workers []*worker
	best    record
	// news tells the other workers what to copy at the start of a round.
	news []state.Change

	// A cycle cools from hot to cold. Small instances have time for many.
	cycles     int
	cycleStart float64 // the run's progress
	cycleWork  int64
	// heat is the temperature as a share of a typical move's loss.
	heat float64
	// thrift is the share of its price at which capacity left free counts as a gain. It
	// lets a move that frees scarce room pass before another has used that room.
	thrift float64
	// roundWork is each worker's work in a round, and workLeft what is left of all of theirs.
	roundWork, longestRound int64
	workLeft                atomic.Int64
}

// record is the best assignment so far, kept up by copying only what changed.
type record struct {
	score
	nodes instance.Assignment
	// fresh says that the run has not seen it yet.
	fresh   bool
	changed []int32
	isStale []bool
}

func (r *record) touch(replica int32) {
	if !r.isStale[replica] {
		r.isStale[replica], r.changed = true, append(r.changed, replica)
	}
}

// settle makes a state's changes final, and records it if it is the best.
func (r *record) settle(s *state.State) {
	for _, change := range s.Changes() {
		r.touch(change.Replica)
	}
	s.Forget()
	if now := scoreOf(s); now.better(r.score) {
		for _, replica := range r.changed {
			r.nodes[replica], r.isStale[replica] = s.Node[replica], false
		}
		r.score, r.changed, r.fresh = now, r.changed[:0], true
	}
}

func (t *team) lead() *worker { return t.workers[0] }

func (t *team) pooled() bool { return t.run.Timed() && len(t.workers) > 1 }

// begin builds the first assignment, around a start.
func (t *team) begin(ctx context.Context, start instance.Assignment) {
	t.best = record{score: score{inf, inf}, nodes: t.in.Empty(), isStale: make([]bool, t.in.Replicas())}
	t.roundWork = workPerEffort / 4
	t.lead().adopt(start)
	whole := t.lead().build(ctx, t.buildTogether(ctx, t.lead().queue()))
	t.best.settle(t.lead().s)
	t.best.fresh = whole
}

// prepare sets the temperature for a round, given the share of the run that is
// done and the team's work in all of it.
func (t *team) prepare(ctx context.Context, progress, budget float64) {
	const (
		hot, cold = 0.11, 0.008
		// A cycle gains little from more effort than the replicas squared, over this.
		cycleDivisor = 60
		fewestRounds = 30
	)
	replicas := float64(t.in.Replicas())
	done := max(float64(t.cycleWork)/(replicas*replicas*workPerEffort/cycleDivisor), (progress-t.cycleStart)/(1-t.cycleStart))
	if done >= 1 {
		t.cycles, t.cycleStart, t.cycleWork, done = t.cycles+1, progress, 0, 0
		t.startOver(ctx)
	}
	// With little work for each replica, there is no time to repay a loss.
	patience := min(1, budget/replicas/workPerEffort)
	t.longestRound = workPerEffort * int64(max(1, min(8, t.in.Replicas()/100)))
	if len(t.workers) > 1 && !t.pooled() {
		// A round that is not pooled ends with a wait of about a move, so it had better be long.
		t.longestRound = max(t.longestRound, int64(min(24*workPerEffort, budget/float64(len(t.workers))/fewestRounds)))
	}
	t.workLeft.Store(t.roundWork * int64(len(t.workers)))
	t.thrift = patience * (1 - done)
	t.heat = patience * hot * math.Pow(cold/hot, done)
}

// startOver begins a cycle, in turn from nothing and from the best assignment. A tiny
// instance can also afford a random start, which reaches what no greedy one does.
func (t *team) startOver(ctx context.Context) {
	start, s := t.best.nodes, t.lead().s
	switch {
	case t.in.Replicas() < tinyReplicas && t.cycles%4 != 1:
		for id := range t.in.Operators {
			op := &t.in.Operators[id]
			t.lead().scatter(op, op.Optional && t.lead().chance(0.3))
		}
		start = s.Node
	case t.cycles%2 == 1:
		start = t.in.Empty()
	}
	t.lead().adopt(start)
	waiting := t.lead().shuffled(t.lead().lineUp())
	t.lead().vary()
	t.lead().planner.Noise *= 10 * t.lead().random.Float64()
	t.lead().build(ctx, waiting)
	t.best.settle(s)
	t.news = t.news[:0]
	for replica, node := range s.Node {
		t.news = append(t.news, state.Change{Replica: int32(replica), To: node})
	}
}

// gather has the lead replay what the others of a crew have logged, and makes news of the
// outcome. It returns how many moves it tried, and a replica of each that no longer held.
func (t *team) gather(crew []*worker) (tried int, lost []int32) {
	lead := t.lead()
	for _, w := range crew[1:] {
		first := 0
		for _, m := range w.log.moves {
			if tried++; !lead.replay(w.log.changes[first:m.end], m.allowance) {
				lost = append(lost, w.log.changes[first].Replica)
			}
			first = m.end
		}
	}
	t.news = t.news[:0]
	for _, w := range crew {
		for _, change := range w.log.changes {
			t.news = append(t.news, state.Change{Replica: change.Replica, To: lead.s.Node[change.Replica]})
		}
		w.log.changes, w.log.moves = w.log.changes[:0], w.log.moves[:0]
	}
	return tried, lost
}

// merge ends a round, and returns the work that it took.
func (t *team) merge() (work int64) {
	tried, lost := t.gather(t.workers)
	for _, w := range t.workers {
		work, w.s.Work = work+w.s.Work, 0
	}
	// Longer rounds wait less for each other, but lose more moves to collisions.
	if 3*len(lost) > tried {
		t.roundWork = max(t.roundWork*7/8, workPerEffort/2)
	} else {
		t.roundWork = min(t.roundWork*9/8, t.longestRound)
	}
	if t.in.Replicas() < tinyReplicas {
		t.roundWork = workPerEffort / 4
	}
	t.cycleWork += work
	return work
}
