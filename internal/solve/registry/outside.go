package registry

import (
	"context"
	"fmt"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/model"
)

// withOutside adds a user's solvers to the built-in ones. The user's has the name if
// both do, so that a solver added to berth breaks no program.
func withOutside(outside []model.Solver) (map[string]solver, error) {
	known, given := maps.Clone(builtIn), map[string]bool{}
	for _, s := range outside {
		if s == nil {
			return nil, &model.InputError{Cause: "one of the solvers is nil"}
		}
		name := s.Name()
		switch {
		case name == "" || name != strings.TrimSpace(name) || strings.Contains(name, ","):
			return nil, &model.InputError{Cause: fmt.Sprintf("a solver's name must not be empty, hold a comma, or start or end with a space: %q", name)}
		case given[name]:
			return nil, &model.InputError{Cause: fmt.Sprintf("duplicate solver name %q", name)}
		}
		known[name] = solver{support: instance.Support{Exact: instance.Core, Relaxed: instance.Terms}, solve: adapt(s)}
		given[name] = true
	}
	return known, nil
}

// adapt runs an outside solver as one of ours, so that its plan is evaluated too.
func adapt(outside model.Solver) solve.Method {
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
		plan, err := outside.Solve(ctx, in.Problem, start, options)
		if err != nil {
			return fmt.Errorf("solver %s: %w", outside.Name(), err)
		}
		if plan == nil {
			return nil
		}
		assignment, err := in.Assignment(plan)
		if err != nil {
			return fmt.Errorf("solver %s: %w", outside.Name(), err)
		}
		run.Offer(assignment)
		if plan.Bound == nil {
			return nil
		}
		if _, cost := run.Best(); math.IsNaN(*plan.Bound) || solve.Gap(*plan.Bound, cost) > 1e-6 {
			return fmt.Errorf("solver %s: its bound of %v cannot hold for a plan that costs %v", outside.Name(), *plan.Bound, cost)
		}
		run.Raise(*plan.Bound)
		return nil
	}
}
