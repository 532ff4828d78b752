package columns

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/exact"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// pipelines returns short chains that would all like to run at their sources.
func pipelines(seed uint64) *model.Problem {
	random, problem := rand.New(rand.NewPCG(seed, 0)), &model.Problem{}
	draw := func(low, high int) model.Quantity { return model.Quantity(low + random.IntN(high-low+1)) }
	for i, capacity := range []model.Quantity{10, 12, 14, 60} {
		problem.Nodes = append(problem.Nodes, model.Node{Name: fmt.Sprint(i), Capacity: map[string]model.Quantity{"cpu": capacity}})
	}
	for i := range 14 {
		step := func(name string) model.Operator {
			return model.Operator{Name: name, Demand: map[string]model.Figure{"cpu": {Value: draw(1, 5)}}}
		}
		problem.Queries = append(problem.Queries, model.Query{
			Name: fmt.Sprint("q", i), Value: new(draw(20, 60)),
			Operators: []model.Operator{{Name: "a", Pin: fmt.Sprint(i % 3)}, step("b"), step("c")},
			Streams:   []model.Stream{{From: "a", To: "b", Rate: draw(20, 40)}, {From: "b", To: "c", Rate: draw(1, 20)}},
		})
	}
	return problem
}

func TestComesNearTheOptimum(t *testing.T) {
	for seed := range uint64(4) {
		in := testkit.Case{Problem: pipelines(seed)}.Instance(t)
		ctx, run := solve.Start(t.Context(), in, model.Options{Effort: 30})
		survey, err := bound.NewSurvey(ctx, in)
		if err != nil || !bound.Separable(in) {
			t.Fatalf("seed %d: not separable, or %v", seed, err)
		}
		bound.Prove(ctx, run, survey)
		Solve(ctx, run, survey)
		_, cost := run.Best()
		if err := exact.Solve(ctx, run); err != nil {
			t.Fatal(err)
		}
		if _, optimum := run.Best(); cost > 1.02*optimum {
			t.Errorf("seed %d: cost %v, optimum %v", seed, cost, optimum)
		}
		run.Stop()
	}
}
