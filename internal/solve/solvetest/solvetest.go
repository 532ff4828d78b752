// Package solvetest runs placement methods for their tests.
package solvetest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// Run returns a method's finished run, which was first offered the starts that are
// not nil. An error, or a proof that a plan contradicts, fails the test.
func Run(t testing.TB, method solve.Method, in *instance.Instance, options model.Options, starts ...instance.Assignment) *solve.Run {
	t.Helper()
	ctx, run := solve.Start(t.Context(), in, options)
	defer run.Stop()
	for _, start := range starts {
		if start != nil {
			run.Offer(start)
		}
	}
	if err := method(ctx, run); err != nil {
		t.Fatal(err)
	}
	if fault := run.Result().Fault; fault != nil {
		t.Fatal(fault)
	}
	return run
}

// Trees returns an instance of generate.Trees.
func Trees(t testing.TB, nodes int, seed uint64) *instance.Instance {
	t.Helper()
	problem, err := generate.Trees(nodes, seed)
	if err != nil {
		t.Fatal(err)
	}
	return testkit.Case{Problem: problem}.Instance(t)
}

// Edge returns a problem of generate.Edge, and its planted plan.
func Edge(t testing.TB, operators int, load float64) (*model.Problem, *model.Plan) {
	t.Helper()
	options := generate.DefaultEdge
	options.Operators, options.Load = operators, load
	problem, planted, err := generate.Edge(options)
	if err != nil {
		t.Fatal(err)
	}
	return problem, planted
}

// Pipelines returns short chains that would all like to run at their sources: small edge
// nodes, beside one large node.
func Pipelines(t testing.TB, seed uint64, edges, queries int) *instance.Instance {
	t.Helper()
	random, problem := rand.New(rand.NewPCG(seed, 0)), &model.Problem{}
	draw := func(low, high int) model.Quantity { return model.Quantity(low + random.IntN(high-low+1)) }
	for i := range edges + 1 {
		capacity := model.Quantity(10 + 2*(i%3))
		if i == edges {
			capacity = model.Quantity(4 * queries)
		}
		problem.Nodes = append(problem.Nodes, model.Node{Name: fmt.Sprint(i), Capacity: map[string]model.Quantity{"cpu": capacity}})
	}
	for i := range queries {
		step := func(name string) model.Operator {
			return model.Operator{Name: name, Demand: map[string]model.Figure{"cpu": {Value: draw(1, 5)}}}
		}
		problem.Queries = append(problem.Queries, model.Query{
			Name: fmt.Sprint("q", i), Value: new(draw(20, 60)),
			Operators: []model.Operator{{Name: "a", Pin: fmt.Sprint(i % edges)}, step("b"), step("c")},
			Streams:   []model.Stream{{From: "a", To: "b", Rate: draw(20, 40)}, {From: "b", To: "c", Rate: draw(1, 20)}},
		})
	}
	return testkit.Case{Problem: problem}.Instance(t)
}
