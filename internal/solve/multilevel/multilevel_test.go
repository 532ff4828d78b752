package multilevel

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestSmallCasesAgainstBruteForce(t *testing.T) {
	cases, missed := testkit.Count(60), 0
	for seed := range cases {
		in := motley(seed, 3, 2, 3).Instance(t)
		_, want := testkit.BruteForce(in)
		if _, got := place(t, in, model.Options{Effort: 10}); got != want && !testkit.Close(got, want) {
			t.Logf("seed %d: cost %v, optimum %v", seed, got, want)
			missed++
		}
	}
	if missed > cases/10 {
		t.Errorf("missed the optimum of %d in %d", missed, cases)
	}
}

func TestMixedFeaturesGetAFeasiblePlanInOnePass(t *testing.T) {
	for seed := range testkit.Count(40) {
		in := motley(seed, 25, 20, 2+seed%20).Instance(t)
		if !Supports(in) {
			t.Errorf("seed %d does not suit", seed)
		}
		if best, _ := place(t, in, model.Options{Effort: 1}); best == nil {
			t.Errorf("seed %d: no plan", seed)
		}
	}
}

// Each case has a plan of the given cost that is plain to see, and that is optimal or nearly so.
func TestMeshesWithKnownPlans(t *testing.T) {
	const side = 24
	change := func(p *model.Problem, edit func(p *model.Problem, ops []model.Operator)) *model.Problem {
		edit(p, p.Queries[0].Operators)
		return p
	}
	for name, c := range map[string]struct {
		problem *model.Problem
		cost    float64
	}{
		"quarters without slack":  {mesh(side, side, 4, 144), 2 * side},
		"slack leaves nodes idle": {mesh(side, side, 40, 300), side},
		"one node holds all":      {mesh(side, side, 9, 1000), 0},
		"one large node and small ones": {change(mesh(side, side, 9, 36), func(p *model.Problem, _ []model.Operator) {
			p.Nodes[4].Capacity["cpu"] = 540
		}), 12},
		"tiers": {change(mesh(side, side, 16, 37), func(p *model.Problem, _ []model.Operator) {
			connect(p, func(a, b int) float64 { return map[bool]float64{true: 1, false: 10}[a%4 == b%4] })
		}), 2*side*10 + 4*side},
		"a line of nodes": {change(mesh(96, 6, 8, 73), func(p *model.Problem, _ []model.Operator) {
			connect(p, func(a, b int) float64 { return math.Abs(float64(a*3%8 - b*3%8)) })
		}), 7 * 6},
		"traffic is cheap one way": {change(mesh(96, 6, 4, 146), func(p *model.Problem, _ []model.Operator) {
			connect(p, func(a, b int) float64 { return map[bool]float64{true: 1, false: 9}[a > b] })
		}), 3 * 6},
		"cheap nodes": {change(mesh(side, side, 12, 150), func(p *model.Problem, _ []model.Operator) {
			for i := range p.Nodes {
				p.Nodes[i].Price = map[string]model.Quantity{"cpu": model.Quantity(min(i%3, 1))}
			}
		}), 2 * side},
		"pinned corners": {change(mesh(side, side, 4, 146), func(_ *model.Problem, ops []model.Operator) {
			for i, corner := range []int{0, side*side - 1, side - 1, side * (side - 1)} {
				ops[corner].Pin = nodeName(i)
			}
		}), 2 * side},
		"memory is all in one half": {change(mesh(side, side, 4, 148), func(p *model.Problem, _ []model.Operator) {
			addResource(p, "memory", func(int) float64 { return 74 }, func(op int) float64 { return float64(op / (side * side / 2)) })
		}), 3 * side},
		"one node has the gpus": {change(mesh(side, side, 4, 148), func(p *model.Problem, _ []model.Operator) {
			addResource(p, "gpu", func(node int) float64 { return float64(node/3) * 8 }, func(op int) float64 { return float64(1 - min(op/8, 1)) })
		}), 2 * side},
	} {
		if _, got := place(t, instanceOf(t, c.problem), model.Options{Effort: 60}); got > 1.1*c.cost {
			t.Errorf("%s: cost %v, want about %v", name, got, c.cost)
		}
	}
}

