// Package countstest gives tests tiny clusters of equal nodes and wide operators.
package countstest

import (
	"fmt"
	"math/rand/v2"

	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

type generator struct{ *rand.Rand }

func (g generator) chance(p float64) bool { return g.Float64() < p }

func (g generator) amount(low, high int) model.Quantity {
	return model.Quantity(low + g.IntN(high-low+1))
}

func pick[T any](g generator, items ...T) T { return items[g.IntN(len(items))] }

// Cluster returns a problem of up to four nodes of two sizes and six replicas, which may be infeasible.
func Cluster(seed int) testkit.Case {
	g := generator{rand.New(rand.NewPCG(uint64(seed), 0x636f756e7473))}
	p := &model.Problem{}
	g.addNodes(p)
	for replicas := 4 + g.IntN(3); replicas > 0; {
		share := max(pick(g, 3, replicas, replicas), 1)
		p.Queries = append(p.Queries, g.query(fmt.Sprint("q", len(p.Queries)), min(share, replicas), p))
		replicas -= share
	}
	c := testkit.Case{Problem: p}
	if g.chance(0.25) {
		c.From = &model.Plan{Placement: map[string]string{}}
		for _, q := range p.Queries {
			for _, op := range q.Operators {
				for i := range op.Replicas() {
					c.From.Placement[q.ReplicaName(&op, i)] = pick(g, p.Nodes...).Name
				}
			}
		}
		if g.chance(0.3) {
			c.MaxMoves = new(g.IntN(4))
		}
	}
	return c
}

func (g generator) addNodes(p *model.Problem) {
	rented, sites := g.chance(0.6), 1+g.IntN(3)
	var sizes [2]model.Node
	for i := range sizes {
		sizes[i].Capacity = map[string]model.Quantity{"cpu": g.amount(3, 8), "memory": g.amount(4, 12)}
		if rented {
			sizes[i].FixedCost = g.amount(0, 9)
		}
	}
	for i := range 3 + g.IntN(2) {
		node := sizes[pick(g, 0, 0, 1)]
		node.Name, node.Site = fmt.Sprint("n", i), fmt.Sprint("s", i%sites)
		node.Labels = map[string]string{"rack": fmt.Sprint(i / 2)}
		p.Nodes = append(p.Nodes, node)
	}
	p.Network = &model.Network{
		WithinSite: &model.Hop{Cost: pick[model.Quantity](g, 0, 0, 0.25, 1), Latency: new(pick[model.Millis](g, 0, 1))},
		Default:    &model.Hop{Cost: 1, Latency: new(model.Millis(3))},
	}
	if sites > 1 && g.chance(0.3) {
		link := model.Link{From: "s0", To: "s1", Cost: new(g.amount(0, 3))}
		if g.chance(0.3) {
			link.Bandwidth = new(g.amount(0, 6))
		}
		p.Network.Links = []model.Link{link}
	}
}

func (g generator) query(name string, replicas int, p *model.Problem) model.Query {
	q := model.Query{Name: name}
	if g.chance(0.2) {
		q.Value = new(g.amount(0, 30))
	}
	if g.chance(0.2) {
		q.MaxLatency = new(model.Millis(g.IntN(7)))
	}
	for replicas > 0 {
		op := model.Operator{
			Name: fmt.Sprint("o", len(q.Operators)), Parallelism: min(replicas, pick(g, 1, 2, 2, 3, 3, 4)), MoveCost: g.amount(0, 2),
			Demand: map[string]model.Figure{"cpu": {Value: g.amount(0, 3)}, "memory": {Value: g.amount(0, 4)}},
		}
		if g.chance(0.1) {
			op.Pin = pick(g, p.Nodes...).Name
		}
		if g.chance(0.1) {
			op.Value = new(g.amount(0, 9))
		}
		for chance := 0.95; len(q.Operators) > 0 && g.chance(chance); chance = 0.2 {
			q.Streams = append(q.Streams, g.stream(pick(g, q.Operators...), op))
		}
		if op.Parallelism > 1 && g.chance(0.15) {
			q.Streams = append(q.Streams, model.Stream{From: op.Name, To: op.Name, Rate: g.amount(0, 12)})
		}
		q.Operators = append(q.Operators, op)
		replicas -= op.Parallelism
	}
	for g.chance(0.4) {
		q.Rules = append(q.Rules, g.rule(&q))
	}
	return q
}

func (g generator) stream(from, to model.Operator) model.Stream {
	s := model.Stream{From: from.Name, To: to.Name, Rate: g.amount(0, 12), Partitioning: pick(g, model.Shuffle, model.Shuffle, model.Shuffle, model.Broadcast, model.Rescale, model.Nearest, model.Local)}
	if from.Parallelism == to.Parallelism && g.chance(0.5) {
		s.Partitioning = model.Forward
	}
	return s
}

func (g generator) rule(q *model.Query) model.Rule {
	rule, members := model.Rule{By: pick(g, "", "site", "site", "rack")}, []string{pick(g, q.Operators...).Name}
	if other := pick(g, q.Operators...).Name; other != members[0] && g.chance(0.3) {
		members = append(members, other)
	}
	switch g.IntN(5) {
	case 0:
		rule.Apart = members
	case 1:
		rule.Together = members
	default:
		rule.Spread, rule.MaxSkew = members, new(pick(g, 0, 1, 1, 1, 2))
	}
	if g.chance(0.3) {
		rule.Penalty = new(g.amount(0, 6))
	} else if rule.Spread != nil && g.chance(0.4) {
		rule.SkewPenalty = new(g.amount(1, 4))
	}
	return rule
}
