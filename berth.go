// Package berth decides which operator of a stream query runs on which machine.
//
// [Load] reads a problem, [Place] solves it, [Market] also sets payments, and
// [Check] evaluates a plan. The types that they take and return are in package
// model. A fault in the input is a *[model.InputError]; finding no feasible plan
// is not an error, but a plan whose status says so.
package berth

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/cause"
	"github.com/berth-placement/berth/model"
)

// Load reads YAML or JSON files, the files in folders, or standard input for
// "-", merges them into one problem and validates it.
func Load(paths ...string) (*model.Problem, error) {
	problem, err := format.Load(os.Stdin, paths...)
	if err != nil {
		return nil, err
	}
	if err := problem.Validate(); err != nil {
		return nil, err
	}
	return problem, nil
}

// LoadPlan reads a plan from a YAML or JSON file, or standard input for "-".
func LoadPlan(path string) (*model.Plan, error) { return format.ReadPlan(os.Stdin, path) }

// Place returns the best plan that it finds. If ctx ends first, it returns the
// best so far. The problem is not changed.
func Place(ctx context.Context, problem *model.Problem, options model.Options) (*model.Plan, error) {
	names, methods, err := chooseSolvers(options)
	if err != nil {
		return nil, err
	}
	in, err := compile(ctx, problem, options)
	if err != nil {
		return nil, err
	}
	ctx, run := solve.Start(ctx, in, options)
	defer run.Stop()
	plan, err := cause.Solve(ctx, run, func(ctx context.Context, run *solve.Run) error { return runChain(ctx, run, methods) })
	if err != nil {
		return nil, err
	}
	if err := in.Fault(); err != nil {
		return nil, err
	}
	plan.Solver = strings.Join(names, ",")
	return plan, nil
}

// runChain gives each method an equal share of the time that is left, or the
// whole effort.
func runChain(ctx context.Context, run *solve.Run, methods []solve.Method) error {
	for i, method := range methods {
		if run.Settled() {
			break
		}
		share := 1.0
		if run.Timed() {
			share /= float64(len(methods) - i)
		}
		partCtx, part, release := run.Part(ctx, share)
		err := method(partCtx, part)
		release()
		if err != nil {
			return err
		}
	}
	return nil
}

// Check evaluates a plan's placement afresh, with the status Feasible or
// Violated. With a nil plan it validates the problem and returns a nil plan. Of
// the options it reads Estimator, From and MaxMoves.
func Check(ctx context.Context, problem *model.Problem, plan *model.Plan, options model.Options) (*model.Plan, error) {
	in, err := compile(ctx, problem, options)
	if err != nil || plan == nil {
		return nil, err
	}
	assignment, err := in.Assignment(plan)
	if err != nil {
		return nil, err
	}
	checked := in.Plan(assignment)
	if err := in.Fault(); err != nil {
		return nil, err
	}
	return checked, nil
}

// compile checks the options, runs the estimator and builds the instance.
func compile(ctx context.Context, problem *model.Problem, options model.Options) (*instance.Instance, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	if problem == nil {
		return nil, &model.InputError{Cause: "no problem was given"}
	}
	if options.Estimator != nil {
		problem = problem.Clone()
		if err := options.Estimator.Estimate(ctx, problem); err != nil {
			return nil, fmt.Errorf("estimator: %w", err)
		}
	}
	in, err := instance.Compile(problem)
	if err != nil {
		return nil, err
	}
	return in.Replacing(options.From, options.MaxMoves), nil
}
