package berth_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// fixed is a solver that always returns one plan.
type fixed model.Plan

func (fixed) Name() string { return "fixed" }

func (f fixed) Solve(context.Context, *model.Problem, *model.Plan, model.Options) (*model.Plan, error) {
	return new(model.Plan(f)), nil
}

func TestAnOutsideSolverIsNotTrusted(t *testing.T) {
	good := map[string]string{"clicks/read": "edge", "clicks/filter": "cloud", "clicks/store": "cloud"}
	place := func(plan fixed) (*model.Plan, error) {
		return berth.Place(t.Context(), clicks(), model.Options{Solvers: []model.Solver{plan}})
	}
	if plan, err := place(fixed{Placement: good, Cost: 1, Status: model.Optimal}); err != nil || plan.Cost != 100 || plan.Status != model.Feasible {
		t.Errorf("a false cost gave %+v, %v", plan, err)
	}
	if plan, err := place(fixed{Placement: map[string]string{"clicks/read": "cloud"}}); err != nil || plan.Status != model.Unknown || len(plan.Placement) > 0 {
		t.Errorf("a broken limit gave %+v, %v", plan, err)
	}
	if _, err := place(fixed{Placement: good, Bound: new(101.0)}); err == nil {
		t.Error("a bound above the cost passed")
	}
}

// wrapper is a solver of that name which passes its task on to berth.
type wrapper string

func (w wrapper) Name() string { return string(w) }

func (wrapper) Solve(ctx context.Context, problem *model.Problem, _ *model.Plan, options model.Options) (*model.Plan, error) {
	if options.Solver != "" || options.Solvers != nil || options.Estimator != nil {
		return nil, errors.New("these options would repeat what berth has done")
	}
	return berth.Place(ctx, problem, options)
}

func TestAnOutsideSolverMayWrapBerthAndTakeABuiltInName(t *testing.T) {
	t.Setenv("PATH", "")
	plan, err := berth.Place(t.Context(), clicks(), model.Options{Solver: "highs", Solvers: []model.Solver{wrapper("highs")}, Estimator: cpuPerRate(0.05)})
	if err != nil || plan.Cost != 100 {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestAnOutsideSolverNamedSearchGetsNoHelpFromOurs(t *testing.T) {
	from := &model.Plan{Placement: map[string]string{"q/op#0": "gone"}}
	problem := &model.Problem{Nodes: clicks().Nodes, Queries: []model.Query{{Name: "q", Operators: []model.Operator{{Name: "op", Parallelism: 200}}}}}
	plan, err := berth.Place(t.Context(), problem, model.Options{Solvers: []model.Solver{idle("search")}, From: from})
	if err != nil || plan.Status != model.Unknown {
		t.Errorf("got %+v, %v", plan, err)
	}
}

// idle is a solver of that name which finds nothing.
type idle string

func (name idle) Name() string { return string(name) }

func (idle) Solve(context.Context, *model.Problem, *model.Plan, model.Options) (*model.Plan, error) {
	return nil, nil
}

func TestLoadNeedsAFile(t *testing.T) {
	if _, err := berth.Load(); err == nil {
		t.Error("an empty list, as from a pattern that matched nothing, gave a problem")
	}
}

func TestBadOptionsAreInputErrors(t *testing.T) {
	for want, options := range map[string]model.Options{
		`did you mean "search"?`: {Solver: "serach"},
		"needs a plan":           {MaxMoves: new(1)},
		"threads":                {Threads: -1},
		"gap":                    {Gap: 2},
		"is nil":                 {Solvers: []model.Solver{nil}},
		"duplicate":              {Solvers: []model.Solver{wrapper("x"), wrapper("x")}},
		"comma":                  {Solvers: []model.Solver{wrapper("x,y")}},
	} {
		_, err := berth.Place(t.Context(), clicks(), options)
		if _, ok := errors.AsType[*model.InputError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestACancelledSolveStillGivesASmallPlan(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if plan, err := berth.Place(ctx, clicks(), model.Options{}); err != nil || !plan.Status.Usable() {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestAProblemWithoutQueriesHasTheEmptyPlan(t *testing.T) {
	plan, err := berth.Place(t.Context(), &model.Problem{Nodes: clicks().Nodes}, model.Options{})
	if err != nil || plan.Status != model.Optimal || plan.Cost != 0 {
		t.Errorf("got %+v, %v", plan, err)
	}
}

// vandal is an estimator that zeroes everything that it can reach.
type vandal struct{}

func (vandal) Estimate(_ context.Context, problem *model.Problem) error {
	erase(reflect.ValueOf(problem))
	return errors.New("done")
}

func erase(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		erase(v.Elem())
	case reflect.Struct:
		for _, field := range v.Fields() {
			erase(field)
		}
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			erase(item)
		}
		v.Clear()
	default:
		if v.CanSet() {
			v.SetZero()
		}
	}
}

func TestAnEstimatorEditsACopy(t *testing.T) {
	for seed := range 200 {
		problem := testkit.Tiny(seed).Problem
		if _, err := berth.Check(t.Context(), problem, nil, model.Options{Estimator: vandal{}}); err == nil {
			t.Fatal("the estimator's error was lost")
		}
		if !reflect.DeepEqual(problem, testkit.Tiny(seed).Problem) {
			t.Fatalf("seed %d: the caller's problem changed", seed)
		}
	}
}

func TestAMissingHighsStopsAChainBeforeItStarts(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	// The first solver would prove its plan optimal, and so end the chain.
	problem := &model.Problem{Nodes: []model.Node{{Name: "n"}}, Queries: []model.Query{{Name: "q", Operators: []model.Operator{{Name: "x"}}}}}
	if plan, err := berth.Place(t.Context(), problem, model.Options{Solver: "exact,highs"}); plan != nil || err == nil || !strings.Contains(err.Error(), "not on the PATH") {
		t.Errorf("got %+v, %v", plan, err)
	}
}
