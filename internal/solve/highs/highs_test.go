package highs

import (
	"math"
	"testing"

	"github.com/berth-placement/berth/internal/encode/milp"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// checkExact solves a case, from its optimum if warm, and compares the result
// with brute force.
func checkExact(t *testing.T, c testkit.Case, warm bool) {
	t.Helper()
	in := c.Instance(t)
	best, want := testkit.BruteForce(in)
	ctx, run := solve.Start(t.Context(), in, model.Options{})
	defer run.Stop()
	if warm && best != nil {
		run.Offer(best)
	}
	if err := Solve(ctx, run); err != nil {
		t.Fatalf("%v\n%v", err, c)
	}
	plan := run.Plan()
	if best == nil && plan.Status != model.Infeasible ||
		best != nil && (plan.Status != model.Optimal || math.Abs(plan.Cost-want) > 1e-9*math.Abs(want)+1e-13) {
		t.Fatalf("%s at %v, want %v\n%v", plan.Status, plan.Cost, want, c)
	}
}

func TestMatchesBruteForce(t *testing.T) {
	testenv.Program(t, "highs")
	for seed := range testkit.Count(100) {
		checkExact(t, testkit.Tiny(seed), seed%10 == 0)
	}
}

func TestExtremeAmounts(t *testing.T) {
	testenv.Program(t, "highs")
	// Two operators prefer the node "small", and may just fail to fit there.
	for _, test := range []struct{ capacity, excess, cost model.Quantity }{
		{8 << 30, 0, 1}, {8 << 30, 4, 1}, {8 << 30, 40, 1}, {1e-6, 1e-12, 1}, {1, 1, 1e-12}, {1, 1, 1e25},
	} {
		operator := func(name string, demand, elsewhere model.Quantity) model.Operator {
			return model.Operator{
				Name: name, Demand: map[string]model.Figure{"memory": {Value: demand}},
				Cost: model.Figure{ByNode: map[string]model.Quantity{"small": test.cost, "*": elsewhere * test.cost}},
			}
		}
		checkExact(t, testkit.Case{Problem: &model.Problem{
			Nodes: []model.Node{
				{Name: "small", Capacity: map[string]model.Quantity{"memory": test.capacity}},
				{Name: "large", Capacity: map[string]model.Quantity{"memory": 4 * test.capacity}},
			},
			Queries: []model.Query{{Name: "q", Operators: []model.Operator{
				operator("a", test.capacity/2, 3), operator("b", test.capacity/2+test.excess/2, 2),
			}}},
		}}, false)
	}
}

func TestAProgramThatMiscostsPlansProvesNothing(t *testing.T) {
	testenv.Program(t, "highs")
	in := solvetest.Trees(t, 4, 1)
	for _, gap := range []float64{0, 0.5} {
		for _, offset := range []float64{-1, 1} {
			p, err := milp.Encode(t.Context(), in, milp.Options{})
			if err != nil {
				t.Fatal(err)
			}
			p.Offset += offset
			ctx, run := solve.Start(t.Context(), in, model.Options{Gap: gap})
			_ = newEncoding(p).solve(ctx, run) // an error, unless costing the plan again takes too long
			run.Stop()
			if !run.Feasible() || !math.IsInf(run.Bound(), -1) {
				t.Errorf("gap %v, costs off by %v: the bound is %v, with a plan: %v", gap, offset, run.Bound(), run.Feasible())
			}
		}
	}
}
