package registry

import (
	"context"
	"fmt"
	"math"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/cause"
	"github.com/berth-placement/berth/internal/solve/lns"
	"github.com/berth-placement/berth/internal/solve/symmetry"
	"github.com/berth-placement/berth/model"
)

// Solve returns the cheapest plan that the chain finds for an instance. The instance, and
// not the options, gives the scale, the headroom and the old plan. warm, if it is not nil, is
// an assignment to start from, which may break limits or lack replicas.
func (c Chain) Solve(ctx context.Context, in *instance.Instance, options model.Options, warm instance.Assignment) (solve.Result, error) {
	lowered, err := in.Lower()
	if err != nil {
		return solve.Result{}, err
	}
	if err := c.refuse(lowered.Instance); err != nil {
		return solve.Result{}, err
	}
	options.Scale, options.Headroom, options.Goal = 0, 0, ""
	if lowered.From != nil {
		options.From = lowered.From
	}
	runCtx, run := solve.Start(ctx, lowered.Instance, options)
	defer run.Stop()
	if warm != nil && !run.Offer(lowered.Project(warm)) {
		repair(runCtx, run, lowered.Project(warm))
	}
	repairedOnly := c[0].firstPlan != nil && !run.Feasible() && c[0].firstPlan(ctx, run)
	if repairedOnly {
		c = c[1:]
	}
	var causes []string
	if !run.Feasible() {
		causes = cause.FindLowered(lowered)
	}
	if len(causes) > 0 {
		run.Raise(math.Inf(1))
	} else if err := c.run(runCtx, run); err != nil {
		return solve.Result{}, err
	}
	result := run.Result()
	if result.Exists() && result.Evaluation.Moves > 0 && (!repairedOnly || len(c) > 0) { // a repair moves only what is in the way
		run.Offer(symmetry.Match(lowered.Instance, result.Assignment))
		if result = run.Result(); !repairedOnly {
			result = spareMoves(ctx, result, options)
		}
	}
	result = result.Lift(lowered)
	result.Causes = append(causes, result.Causes...)
	if len(result.Causes) > 0 && in.MinHeadroom != 1 {
		result.Notes = append(result.Notes, fmt.Sprintf("loads are given at %s times the stated rates", amount.Number(in.MinHeadroom)))
	}
	if result.Exists() {
		result.Causes = cause.Rejections(in, result.Assignment)
	}
	result.Elapsed = run.Elapsed()
	return result, in.Fault()
}

// run gives each solver an equal share of the time that is left, or the whole effort.
func (c Chain) run(ctx context.Context, run *solve.Run) error {
	for i := 0; i < len(c) && !run.Settled(); i++ {
		share := 1.0
		if run.Timed() {
			share /= float64(len(c) - i)
		}
		partCtx, part, release := run.Part(ctx, share)
		err := c[i].solve(partCtx, part)
		release()
		if err != nil {
			return err
		}
	}
	return nil
}

// repair offers a run an assignment with its broken limits restored, if that is quickly done.
func repair(ctx context.Context, run *solve.Run, a instance.Assignment) {
	const fewReplicas = 60 // under which a solver finds a plan sooner than a repair gives up
	if len(a) < fewReplicas || len(cause.Find(run.Instance)) > 0 {
		return
	}
	from := *run.Instance
	from.Home, from.MaxMoves = a, math.MaxInt
	repairCtx, repairRun := solve.Start(ctx, &from, model.Options{Seed: run.Options.Seed, Threads: run.Options.Threads, Effort: run.Options.Effort})
	defer repairRun.Stop()
	lns.Repair(repairCtx, repairRun)
	if repaired, _ := repairRun.Best(); repaired != nil {
		run.Offer(repaired)
	}
}
