package columns

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve"
)

// team is annealers that improve one choice, in rounds of counted work.
type team struct {
	run       *solve.Run
	annealers []*annealer
	// best is that of the cycle under way.
	best choice
	// cost is that of the best plan of any cycle.
	cost float64
	// budget is the work for each annealer, without a deadline.
	budget float64
}

// newTeam has an annealer for each thread of a timed run, and otherwise two.
func newTeam(run *solve.Run, t *table, effortUsed int) *team {
	size := 2
	if run.Timed() {
		size = run.Options.Threads
	}
	team := &team{run: run, cost: math.Inf(1), budget: float64(run.Options.Effort-effortUsed) * workPerEffort / float64(size)}
	for i := range size {
		team.annealers = append(team.annealers, newAnnealer(t, run.Random(uint64(i)).Uint64()))
	}
	return team
}

// search starts afresh whenever a cycle stalls.
func (t *team) search(ctx context.Context) {
	for idle := 0; idle < patience; idle++ {
		before := t.cost
		if !t.cycle(ctx) {
			return
		}
		if t.cost < before {
			idle = -1
		}
	}
}

// cycle anneals all queries at once, and then regions. It reports whether it stalled
// with work left, and with no other method ahead.
func (t *team) cycle(ctx context.Context) bool {
	lead := t.annealers[0]
	start := lead.work
	sweeps := int(max(30, min(firstSweeps, firstShare*t.left()/float64(len(lead.open)*workPerTurn))))
	t.best = choice{cost: math.Inf(1)}
	t.round(func(a *annealer) { a.cool(ctx, a.whole(), sweeps) })
	first := lead.work - start
	for spent, gained := first, first; spent < 2*gained+8*first; spent = lead.work - start {
		length := min(roundEffort*workPerEffort, t.left())
		_, cost := t.run.Best()
		if behind := cost < t.cost && spent > 2*first; behind || t.best.columns == nil || length < workPerEffort || ctx.Err() != nil {
			return false
		}
		if t.round(func(a *annealer) { a.improve(ctx, int(length)) }) {
			gained = lead.work - start
		}
	}
	return true
}

// left returns the work that each annealer has left; in a timed run, an estimate.
func (t *team) left() float64 {
	if t.run.Timed() {
		return float64(time.Until(t.run.Deadline).Milliseconds()) * workPerEffort
	}
	return t.budget - float64(t.annealers[0].work)
}

// round gives every annealer a task from the best choice, merges what they find, and
// reports whether that is better.
func (t *team) round(task func(*annealer)) bool {
	parallel.For(t.run.Options.Threads, len(t.annealers), func(_, i int) {
		a := t.annealers[i]
		a.best = choice{slices.Clone(t.best.columns), t.best.cost}
		task(a)
	})
	winner := t.annealers[0]
	for _, a := range t.annealers {
		if a.best.cost < winner.best.cost {
			winner = a
		}
	}
	for _, a := range t.annealers {
		if a != winner && t.best.columns != nil {
			winner.borrow(t.best.columns, a.best.columns)
		}
	}
	better := winner.best.cost < t.best.cost-winner.negligible()
	if t.best = winner.best; better {
		plan := winner.plan(t.best.columns)
		t.cost = min(t.cost, winner.in.Evaluate(plan).Cost)
		t.run.Offer(plan)
	}
	return better
}
