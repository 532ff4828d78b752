package columns

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve"
)

// pool is annealers that improve one selection, in rounds of counted work.
type pool struct {
	run       *solve.Run
	annealers []*annealer
	// best is that of the cycle under way.
	best selection
	// cost is that of the best plan of any cycle.
	cost float64
	// budget is the work for each annealer, without a deadline.
	budget float64
}

// newPool has an annealer for each thread of a timed run, and otherwise two.
func newPool(run *solve.Run, t *table, effortUsed int) *pool {
	size := 2
	if run.Timed() {
		size = run.Options.Threads
	}
	p := &pool{run: run, cost: math.Inf(1), budget: float64(run.Options.Effort-effortUsed) * workPerEffort / float64(size)}
	for i := range size {
		p.annealers = append(p.annealers, newAnnealer(t, run.Random(uint64(i)).Uint64()))
	}
	return p
}

// search starts afresh whenever a cycle stalls.
func (p *pool) search(ctx context.Context) {
	for idle := 0; idle < patience; idle++ {
		before := p.cost
		if !p.cycle(ctx) {
			return
		}
		if p.cost < before {
			idle = -1
		}
	}
}

// cycle anneals all queries at once, and then regions. It reports true if the regions have stalled,
// and false if the work is used or another method's plan stays ahead.
func (p *pool) cycle(ctx context.Context) bool {
	// A cycle may stay behind another method's plan for trial times the first anneal's work. It has
	// stalled after twice the work up to its last gain, plus grace times the first anneal's.
	const trial, grace, fewestSweeps = 2, 8, 30
	leader := p.annealers[0]
	start := leader.work
	sweeps := int(max(fewestSweeps, min(firstSweeps, firstShare*p.left()/float64(len(leader.undecided)*workPerTurn))))
	p.best = selection{cost: math.Inf(1)}
	p.round(func(a *annealer) { a.anneal(ctx, a.whole(), sweeps) })
	first := leader.work - start
	for spent, gained := first, first; spent < 2*gained+grace*first; spent = leader.work - start {
		length := min(roundEffort*workPerEffort, p.left())
		_, cost := p.run.Best()
		if behind := cost < p.cost && spent > trial*first; behind || p.best.columns == nil || length < workPerEffort || ctx.Err() != nil {
			return false
		}
		if p.round(func(a *annealer) { a.improve(ctx, int(length)) }) {
			gained = leader.work - start
		}
	}
	return true
}

// left returns the work that each annealer has left; in a timed run, an estimate.
func (p *pool) left() float64 {
	if p.run.Timed() {
		return float64(time.Until(p.run.Deadline).Milliseconds()) * workPerEffort
	}
	return p.budget - float64(p.annealers[0].work)
}

// round gives every annealer a task from the best selection, merges what they find, and
// reports whether that is better.
func (p *pool) round(task func(*annealer)) bool {
	parallel.For(p.run.Options.Threads, len(p.annealers), func(_, i int) {
		a := p.annealers[i]
		a.best = selection{slices.Clone(p.best.columns), p.best.cost}
		task(a)
	})
	winner := p.annealers[0]
	for _, a := range p.annealers {
		if a.best.cost < winner.best.cost {
			winner = a
		}
	}
	for _, a := range p.annealers {
		if a != winner && p.best.columns != nil {
			winner.mergeChanges(p.best.columns, a.best.columns)
		}
	}
	better := winner.best.cost < p.best.cost-winner.negligible()
	p.best = winner.best
	if better {
		plan := winner.plan(p.best.columns)
		p.cost = min(p.cost, winner.in.Evaluate(plan).Cost)
		p.run.Offer(plan)
	}
	return better
}
