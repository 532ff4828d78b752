// Package berth decides which operator of a stream query runs on which machine.
//
// [Load] reads a problem, [Place] solves it, [Market] also sets payments, and
// [Check] evaluates a plan. The types that they take and return are in package
// model. A fault in the input is a *[model.InputError]; finding no feasible plan
// is not an error, but a plan whose status says so. The functions may be called from
// several goroutines, also on one problem.
//
// Later releases keep the names that the manual shows (docs/library.md). They may add
// fields, solvers and constants, so write struct literals with their field names.
package berth

import (
	"context"
	"fmt"
	"os"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/outer"
	"github.com/berth-placement/berth/internal/solve/registry"
	"github.com/berth-placement/berth/model"
)

// Load reads YAML or JSON files, the files in folders, or standard input for
// "-", merges them into one problem and validates it.
func Load(paths ...string) (*model.Problem, error) {
	if len(paths) == 0 {
		return nil, &model.InputError{Cause: "no file was given"}
	}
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
// best so far, and no error. The plan holds a placement only if its Status is
// Usable. The problem is not changed.
func Place(ctx context.Context, problem *model.Problem, options model.Options) (*model.Plan, error) {
	problem, err := estimate(ctx, problem, options)
	if err != nil {
		return nil, err
	}
	return outer.Place(ctx, problem, options)
}

// Solvers returns the sorted names of the built-in solvers.
func Solvers() []string { return registry.Names() }

// Check evaluates a plan's placement afresh, with the status Feasible or
// Violated. With a nil plan it validates the problem and returns a nil plan. Of
// the options it reads Estimator, Scale, Headroom, Goal, From and MaxMoves.
func Check(ctx context.Context, problem *model.Problem, plan *model.Plan, options model.Options) (*model.Plan, error) {
	problem, err := estimate(ctx, problem, options)
	if err != nil {
		return nil, err
	}
	return outer.Check(problem, plan, options)
}

// estimate returns the problem as the options' estimator, if any, fills it in.
func estimate(ctx context.Context, problem *model.Problem, options model.Options) (*model.Problem, error) {
	if problem == nil {
		return nil, &model.InputError{Cause: "no problem was given"}
	}
	if options.Estimator == nil {
		return problem, nil
	}
	if err := options.Validate(); err != nil { // before the estimator takes its time
		return nil, err
	}
	problem = problem.Clone()
	if err := options.Estimator.Estimate(ctx, problem); err != nil {
		return nil, fmt.Errorf("estimator: %w", err)
	}
	return problem, nil
}
