// Package testkit gives tests random tiny problems that use the features of the
// model, an evaluator that is slow and obvious, and brute force.
package testkit

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// Case is a valid problem, which may be infeasible, and what it re-places.
type Case struct {
	Problem  *model.Problem
	From     *model.Plan
	MaxMoves *int
	// Scale and Headroom are as in model.Options.
	Scale, Headroom float64
}

// Options returns the options that pose the case. They take any saving over the old plan.
func (c Case) Options() model.Options {
	return model.Options{From: c.From, MaxMoves: c.MaxMoves, MinSaving: new(0.0), Scale: c.Scale, Headroom: c.Headroom}
}

// Shape bounds a random problem.
type Shape struct {
	Nodes, Queries, Replicas, Parallelism int
	// Valued gives every query a value, as a market needs.
	Valued bool
}

// TinyShape is small enough for BruteForce to take about a millisecond.
var TinyShape = Shape{Nodes: 4, Queries: 3, Replicas: 6, Parallelism: 2}

// Tiny returns the tiny problem with a seed.
func Tiny(seed int) Case { return Random(seed, TinyShape) }

// Count returns how many random problems a test should try: quick, or the value
// of BERTH_CASES.
func Count(quick int) int {
	if n, err := strconv.Atoi(os.Getenv("BERTH_CASES")); err == nil {
		return n
	}
	return quick
}

// Instance compiles the case.
func (c Case) Instance(t testing.TB) *instance.Instance {
	t.Helper()
	in, err := instance.Prepare(c.Problem, c.Options())
	if err != nil {
		t.Fatalf("%v\n%v", err, c)
	}
	return in
}

// String returns the case as JSON, for a failing test to print.
func (c Case) String() string {
	text, err := json.Marshal(c)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Random returns a problem of at most a shape, with any features of the core. Its amounts are multiples of 1/4.
func Random(seed int, shape Shape) Case {
	g := newGenerator(seed, shape, &model.Problem{})
	g.addNodes()
	g.addNetwork()
	replicas := g.between((shape.Replicas+1)/2, shape.Replicas)
	for queries := g.between(1, min(shape.Queries, replicas)); queries > 0; queries-- {
		share := replicas / queries
		g.addQuery(share)
		replicas -= share
	}
	var operators []string
	for _, q := range g.p.Queries {
		for _, op := range q.Operators {
			operators = append(operators, q.Name+"/"+op.Name)
		}
	}
	if g.chance(0.15) {
		g.p.Rules = append(g.p.Rules, g.groupRule(operators))
	}
	c := Case{Problem: g.p}
	if g.chance(0.3) {
		c.From = g.oldPlan()
		c.MaxMoves = maybe(g, 0.5, g.IntN(shape.Replicas/2+1))
	}
	return c
}

type generator struct {
	*rand.Rand
	shape     Shape
	p         *model.Problem
	nodes     []string
	resources []string
}

func newGenerator(seed int, shape Shape, p *model.Problem) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0x6265727468)), shape: shape, p: p}
}

func (g *generator) chance(p float64) bool     { return g.Float64() < p }
func (g *generator) between(low, high int) int { return low + g.IntN(high-low+1) }

func (g *generator) amount(low, high int) model.Quantity {
	return model.Quantity(g.between(4*low, 4*high)) / 4
}

func (g *generator) millis(high int) *model.Millis { return new(model.Millis(g.IntN(high + 1))) }

func maybe[T any](g *generator, p float64, value T) *T {
	if g.chance(p) {
		return &value
	}
	return nil
}

func pick[T any](g *generator, items ...T) T { return items[g.IntN(len(items))] }

// some returns from 1 to limit of the items, in random order.
func (g *generator) some(items []string, limit int) (chosen []string) {
	for _, i := range g.Perm(len(items))[:g.between(1, min(limit, len(items)))] {
		chosen = append(chosen, items[i])
	}
	return chosen
}

func (g *generator) addNodes() {
	count := g.between(max(2, g.shape.Nodes/2), g.shape.Nodes)
	room := 2 + 3*g.shape.Replicas/count
	priced, rented, memory := g.chance(0.5), g.chance(0.35), g.chance(0.3)
	g.resources = []string{"cpu"}
	if memory {
		g.resources = append(g.resources, "memory")
	}
	for i := range count {
		node := model.Node{
			Name:     fmt.Sprint("n", i),
			Labels:   map[string]string{"zone": pick(g, "a", "b", "c"), "os": pick(g, "linux", "linux", "bsd")},
			Capacity: map[string]model.Quantity{"cpu": g.amount(1, room)},
		}
		if g.chance(0.5) {
			node.Site = pick(g, "x", "y")
		}
		if memory && (i == 0 || g.chance(0.8)) {
			node.Capacity["memory"] = g.amount(2, room)
		}
		if g.chance(0.15) {
			node.Capacity[model.OperatorsResource] = model.Quantity(g.between(1, room/2))
		}
		if priced {
			node.Price = map[string]model.Quantity{pick(g, "cpu", "cpu", model.OperatorsResource): g.amount(0, 2)}
		}
		if rented {
			node.FixedCost = g.amount(0, 6)
		}
		g.p.Nodes, g.nodes = append(g.p.Nodes, node), append(g.nodes, node.Name)
	}
}

func (g *generator) addNetwork() {
	if g.chance(0.1) {
		return
	}
	network := &model.Network{
		WithinSite: maybe(g, 0.5, model.Hop{Cost: g.amount(0, 1), Latency: g.millis(2)}),
		Default:    maybe(g, 0.5, model.Hop{Cost: g.amount(1, 3), Latency: g.millis(12)}),
	}
	if g.chance(0.2) {
		network.Sites = []string{"transit"}
	}
	sites, seen := append([]string{}, network.Sites...), map[string]bool{}
	for _, node := range g.p.Nodes {
		if site := node.SiteName(); !seen[site] {
			sites, seen[site] = append(sites, site), true
		}
	}
	limited := g.chance(0.3)
	for i, a := range sites {
		for _, b := range sites[:i] {
			switch g.IntN(6) {
			case 0, 1, 2:
				network.Links = append(network.Links, g.link(model.Link{Between: []string{a, b}}, network, limited))
			case 3:
				network.Links = append(network.Links, g.link(model.Link{From: b, To: a}, network, limited))
				fallthrough
			case 4:
				network.Links = append(network.Links, g.link(model.Link{From: a, To: b}, network, limited))
			}
		}
	}
	g.p.Network = network
}

func (g *generator) link(link model.Link, network *model.Network, limited bool) model.Link {
	link.Cost = maybe(g, 0.9, model.Quantity(g.IntN(4)))
	if link.Cost == nil && network.Default == nil {
		link.Cost = new(model.Quantity(0))
	}
	if network.Default == nil || g.chance(0.8) {
		link.Latency = g.millis(8)
	}
	if limited {
		link.Bandwidth = maybe(g, 0.7, g.amount(0, g.shape.Replicas))
	}
	return link
}

func (g *generator) oldPlan() *model.Plan {
	plan := &model.Plan{Placement: map[string]string{"gone/op": g.nodes[0]}}
	for _, q := range g.p.Queries {
		for _, op := range q.Operators {
			for _, name := range replicaNames(&q, &op) {
				if g.chance(0.1) {
					plan.Placement[name] = "lost"
				} else if g.chance(0.9) {
					plan.Placement[name] = pick(g, g.nodes...)
				}
			}
		}
	}
	return plan
}
