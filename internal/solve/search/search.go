// Package search is the default solver: an anytime heuristic that picks an engine
// by the structure of the instance.
package search

import (
	"context"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/search/gap"
	"github.com/berth-placement/berth/internal/solve/search/general"
	"github.com/berth-placement/berth/internal/solve/search/gqap"
	"github.com/berth-placement/berth/internal/solve/search/multilevel"
	"github.com/berth-placement/berth/internal/solve/search/qap"
)

// specialists are tried in order. Each suits only instances that it models whole.
var specialists = []struct {
	suits func(*instance.Instance) bool
	solve solve.Method
}{
	{qap.Suits, qap.Solve},
	{gap.Suits, gap.Solve},
	{gqap.Suits, gqap.Solve},
	{multilevel.Suits, multilevel.Solve},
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
	defer general.StayHome(run)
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
	return general.Improve(ctx, run, outline(ctx, run))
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
