package multilevel

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/multilevel/coarsen"
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/graphtest"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
	"github.com/berth-placement/berth/internal/solve/multilevel/refine"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestSmallCasesAgainstBruteForce(t *testing.T) {
	cases, missed := testkit.Count(60), 0
	for seed := range cases {
		in := graphtest.MixedMesh(seed, 3, 2, 3).Instance(t)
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
		in := graphtest.MixedMesh(seed, 25, 20, 2+seed%20).Instance(t)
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
		"quarters without slack":  {graphtest.Mesh(side, side, 4, 144), 2 * side},
		"slack leaves nodes idle": {graphtest.Mesh(side, side, 40, 300), side},
		"one node holds all":      {graphtest.Mesh(side, side, 9, 1000), 0},
		"one large node and small ones": {change(graphtest.Mesh(side, side, 9, 36), func(p *model.Problem, _ []model.Operator) {
			p.Nodes[4].Capacity["cpu"] = 540
		}), 12},
		"tiers": {change(graphtest.Mesh(side, side, 16, 37), func(p *model.Problem, _ []model.Operator) {
			graphtest.Connect(p, func(a, b int) float64 { return map[bool]float64{true: 1, false: 10}[a%4 == b%4] })
		}), 2*side*10 + 4*side},
		"a line of nodes": {change(graphtest.Mesh(96, 6, 8, 73), func(p *model.Problem, _ []model.Operator) {
			graphtest.Connect(p, func(a, b int) float64 { return math.Abs(float64(a*3%8 - b*3%8)) })
		}), 7 * 6},
		"traffic is cheap one way": {change(graphtest.Mesh(96, 6, 4, 146), func(p *model.Problem, _ []model.Operator) {
			graphtest.Connect(p, func(a, b int) float64 { return map[bool]float64{true: 1, false: 9}[a > b] })
		}), 3 * 6},
		"cheap nodes": {change(graphtest.Mesh(side, side, 12, 150), func(p *model.Problem, _ []model.Operator) {
			for i := range p.Nodes {
				p.Nodes[i].Price = map[string]model.Quantity{"cpu": model.Quantity(min(i%3, 1))}
			}
		}), 2 * side},
		"pinned corners": {change(graphtest.Mesh(side, side, 4, 146), func(_ *model.Problem, ops []model.Operator) {
			for i, corner := range []int{0, side*side - 1, side - 1, side * (side - 1)} {
				ops[corner].Pin = graphtest.NodeName(i)
			}
		}), 2 * side},
		"memory is all in one half": {change(graphtest.Mesh(side, side, 4, 148), func(p *model.Problem, _ []model.Operator) {
			graphtest.AddResource(p, "memory", func(int) float64 { return 74 }, func(op int) float64 { return float64(op / (side * side / 2)) })
		}), 3 * side},
		"one node has the gpus": {change(graphtest.Mesh(side, side, 4, 148), func(p *model.Problem, _ []model.Operator) {
			graphtest.AddResource(p, "gpu", func(node int) float64 { return float64(node/3) * 8 }, func(op int) float64 { return float64(1 - min(op/8, 1)) })
		}), 2 * side},
	} {
		if _, got := place(t, graphtest.InstanceOf(t, c.problem), model.Options{Effort: 60}); got > 1.1*c.cost {
			t.Errorf("%s: cost %v, want about %v", name, got, c.cost)
		}
	}
}

// Every node needs operators from both ends of the mesh, and has little room to spare.
func TestSeveralScarceResources(t *testing.T) {
	const side, nodes, capacity = 60, 24, 1.02 * 60 * 60 / 24
	p := graphtest.Mesh(side, side, nodes, capacity)
	room := func(int) float64 { return capacity }
	graphtest.AddResource(p, "memory", room, func(op int) float64 { return 2 * float64(op) / (side * side) })
	graphtest.AddResource(p, "disk", room, func(op int) float64 { return float64(op*op%7) / 2 })
	if _, cost := place(t, graphtest.InstanceOf(t, p), model.Options{Effort: 1}); cost > (nodes-1)*side {
		t.Errorf("cost %v, more than that of strips", cost)
	}
}

func TestALostNodeMovesLittleElse(t *testing.T) {
	p := graphtest.Mesh(24, 24, 9, 80)
	before := graphtest.InstanceOf(t, p)
	old, _ := place(t, before, model.Options{Effort: 10})
	from, lost := before.Plan(old), p.Nodes[old[0]].Name
	p = graphtest.Mesh(24, 24, 9, 80)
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
		in := graphtest.MixedMesh(seed, 40, 30, 20).Instance(t)
		one, _ := place(t, in, model.Options{Effort: 120, Threads: 1})
		many, _ := place(t, in, model.Options{Effort: 120, Threads: 5})
		if one == nil || !slices.Equal(one, many) {
			t.Errorf("seed %d: the plans differ or are missing", seed)
		}
	}
}

