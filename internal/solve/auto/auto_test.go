package auto

import (
	"fmt"
	"maps"
	"math"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/search"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestTinyProblemsAreSettled(t *testing.T) {
	for seed := range testkit.Count(90) {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		best, optimum := testkit.BruteForce(in)
		options := []model.Options{{}, {Time: time.Hour, Threads: 2}, {Time: time.Hour, Threads: 1}}[seed%3]
		plan := solvetest.Run(t, Solve, in, options).Plan()
		if best == nil && plan.Status != model.Infeasible || best != nil && (plan.Status != model.Optimal || !testkit.Close(plan.Cost, optimum)) {
			t.Fatalf("seed %d: %s at %v, optimum %v\n%v", seed, plan.Status, plan.Cost, optimum, c)
		}
	}
}

func TestThreadsDoNotChangeThePlan(t *testing.T) {
	for want, in := range map[shape]*instance.Instance{
		provable: solvetest.Trees(t, 12, 1), largeTrees: solvetest.Trees(t, 48, 1), smallQueries: solvetest.Pipelines(t, 0, 10, 100),
	} {
		if got := shapeOf(&solve.Run{Instance: in, Options: model.Options{Effort: 90}}); got != want {
			t.Fatalf("shape %d, want %d", got, want)
		}
		one, three := solvetest.Run(t, Solve, in, model.Options{Threads: 1, Effort: 90}).Plan(), solvetest.Run(t, Solve, in, model.Options{Threads: 3, Effort: 90}).Plan()
		if one.Bound == nil || *one.Bound != *three.Bound || !maps.Equal(one.Placement, three.Placement) {
			t.Errorf("shape %d: one thread gave %v, three %v", want, one.Cost, three.Cost)
		}
	}
}

func TestSmallQueriesComeCloserThanBySearch(t *testing.T) {
	in, options := solvetest.Pipelines(t, 1, 12, 150), model.Options{Effort: 100}
	_, searched := solvetest.Run(t, search.Solve, in, options).Best()
	if _, cost := solvetest.Run(t, Solve, in, options).Best(); cost >= searched {
		t.Errorf("cost %v, and %v by the search alone", cost, searched)
	}
}

func TestEndsAtTheGap(t *testing.T) {
	for _, in := range []*instance.Instance{solvetest.Trees(t, 35, 1), solvetest.Pipelines(t, 1, 12, 150)} {
		plan := solvetest.Run(t, Solve, in, model.Options{Time: time.Hour, Threads: 2, Gap: 0.02}).Plan()
		if plan.Gap == nil || *plan.Gap > 0.02 {
			t.Errorf("cost %v, bound %v", plan.Cost, plan.Bound)
		}
	}
}

func TestTheDefaultEffortProvesAToyProblem(t *testing.T) {
	problem, err := format.Load(nil, "../../../examples/multi-zone.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if plan := solvetest.Run(t, Solve, testkit.Case{Problem: problem}.Instance(t), model.Options{}).Plan(); plan.Status != model.Optimal {
		t.Errorf("%s with the gap %v", plan.Status, *plan.Gap)
	}
}

// The optima are those of HiGHS.
func TestTheDefaultProvesSmallRentedClusters(t *testing.T) {
	for name, optimum := range map[string]float64{"small-143": 21.0433333333, "small-181": 24.2, "small-219": 3e-6, "gap-rounding": 20} {
		problem, err := format.Load(nil, "testdata/"+name+".json")
		if err != nil {
			t.Fatal(err)
		}
		c := testkit.Case{Problem: problem}
		if name == "small-143" {
			if c.From, err = format.ReadPlan(nil, "testdata/small-143-old.json"); err != nil {
				t.Fatal(err)
			}
		}
		if plan := solvetest.Run(t, Solve, c.Instance(t), model.Options{}).Plan(); plan.Status != model.Optimal || math.Abs(plan.Cost/optimum-1) > 1e-9 {
			t.Errorf("%s: %s at %v, optimum %v", name, plan.Status, plan.Cost, optimum)
		}
	}
}

func TestTheDefaultFindsATightPackingAndMatchesAFleetChosenByHand(t *testing.T) {
	for most, files := range map[float64][]string{
		math.MaxFloat64: {"testdata/tight-6.json"}, 3951.25: {"testdata/plant-cluster.yaml", "testdata/plant-job.yaml"},
	} {
		problem, err := format.Load(nil, files...)
		if err != nil {
			t.Fatal(err)
		}
		if _, cost := solvetest.Run(t, Solve, testkit.Case{Problem: problem}.Instance(t), model.Options{}).Best(); !instance.Within(cost/most, 1) {
			t.Errorf("%v: the cost is %v", files, cost)
		}
	}
}

func TestOnlyTheDefaultEffortGetsASecondPass(t *testing.T) {
	small, large := solvetest.Trees(t, 4, 1), solvetest.Trees(t, 60, 1)
	for _, c := range []struct {
		in      *instance.Instance
		options model.Options
		want    bool
	}{
		{small, model.Options{}, true}, {small, model.Options{Gap: 0.01}, true},
		{small, model.Options{Effort: 20}, false}, {small, model.Options{Time: time.Hour}, false}, {large, model.Options{}, false},
	} {
		_, run := solve.Start(t.Context(), c.in, c.options)
		run.Stop()
		if deservesSecondPass(run) != c.want {
			t.Errorf("%d replicas, %+v: want %v", c.in.Replicas(), c.options, c.want)
		}
	}
}

func TestEffortBoundsTheTablesOfExpressions(t *testing.T) {
	problem := &model.Problem{}
	for i := range 1000 {
		problem.Nodes = append(problem.Nodes, model.Node{Name: fmt.Sprint("n", i)})
	}
	for i := range 20 {
		problem.Queries = append(problem.Queries, model.Query{
			Name: fmt.Sprint("q", i), Operators: []model.Operator{{Name: "a"}, {Name: "b"}},
			Rules: []model.Rule{{Over: []string{"a", "b"}, Utility: "a.name == b.name ? 1 : 0"}},
		})
	}
	if plan := solvetest.Run(t, Solve, testkit.Case{Problem: problem}.Instance(t), model.Options{Effort: 5}).Plan(); plan.Status != model.Feasible || plan.Bound != nil {
		t.Errorf("%s, with a bound: %v", plan.Status, plan.Bound != nil)
	}
}
