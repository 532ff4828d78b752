package instance_test

import (
	"math/rand/v2"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func terms(b model.Breakdown) [8]float64 {
	return [...]float64{b.Operators, b.Traffic, b.Prices, b.Fixed, b.Moves, b.Penalties, b.Utilities, b.Lost}
}

// randomAssignment mostly respects domains and whole operators, so that a fair
// share of its results is feasible.
func randomAssignment(in *instance.Instance, random *rand.Rand) instance.Assignment {
	a := in.Empty()
	for _, q := range in.Queries {
		if random.IntN(6) == 0 {
			continue
		}
		for id := range q.Operators.All() {
			op := &in.Operators[id]
			if len(op.Domain.Nodes) == 0 || op.Optional && random.IntN(3) == 0 {
				continue
			}
			for r := range op.Replicas.All() {
				a[r] = op.Domain.Nodes[random.IntN(len(op.Domain.Nodes))]
			}
		}
	}
	if random.IntN(4) == 0 {
		a[random.IntN(len(a))] = int32(random.IntN(len(in.Nodes)+1)) - 1
	}
	return a
}

func TestEvaluatorEqualsNaive(t *testing.T) {
	wide := testkit.Shape{Nodes: 6, Queries: 2, Replicas: 16, Parallelism: 6}
	var used instance.Features
	feasible := 0
	for seed := range testkit.Count(2000) {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		for _, c := range []testkit.Case{testkit.Tiny(seed), testkit.Random(seed, wide)} {
			in := c.Instance(t)
			used |= in.Features()
			for range 6 {
				plan := in.Plan(randomAssignment(in, random))
				want, ok := testkit.Naive(c, plan.Placement)
				if ok != plan.Status.Usable() || in.Fault() != nil {
					t.Fatalf("seed %d: naive feasibility is %t, but the plan is %+v (fault: %v)\n%v", seed, ok, plan, in.Fault(), c)
				}
				if !ok {
					continue
				}
				feasible++
				for i, term := range terms(want) {
					if !testkit.Close(term, terms(plan.Breakdown)[i]) {
						t.Fatalf("seed %d: breakdown %+v, want %+v for %v\n%v", seed, plan.Breakdown, want, plan.Placement, c)
					}
				}
			}
		}
	}
	if used != instance.MoveLimit<<1-1 || feasible < testkit.Count(2000) {
		t.Errorf("the problems are too narrow: %d feasible placements, features %v", feasible, used)
	}
}

func TestQueryCostsAndHostingAddUp(t *testing.T) {
	for seed := range 300 {
		in := testkit.Tiny(seed).Instance(t)
		e := in.Evaluate(randomAssignment(in, rand.New(rand.NewPCG(uint64(seed), 2))))
		total := e.Breakdown.Prices + e.Breakdown.Fixed
		for _, cost := range e.QueryCost {
			total += cost
		}
		if !testkit.Close(total, e.Cost) {
			t.Fatalf("seed %d: shares add up to %v, cost is %v", seed, total, e.Cost)
		}
	}
}
