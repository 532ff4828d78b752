package graph_test

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/graphtest"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
	"github.com/berth-placement/berth/model"
)

func TestScoresAgreeWithTheEvaluator(t *testing.T) {
	graphtest.EachProblem(t, 6, func(j *job.Job, c *graph.Compiled, a []int32) {
		b := graphtest.RandomPart(j, c.Problem)
		got := (c.Evaluate(a).Cost - c.Evaluate(b).Cost) * c.CostUnit()
		graphtest.WantClose(t, "the difference in cost", got, c.Source().Evaluate(a).Cost-c.Source().Evaluate(b).Cost)
		if fits := c.Evaluate(a).Excess == 0; fits != c.Source().Evaluate(a).Feasible() {
			t.Errorf("fits = %v, but the evaluator disagrees", fits)
		}
	})
}

func TestAWideShuffleIsSampledAtItsFullRate(t *testing.T) {
	const peers = 4
	for _, receivers := range []int{70, 100, 333} {
		p := graphtest.Mesh(2, 1, 4, 200)
		p.Queries[0].Operators[0].Parallelism, p.Queries[0].Operators[1].Parallelism = 100, receivers
		c := graphtest.CompileAlone(graphtest.InstanceOf(t, p))
		total := 0.0
		for v := range c.Order() {
			for _, e := range c.ArcsOf(v) {
				total += float64(e.Weight) * c.CostUnit() / 2
				if !slices.Contains(c.ArcsOf(e.To), graph.Arc{v, e.Weight}) {
					t.Fatalf("the edge from %d to %d has no twin", v, e.To)
				}
			}
		}
		if math.Abs(total-1) > 1e-6 || len(c.Arcs) != 2*peers*max(100, receivers) {
			t.Errorf("%d receivers: %d arcs of total rate %v", receivers, len(c.Arcs), total)
		}
	}
}

func TestCostsByNodeAreNotCopiedWithoutLimit(t *testing.T) {
	const keptBiases = 8
	p := graphtest.Mesh(2, 1, 500, 100)
	op := &p.Queries[0].Operators[0]
	op.Parallelism, op.Cost.ByNode = 20_000, map[string]model.Quantity{}
	for i := range p.Nodes {
		op.Cost.ByNode[graphtest.NodeName(i)] = model.Quantity(-i)
	}
	in := graphtest.InstanceOf(t, p)
	c := graphtest.CompileAlone(in)
	_, exact := graph.CountEdges(in)
	if kept := c.BiasesOf(0); exact || len(kept) != keptBiases || kept[0].Bin != 500-keptBiases {
		t.Errorf("exact = %v with the biases %v", exact, kept)
	}
}

func TestTheHierarchyIsFoundFromCostsAlone(t *testing.T) {
	var shape func(z *graph.BinGroup) string
	shape = func(z *graph.BinGroup) string {
		if z.Children == nil {
			return ""
		}
		return fmt.Sprint(len(z.Children), shape(z.Children[0]))
	}
	for name, c := range map[string]struct {
		cost  func(a, b int) float64
		shape string
		exact bool
	}{
		"tiers in a shuffled order": {func(a, b int) float64 { return []float64{1, 1, 10, 10, 100}[bits.Len(uint(a*7%16^b*7%16))] }, "242", true},
		"noisy tiers":               {func(a, b int) float64 { return float64(10*min(a%4^b%4, 1)) + 1 + float64((a+b)%3)/10 }, "44", false},
		"a line":                    {func(a, b int) float64 { return math.Abs(float64(a - b)) }, "2222", false},
	} {
		p := graphtest.Mesh(2, 2, 16, 1)
		graphtest.Connect(p, c.cost)
		if h := graphtest.CompileAlone(graphtest.InstanceOf(t, p)).Hierarchy(); shape(h.Root) != c.shape || h.Exact != c.exact {
			t.Errorf("%s: shape %s, exact %v", name, shape(h.Root), h.Exact)
		}
	}
}
