package search

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// cluster returns equal nodes in four sites.
func cluster(nodes int, like model.Node) *model.Problem {
	problem := &model.Problem{Network: &model.Network{
		WithinSite: &model.Hop{Cost: 0.1, Latency: new(model.Millis(1))},
		Default:    &model.Hop{Cost: 1, Latency: new(model.Millis(10))},
	}}
	for i := range nodes {
		like.Name, like.Site = fmt.Sprint("n", i), fmt.Sprint("s", i%4)
		problem.Nodes = append(problem.Nodes, like)
	}
	return problem
}

func slots(n int) model.Node {
	return model.Node{Capacity: map[string]model.Quantity{model.OperatorsResource: model.Quantity(n)}}
}

func chain(operators int) model.Query {
	random, query := rand.New(rand.NewPCG(1, 1)), model.Query{Name: "chain"}
	for i := range operators {
		query.Operators = append(query.Operators, model.Operator{Name: fmt.Sprint(i)})
		if i > 0 {
			query.Streams = append(query.Streams, model.Stream{From: fmt.Sprint(i - 1), To: fmt.Sprint(i), Rate: model.Quantity(1 + random.IntN(9))})
		}
	}
	return query
}

// shards returns queries of one operator, made by cutting bins of 970 of two resources in six.
func shards(bins int) (queries []model.Query) {
	random := rand.New(rand.NewPCG(1, 1))
	for bin := range bins {
		var weights [6][2]float64
		var totals [2]float64
		for i := range weights {
			for r := range totals {
				weights[i][r] = random.ExpFloat64()
				totals[r] += weights[i][r]
			}
		}
		for i, w := range weights {
			demand := map[string]model.Figure{"cpu": flat(970 * w[0] / totals[0]), "memory": flat(970 * w[1] / totals[1])}
			queries = append(queries, model.Query{Name: fmt.Sprint(bin, "-", i), Operators: []model.Operator{{Name: "x", Demand: demand}}})
		}
	}
	return queries
}

func wantCost(t *testing.T, c testkit.Case, effort int, most float64) {
	t.Helper()
	if plan := solvetest.Run(t, Solve, c.Instance(t), model.Options{Effort: effort, Threads: 1}).Plan(); !plan.Status.Usable() || plan.Cost > most {
		t.Errorf("%s at %v, want at most %v %v", plan.Status, plan.Cost, most, plan.Causes)
	}
}

func TestPacksTwoResourcesTightly(t *testing.T) {
	problem := cluster(100, model.Node{Capacity: map[string]model.Quantity{"cpu": 1000, "memory": 1000}})
	problem.Queries = shards(100)
	wantCost(t, testkit.Case{Problem: problem}, 150, 0)
}

func TestConsolidatesToSaveFixedCosts(t *testing.T) {
	problem := cluster(150, model.Node{Capacity: map[string]model.Quantity{"cpu": 2000, "memory": 2000}, FixedCost: 1})
	problem.Queries = shards(60)
	wantCost(t, testkit.Case{Problem: problem}, 100, 31) // 30 nodes would be 97% full
}

func TestRunsOneSharedCopyInEachSite(t *testing.T) {
	problem := cluster(48, model.Node{Price: map[string]model.Quantity{"cpu": 1}})
	for i := range 960 {
		problem.Queries = append(problem.Queries, model.Query{
			Name: fmt.Sprint(i),
			Operators: []model.Operator{
				{Name: "source", Pin: fmt.Sprint("n", i%48)},
				{Name: "model", Share: "key", Demand: map[string]model.Figure{"cpu": flat(15)}},
			},
			Streams: []model.Stream{{From: "source", To: "model", Rate: 0.2}},
		})
	}
	wantCost(t, testkit.Case{Problem: problem}, 200, 4*15+(960-4*20)*0.02+1e-6)
}

