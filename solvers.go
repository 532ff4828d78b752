package berth

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/anneal"
	"github.com/berth-placement/berth/internal/solve/auto"
	"github.com/berth-placement/berth/internal/solve/dpop"
	"github.com/berth-placement/berth/internal/solve/exact"
	"github.com/berth-placement/berth/internal/solve/highs"
	"github.com/berth-placement/berth/internal/solve/random"
	"github.com/berth-placement/berth/internal/solve/rounding"
	"github.com/berth-placement/berth/internal/solve/search"
	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// builtIn holds berth's own solvers by name.
var builtIn = map[string]solve.Method{
	"auto":     auto.Solve,
	"exact":    exact.Solve,
	"search":   search.Solve,
	"anneal":   anneal.Solve,
	"random":   random.Solve,
	"rounding": rounding.Solve,
	"dpop":     dpop.Solve,
	"highs":    highs.Solve,
}

// Solvers returns the sorted names of the built-in solvers.
func Solvers() []string { return slices.Sorted(maps.Keys(builtIn)) }

// chooseSolvers returns the chain of solvers that the options name.
func chooseSolvers(options model.Options) (names []string, methods []solve.Method, err error) {
	known := maps.Clone(builtIn)
	for _, solver := range options.Solvers {
		if _, taken := known[solver.Name()]; taken {
			return nil, nil, &model.InputError{Cause: fmt.Sprintf("duplicate solver name %q", solver.Name())}
		}
		known[solver.Name()] = adapt(solver)
	}
	switch {
	case options.Solver != "":
		names = strings.Split(options.Solver, ",")
	case len(options.Solvers) > 0:
		names = []string{options.Solvers[0].Name()}
	default:
		names = []string{"auto"}
	}
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
		method, ok := known[names[i]]
		if !ok {
			return nil, nil, &model.InputError{Cause: fmt.Sprintf("unknown solver %q (known: %s)%s",
				name, strings.Join(slices.Sorted(maps.Keys(known)), ", "), suggest.Hint(name, maps.Keys(known)))}
		}
		methods = append(methods, method)
	}
	return names, methods, nil
}

// adapt runs an outside solver as one of ours, so that its plan is evaluated too.
func adapt(solver model.Solver) solve.Method {
	return func(ctx context.Context, run *solve.Run) error {
		in, options := run.Instance, run.Options
		if run.Timed() {
			options.Time = max(time.Nanosecond, time.Until(run.Deadline))
		}
		var start *model.Plan
		if best, _ := run.Best(); best != nil {
			start = in.Plan(best)
		}
		plan, err := solver.Solve(ctx, in.Problem, start, options)
		if err != nil {
			return fmt.Errorf("solver %s: %w", solver.Name(), err)
		}
		if plan == nil {
			return nil
		}
		assignment, err := in.Assignment(plan)
		if err != nil {
			return fmt.Errorf("solver %s: %w", solver.Name(), err)
		}
		run.Offer(assignment)
		if plan.Bound != nil {
			if _, cost := run.Best(); math.IsNaN(*plan.Bound) || solve.Gap(*plan.Bound, cost) > 1e-6 {
				return fmt.Errorf("solver %s: its bound of %v cannot hold for a plan that costs %v", solver.Name(), *plan.Bound, cost)
			}
			run.Raise(*plan.Bound)
		}
		return nil
	}
}
