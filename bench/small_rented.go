package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

type (
	amounts = map[string]model.Quantity
	dice    struct{ *rand.Rand }
)

func (d dice) chance(p float64) bool                       { return d.Float64() < p }
func (d dice) oneOf(from ...model.Quantity) model.Quantity { return from[d.IntN(len(from))] }
func (d dice) word(from ...string) string                  { return from[d.IntN(len(from))] }

// rentedCase returns a small cluster in two sites whose nodes are mostly alike and rented, with
// jobs that shuffle. Whole nodes and shuffles are where the bound is weakest.
func rentedCase(seed int) testkit.Case {
	d := dice{rand.New(rand.NewPCG(uint64(seed), 1))}
	p := &model.Problem{Network: &model.Network{
		WithinSite: &model.Hop{Cost: d.oneOf(0, 0.001), Latency: new(model.Millis(0.2))},
		Links:      []model.Link{{Between: []string{"a", "b"}, Cost: new(model.Quantity(0.02)), Latency: new(model.Millis(d.oneOf(1.5, 30)))}},
	}}
	if d.chance(0.2) {
		p.Network.Links[0].Bandwidth = new(d.oneOf(300, 1000))
	}
	alike := d.chance(0.6)
	for i := range 3 + d.IntN(5) {
		cpu := model.Quantity(8)
		if !alike {
			cpu = d.oneOf(2, 4, 8, 16)
		}
		node := model.Node{
			Name: fmt.Sprint("n", i), Site: []string{"a", "b"}[i%2], Labels: map[string]string{"rack": fmt.Sprint("r", i/2)},
			Capacity: amounts{"cpu": cpu, "memory": 4 * cpu}, FixedCost: cpu * d.oneOf(0, 1.125, 1.125, 1.125),
		}
		if d.chance(0.3) {
			node.Price = amounts{"cpu": 0.03, "memory": 0.1}
		}
		if d.chance(0.2) {
			node.Capacity[model.OperatorsResource] = d.oneOf(3, 4)
		}
		p.Nodes = append(p.Nodes, node)
	}
	c, replicas := testkit.Case{Problem: p}, smallReplicas-d.IntN(7)
	for queries := 1 + d.IntN(3); queries > 0; queries-- {
		p.Queries = append(p.Queries, d.query(fmt.Sprint("q", queries), replicas/queries))
		replicas -= replicas / queries
	}
	if d.chance(0.3) {
		c.From = &model.Plan{Placement: map[string]string{}}
		for _, q := range p.Queries {
			for _, op := range q.Operators {
				for i := range op.Replicas() {
					c.From.Placement[q.ReplicaName(&op, i)] = fmt.Sprint("n", d.IntN(len(p.Nodes)+1))
				}
			}
		}
		if d.chance(0.3) {
			c.MaxMoves = new(2 + d.IntN(6))
		}
	}
	return c
}

func (d dice) query(name string, replicas int) model.Query {
	q := model.Query{Name: name}
	if d.chance(0.4) {
		q.Value = new(model.Quantity(20 + d.IntN(60)))
	}
	if d.chance(0.35) {
		q.MaxLatency = new(model.Millis(d.oneOf(2.6, 5, 35)))
	}
	for i := 0; replicas > 0; i++ {
		op := d.operator(fmt.Sprint("o", i), replicas)
		replicas -= op.Replicas()
		if i > 0 {
			from := q.Operators[d.IntN(i)]
			s := model.Stream{From: from.Name, To: op.Name, Rate: d.oneOf(10, 60, 200, 900)}
			if d.chance(0.2) {
				s.Partitioning = model.Broadcast
			} else if from.Replicas() == op.Replicas() && d.chance(0.4) {
				s.Partitioning = model.Forward
			}
			q.Streams = append(q.Streams, s)
		}
		q.Operators = append(q.Operators, op)
	}
	for d.chance(0.45) {
		rule, members := model.Rule{By: d.word("", "site", "rack")}, []string{}
		for _, i := range d.Perm(len(q.Operators))[:1+d.IntN(min(2, len(q.Operators)))] {
			members = append(members, q.Operators[i].Name)
		}
		*[]*[]string{&rule.Apart, &rule.Together, &rule.Spread, &rule.Spread}[d.IntN(4)] = members
		if d.chance(0.6) {
			rule.Penalty = new(d.oneOf(1, 3, 8))
		}
		q.Rules = append(q.Rules, rule)
	}
	return q
}

func (d dice) operator(name string, most int) model.Operator {
	op := model.Operator{
		Name: name, Parallelism: min(most, int(d.oneOf(1, 1, 2, 3, 4))), Latency: model.Millis(d.oneOf(0, 0.1, 1)), MoveCost: d.oneOf(0, 0.1, 3),
		Demand: map[string]model.Figure{"cpu": {Value: d.oneOf(0.1, 0.25, 0.5, 1, 2, 3)}, "memory": {Value: d.oneOf(0.5, 1, 4, 8)}},
	}
	if d.chance(0.2) {
		op.Require = map[string]model.Values{"site": {d.word("a", "b")}}
	}
	if d.chance(0.15) {
		op.Share = d.word("x", "y")
	}
	if d.chance(0.1) {
		op.Value = new(d.oneOf(3, 19))
	}
	if d.chance(0.1) {
		op.Utility = model.Figure{ByNode: amounts{"n1": 4, model.OtherNodes: 0}}
	}
	return op
}
