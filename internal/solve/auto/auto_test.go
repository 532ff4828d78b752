package auto

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func place(t *testing.T, in *instance.Instance, options model.Options) *model.Plan {
	t.Helper()
	ctx, run := solve.Start(t.Context(), in, options)
	defer run.Stop()
	if err := Solve(ctx, run); err != nil {
		t.Fatal(err)
	}
	return run.Plan()
}

func trees(t *testing.T, nodes int) *instance.Instance {
	t.Helper()
	problem, err := generate.Trees(nodes, 1)
	if err != nil {
		t.Fatal(err)
	}
	return testkit.Case{Problem: problem}.Instance(t)
}

func TestTinyProblemsAreSettled(t *testing.T) {
	for seed := range testkit.Count(90) {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		best, optimum := testkit.BruteForce(in)
		options := []model.Options{{}, {Time: time.Hour, Threads: 2}, {Time: time.Hour, Threads: 1}}[seed%3]
		plan := place(t, in, options)
		if best == nil && plan.Status != model.Infeasible || best != nil && (plan.Status != model.Optimal || !testkit.Close(plan.Cost, optimum)) {
			t.Fatalf("seed %d: %s at %v, optimum %v\n%v", seed, plan.Status, plan.Cost, optimum, c)
		}
	}
}

func TestThreadsDoNotChangeThePlan(t *testing.T) {
	for _, nodes := range []int{12, 35} {
		in := trees(t, nodes)
		one, three := place(t, in, model.Options{Threads: 1, Effort: 40}), place(t, in, model.Options{Threads: 3, Effort: 40})
		if one.Bound == nil || *one.Bound != *three.Bound || !maps.Equal(one.Placement, three.Placement) {
			t.Errorf("%d nodes: one thread gave %v, three %v", nodes, one.Cost, three.Cost)
		}
	}
}

func TestEndsAtTheGap(t *testing.T) {
	plan := place(t, trees(t, 35), model.Options{Time: time.Hour, Threads: 2, Gap: 0.05})
	if plan.Gap == nil || *plan.Gap > 0.05 {
		t.Errorf("cost %v, bound %v", plan.Cost, plan.Bound)
	}
}

func TestTheDefaultEffortProvesAToyProblem(t *testing.T) {
	problem, err := format.Load(nil, "../../../examples/multi-zone.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if plan := place(t, testkit.Case{Problem: problem}.Instance(t), model.Options{}); plan.Status != model.Optimal {
		t.Errorf("%s with the gap %v", plan.Status, *plan.Gap)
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
	if plan := place(t, testkit.Case{Problem: problem}.Instance(t), model.Options{Effort: 5}); plan.Status != model.Feasible || plan.Bound != nil {
		t.Errorf("%s, with a bound: %v", plan.Status, plan.Bound != nil)
	}
}
