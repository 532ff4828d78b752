package demand

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/supply"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// manyNodes returns one query of a few replicas on nodes that are often alike, so that some dominate others.
func manyNodes(seed int) testkit.Case {
	r := rand.New(rand.NewPCG(uint64(seed), 1))
	amount := func(n int) model.Quantity { return model.Quantity(r.IntN(n)) }
	c := testkit.Case{Problem: &model.Problem{Network: &model.Network{WithinSite: &model.Hop{Cost: amount(2)}, Default: &model.Hop{Cost: 1 + amount(2)}}}}
	for i := range 9 {
		c.Problem.Nodes = append(c.Problem.Nodes, model.Node{
			Name: fmt.Sprint("n", i), Site: []string{"a", "a", "b"}[r.IntN(3)], Labels: map[string]string{"rack": fmt.Sprint(r.IntN(2))}, FixedCost: amount(5) / 4 * model.Quantity(seed%2),
			Capacity: map[string]model.Quantity{"cpu": 1 + amount(3), "memory": 2 + amount(2)}, Price: map[string]model.Quantity{"cpu": amount(2)},
		})
	}
	q := model.Query{Name: "q", Value: new(10 + amount(30))}
	for i, parallelism := range [][]int{{1, 1, 1}, {2, 2}, {1, 3}, {2, 1}}[seed%4] {
		q.Operators = append(q.Operators, model.Operator{Name: fmt.Sprint("o", i), Parallelism: parallelism, MoveCost: amount(3),
			Demand: map[string]model.Figure{"cpu": {Value: 1 + amount(2)}, "memory": {Value: amount(3)}}})
		for from := range i {
			q.Streams = append(q.Streams, model.Stream{From: fmt.Sprint("o", from), To: fmt.Sprint("o", i), Rate: amount(6)})
		}
	}
	if seed%8 == 1 {
		q.Streams[0].Partitioning = model.Forward
	}
	members := []string{"o0", "o1"}
	if rules := []model.Rule{{Apart: members}, {Spread: members, By: "rack"}, {Together: members, By: "rack"}, {Apart: members, Penalty: new(amount(4))}}; seed%3 == 0 {
		q.Rules = append(q.Rules, rules[r.IntN(len(rules))])
	}
	if c.Problem.Queries = append(c.Problem.Queries, q); seed%5 == 0 {
		c.From = &model.Plan{Placement: map[string]string{"q/o0": "n8", "q/o1": "n7"}}
	}
	return c
}

func TestTheSearchMatchesBruteForce(t *testing.T) {
	pruned := 0
	for seed := range testkit.Count(300) {
		for _, c := range []testkit.Case{manyNodes(seed), testkit.Random(seed, testkit.Shape{Nodes: 4, Queries: 1, Replicas: 5, Parallelism: 2, Valued: true})} {
			c.MaxMoves = nil
			in := c.Instance(t)
			if !searchSupport.Models(in) {
				continue
			}
			_, want := testkit.BruteForce(in)
			best, least := bestPlan(in, []int{0, len(in.Resources) - 1}[:min(len(in.Resources), 2)], in.TotalValue, math.MaxInt)
			if !testkit.Close(least, want) || best != nil && !testkit.Close(in.Evaluate(best).Cost, want) {
				t.Fatalf("seed %d: %v with the bound %v, want %v\n%v", seed, best, least, want, c)
			}
			if _, early := bestPlan(in, nil, in.TotalValue, 50); early > want+1e-9 {
				t.Fatalf("seed %d: with little work the bound is %v, and the optimum %v\n%v", seed, early, want, c)
			}
			if len(in.Nodes) == 9 && len(candidates(in, nil)) < 7 {
				pruned++
			}
		}
	}
	if pruned == 0 {
		t.Error("no node was ever dominated")
	}
}

func nothingTaken(in *instance.Instance, effort int) *supply.Supply {
	return &supply.Supply{Effort: effort, Taken: make([]float64, len(in.Capacity)), Price: make([]float64, len(in.Capacity))}
}

func TestRegretCoversWhatAChoiceMisses(t *testing.T) {
	for seed := range testkit.Count(100) {
		c := testkit.Random(seed, testkit.Shape{Nodes: 3, Queries: 1 + seed%2, Replicas: 6, Parallelism: 2, Valued: true})
		c.MaxMoves = nil
		in := c.Instance(t)
		_, want := testkit.BruteForce(in)
		for _, effort := range []int{1, 200} {
			choice, err := Choose(t.Context(), in, nothingTaken(in, effort), 1)
			if e := in.Evaluate(choice.Nodes); err != nil || !e.Feasible() || e.Cost-choice.Regret > want+1e-9 || effort > 1 && choice.Regret > 0 {
				t.Fatalf("seed %d, effort %d: %+v costs %v, and the best %v; error %v\n%v", seed, effort, choice, e.Cost, want, err, c)
			}
		}
	}
}

func TestATenantStaysUnlessItGains(t *testing.T) {
	c := testkit.Case{
		Problem: &model.Problem{
			Nodes:   []model.Node{{Name: "a"}, {Name: "b"}, {Name: "c"}},
			Queries: []model.Query{{Name: "q", Value: new(model.Quantity(5)), Operators: []model.Operator{{Name: "o", Parallelism: 2}}}},
		},
		From: &model.Plan{Placement: map[string]string{"q/o#0": "c", "q/o#1": "b"}},
	}
	in := c.Instance(t)
	if choice, err := Choose(t.Context(), in, nothingTaken(in, 200), 1); err != nil || !slices.Equal(choice.Nodes, in.Home) {
		t.Errorf("got %+v, %v", choice, err)
	}
}

func TestATenantThatRunsNothingHasNoValue(t *testing.T) {
	p := &model.Problem{Nodes: []model.Node{{Name: "n", FixedCost: 9}}}
	for i, value := range []model.Quantity{0.1, 0.2, 0.3, 0.7} {
		p.Queries = append(p.Queries, model.Query{Name: fmt.Sprint(i), Tenant: "t", Value: &value, Operators: []model.Operator{{Name: "o"}}})
	}
	in := testkit.Case{Problem: p}.Instance(t)
	if choice, err := Choose(t.Context(), in, nothingTaken(in, 200), 1); err != nil || choice.Value != 0 {
		t.Errorf("got %+v, %v", choice, err)
	}
}