func TestItStartsFromTheBestPlan(t *testing.T) {
	in := graphtest.InstanceOf(t, graphtest.Mesh(32, 32, 16, 64))
	squares := make(instance.Assignment, in.Replicas())
	for v := range squares {
		squares[v] = int32(v/32/8*4 + v%32/8)
	}
	ctx, run := solve.Start(t.Context(), in, model.Options{Effort: 1})
	defer run.Stop()
	run.Offer(squares)
	if got := in.Evaluate(WarmStart(ctx, run)); !got.Feasible() || got.Cost != 6*32 {
		t.Errorf("cost %v with violations %v, want the optimum that it was given", got.Cost, got.Violations)
	}
}

// Packing these operators in order would cut nine streams in ten.
func TestAnEndedRunStillGetsAPlanThatHeedsTraffic(t *testing.T) {
	const side, nodes = 40, 10
	p := graphtest.Mesh(side, side, nodes, 165)
	graphtest.ShuffleOperators(p)
	in := graphtest.InstanceOf(t, p)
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
		if best, _ := place(t, graphtest.MixedMesh(seed, 25, 20, 2+seed%20).Instance(t), model.Options{Time: 1}); best == nil {
			t.Errorf("seed %d: no plan", seed)
		}
	}
}

func TestWarmStartTakesAnyInstance(t *testing.T) {
	for seed := range testkit.Count(100) {
		in := testkit.Random(seed, testkit.Shape{Nodes: 6, Queries: 4, Replicas: 30, Parallelism: 3}).Instance(t)
		ctx, run := solve.Start(t.Context(), in, model.Options{Effort: 1})
		a := WarmStart(ctx, run)
		run.Stop()
		stranded := slices.ContainsFunc(in.Operators, func(op instance.Operator) bool { return len(op.Domain.Nodes) == 0 })
		if stranded != (a == nil) {
			t.Fatalf("seed %d: an operator has no node: %v; start %v", seed, stranded, a)
		}
		for v, node := range a {
			if !in.Operator(int32(v)).Domain.Has(node) {
				t.Fatalf("seed %d: replica %d may not use node %d", seed, v, node)
			}
		}
	}
}

func TestSupports(t *testing.T) {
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
		"small nodes":  {func(p *model.Problem, _ *model.Query) { p.Nodes = graphtest.Mesh(1, 1, 200, 3).Nodes }, false},
		"a fixed cost": {func(p *model.Problem, _ *model.Query) { p.Nodes[0].FixedCost = 1 }, false},
		"a rule":       {func(_ *model.Problem, q *model.Query) { q.Rules = []model.Rule{{Apart: []string{"0", "1"}}} }, false},
		"a demand by node": {func(_ *model.Problem, q *model.Query) {
			q.Operators[0].Demand["cpu"] = model.Figure{ByNode: map[string]model.Quantity{"*": 1, "n0": 2}}
		}, false},
	} {
		p := graphtest.Mesh(20, 20, 8, 100)
		c.edit(p, &p.Queries[0])
		if got := Supports(graphtest.InstanceOf(t, p)); got != c.want {
			t.Errorf("%s: Supports = %v", name, got)
		}
	}
}

// place returns the best plan and its cost; nil and +Inf if there is none.
func place(t testing.TB, in *instance.Instance, options model.Options) (instance.Assignment, float64) {
	t.Helper()
	return solvetest.Run(t, Solve, in, options).Best()
}

func TestRegionsKeepDifferencesInCost(t *testing.T) {
	graphtest.EachProblem(t, 6, func(j *job.Job, c *graph.Compiled, part []int32) {
		r, l := refine.New(j, c.Problem), newLayout(c.Problem, part)
		r.SetLevel(c.Graph, part, 0)
		for _, piece := range l.piecesOf(r.Regions(3)) {
			sub := extract(j, l, piece, !c.Flat())
			other, changed := graphtest.RandomPart(j, sub), slices.Clone(part)
			for i, v := range piece.vertices {
				changed[v] = piece.groups[other[i]].ID
			}
			got := sub.Evaluate(other).Cost - sub.Evaluate(l.current(piece)).Cost
			graphtest.WantClose(t, "the difference in cost", got, c.Evaluate(changed).Cost-c.Evaluate(part).Cost)
		}
	})
}

// The work left is counted and not timed, so that the machine's speed does not matter.
func TestAPassFitsItselfToTheWorkLeft(t *testing.T) {
	source := graphtest.Mesh(100, 100, 64, 161)
	graphtest.ShuffleOperators(source)
	p := graphtest.CompileAlone(graphtest.InstanceOf(t, source)).Problem
	for _, passes := range []int64{20, 30, 60} {
		e := engine{Job: job.New(1, 1, 0), Problem: p, budget: passes * p.PassWork()}
		opts := quickOptions(p)
		opts.WorkLeft = e.left
		levels, tries := e.coarsenForDeadline(coarsen.Levels(e.Job, p, coarsestOrder(p), coarsen.Clustered, nil), 0)
		r := refine.New(e.Job, p)
		s := p.Evaluate(r.Uncoarsen(levels, solveCoarsest(r, levels, opts, tries), opts))
		const squares = 2 * 7 * 100
		if s.Excess > 0 || s.Cost > 1.4*squares || 4*e.Work > 5*e.budget {
			t.Errorf("with %d passes: score %v after %d", passes, s.Score, e.Work/p.PassWork())
		}
	}
}
