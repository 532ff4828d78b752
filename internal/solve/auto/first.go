package auto

import (
	"context"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/counts"
	"github.com/berth-placement/berth/internal/solve/search"
)

const (
	// countsFirstPlan is about the time for each replica that a first plan on counts takes.
	countsFirstPlan = 6 * time.Microsecond
	// A deadline within hurried times that may end the search on counts before it has a plan.
	hurried = 4
	// firstPlanReplicasPerEffort gives that plan the work to repair a few overloads.
	firstPlanReplicasPerEffort = 500
)

// FirstPlan is search.FirstPlan, except under a short deadline on an instance that counts lead on.
// They then give the first plan, as a greedy one is far dearer there and often breaks a spread.
func FirstPlan(ctx context.Context, run *solve.Run) (enough bool) {
	in := run.Instance
	needed, left := countsFirstPlan*time.Duration(in.Replicas()), time.Until(run.Deadline)
	if !run.Timed() || left > hurried*needed || needed > left+search.Grace ||
		in.Home.Runs(instance.Span{End: int32(in.Replicas())}) || counts.RoleIn(in) != counts.Leads {
		return search.FirstPlan(ctx, run)
	}
	graceCtx, release := context.WithDeadline(ctx, run.Deadline.Add(search.Grace))
	defer release()
	quick := *run
	quick.Deadline, quick.Options.Effort = time.Time{}, 1+in.Replicas()/firstPlanReplicasPerEffort
	_ = counts.Solve(graceCtx, &quick) // it has no errors
	if !run.Feasible() {
		return search.FirstPlan(ctx, run)
	}
	return time.Until(run.Deadline) < needed
}
