package lns

import (
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/state"
)

// tollShare is how much of a replica's usual stake a move must gain in a repair. Without
// it, chance would scatter replicas that tie.
const tollShare = 0.01

// Repaired tells how Repair went.
type Repaired struct {
	// Damage counts the replicas that had to be placed or moved to meet the limits. It is
	// 0 if the old plan holds.
	Damage int
	// Effort is about what Repair took.
	Effort int
}

// Repair offers the old plan with what it lacks put in and its broken limits mended.
// Apart from a few passes that load and check the plan, its work is in proportion to the
// damage and to the queries that do not run.
func Repair(ctx context.Context, run *solve.Run) Repaired {
	w := alone(run)
	var load []float64
	w.together(func() { w.tables = state.NewTables(w.in); w.s = state.New(w.tables) }, func() { load = w.in.Load(w.in.Home) })
	w.together(func() { w.s.LoadUnchecked(w.in.Home, load) }, w.presolve)
	w.equip()
	w.toll = max(tollShare*w.atlas.Stake(), 1e-9*(1+math.Abs(scoreOf(w.s).cost)))
	damaged := w.broken()
	w.evictMisfits()
	w.build(ctx, w.queue())
	if !w.heal(ctx, damaged) {
		// A query that was not touched may be late.
		if w.s.Invalidate(); w.broken() {
			damaged = true
			w.heal(ctx, damaged)
		}
	}
	result := Repaired{Effort: int(w.s.Work / workPerEffort)}
	if damaged {
		result.Damage = max(1, len(w.focus))
	}
	return result
}

// heal mends the state, improves what has changed if asked, and reports whether the run
// took the result.
func (w *worker) heal(ctx context.Context, improve bool) bool {
	for _, change := range w.s.Changes() {
		w.focus = append(w.focus, change.Replica)
	}
	w.s.Forget()
	if w.mendAll(ctx, 30*workPerEffort); w.broken() {
		return false
	}
	w.focus = append(w.focus, w.s.Strays()...)
	slices.Sort(w.focus)
	if w.focus = slices.Compact(w.focus); improve {
		w.polish(ctx)
	}
	undoIdleMoves(w.s, w.toll/tollShare*float64(len(w.focus)))
	return w.run.Offer(w.s.Node)
}

// evictMisfits stops the replicas that their node could not hold even alone.
func (w *worker) evictMisfits() {
	for node := range int32(len(w.in.Nodes)) {
		if w.s.Excess(state.OverloadedNode, node) == 0 {
			continue
		}
		for _, replica := range slices.Clone(w.s.Hosted(node)) {
			if !w.in.FitsAlone(w.in.Operator(replica), node) {
				w.s.Set(replica, none)
			}
		}
	}
}

// polish looks for better nodes for the replicas in focus, taking only gains. There is a
// plan by now, so it ends at the run's deadline even if ctx does not.
func (w *worker) polish(ctx context.Context) {
	if w.run.Timed() {
		var release context.CancelFunc
		ctx, release = context.WithDeadline(ctx, w.run.Deadline)
		defer release()
	}
	replicas := float64(len(w.focus))
	effort := min(replicas/8, 5+replicas/48, float64(w.run.Options.Effort))
	kinds := [...]int{queriesMove, regionMove, pushMove, regionMove, straysMove}
	for i, end := 0, w.s.Work+int64(effort*workPerEffort); w.s.Work < end && ctx.Err() == nil; i++ {
		w.try(kinds[i%len(kinds)])
	}
}
