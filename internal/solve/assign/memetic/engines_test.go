package memetic_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/assign/gap"
	"github.com/berth-placement/berth/internal/solve/assign/gqap"
	"github.com/berth-placement/berth/internal/solve/assign/qap"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// shape describes the random problems that an engine should suit.
type shape struct {
	replicas, nodes int
	resources       int // 0 for one operator a node
	traffic         bool
}

type engine struct {
	name        string
	suits       func(*instance.Instance) bool
	solve       solve.Method
	tiny, large shape
}

var engines = []engine{
	{"qap", qap.Supports, qap.Solve, shape{5, 5, 0, true}, shape{30, 30, 0, true}},
	{"qap-spare", qap.Supports, qap.Solve, shape{4, 6, 0, true}, shape{20, 35, 0, true}},
	{"gqap", gqap.Supports, gqap.Solve, shape{6, 3, 2, true}, shape{30, 8, 2, true}},
	{"gap", gap.Supports, gap.Solve, shape{7, 3, 1, false}, shape{100, 12, 1, false}},
}

func forEachEngine(t *testing.T, test func(*testing.T, engine)) {
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) { test(t, e) })
	}
}

// generator draws amounts that are real, or few and whole so that many tie, in
// units that differ by orders of magnitude.
type generator struct {
	*rand.Rand
	shape
	whole bool
	names []string // of the nodes
}

func (g *generator) amount(unit float64) model.Quantity {
	if g.whole {
		return model.Quantity(float64(g.IntN(3)) / 2 * unit)
	}
	return model.Quantity(g.Float64() * unit)
}

func (g *generator) figure(unit float64) model.Figure {
	if g.IntN(3) == 0 {
		return model.Figure{Value: g.amount(unit)}
	}
	f := model.Figure{ByNode: map[string]model.Quantity{}}
	for _, name := range g.names {
		f.ByNode[name] = g.amount(unit)
	}
	return f
}

func (s shape) random(seed int) testkit.Case {
	g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), shape: s, whole: seed%3 == 0}
	money, size := math.Pow(10, float64(g.IntN(13)-6)), math.Pow(10, float64(g.IntN(13)-3))
	p := &model.Problem{Network: &model.Network{}}
	g.addNodes(p, money, size)
	p.Queries = []model.Query{g.query(money, size)}
	c := testkit.Case{Problem: p}
	if g.IntN(3) == 0 {
		c.From = &model.Plan{Placement: map[string]string{"q/o1": g.names[0], "q/o2": g.names[1]}}
	}
	return c
}

func (g *generator) addNodes(p *model.Problem, money, size float64) {
	for k := range g.nodes {
		node := model.Node{Name: fmt.Sprint("n", k), Capacity: map[string]model.Quantity{}}
		if g.resources == 0 {
			node.Capacity[model.OperatorsResource], node.FixedCost = 1, g.amount(money)
		} else {
			node.Price = map[string]model.Quantity{"r0": g.amount(money / size)}
		}
		for r := range g.resources {
			share := size * float64(g.replicas/g.nodes) / 2
			node.Capacity[fmt.Sprint("r", r)] = model.Quantity(share) + g.amount(share/2)
		}
		for _, other := range g.names {
			p.Network.Links = append(p.Network.Links,
				model.Link{From: node.Name, To: other, Cost: new(g.amount(money))},
				model.Link{From: other, To: node.Name, Cost: new(g.amount(money))})
		}
		p.Nodes, g.names = append(p.Nodes, node), append(g.names, node.Name)
	}
}

