package search

import (
	"fmt"
	"testing"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestFindsTinyOptima(t *testing.T) {
	cases, missed := testkit.Count(200), 0
	for seed := range cases {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		optimum, cost := testkit.BruteForce(in)
		plan := solvetest.Run(t, Solve, in, model.Options{Effort: 10, Threads: 1}).Plan()
		if _, feasible := testkit.Naive(c, plan.Placement); plan.Status.Usable() && !feasible {
			t.Fatalf("seed %d: the plan breaks a limit: %+v", seed, plan)
		}
		if optimum != nil && !(plan.Status.Usable() && testkit.Close(plan.Cost, cost)) {
			t.Logf("seed %d: %s at %v, but the optimum is %v", seed, plan.Status, plan.Cost, cost)
			missed++
		}
	}
	if t.Logf("missed %d of %d optima", missed, cases); 100*missed > cases {
		t.Error("that is more than 1%")
	}
}

func TestMovesNothingForNoGain(t *testing.T) {
	problem, old := &model.Problem{}, &model.Plan{Placement: map[string]string{}}
	for i := range 30 {
		name := fmt.Sprint("n", i)
		problem.Nodes = append(problem.Nodes, model.Node{Name: name, Capacity: map[string]model.Quantity{model.OperatorsResource: 3}})
		problem.Queries = append(problem.Queries, model.Query{
			Name: name, Operators: []model.Operator{{Name: "a"}, {Name: "b"}}, Streams: []model.Stream{{From: "a", To: "b", Rate: 1}},
		})
		old.Placement[name+"/a"], old.Placement[name+"/b"] = name, name
	}
	old.Placement["n0/b"] = "n1"
	plan := solvetest.Run(t, Solve, testkit.Case{Problem: problem, From: old}.Instance(t), model.Options{}).Plan()
	if plan.Cost != 0 || len(plan.Moves) != 1 {
		t.Errorf("cost %v with moves %v, want cost 0 with one move", plan.Cost, plan.Moves)
	}
}

func TestRepairsALostNodeWithinMaxMoves(t *testing.T) {
	problem, err := generate.Trees(20, 1)
	if err != nil {
		t.Fatal(err)
	}
	old := solvetest.Run(t, Solve, testkit.Case{Problem: problem}.Instance(t), model.Options{Effort: 20}).Plan()
	lost, homeless := old.Placement[problem.Queries[0].Name+"/"+problem.Queries[0].Operators[0].Name], 0
	for name, node := range old.Placement {
		if node == lost {
			old.Placement[name] = "gone"
			homeless++
		}
	}
	for _, limit := range []int{0, 3} {
		plan := solvetest.Run(t, Solve, testkit.Case{Problem: problem, From: old, MaxMoves: &limit}.Instance(t), model.Options{Effort: 20}).Plan()
		if !plan.Status.Usable() || len(plan.ForcedMoves) != homeless || len(plan.Moves) > limit {
			t.Errorf("limit %d: %s with %d moves and %d forced, want %d forced", limit, plan.Status, len(plan.Moves), len(plan.ForcedMoves), homeless)
		}
	}
}

// A mesh with a feature that the multilevel engine lacks starts from its plan all the same.
func TestCutsAMeshWithFixedCosts(t *testing.T) {
	const side = 32
	problem, query := &model.Problem{}, model.Query{Name: "mesh"}
	for i := range 4 {
		capacity := map[string]model.Quantity{model.OperatorsResource: side*side/4 + 8}
		problem.Nodes = append(problem.Nodes, model.Node{Name: fmt.Sprint(i), Capacity: capacity, FixedCost: 1})
	}
	for i := range side * side {
		query.Operators = append(query.Operators, model.Operator{Name: fmt.Sprint(i)})
		if i%side > 0 {
			query.Streams = append(query.Streams, model.Stream{From: fmt.Sprint(i - 1), To: fmt.Sprint(i), Rate: 1})
		}
		if i >= side {
			query.Streams = append(query.Streams, model.Stream{From: fmt.Sprint(i - side), To: fmt.Sprint(i), Rate: 1})
		}
	}
	problem.Queries = []model.Query{query}
	plan := solvetest.Run(t, Solve, testkit.Case{Problem: problem}.Instance(t), model.Options{Effort: 60}).Plan()
	if quadrants := 2.0 * side; !plan.Status.Usable() || plan.Breakdown.Traffic > 1.1*quadrants {
		t.Errorf("%s with traffic %v, where four quadrants cut %v", plan.Status, plan.Breakdown.Traffic, quadrants)
	}
}