// Every node needs operators from both ends of the mesh, and has little room to spare.
func TestSeveralScarceResources(t *testing.T) {
	const side, nodes, capacity = 60, 24, 1.02 * 60 * 60 / 24
	p := mesh(side, side, nodes, capacity)
	room := func(int) float64 { return capacity }
	addResource(p, "memory", room, func(op int) float64 { return 2 * float64(op) / (side * side) })
	addResource(p, "disk", room, func(op int) float64 { return float64(op*op%7) / 2 })
	if _, cost := place(t, instanceOf(t, p), model.Options{Effort: 1}); cost > (nodes-1)*side {
		t.Errorf("cost %v, more than that of strips", cost)
	}
}

func TestALostNodeMovesLittleElse(t *testing.T) {
	p := mesh(24, 24, 9, 80)
	before := instanceOf(t, p)
	old, _ := place(t, before, model.Options{Effort: 10})
	from, lost := before.Plan(old), p.Nodes[old[0]].Name
	p = mesh(24, 24, 9, 80)
	p.Nodes = slices.DeleteFunc(p.Nodes, func(n model.Node) bool { return n.Name == lost })
	for i := range p.Queries[0].Operators {
		p.Queries[0].Operators[i].MoveCost = 10
	}
	in := testkit.Case{Problem: p, From: from}.Instance(t)
	best, _ := place(t, in, model.Options{Effort: 10})
	if best == nil || in.Evaluate(best).Moves > 0 {
		t.Errorf("want a plan without voluntary moves, got %v", best)
	}
}

func TestThreadsDoNotChangeTheResult(t *testing.T) {
	for seed := range 2 {
		in := motley(seed, 40, 30, 20).Instance(t)
		one, _ := place(t, in, model.Options{Effort: 120, Threads: 1})
		many, _ := place(t, in, model.Options{Effort: 120, Threads: 5})
		if one == nil || !slices.Equal(one, many) {
			t.Errorf("seed %d: the plans differ or are missing", seed)
		}
	}
}

func TestItStartsFromTheBestPlan(t *testing.T) {
	in := instanceOf(t, mesh(32, 32, 16, 64))
	squares := make(instance.Assignment, in.Replicas())
	for v := range squares {
		squares[v] = int32(v/32/8*4 + v%32/8)
	}
	ctx, run := solve.Start(t.Context(), in, model.Options{Effort: 1})
	defer run.Stop()
	run.Offer(squares)
	if got := in.Evaluate(Sketch(ctx, run)); !got.Feasible() || got.Cost != 6*32 {
		t.Errorf("cost %v with violations %v, want the optimum that it was given", got.Cost, got.Violations)
	}
}

