package search

import (
	"context"
	"time"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/lns"
)

const (
	// Below fewReplicas any solver has a plan within a moment.
	fewReplicas = 120
	// From manyReplicas a search of the whole problem is a wait, and would move many of them.
	manyReplicas = 5000
	// Grace is how long past the deadline a first plan is still better than none.
	Grace = 250 * time.Millisecond
)

// FirstPlan gives a run its first plan, before anything is spent on prices or bounds: the old
// plan repaired, or else a greedy plan. It reports whether that plan is all that a search should
// do. ctx must not end at the run's deadline.
func FirstPlan(ctx context.Context, run *solve.Run) (enough bool) {
	in := run.Instance
	if in.Replicas() < fewReplicas {
		return false
	}
	if run.Timed() {
		var release context.CancelFunc
		ctx, release = context.WithDeadline(ctx, run.Deadline.Add(Grace))
		defer release()
	}
	// setUp is how many times as long as the first plan a search must have, to gain anything.
	large, setUp := in.Replicas() >= manyReplicas, 1.0
	streams := len(in.Streams) + len(in.StreamTerms)
	switch {
	case hasOldPlan(in):
		if specialist(in) != nil {
			return false
		}
		repaired := lns.Repair(ctx, run)
		if repaired.Displaced > in.Replicas()/10 && in.MaxMoves > 0 {
			break // much of the plan was built without prices, and is no better than a greedy plan
		}
		setUp = 5
		changed := repaired.Displaced > 0 || in.MaxMoves == 0
		enough = changed && (run.Unprompted || !run.Timed() && repaired.Effort >= run.Options.Effort)
	// Without a deadline, a large greedy plan would only delay the result. Meshes and dense
	// traffic are left to engines with first passes of their own.
	case (run.Timed() || !large) && streams > 0 && 4*streams <= 5*len(in.Operators):
		lns.Greedy(ctx, run)
	}
	late := run.Timed() && time.Until(run.Deadline).Seconds() < setUp*run.Elapsed().Seconds()
	return run.Feasible() && (large && (enough || late) || ctx.Err() != nil)
}
