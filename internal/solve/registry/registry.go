// Package registry lists the solvers with the features that each supports, and runs a chain
// of them on an instance. It is the one way in: it lowers the instance, refuses by name what
// a solver does not support, and has the evaluator judge the result on the user's problem.
package registry

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/instance"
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

// solver is an entry of the registry.
type solver struct {
	name    string
	support instance.Support
	solve   solve.Method
	// ready, if set, says why the solver cannot run, before those ahead of it spend their time.
	ready func() error
	// firstPlan, if set, gives the run a plan when the solver leads the chain, and reports
	// whether that leaves solve nothing to do. Its context does not end at the run's deadline.
	firstPlan func(context.Context, *solve.Run) (enough bool)
	// loops says that the solver may be run several times for one answer, and its plans improved
	// in between. The baselines may not, nor may a user's solver: the plan would not be theirs.
	loops bool
}

var builtIn = map[string]solver{
	"auto":     {support: auto.Support, solve: auto.Solve, firstPlan: auto.FirstPlan, loops: true},
	"search":   {support: search.Support, solve: search.Solve, firstPlan: search.FirstPlan, loops: true},
	"exact":    {support: exact.Support, solve: exact.Solve, loops: true},
	"anneal":   {support: anneal.Support, solve: anneal.Solve},
	"random":   {support: random.Support, solve: random.Solve},
	"rounding": {support: rounding.Support, solve: rounding.Solve},
	"dpop":     {support: dpop.Support, solve: dpop.Solve},
	"highs":    {support: highs.Support, solve: highs.Solve, ready: findHiGHS, loops: true},
}

func findHiGHS() error {
	_, err := program.Find()
	return err
}

// Names returns the sorted names of the built-in solvers.
func Names() []string { return slices.Sorted(maps.Keys(builtIn)) }

// Chain is solvers that run in turn, each from the best plan so far.
type Chain []solver

// Choose returns the chain that the options name.
func Choose(options model.Options) (chain Chain, err error) {
	known, err := withOutside(options.Solvers)
	if err != nil {
		return nil, err
	}
	names := []string{"auto"}
	if options.Solver != "" {
		names = strings.Split(options.Solver, ",")
	} else if len(options.Solvers) > 0 {
		names = []string{options.Solvers[0].Name()}
	}
	for _, name := range names {
		next, ok := known[strings.TrimSpace(name)]
		if !ok {
			return nil, &model.InputError{Cause: fmt.Sprintf("unknown solver %q (known: %s)%s",
				name, strings.Join(slices.Sorted(maps.Keys(known)), ", "), suggest.Hint(name, maps.Keys(known)))}
		}
		if next.ready != nil {
			if err := next.ready(); err != nil {
				return nil, err
			}
		}
		next.name = strings.TrimSpace(name)
		chain = append(chain, next)
	}
	return chain, nil
}

// String joins the solvers' names with commas.
func (c Chain) String() string {
	var names []string
	for _, s := range c {
		names = append(names, s.name)
	}
	return strings.Join(names, ",")
}

// refuse returns an error if a solver of the chain does not support an instance.
func (c Chain) refuse(in *instance.Instance) error {
	for _, s := range c {
		if err := s.support.Refuse("solver "+s.name, in); err != nil {
			return err
		}
	}
	return nil
}

// Loops reports whether every solver of the chain may be run in a loop.
func (c Chain) Loops() bool { return c.RefuseLoop("") == nil }

// RefuseLoop returns an error that names some features which take several solves, unless the chain Loops.
func (c Chain) RefuseLoop(features string) error {
	for _, s := range c {
		if !s.loops {
			return &model.InputError{Cause: fmt.Sprintf("solver %s does not support: %s", s.name, features)}
		}
	}
	return nil
}
