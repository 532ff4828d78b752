package exact

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/highs"
	"github.com/berth-placement/berth/internal/solve/random"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestAgreesWithBruteForce(t *testing.T) {
	for seed := range testkit.Count(300) {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		best, optimum := testkit.BruteForce(in)
		plan := solvetest.Run(t, Solve, in, model.Options{Threads: 1}).Plan()
		if best == nil && plan.Status != model.Infeasible || best != nil && (plan.Status != model.Optimal || !testkit.Close(plan.Cost, optimum)) {
			t.Fatalf("seed %d: %s at %v, optimum %v\n%v", seed, plan.Status, plan.Cost, optimum, c)
		}
	}
}

// Beyond brute force, the MILP is the reference. The shapes reach several
// components, and stages that lift the bound.
func TestAgreesWithHiGHS(t *testing.T) {
	testenv.Program(t, "highs")
	shapes := []testkit.Shape{
		{Nodes: 5, Queries: 5, Replicas: 14, Parallelism: 3},
		{Nodes: 6, Queries: 10, Replicas: 18, Parallelism: 1, Valued: true},
	}
	for seed := range testkit.Count(30) {
		c := testkit.Random(seed, shapes[seed%2])
		if seed == 9 {
			problem, err := generate.Trees(4, 9)
			if err != nil {
				t.Fatal(err)
			}
			c = testkit.Case{Problem: problem}
		}
		in := c.Instance(t)
		want, got := solvetest.Run(t, highs.Solve, in, model.Options{Threads: 1}).Plan(), solvetest.Run(t, Solve, in, model.Options{Threads: 1, Time: time.Duration(seed%3) * time.Hour}).Plan()
		if got.Status != want.Status || !testkit.Close(got.Cost, want.Cost) {
			t.Fatalf("seed %d: %s at %v, but HiGHS says %s at %v\n%v", seed, got.Status, got.Cost, want.Status, want.Cost, c)
		}
	}
}

func TestEveryBoundOnTheWayHolds(t *testing.T) {
	in := solvetest.Trees(t, 16, 3)
	optimum := solvetest.Run(t, Solve, in, model.Options{}).Plan().Cost
	for _, gap := range []float64{0, 0.003} {
		ctx, run := solve.Start(t.Context(), in, model.Options{Time: time.Hour, Gap: gap})
		err := Solve(ctx, run)
		run.Stop()
		if _, cost := run.Best(); err != nil || run.Bound() > optimum || solve.Gap(cost, run.Bound()) > max(gap, instance.Tolerance) {
			t.Errorf("gap %v: cost %v, bound %v, optimum %v, error %v", gap, cost, run.Bound(), optimum, err)
		}
	}
}

func TestPolishReachesTheOptimum(t *testing.T) {
	in := solvetest.Trees(t, 14, 3)
	polished := solvetest.Run(t, func(ctx context.Context, run *solve.Run) error {
		if err := random.Solve(ctx, run); err != nil {
			return err
		}
		presolve, err := bound.NewPresolve(ctx, in)
		if err == nil {
			Polish(ctx, run, presolve)
		}
		return err
	}, in, model.Options{Effort: 1000}).Plan()
	if optimum := solvetest.Run(t, Solve, in, model.Options{}).Plan().Cost; polished.Cost != optimum {
		t.Errorf("cost %v, optimum %v", polished.Cost, optimum)
	}
}

func TestRefusesAHugeExpressionByName(t *testing.T) {
	problem := &model.Problem{Queries: []model.Query{{
		Name: "q", Operators: []model.Operator{{Name: "a"}, {Name: "b"}, {Name: "c"}},
		Rules: []model.Rule{{Over: []string{"a", "b", "c"}, Cost: "cost(a, b) + cost(b, c)"}},
	}}}
	for i := range 200 {
		problem.Nodes = append(problem.Nodes, model.Node{Name: fmt.Sprint("n", i)})
	}
	ctx, run := solve.Start(t.Context(), testkit.Case{Problem: problem}.Instance(t), model.Options{})
	defer run.Stop()
	if err := Solve(ctx, run); err == nil || !strings.Contains(err.Error(), "over [a, b, c]") {
		t.Errorf("error %v", err)
	}
}

// lonely returns a query that shares no node with any other.
func lonely(problem *model.Problem, rules ...model.Rule) model.Query {
	name := fmt.Sprint("lonely", len(problem.Nodes))
	problem.Nodes = append(problem.Nodes, model.Node{Name: name})
	return model.Query{Name: name, Operators: []model.Operator{{Name: "a", Pin: name}}, Rules: rules}
}

func TestAFailingExpressionIsLocatedInTheWholeProblem(t *testing.T) {
	problem := &model.Problem{}
	problem.Queries = []model.Query{lonely(problem), lonely(problem, model.Rule{Over: []string{"a"}, Must: "int(a.name) > 0"})}
	in, reference := testkit.Case{Problem: problem}.Instance(t), testkit.Case{Problem: problem}.Instance(t)
	reference.Evaluate(instance.Assignment{0, 1})
	if solvetest.Run(t, Solve, in, model.Options{}).Plan(); in.Fault() == nil || in.Fault().Error() != reference.Fault().Error() {
		t.Errorf("fault %v, want %v", in.Fault(), reference.Fault())
	}
}

func TestAComponentStopsAtTheGap(t *testing.T) {
	problem := solvetest.Trees(t, 16, 3).Problem
	var nodes []string
	for _, node := range problem.Nodes {
		nodes = append(nodes, node.Name)
	}
	for i := range problem.Queries[0].Operators {
		problem.Queries[0].Operators[i].Nodes = nodes
	}
	problem.Queries = append(problem.Queries, lonely(problem))
	in := testkit.Case{Problem: problem}.Instance(t)
	if parts := len(components(in)); parts != 2 {
		t.Fatalf("%d components", parts)
	}
	if plan := solvetest.Run(t, Solve, in, model.Options{Gap: 0.02}).Plan(); plan.Status != model.Feasible || *plan.Gap > 0.02 {
		t.Errorf("%s with the gap %v", plan.Status, *plan.Gap)
	}
}

// A gain that no plan can have must not widen the tolerance of the proof.
func TestAHugeUtilityOutOfReach(t *testing.T) {
	for seed := range testkit.Count(100) {
		c := testkit.Tiny(seed)
		c.Problem.Queries = append(c.Problem.Queries, model.Query{Name: "greedy", Value: new(model.Quantity(0)), Operators: []model.Operator{
			{Name: "a", Utility: model.Figure{Value: 1e12}, Demand: map[string]model.Figure{"cpu": {Value: 1000}}},
		}})
		_, optimum := testkit.BruteForce(testkit.Tiny(seed).Instance(t))
		if plan := solvetest.Run(t, Solve, c.Instance(t), model.Options{Threads: 1}).Plan(); optimum < inf && !testkit.Close(plan.Cost, optimum) {
			t.Fatalf("seed %d: %s at %v, optimum %v\n%v", seed, plan.Status, plan.Cost, optimum, c)
		}
	}
}

func TestALargeProblemGetsAPlanBeforeAnyBound(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ctx, run := solve.Start(ctx, solvetest.Trees(t, 60, 3), model.Options{Time: time.Hour, Progress: func(model.Progress) { cancel() }})
	defer run.Stop()
	if err := Solve(ctx, run); err != nil || run.Plan().Status != model.Feasible {
		t.Errorf("%s, error %v", run.Plan().Status, err)
	}
}