func (g *generator) query(money, size float64) model.Query {
	q := model.Query{Name: "q"}
	for i := range g.replicas - 1 {
		op := model.Operator{
			Name: fmt.Sprint("o", i), Cost: g.figure(money), Utility: g.figure(money), MoveCost: g.amount(money),
			Demand: map[string]model.Figure{},
		}
		for r := range g.resources {
			op.Demand[fmt.Sprint("r", r)] = g.figure(size)
		}
		if g.IntN(3) == 0 {
			for _, k := range g.Perm(g.nodes)[:1+g.nodes/3] {
				op.Nodes = append(op.Nodes, g.names[k])
			}
		}
		for _, other := range q.Operators {
			if g.traffic {
				q.Streams = append(q.Streams,
					model.Stream{From: op.Name, To: other.Name, Rate: g.amount(1)},
					model.Stream{From: other.Name, To: op.Name, Rate: g.amount(1)})
			}
		}
		q.Operators = append(q.Operators, op)
	}
	q.Operators[0].Parallelism = 2
	return q
}

// place runs the engine, after offering it a start if there is one.
func (e engine) place(t *testing.T, in *instance.Instance, options model.Options, start instance.Assignment) (instance.Assignment, float64) {
	t.Helper()
	ctx, run := solve.Start(t.Context(), in, options)
	defer run.Stop()
	if start != nil {
		run.Offer(start)
	}
	if err := e.solve(ctx, run); err != nil {
		t.Fatal(err)
	}
	return run.Best()
}

// checkOptimal compares the engine with brute force, if it suits the case.
func (e engine) checkOptimal(t *testing.T, seed int, c testkit.Case) (suits bool) {
	t.Helper()
	in := c.Instance(t)
	if !e.suits(in) {
		return false
	}
	_, want := testkit.BruteForce(in)
	_, got := e.place(t, in, model.Options{Effort: 10, Threads: 1}, nil)
	if got != want && (math.IsInf(got, 1) || math.Abs(got-want) > 1e-9*math.Abs(want)+1e-15) {
		t.Errorf("seed %d: cost %v, but the optimum is %v", seed, got, want)
	}
	return true
}

func TestEnginesFindTheOptimumOfTinyProblems(t *testing.T) {
	forEachEngine(t, func(t *testing.T, e engine) {
		cases, suited := testkit.Count(40), 0
		for seed := range cases {
			if e.checkOptimal(t, seed, e.tiny.random(seed)) {
				suited++
			}
		}
		if suited < cases*3/4 {
			t.Errorf("it suits only %d of %d problems of its shape", suited, cases)
		}
	})
}

// Few of these problems suit an engine; one that ignored a feature would miss.
func TestEnginesAcceptOnlyWhatTheyModel(t *testing.T) {
	for seed := range testkit.Count(1000) {
		c := testkit.Tiny(seed)
		for _, e := range engines[1:] {
			e.checkOptimal(t, seed, c)
		}
	}
}

func TestThreadsDoNotChangeTheResult(t *testing.T) {
	forEachEngine(t, func(t *testing.T, e engine) {
		in := e.large.random(1).Instance(t)
		one, _ := e.place(t, in, model.Options{Effort: 50, Threads: 1}, nil)
		three, _ := e.place(t, in, model.Options{Effort: 50, Threads: 3}, nil)
		if one == nil || !slices.Equal(one, three) {
			t.Errorf("one thread gives %v, three give %v", one, three)
		}
	})
}

func TestEnginesImproveOnTheirStart(t *testing.T) {
	forEachEngine(t, func(t *testing.T, e engine) {
		in := e.large.random(2).Instance(t)
		start, before := e.place(t, in, model.Options{Effort: 1}, nil)
		if _, after := e.place(t, in, model.Options{Effort: 40, Seed: 1}, start); start == nil || after > before {
			t.Errorf("the cost went from %v to %v", before, after)
		}
	})
}

// With this much effort, the test times out unless the engine heeds its context.
func TestEnginesStopWithTheirContext(t *testing.T) {
	forEachEngine(t, func(t *testing.T, e engine) {
		parent, cancel := context.WithCancel(t.Context())
		defer cancel()
		options := model.Options{Effort: 1e9, Progress: func(model.Progress) { cancel() }}
		ctx, run := solve.Start(parent, e.large.random(1).Instance(t), options)
		defer run.Stop()
		if err := e.solve(ctx, run); err != nil {
			t.Fatal(err)
		}
		if best, _ := run.Best(); best == nil {
			t.Error("no plan")
		}
	})
}
