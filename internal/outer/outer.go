// Package outer answers what takes several solves, each warm from the last: the goals, the
// choice of parallelism, the survival of losses, and the frontier of cost and headroom.
package outer

import (
	"cmp"
	"context"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/solve/registry"
	"github.com/berth-placement/berth/model"
)

// Place returns the best plan that the options' solvers find. It ignores options.Estimator.
func Place(ctx context.Context, problem *model.Problem, options model.Options) (*model.Plan, error) {
	chain, err := registry.Choose(options)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(options.Validate(), problem.Validate()); err != nil {
		return nil, err
	}
	if options.Goal != "" && options.Goal != model.CostGoal {
		return nil, &model.InputError{Cause: "solver " + chain.String() + " does not support: --goal " + string(options.Goal)}
	}
	in, err := instance.PrepareValid(lower.TrimCounts(problem, options.From), options)
	if err != nil {
		return nil, err
	}
	result, err := chain.Solve(ctx, in, options, nil)
	if err != nil {
		return nil, err
	}
	plan := result.Plan()
	plan.Solver = chain.String()
	return plan, nil
}

// Check evaluates a plan afresh. With a nil plan it validates the problem, and returns nil.
func Check(problem *model.Problem, plan *model.Plan, options model.Options) (*model.Plan, error) {
	if plan == nil {
		_, err := instance.Prepare(problem, options)
		return nil, err
	}
	in, assignment, err := instance.ForPlan(problem, plan, options)
	if err != nil {
		return nil, err
	}
	checked := in.Plan(assignment)
	if err := in.Fault(); err != nil {
		return nil, err
	}
	return checked, nil
}
