package berth

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	program "github.com/berth-placement/berth/internal/lp/highs"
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

// steps are what a solver does in a chain. All but solve are optional.
type steps struct {
	// ready says why the solver cannot run, before those ahead of it spend their time.
	ready func() error
	// open gives the run a first plan, if the solver leads the chain, and reports whether
	// that leaves solve nothing to do. Its context does not end at the run's deadline.
	open  func(context.Context, *solve.Run) (enough bool)
	solve solve.Method
}

// builtIn holds berth's own solvers by name.
var builtIn = map[string]steps{
	"auto":     {open: search.FirstPlan, solve: auto.Solve},
	"exact":    {solve: exact.Solve},
	"search":   {open: search.FirstPlan, solve: search.Solve},
	"anneal":   {solve: anneal.Solve},
	"random":   {solve: random.Solve},
	"rounding": {solve: rounding.Solve},
	"dpop":     {solve: dpop.Solve},
	"highs":    {ready: findHiGHS, solve: highs.Solve},
}

func findHiGHS() error {
	_, err := program.Find()
	return err
}

// Solvers returns the sorted names of the built-in solvers.
func Solvers() []string { return slices.Sorted(maps.Keys(builtIn)) }

// knownSolvers adds a user's solvers to the built-in ones. The user's has the name if
// both do, so that a solver added to berth breaks no program.
func knownSolvers(outside []model.Solver) (map[string]steps, error) {
	known, given := maps.Clone(builtIn), map[string]bool{}
	for _, solver := range outside {
		if solver == nil {
			return nil, &model.InputError{Cause: "one of the solvers is nil"}
		}
		name := solver.Name()
		switch {
		case name == "" || name != strings.TrimSpace(name) || strings.Contains(name, ","):
			return nil, &model.InputError{Cause: fmt.Sprintf("a solver's name must not be empty, hold a comma, or start or end with a space: %q", name)}
		case given[name]:
			return nil, &model.InputError{Cause: fmt.Sprintf("duplicate solver name %q", name)}
		}
		known[name], given[name] = steps{solve: adapt(solver)}, true
	}
	return known, nil
}

// chooseSolvers returns the chain of solvers that the options name.
func chooseSolvers(options model.Options) (names []string, chain []steps, err error) {
	known, err := knownSolvers(options.Solvers)
	if err != nil {
		return nil, nil, err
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
		solver, ok := known[names[i]]
		if !ok {
			return nil, nil, &model.InputError{Cause: fmt.Sprintf("unknown solver %q (known: %s)%s",
				name, strings.Join(slices.Sorted(maps.Keys(known)), ", "), suggest.Hint(name, maps.Keys(known)))}
		}
		if solver.ready != nil {
			if err := solver.ready(); err != nil {
				return nil, nil, err
			}
		}
		chain = append(chain, solver)
	}
	return names, chain, nil
}

// adapt runs an outside solver as one of ours, so that its plan is evaluated too.
func adapt(solver model.Solver) solve.Method {
	return func(ctx context.Context, run *solve.Run) error {
		in, options := run.Instance, run.Options
		// These have done their work. Without them a solver can pass its options on to Place.
		options.Solver, options.Solvers, options.Estimator = "", nil, nil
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
