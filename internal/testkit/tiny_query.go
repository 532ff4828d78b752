package testkit

import (
	"fmt"

	"github.com/berth-placement/berth/model"
)

func (g *generator) addQuery(replicas int) {
	q := model.Query{Name: fmt.Sprint("q", len(g.p.Queries))}
	if g.shape.Valued || g.chance(0.55) {
		q.Value = new(g.amount(0, 10*replicas))
	}
	if g.chance(0.25) {
		q.Tenant = "shared"
	}
	if g.chance(0.35) {
		q.MaxLatency = g.millis(12 + replicas)
	}
	var all, single []string
	for replicas > 0 {
		op := g.operator(fmt.Sprint("o", len(all)), replicas)
		replicas -= op.Replicas()
		q.Operators, all = append(q.Operators, op), append(all, op.Name)
		if op.Replicas() == 1 {
			single = append(single, op.Name)
		}
	}
	order := g.Perm(len(all))
	for i := 1; i < len(order); i++ {
		for p := 0.9; g.chance(p); p = 0.2 {
			from, to := &q.Operators[order[g.IntN(i)]], &q.Operators[order[i]]
			if q.MaxLatency == nil && g.chance(0.3) {
				from, to = to, from
			}
			q.Streams = append(q.Streams, g.stream(from, to))
		}
	}
	for g.chance(0.25) {
		rule := g.groupRule(all)
		rule.Penalty = maybe(g, 0.5, g.amount(0, 6))
		q.Rules = append(q.Rules, rule)
	}
	for len(single) > 0 && g.chance(0.3) {
		q.Rules = append(q.Rules, g.overRule(single))
	}
	g.p.Queries = append(g.p.Queries, q)
}

func (g *generator) operator(name string, room int) model.Operator {
	op := model.Operator{Name: name, Demand: map[string]model.Figure{}, Value: maybe(g, 0.2, g.amount(0, 8))}
	if g.chance(0.3) {
		op.Parallelism = g.between(1, min(room, g.shape.Parallelism))
	}
	switch g.IntN(10) {
	case 0:
		op.Pin = pick(g, g.nodes...)
	case 1, 2:
		op.Nodes = g.some(g.nodes, len(g.nodes))
	case 3:
		op.Require = map[string]model.Values{"zone": g.some([]string{"a", "b", "c"}, 3)}
	}
	for _, resource := range g.resources {
		if g.chance(0.85) {
			op.Demand[resource] = g.figure(0, 3)
		}
	}
	if g.chance(0.6) {
		op.Cost = g.figure(-1, 6)
	}
	if g.chance(0.2) {
		op.Utility = g.figure(-2, 5)
	}
	if g.chance(0.3) {
		op.Latency = *g.millis(3)
	}
	if g.chance(0.3) {
		op.Share = pick(g, "k", "k", "l")
	}
	if g.chance(0.6) {
		op.MoveCost = g.amount(0, 4)
	}
	return op
}

func (g *generator) figure(low, high int) model.Figure {
	if g.chance(0.5) {
		return model.Figure{Value: g.amount(low, high)}
	}
	figure, nodes := model.Figure{ByNode: map[string]model.Quantity{}}, g.nodes
	if g.chance(0.5) {
		nodes = append(g.some(nodes, 2), model.OtherNodes)
	}
	for _, node := range nodes {
		figure.ByNode[node] = g.amount(low, high)
	}
	return figure
}

func (g *generator) stream(from, to *model.Operator) model.Stream {
	s := model.Stream{From: from.Name, To: to.Name, Rate: g.amount(0, 4), Partitioning: pick(g, "", model.Shuffle, model.Broadcast)}
	if from.Replicas() == to.Replicas() && g.chance(0.4) {
		s.Partitioning = model.Forward
	}
	return s
}

func (g *generator) groupRule(operators []string) model.Rule {
	rule, members := model.Rule{By: pick(g, "", "", "zone", "os", "site")}, g.some(operators, 3)
	switch g.IntN(3) {
	case 0:
		rule.Apart = members
	case 1:
		rule.Together = members
	default:
		rule.Spread, rule.MaxSkew = members, maybe(g, 0.7, g.IntN(3))
	}
	return rule
}

func (g *generator) overRule(operators []string) model.Rule {
	rule := model.Rule{Over: g.some(operators, 3)}
	expression := func(templates ...string) model.Expression {
		return model.Expression(fmt.Sprintf(pick(g, templates...), rule.Over[0], rule.Over[len(rule.Over)-1]))
	}
	switch g.IntN(4) {
	case 0:
		rule.Must = expression(`hops(%s, %s) <= 1`, `latency(%s, %s) < 6`, `bandwidth(%s, %s) >= 2`, `%s.labels.zone != "a" || op["%s"].site == "x"`)
		rule.Penalty = maybe(g, 0.4, g.amount(0, 6))
	case 1:
		rule.Utility = expression(`%s.labels.os == %s.labels.os ? 3 : -1`, `%s.capacity.cpu - %s.capacity.cpu / 2`, `%s.name == %s.name ? -2.5 : 0`)
		if g.chance(0.3) {
			rule.Utility, rule.Cost = "", expression(`min(cost(%s, %s), 4)`)
		}
	default:
		rule.Otherwise = pick(g, 0, g.amount(-2, 2))
		seen := map[string]bool{}
		for range g.between(1, 5) {
			row := model.Row{Utility: g.amount(-3, 8), At: make([]model.Location, len(rule.Over))}
			for i := range row.At {
				if g.chance(0.85) {
					row.At[i] = model.Location(pick(g, g.nodes...))
				}
			}
			if key := fmt.Sprintf("%q", row.At); !seen[key] {
				rule.Table, seen[key] = append(rule.Table, row), true
			}
		}
	}
	return rule
}