func TestKeepsAsManyReplicasApartAsThereAreNodes(t *testing.T) {
	const width = 1500
	problem := cluster(width, slots(3))
	problem.Queries = []model.Query{chain(3)}
	query := &problem.Queries[0]
	for i := range query.Operators {
		query.Operators[i].Parallelism = width
		query.Rules = append(query.Rules, model.Rule{Apart: []string{query.Operators[i].Name}})
	}
	wantCost(t, testkit.Case{Problem: problem}, 10, 18)
}

func TestMakesWayForReplicasThatMustBeApart(t *testing.T) {
	const width = 1000
	problem := &model.Problem{Queries: []model.Query{chain(3)}}
	for i := range width {
		problem.Nodes = append(problem.Nodes, model.Node{Name: fmt.Sprint(i), Capacity: slots(4).Capacity})
	}
	query := &problem.Queries[0]
	for i := range query.Operators {
		query.Operators[i].Parallelism = width
	}
	query.Rules = []model.Rule{{Apart: []string{"0"}}}
	wantCost(t, testkit.Case{Problem: problem}, 100, 18)
}

func TestLaysADeepChainWithinItsLatency(t *testing.T) {
	problem := cluster(80, slots(30))
	problem.Queries = []model.Query{chain(2000)}
	problem.Queries[0].MaxLatency = new(model.Millis(120)) // 80 nodes in a row take 106 ms
	wantCost(t, testkit.Case{Problem: problem}, 60, 20)
}

func TestFinishesALargeQueryWhenTimeIsUp(t *testing.T) {
	problem := cluster(80, slots(30))
	problem.Queries = []model.Query{chain(2000)}
	for i := range problem.Queries[0].Operators {
		problem.Queries[0].Operators[i].Cost = model.Figure{ByNode: map[string]model.Quantity{"n0": 0, "*": 1}}
	}
	ctx, run := solve.Start(context.Background(), testkit.Case{Problem: problem}.Instance(t), model.Options{})
	run.Stop()
	if err := Solve(ctx, run); err != nil || !run.Plan().Status.Usable() {
		t.Errorf("%s, with error %v", run.Plan().Status, err)
	}
}

func TestSpendsFewMovesWhereTheyGainMost(t *testing.T) {
	const queries, limit = 3000, 5
	problem, old := cluster(40, model.Node{}), &model.Plan{Placement: map[string]string{}}
	total := 0.0
	for i := range queries {
		name, rate := fmt.Sprint(i), model.Quantity(1)
		if i%(queries/limit) == 7 {
			rate = 100
		}
		problem.Queries = append(problem.Queries, model.Query{
			Name: name, Operators: []model.Operator{{Name: "a", Pin: "n0"}, {Name: "b"}}, Streams: []model.Stream{{From: "a", To: "b", Rate: rate}},
		})
		old.Placement[name+"/a"], old.Placement[name+"/b"], total = "n0", "n1", total+float64(rate)
	}
	wantCost(t, testkit.Case{Problem: problem, From: old, MaxMoves: new(limit)}, 300, total-limit*100)
}

func flat(amount float64) model.Figure { return model.Figure{Value: model.Quantity(amount)} }

func TestRejectsALargeQueryThatDoesNotFit(t *testing.T) {
	problem := cluster(30, slots(30))
	problem.Queries = []model.Query{chain(600), chain(600)}
	problem.Queries[0].Name = "cheap"
	problem.Queries[0].Value, problem.Queries[1].Value = new(model.Quantity(5000)), new(model.Quantity(9000))
	wantCost(t, testkit.Case{Problem: problem}, 20, 5200)
}

func TestGivesEachWideOperatorASite(t *testing.T) {
	problem := cluster(80, slots(25))
	problem.Queries = []model.Query{chain(3)}
	query := &problem.Queries[0]
	for i := range query.Operators {
		query.Operators[i].Parallelism = 400
		query.Rules = append(query.Rules, model.Rule{Together: []string{query.Operators[i].Name}, By: "site"})
	}
	wantCost(t, testkit.Case{Problem: problem}, 100, 18)
}
