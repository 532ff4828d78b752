package instance_test

import (
	"math"
	"math/rand/v2"
	"slices"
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
	for seed := range testkit.Count(1000) {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		for _, c := range []testkit.Case{testkit.Tiny(seed), testkit.Mixed(seed), testkit.Extended(seed, wide)} {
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
	if used != instance.Core|instance.Terms|instance.RequiredHeadroom|instance.HotReplicas || feasible < testkit.Count(1000) {
		t.Errorf("the problems are too narrow: %d feasible placements, features %v", feasible, used)
	}
}

func TestHeadroomAndPeakEqualNaive(t *testing.T) {
	finite := 0
	for seed := range testkit.Count(300) {
		c := testkit.Extended(seed, testkit.TinyShape)
		if seed%2 == 0 {
			c = testkit.Mixed(seed)
		}
		in := c.Instance(t)
		plan := in.Plan(randomAssignment(in, rand.New(rand.NewPCG(uint64(seed), 3))))
		if !plan.Status.Usable() {
			continue
		}
		headroom, peak := math.Inf(1), 0.0
		if plan.Headroom != nil {
			headroom = *plan.Headroom
			finite++
		}
		if plan.Peak != nil {
			peak = *plan.Peak
		}
		if want := testkit.NaiveHeadroom(c, plan.Placement); !testkit.Close(headroom, want) {
			t.Errorf("seed %d: headroom %v, want %v for %v\n%v", seed, headroom, want, plan.Placement, c)
		}
		if want := testkit.NaivePeak(c, plan.Placement); !testkit.Close(peak, want) {
			t.Errorf("seed %d: peak %v, want %v for %v\n%v", seed, peak, want, plan.Placement, c)
		}
	}
	if finite == 0 {
		t.Error("no plan had a headroom")
	}
}

func TestLoweringKeepsCostsAndFeasibility(t *testing.T) {
	lowerings := 0
	for seed := range testkit.Count(1500) {
		c := testkit.Extended(seed, testkit.Shape{Nodes: 5, Queries: 2, Replicas: 12, Parallelism: 5})
		lowered, err := c.Instance(t).Lower()
		if err != nil {
			t.Fatal(err)
		}
		if lowered.Instance == lowered.Original {
			continue
		}
		lowerings++
		random := rand.New(rand.NewPCG(uint64(seed), 4))
		for range 10 {
			a := randomAssignment(lowered.Original, random)
			want, got := lowered.Original.Evaluate(a), lowered.Evaluate(lowered.Project(a))
			if got.Feasible() != want.Feasible() || want.Feasible() && !testkit.Close(got.Cost, want.Cost) || !slices.Equal(lowered.Lift(lowered.Project(a)), a) {
				t.Fatalf("seed %d: %+v once lowered, want %+v for %v\n%v", seed, got, want, a, c)
			}
		}
	}
	if lowerings == 0 {
		t.Error("nothing was lowered")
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