// Packing these operators in order would cut nine streams in ten.
func TestAnEndedRunStillGetsAPlanThatHeedsTraffic(t *testing.T) {
	const side, nodes = 40, 10
	p := mesh(side, side, nodes, 165)
	shuffleOperators(p)
	in := instanceOf(t, p)
	for _, limit := range []time.Duration{1, time.Millisecond, 3 * time.Millisecond, 20 * time.Millisecond} {
		if _, cost := place(t, in, model.Options{Time: limit}); cost > 2*nodes*side {
			t.Errorf("in %v: cost %v", limit, cost)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	ctx, run := solve.Start(ctx, in, model.Options{})
	err := Solve(ctx, run)
	if _, cost := run.Best(); err != nil || cost > 2*nodes*side {
		t.Errorf("interrupted: cost %v, error %v", cost, err)
	}
}

func TestMixedFeaturesGetAFeasiblePlanInNoTime(t *testing.T) {
	for seed := range testkit.Count(40) {
		if best, _ := place(t, motley(seed, 25, 20, 2+seed%20).Instance(t), model.Options{Time: 1}); best == nil {
			t.Errorf("seed %d: no plan", seed)
		}
	}
}

func TestSketchTakesAnyInstance(t *testing.T) {
	for seed := range testkit.Count(100) {
		in := testkit.Random(seed, testkit.Shape{Nodes: 6, Queries: 4, Replicas: 30, Parallelism: 3}).Instance(t)
		ctx, run := solve.Start(t.Context(), in, model.Options{Effort: 1})
		a := Sketch(ctx, run)
		run.Stop()
		stranded := slices.ContainsFunc(in.Operators, func(op instance.Operator) bool { return len(op.Domain.Nodes) == 0 })
		if stranded != (a == nil) {
			t.Fatalf("seed %d: an operator has no node: %v; sketch %v", seed, stranded, a)
		}
		for v, node := range a {
			if !in.Operator(int32(v)).Domain.Has(node) {
				t.Fatalf("seed %d: replica %d may not use node %d", seed, v, node)
			}
		}
	}
}

func TestAWideShuffleIsSampledAtItsFullRate(t *testing.T) {
	for _, receivers := range []int{70, 100, 333} {
		p := mesh(2, 1, 4, 200)
		p.Queries[0].Operators[0].Parallelism, p.Queries[0].Operators[1].Parallelism = 100, receivers
		c := compiled(instanceOf(t, p))
		total := 0.0
		for v := range c.order() {
			for _, e := range c.arcsOf(v) {
				total += float64(e.weight) * c.costUnit / 2
				if !slices.Contains(c.arcsOf(e.to), arc{v, e.weight}) {
					t.Fatalf("the edge from %d to %d has no twin", v, e.to)
				}
			}
		}
		if math.Abs(total-1) > 1e-6 || len(c.arcs) != 2*sampledPeers*max(100, receivers) {
			t.Errorf("%d receivers: %d arcs of total rate %v", receivers, len(c.arcs), total)
		}
	}
}

func TestCostsByNodeAreNotCopiedWithoutLimit(t *testing.T) {
	p := mesh(2, 1, 500, 100)
	op := &p.Queries[0].Operators[0]
	op.Parallelism, op.Cost.ByNode = 20_000, map[string]model.Quantity{}
	for i := range p.Nodes {
		op.Cost.ByNode[nodeName(i)] = model.Quantity(-i)
	}
	in := instanceOf(t, p)
	c := compiled(in)
	if kept := c.biasesOf(0); Supports(in) || len(kept) != fewBiases || kept[0].bin != 500-fewBiases {
		t.Errorf("Supports = %v with the biases %v", Supports(in), kept)
	}
}

func TestSuits(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(p *model.Problem, q *model.Query)
		want bool
	}{
		"a mesh":           {func(*model.Problem, *model.Query) {}, true},
		"a narrow shuffle": {func(_ *model.Problem, q *model.Query) { q.Operators[0].Parallelism = 100 }, true},
		"a wide shuffle": {func(_ *model.Problem, q *model.Query) {
			q.Operators[0].Parallelism, q.Operators[1].Parallelism = 100, 100
		}, false},
		"small pieces": {func(_ *model.Problem, q *model.Query) { q.Streams = q.Streams[:100] }, false},
		"small nodes":  {func(p *model.Problem, _ *model.Query) { p.Nodes = mesh(1, 1, 200, 3).Nodes }, false},
		"a fixed cost": {func(p *model.Problem, _ *model.Query) { p.Nodes[0].FixedCost = 1 }, false},
		"a rule":       {func(_ *model.Problem, q *model.Query) { q.Rules = []model.Rule{{Apart: []string{"0", "1"}}} }, false},
		"a demand by node": {func(_ *model.Problem, q *model.Query) {
			q.Operators[0].Demand["cpu"] = model.Figure{ByNode: map[string]model.Quantity{"*": 1, "n0": 2}}
		}, false},
	} {
		p := mesh(20, 20, 8, 100)
		c.edit(p, &p.Queries[0])
		if got := Supports(instanceOf(t, p)); got != c.want {
			t.Errorf("%s: Supports = %v", name, got)
		}
	}
}

func TestTheHierarchyIsFoundFromCostsAlone(t *testing.T) {
	var shape func(z *zone) string
	shape = func(z *zone) string {
		if z.children == nil {
			return ""
		}
		return fmt.Sprint(len(z.children), shape(z.children[0]))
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
		p := mesh(2, 2, 16, 1)
		connect(p, c.cost)
		if h := compiled(instanceOf(t, p)).hierarchy(); shape(h.root) != c.shape || h.exact != c.exact {
			t.Errorf("%s: shape %s, exact %v", name, shape(h.root), h.exact)
		}
	}
}
