package bound

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// variants are the ways to relax one instance, each of which must be valid.
var variants = map[string]struct {
	keys          func(*instance.Instance) []int32
	merge, packed bool
	method        method
}{
	"fine":          {},
	"fine, packed":  {packed: true},
	"tree":          {method: byTreeOnly},
	"pieces":        {method: byPieces},
	"merged":        {merge: true},
	"merged pieces": {merge: true, method: byPieces},
	"sites":         {merge: true, keys: func(in *instance.Instance) []int32 { return in.Network.SiteOf }},
	"zones":         {merge: true, keys: func(in *instance.Instance) []int32 { return in.Network.ClassOf }},
}

func presolve(t *testing.T, in *instance.Instance) *Presolve {
	t.Helper()
	s, err := NewPresolve(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func top(a *Ascent, steps int) float64 {
	for range steps {
		if !a.Step(0) {
			break
		}
	}
	return a.r.Sharpen(a.Bound)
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
		if s.Floor > optimum+1e-9 || optimum < inf && s.Ceiling < optimum-1e-9 {
			t.Fatalf("seed %d: the optimum %v is not from %v to %v\n%v", seed, optimum, s.Floor, s.Ceiling, c)
		}
		for name, variant := range variants {
			var keys []int32
			if variant.keys != nil {
				keys = variant.keys(in)
			}
			r := compile(t.Context(), s, newPlaces(len(in.Nodes), keys), variant.merge, 1)
			for i := range r.queries {
				r.queries[i].method = variant.method
			}
			a := r.NewAscent(nil)
			lower := top(a, 40)
			if variant.packed && r.canPack() && lower < inf {
				lower = top(a.Packed(), 100)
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

func TestNarrowKeepsEveryPlanWithinTheCutoff(t *testing.T) {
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
		top(a, 20)
		if a.Narrow(optimum + 1) {
			narrowed++
		}
		r.Propagate()
		for plan := range testkit.Assignments(in) {
			at := make([]int32, len(plan))
			for i, node := range plan {
				if at[i] = node; node == none {
					at[i] = r.off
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

func TestFixingAnOptimalPlanEndsAtItsCost(t *testing.T) {
	for seed := range testkit.Count(120) {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		best, optimum := testkit.BruteForce(in)
		if best == nil {
			continue
		}
		f, err := NewFixing(t.Context(), in)
		if err != nil {
			t.Fatal(err)
		}
		for replica, node := range best {
			f.Fix(int32(replica), 0)
			f.Solve(2)
			f.Release(int32(replica))
			if f.Fix(int32(replica), node); !f.Solve(5) || f.Bound > optimum+1e-9 {
				t.Fatalf("seed %d: bound %v after %d replicas, optimum %v\n%v", seed, f.Bound, replica+1, optimum, c)
			}
			if shares := f.Shares(nil, int32(replica)); len(shares) != 1 || shares[0].Node != node || math.Abs(shares[0].Part-1) > 1e-9 {
				t.Fatalf("seed %d: replica %d is fixed on %d, and has the shares %v", seed, replica, node, shares)
			}
		}
		if f.Solve(200); math.Abs(f.Bound-optimum) > 1e-2*(1+math.Abs(optimum)) {
			t.Errorf("seed %d: bound %v with all fixed, cost %v\n%v", seed, f.Bound, optimum, c)
		}
	}
}

func TestGrain(t *testing.T) {
	for _, c := range []struct {
		numbers []float64
		want    grain
	}{
		{nil, grain{}},
		{[]float64{0, 6, -9}, grain{units: 3e6}},
		{[]float64{0.25, 0.1}, grain{units: 50_000}},
		{[]float64{1.0 / 3, 1}, grain{broken: true}},
		{[]float64{1e-9}, grain{broken: true}},
		{[]float64{1e300}, grain{broken: true}},
	} {
		var g grain
		for _, x := range c.numbers {
			g.add(x)
		}
		if g != c.want {
			t.Errorf("the grain of %v is %+v, want %+v", c.numbers, g, c.want)
		}
	}
}

// Nodes that no operator may use put the tables by zone.
func TestTablesByZoneHold(t *testing.T) {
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
		for i := range maxOwnZones {
			spare := c.Problem.Nodes[0]
			spare.Site, _ = spare.Label("site")
			spare.Name = fmt.Sprint("spare", i)
			c.Problem.Nodes = append(c.Problem.Nodes, spare)
		}
		in = c.Instance(t)
		_, optimum := testkit.BruteForce(in)
		for _, method := range []method{byEnumeration, byPieces} {
			r := NewFine(t.Context(), presolve(t, in), 1)
			for i := range r.queries {
				r.queries[i].method = method
			}
			if lower := top(r.NewAscent(nil), 15); r.ownZones() || !(lower <= optimum+1e-9) {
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
	if lower := top(newCoarse(t.Context(), presolve(t, in), 1).NewAscent(nil), 10); lower != 2 || optimum != 2 {
		t.Errorf("bound %v and optimum %v, want 2", lower, optimum)
	}
}

func TestFixingRefusesBandwidthThatItCannotPrice(t *testing.T) {
	problem := &model.Problem{
		Network: &model.Network{Links: []model.Link{{Between: []string{"0", "1"}, Bandwidth: new(model.Quantity(1))}}},
		Queries: []model.Query{{Name: "q", Operators: []model.Operator{{Name: "a"}, {Name: "b"}}, Streams: []model.Stream{{From: "a", To: "b", Rate: 2}}}},
	}
	for i := range maxOwnZones + 1 {
		problem.Nodes = append(problem.Nodes, model.Node{Name: fmt.Sprint("n", i), Site: fmt.Sprint(i % 2)})
	}
	if _, err := NewFixing(t.Context(), testkit.Case{Problem: problem}.Instance(t)); err == nil || !strings.Contains(err.Error(), "bandwidth") {
		t.Errorf("error %v", err)
	}
}
