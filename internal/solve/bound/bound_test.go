package bound

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/search"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// variants are the ways to relax one instance, each of which must be valid.
var variants = map[string]struct {
	keys             func(*instance.Instance) []int32
	merge, knapsacks bool
	algorithm        algorithm
}{
	"fine":            {},
	"fine, knapsacks": {knapsacks: true},
	"tree":            {algorithm: byTreeOnly},
	"pieces":          {algorithm: byPieces},
	"merged":          {merge: true},
	"merged pieces":   {merge: true, algorithm: byPieces},
	"sites":           {merge: true, keys: func(in *instance.Instance) []int32 { return in.Network.SiteOf }},
	"classes":         {merge: true, keys: func(in *instance.Instance) []int32 { return in.Network.ClassOf }},
}

func presolve(t *testing.T, in *instance.Instance) *Presolve {
	t.Helper()
	s, err := NewPresolve(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func maximise(a *Ascent, steps int) float64 {
	for range steps {
		if !a.Step(0) {
			break
		}
	}
	return a.r.RoundUp(a.Bound)
}

func TestNoVariantPassesTheOptimum(t *testing.T) {
	tight, cases := 0, testkit.Count(200)
	for seed := range cases {
		c := testkit.Tiny(seed)
		if seed%4 == 3 {
			c = testkit.Random(seed, testkit.Shape{Nodes: 3, Queries: 1, Replicas: 7, Parallelism: 4})
		}
		in := c.Instance(t)
		_, optimum := testkit.BruteForce(in)
		s, best := presolve(t, in), -inf
		if s.Simple > optimum+1e-9 || optimum < inf && s.ceiling < optimum-1e-9 {
			t.Fatalf("seed %d: the optimum %v is not from %v to %v\n%v", seed, optimum, s.Simple, s.ceiling, c)
		}
		for name, variant := range variants {
			var keys []int32
			if variant.keys != nil {
				keys = variant.keys(in)
			}
			r := compile(t.Context(), s, newLocations(len(in.Nodes), keys), variant.merge, 1)
			for i := range r.queries {
				r.queries[i].algorithm = variant.algorithm
			}
			a := r.NewAscent(nil)
			lower := maximise(a, 40)
			if variant.knapsacks && r.size > r.firstFree && lower < inf {
				lower = maximise(a.WithKnapsacks(), 100)
			}
			if best = max(best, lower); !(lower <= optimum+1e-9) || lower == -inf {
				t.Fatalf("seed %d, %s: bound %v, optimum %v\n%v", seed, name, lower, optimum, c)
			}
		}
		if testkit.Close(best, optimum) {
			tight++
		}
	}
	if tight < cases*8/10 {
		t.Errorf("the bound met the optimum in only %d of %d cases", tight, cases)
	}
}

func TestReducedCostFixingKeepsEveryPlanWithinTheCutoff(t *testing.T) {
	narrowed := 0
	for seed := range testkit.Count(120) {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		_, optimum := testkit.BruteForce(in)
		if optimum == inf {
			continue
		}
		r := NewFine(t.Context(), presolve(t, in), 1)
		a := r.NewAscent(nil)
		maximise(a, 20)
		if a.FixByReducedCost(optimum + 1) {
			narrowed++
		}
		r.Propagate()
		for plan := range testkit.Assignments(in) {
			at := make([]int32, len(plan))
			for i, node := range plan {
				if at[i] = node; node == none {
					at[i] = r.nowhere
				}
			}
			if e := in.Evaluate(plan); e.Feasible() && e.Cost <= optimum+1 && !r.allows(at) {
				t.Fatalf("seed %d: lost %v, which costs %v\n%v", seed, plan, e.Cost, c)
			}
		}
	}
	if narrowed == 0 {
		t.Error("no option was ever removed")
	}
}

func TestTakingAnOptimalPlanEndsAtItsCost(t *testing.T) {
	for seed := range testkit.Count(120) {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		best, optimum := testkit.BruteForce(in)
		if best == nil {
			continue
		}
		r := NewFine(t.Context(), presolve(t, in), 1)
		a := r.NewAscent(nil)
		take := func(replica int, node int32, steps int) float64 {
			r.Take(Choice{Replica: int32(replica), Node: node})
			r.Propagate()
			a.Restart()
			return maximise(a, steps)
		}
		for replica, node := range best {
			checkpoint := a.Save()
			take(replica, 0, 2)
			a.Restore(checkpoint)
			if lower := take(replica, node, 5); lower > optimum+1e-9 {
				t.Fatalf("seed %d: bound %v after %d replicas, optimum %v\n%v", seed, lower, replica+1, optimum, c)
			}
			if at := a.Fractions(nil, int32(replica)); len(at) != 1 || at[0].Node != node || math.Abs(at[0].Part-1) > 1e-9 {
				t.Fatalf("seed %d: replica %d is fixed on %d, and has the fractions %v", seed, replica, node, at)
			}
		}
		if lower := maximise(a, 200); math.Abs(lower-optimum) > 1e-2*(1+math.Abs(optimum)) {
			t.Errorf("seed %d: bound %v with all fixed, cost %v\n%v", seed, lower, optimum, c)
		}
	}
}

func TestDivisor(t *testing.T) {
	for _, c := range []struct {
		numbers []float64
		want    divisor
	}{
		{nil, divisor{}},
		{[]float64{0, 6, -9}, divisor{units: 3e6}},
		{[]float64{0.25, 0.1}, divisor{units: 50_000}},
		{[]float64{1.0 / 3, 1}, divisor{unknown: true}},
		{[]float64{1e-9}, divisor{unknown: true}},
		{[]float64{1e300}, divisor{unknown: true}},
	} {
		var g divisor
		for _, x := range c.numbers {
			g.add(x)
		}
		if g != c.want {
			t.Errorf("the divisor of %v is %+v, want %+v", c.numbers, g, c.want)
		}
	}
}

// Nodes that no operator may use put the tables by site class.
func TestTablesBySiteClassHold(t *testing.T) {
	for seed := range testkit.Count(60) {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		for i := range in.Operators {
			spec := in.OperatorSpec(int32(i))
			if spec.Nodes == nil {
				for _, node := range in.Nodes {
					spec.Nodes = append(spec.Nodes, node.Name)
				}
			}
		}
		for i := range MaxRouted {
			spare := c.Problem.Nodes[0]
			spare.Site, _ = spare.Label("site")
			spare.Name = fmt.Sprint("spare", i)
			c.Problem.Nodes = append(c.Problem.Nodes, spare)
		}
		in = c.Instance(t)
		_, optimum := testkit.BruteForce(in)
		for _, algorithm := range []algorithm{byEnumeration, byPieces} {
			r := NewFine(t.Context(), presolve(t, in), 1)
			for i := range r.queries {
				r.queries[i].algorithm = algorithm
			}
			if lower := maximise(r.NewAscent(nil), 15); r.classPerLocation() || !(lower <= optimum+1e-9) {
				t.Fatalf("seed %d: bound %v, optimum %v\n%v", seed, lower, optimum, c)
			}
		}
	}
}

func TestPricesAreWhatCapacityWouldSave(t *testing.T) {
	// Three operators would each save 4 on a node with room for two and a half.
	problem := &model.Problem{Nodes: []model.Node{
		{Name: "cheap", Capacity: map[string]model.Quantity{"cpu": 5}},
		{Name: "dear", Capacity: map[string]model.Quantity{"cpu": 100}, Price: map[string]model.Quantity{"cpu": 2}},
	}}
	for i := range 3 {
		problem.Queries = append(problem.Queries, model.Query{Name: fmt.Sprint(i), Operators: []model.Operator{
			{Name: "op", Demand: map[string]model.Figure{"cpu": {Value: 2}}},
		}})
	}
	prices := Prices(t.Context(), testkit.Case{Problem: problem}.Instance(t), 10)
	if len(prices) != 2 || math.Abs(prices[0]-2) > 1e-3 || prices[1] > 1e-3 {
		t.Errorf("prices %v, want 2 and 0", prices)
	}
}

// Forward streams tie the replicas' indices together, so the shuffle beside them is
// not a stream between replicas drawn on their own.
func TestMergedReplicasWithAShuffleBesideForwardStreams(t *testing.T) {
	problem := &model.Problem{Network: &model.Network{Default: &model.Hop{Cost: 100}}, Queries: []model.Query{{Name: "q", Streams: []model.Stream{
		{From: "a", To: "b", Rate: 2, Partitioning: model.Forward}, {From: "b", To: "c", Rate: 2, Partitioning: model.Forward}, {From: "a", To: "c", Rate: 4},
	}}}}
	for _, name := range []string{"a", "b", "c"} {
		nodes := []string{name + "0", name + "1"}
		problem.Queries[0].Operators = append(problem.Queries[0].Operators, model.Operator{Name: name, Parallelism: 2, Nodes: nodes})
		for _, node := range nodes {
			problem.Nodes = append(problem.Nodes, model.Node{Name: node})
		}
	}
	for link, cost := range map[[2]string]model.Quantity{
		{"a0", "b0"}: 0, {"a1", "b1"}: 0, {"b0", "c0"}: 0, {"b1", "c1"}: 0, {"a0", "c1"}: 0, {"a1", "c0"}: 0, {"a0", "c0"}: 1, {"a1", "c1"}: 1,
	} {
		problem.Network.Links = append(problem.Network.Links, model.Link{From: link[0], To: link[1], Cost: &cost})
	}
	in := testkit.Case{Problem: problem}.Instance(t)
	_, optimum := testkit.BruteForce(in)
	if lower := maximise(newCoarse(t.Context(), presolve(t, in), 1).NewAscent(nil), 10); lower != 2 || optimum != 2 {
		t.Errorf("bound %v and optimum %v, want 2", lower, optimum)
	}
}

func TestSimpleBoundPaysForTheNodesThatDemandNeeds(t *testing.T) {
	node := func(cpu, fixedCost, price model.Quantity) model.Node {
		return model.Node{Capacity: map[string]model.Quantity{"cpu": cpu}, FixedCost: fixedCost, Price: map[string]model.Quantity{"cpu": price}}
	}
	for name, c := range map[string]struct {
		nodes []model.Node
		want  float64
	}{
		"whole nodes":          {[]model.Node{node(4, 7, 0), node(4, 7, 0), node(4, 7, 0), node(4, 7, 0)}, 21},
		"cheapest by the core": {[]model.Node{node(1, 3, 0), node(8, 8, 0), node(8, 16, 0)}, 12},
		"prices":               {[]model.Node{node(4, 0, 1), node(8, 0, 3)}, 22},
	} {
		for i := range c.nodes {
			c.nodes[i].Name = fmt.Sprint("n", i)
		}
		problem := &model.Problem{Nodes: c.nodes, Queries: []model.Query{{Name: "q", Operators: []model.Operator{
			{Name: "a", Parallelism: 10, Demand: map[string]model.Figure{"cpu": {Value: 1}}},
		}}}}
		if got := presolve(t, testkit.Case{Problem: problem}.Instance(t)).Simple; got != c.want {
			t.Errorf("%s: bound %v, want %v", name, got, c.want)
		}
	}
}

func TestTheBoundNeverFallsWithMoreEffortOrWithAPlan(t *testing.T) {
	for seed := range testkit.Count(20) {
		in := testkit.Random(seed, testkit.Shape{Nodes: 8, Queries: 10, Replicas: 40, Parallelism: 3, Valued: true}).Instance(t)
		s := presolve(t, in)
		prove := func(ctx context.Context, run *solve.Run) error {
			Prove(ctx, run, s)
			return nil
		}
		last := s.Simple
		for _, effort := range []int{1, 4, 16} {
			lower := solvetest.Run(t, prove, in, model.Options{Effort: effort}).Bound()
			if lower < last {
				t.Errorf("seed %d: %v at an effort of %d, after %v", seed, lower, effort, last)
			}
			last = lower
		}
		plan, _ := solvetest.Run(t, search.Solve, in, model.Options{Effort: 1}).Best()
		if run := solvetest.Run(t, prove, in, model.Options{Effort: 16}, plan); run.Bound() < last && !run.Settled() {
			t.Errorf("seed %d: %v with a plan, and %v without", seed, run.Bound(), last)
		}
	}
}
