// Package berth decides which operator of a stream query runs on which machine.
//
// [Load] reads a problem, [Place] solves it, [Market] also sets payments, and
// [Check] evaluates a plan. The types that they take and return are in package
// model. A fault in the input is a *[model.InputError]; finding no feasible plan
// is not an error, but a plan whose status says so. The functions may be called from
// several goroutines, also on one problem.
//
// Later releases keep every exported name here and in package model. They may add
// fields, solvers and constants, so write struct literals with their field names.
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
	names, chain, err := chooseSolvers(options)
	if err != nil {
		return nil, err
	}
	in, err := compile(ctx, problem, options)
	if err != nil {
		return nil, err
	}
	runCtx, run := solve.Start(ctx, in, options)
	defer run.Stop()
	if open := chain[0].open; open != nil && open(ctx, run) {
		chain = chain[1:]
	}
	plan, err := cause.Solve(runCtx, run, func(ctx context.Context, run *solve.Run) error { return runChain(ctx, run, chain) })
	if err != nil {
		return nil, err
	}
	if err := in.Fault(); err != nil {
		return nil, err
	}
	plan.Solver = strings.Join(names, ",")
	return plan, nil
}

// runChain gives each solver an equal share of the time that is left, or the
// whole effort.
func runChain(ctx context.Context, run *solve.Run, chain []steps) error {
	for i, solver := range chain {
		if run.Settled() {
			break
		}
		share := 1.0
		if run.Timed() {
			share /= float64(len(chain) - i)
		}
		partCtx, part, release := run.Part(ctx, share)
		err := solver.solve(partCtx, part)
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

// compile runs the estimator and builds the instance.
func compile(ctx context.Context, problem *model.Problem, options model.Options) (*instance.Instance, error) {
	if problem == nil {
		return nil, &model.InputError{Cause: "no problem was given"}
	}
	if options.Estimator != nil {
		if err := options.Validate(); err != nil { // before the estimator takes its time
			return nil, err
		}
		problem = problem.Clone()
		if err := options.Estimator.Estimate(ctx, problem); err != nil {
			return nil, fmt.Errorf("estimator: %w", err)
		}
	}
	return instance.Prepare(problem, options)
}
