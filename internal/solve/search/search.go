// Package search is the default solver: an anytime heuristic that picks an engine
// by the structure of the instance.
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

// specialists are tried in order. Each suits only instances that it models whole.
var specialists = []struct {
	suits func(*instance.Instance) bool
	solve solve.Method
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
		const homeward = 400e-9 // the seconds that StayHome takes for each replica
		share -= min(0.5, homeward*float64(run.Instance.Replicas())/max(time.Until(run.Deadline).Seconds(), 1e-9))
	}
	ctx, part, release := run.Part(ctx, share)
	defer release()
	defer lns.StayHome(run)
	return dispatch(ctx, part)
}

func dispatch(ctx context.Context, run *solve.Run) error {
	// If a specialist fails, the general engine may yet find a plan, and otherwise says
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
		if engine.suits(in) {
			return engine.solve
		}
	}
	return nil
}

func hasOldPlan(in *instance.Instance) bool {
	return in.Home.Runs(instance.Span{End: int32(in.Replicas())})
}
