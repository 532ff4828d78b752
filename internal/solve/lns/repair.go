package lns

import (
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/state"
)

// movePenaltyShare is how much of a replica's usual spread of costs a move must gain in a repair. Without
// it, chance would move replicas that tie.
const movePenaltyShare = 0.01

// RepairResult tells how Repair went.
type RepairResult struct {
	// Displaced counts the replicas that had to be placed or moved to meet the limits. It is
	// 0 if the old plan holds.
	Displaced int
	// Effort is about what Repair took.
	Effort int
}

// Repair offers the old plan with what it lacks put in and its broken limits restored. Apart from a few
// passes that load and check the plan, its work is in proportion to the displaced replicas and to the
// queries that do not run.
func Repair(ctx context.Context, run *solve.Run) RepairResult {
	w := singleWorker(run)
	var load []float64
	w.inParallel(w.initState, func() { load = w.in.Load(w.in.Home) })
	w.inParallel(func() { w.s.LoadUnchecked(w.in.Home, load) }, w.buildIndexes)
	w.initPlanner()
	w.movePenalty = max(movePenaltyShare*w.neighbours.CostSpread(), 1e-9*(1+math.Abs(scoreOf(w.s).cost)))
	damaged := w.infeasible()
	w.removeOversized()
	w.build(ctx, w.insertionOrder())
	if !w.finishRepair(ctx, damaged) {
		// A query that was not touched may be late.
		w.s.Invalidate()
		if w.infeasible() {
			damaged = true
			w.finishRepair(ctx, damaged)
		}
	}
	result := RepairResult{Effort: int(w.s.Work / workPerEffort)}
	if damaged {
		result.Displaced = max(1, len(w.focus))
	}
	return result
}

// finishRepair makes the state feasible, improves what has changed if asked, and reports whether the run
// took the result.
func (w *worker) finishRepair(ctx context.Context, improve bool) bool {
	for _, change := range w.s.Changes() {
		w.focus = append(w.focus, change.Replica)
	}
	w.s.Forget()
	w.restoreFeasibility(ctx, 30*workPerEffort)
	if w.infeasible() {
		return false
	}
	w.focus = append(w.focus, w.s.Moved()...)
	slices.Sort(w.focus)
	w.focus = slices.Compact(w.focus)
	if improve {
		w.improveFocus(ctx)
	}
	undoIdleMoves(w.s, w.movePenalty/movePenaltyShare*float64(len(w.focus)))
	return w.run.Offer(w.s.Node)
}

// removeOversized stops the replicas that their node could not hold even alone.
func (w *worker) removeOversized() {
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

// improveFocus looks for better nodes for the replicas in focus, taking only gains. There is a
// plan by now, so it ends at the run's deadline even if ctx does not.
func (w *worker) improveFocus(ctx context.Context) {
	if w.run.Timed() {
		var release context.CancelFunc
		ctx, release = context.WithDeadline(ctx, w.run.Deadline)
		defer release()
	}
	replicas := float64(len(w.focus))
	effort := min(replicas/8, 5+replicas/48, float64(w.run.Options.Effort))
	kinds := [...]int{queriesStep, regionStep, ejectStep, regionStep, movedStep}
	for i, end := 0, w.s.Work+int64(effort*workPerEffort); w.s.Work < end && ctx.Err() == nil; i++ {
		w.try(kinds[i%len(kinds)])
	}
}
