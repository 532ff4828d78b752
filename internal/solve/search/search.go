// Package search is the default heuristic. It hands an instance to the first specialist engine that models
// all of it and suits its shape (quadratic, generalised, or generalised quadratic assignment, or graph
// partitioning), and any other instance to package lns. It can be stopped at any time, and proves nothing.
package search

import (
	"context"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/assign/gap"
	"github.com/berth-placement/berth/internal/solve/assign/gqap"
	"github.com/berth-placement/berth/internal/solve/assign/qap"
	"github.com/berth-placement/berth/internal/solve/lns"
	"github.com/berth-placement/berth/internal/solve/multilevel"
)

// Support is the whole model, since lns takes what no specialist does.
var Support = lns.Support

// specialists are tried in order. Each supports only instances that it models exactly.
var specialists = []struct {
	supports func(*instance.Instance) bool
	solve    solve.Method
}{
	{qap.Supports, qap.Solve},
	{gap.Supports, gap.Solve},
	{gqap.Supports, gqap.Solve},
	{multilevel.Supports, multilevel.Solve},
}

// Solve is a solve.Method.
func Solve(ctx context.Context, run *solve.Run) error {
	if !hasOldPlan(run.Instance) {
		return dispatch(ctx, run)
	}
	share := 1.0
	if run.Timed() {
		const undoSeconds = 400e-9 // the seconds that UndoIdleMoves takes for each replica
		share -= min(0.5, undoSeconds*float64(run.Instance.Replicas())/max(time.Until(run.Deadline).Seconds(), 1e-9))
	}
	ctx, part, release := run.Part(ctx, share)
	defer release()
	defer lns.UndoIdleMoves(run)
	return dispatch(ctx, part)
}

func dispatch(ctx context.Context, run *solve.Run) error {
	// If a specialist fails, lns may yet find a plan, and otherwise says
	// what is in the way.
	if engine := specialist(run.Instance); engine != nil {
		err := engine(ctx, run)
		if best, _ := run.Best(); best != nil || err != nil {
			return err
		}
	}
	return lns.Improve(ctx, run, warmStart(ctx, run))
}

// specialist returns the engine that suits an instance, or nil.
func specialist(in *instance.Instance) solve.Method {
	for _, engine := range specialists {
		if engine.supports(in) {
			return engine.solve
		}
	}
	return nil
}

func hasOldPlan(in *instance.Instance) bool {
	return in.Home.Runs(instance.Span{End: int32(in.Replicas())})
}
