package generate

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/testenv/property"
	"github.com/berth-placement/berth/model"
)

func TestTreesAreBalanced(t *testing.T) {
	for size := 5; size <= 500; size += 5 {
		parents := treeParents(size)
		if len(parents) != size {
			t.Fatalf("asked for %d operators, got %d", size, len(parents))
		}
		depth, children := make([]int, size), make([]int, size)
		for i, parent := range parents[1:] {
			depth[i+1] = depth[parent] + 1
			children[parent]++
		}
		var leafDepths []int
		for i, n := range children {
			if n == 0 {
				leafDepths = append(leafDepths, depth[i])
			} else if n > 2 || n == 2 && children[parents[i]] != 1 {
				t.Fatalf("size %d: operator %d is not a binary one before a unary one", size, i)
			}
		}
		if slices.Max(leafDepths)-slices.Min(leafDepths) > 2 { // one fork
			t.Errorf("size %d: leaves at depths %v", size, leafDepths)
		}
	}
}

func TestTreesKeepToTheirRanges(t *testing.T) {
	problem, err := Trees(12, 1)
	if err != nil {
		t.Fatal(err)
	}
	if err := problem.Validate(); err != nil || len(problem.Network.Links) != 12*11/2 {
		t.Fatalf("%d links, %v", len(problem.Network.Links), err)
	}
	within := func(what string, x, low, high model.Quantity) {
		if x < low || x > high {
			t.Errorf("%s is %v", what, x)
		}
	}
	for _, link := range problem.Network.Links {
		within("a link's cost", *link.Cost, 10, 20)
	}
	for _, stream := range problem.Queries[0].Streams {
		within("a rate", stream.Rate, 10, 20)
	}
	for _, node := range problem.Nodes {
		within("a capacity", node.Capacity["cpu"], 500, 1000)
		for _, operator := range problem.Queries[0].Operators {
			cost := operator.Cost.ByNode[node.Name]
			within("a cost", cost, 50, 100)
			within("a demand", operator.Demand["cpu"].ByNode[node.Name], cost, cost)
		}
	}
}

func TestThePlantedPlacementMeetsEveryLimit(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		options := EdgeOptions{
			Operators: rapid.IntRange(1, 1500).Draw(t, "operators"),
			Valued:    rapid.Float64Range(0, 1).Draw(t, "valued"),
			Load:      rapid.SampledFrom([]float64{0.5, 1}).Draw(t, "load"),
			Bandwidth: rapid.Bool().Draw(t, "bandwidth"),
			Seed:      rapid.Uint64().Draw(t, "seed"),
		}
		problem, planted, err := Edge(options)
		if err != nil {
			t.Fatal(err)
		}
		in, err := instance.Compile(problem)
		if err != nil {
			t.Fatal(err)
		}
		assignment, err := in.Assignment(planted)
		if err != nil {
			t.Fatal(err)
		}
		plan := in.Plan(assignment)
		if !plan.Status.Usable() || len(assignment) != options.Operators || len(plan.Placement) != options.Operators {
			t.Fatalf("%d of %d replicas run; violations: %v", len(plan.Placement), len(assignment), plan.Violations)
		}
	})
}

func TestEdgeDependsOnlyOnItsOptions(t *testing.T) {
	options := DefaultEdge
	options.Queries = 50
	first, _, _ := Edge(options)
	second, _, _ := Edge(options)
	if len(first.Queries) != 50 || !reflect.DeepEqual(first, second) {
		t.Error("two runs differ, or have the wrong number of queries")
	}
}

func TestLargeClustersHaveManyNodesAndFewSites(t *testing.T) {
	for replicas, least := range map[int]int{100_000: 2000, 1_000_000: 10_000} {
		c := newCluster(newRandom(0), replicas)
		nodes, sites := len(c.nodes(1)), len(c.edges)+len(c.regions)+len(c.zones)
		if nodes < least || sites > nodes/20 {
			t.Errorf("%d replicas: %d nodes in %d sites", replicas, nodes, sites)
		}
	}
}
