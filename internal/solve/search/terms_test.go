package search

import (
	"fmt"
	"testing"

	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// sites returns nodes that each hold some replicas, in sites of four.
func sites(nodes int, each model.Quantity) *model.Problem {
	problem := &model.Problem{Network: &model.Network{WithinSite: &model.Hop{Cost: 1}, Default: &model.Hop{Cost: 5}}}
	for i := range nodes {
		capacity := map[string]model.Quantity{model.OperatorsResource: each}
		problem.Nodes = append(problem.Nodes, model.Node{Name: fmt.Sprint("n", i), Site: fmt.Sprint("s", i/4), Capacity: capacity})
	}
	return problem
}

// Each sender fits on a node with its two receivers and theirs, so no traffic need leave a node.
func TestKeepsPointwiseStreamsOnTheirNodes(t *testing.T) {
	const queries, senders, rate = 10, 8, 8
	for _, partitioning := range []model.Partitioning{model.Rescale, model.Nearest, model.Local} {
		problem := sites(100, 5)
		for i := range queries {
			problem.Queries = append(problem.Queries, model.Query{
				Name:      fmt.Sprint("q", i),
				Operators: []model.Operator{{Name: "a", Parallelism: senders}, {Name: "b", Parallelism: 2 * senders}, {Name: "c", Parallelism: 2 * senders}},
				Streams:   []model.Stream{{From: "a", To: "b", Rate: rate, Partitioning: partitioning}, {From: "b", To: "c", Rate: rate, Partitioning: partitioning}},
			})
		}
		plan := solvetest.Run(t, Solve, testkit.Case{Problem: problem}.Instance(t), model.Options{Effort: 100}).Plan()
		const scattered = queries * 2 * rate * 5
		if t.Logf("%s: cost %v", partitioning, plan.Cost); !plan.Status.Usable() || plan.Cost > 0.01*scattered {
			t.Errorf("%s: %s at %v, where the optimum is 0", partitioning, plan.Status, plan.Cost)
		}
	}
}

func TestSpreadsWideOperatorsUnderASkewPenalty(t *testing.T) {
	problem := sites(100, 8)
	for i := range 6 {
		problem.Queries = append(problem.Queries, model.Query{
			Name: fmt.Sprint("q", i), Operators: []model.Operator{{Name: "w", Parallelism: 100}},
			Rules: []model.Rule{{Spread: []string{"w"}, By: []string{"", "site"}[i%2], SkewPenalty: new(model.Quantity(1))}},
		})
	}
	plan := solvetest.Run(t, Solve, testkit.Case{Problem: problem}.Instance(t), model.Options{Effort: 50}).Plan()
	if !plan.Status.Usable() || plan.Cost > 0 {
		t.Errorf("%s at %v, where an even spread is free", plan.Status, plan.Cost)
	}
}

func TestSpendsItsOneMoveOnSkew(t *testing.T) {
	problem, old := sites(3, 6), &model.Plan{Placement: map[string]string{}}
	problem.Queries = []model.Query{{
		Name: "q", Operators: []model.Operator{{Name: "w", Parallelism: 6, MoveCost: 1}},
		Rules: []model.Rule{{Spread: []string{"w"}, SkewPenalty: new(model.Quantity(10))}},
	}}
	for i := range 6 {
		old.Placement[fmt.Sprintf("q/w#%d", i)] = fmt.Sprint("n", i%2)
	}
	plan := solvetest.Run(t, Solve, testkit.Case{Problem: problem, From: old, MaxMoves: new(1)}.Instance(t), model.Options{}).Plan()
	if len(plan.Moves) != 1 || plan.Cost != 11 {
		t.Errorf("cost %v with moves %v, want 11 with counts of 3, 2 and 1", plan.Cost, plan.Moves)
	}
}

func TestFindsNoPlanWhereATermOverloadsALink(t *testing.T) {
	problem := sites(8, 3)
	problem.Network.Links = []model.Link{{Between: []string{"s0", "s1"}, Bandwidth: new(model.Quantity(1))}}
	problem.Queries = []model.Query{{
		Name: "q", Operators: []model.Operator{{Name: "a", Pin: "n0"}, {Name: "b", Parallelism: 4, Nodes: []string{"n4", "n5"}}},
		Streams: []model.Stream{{From: "a", To: "b", Rate: 8, Partitioning: model.Nearest}},
	}}
	if plan := solvetest.Run(t, Solve, testkit.Case{Problem: problem}.Instance(t), model.Options{}).Plan(); plan.Status.Usable() {
		t.Errorf("the plan is %s, though the link cannot carry the stream", plan.Status)
	}
}
