package testkit

import (
	"math/rand/v2"

	"github.com/berth-placement/berth/model"
)

// Awkward returns the tiny problem with a seed in units that strain arithmetic:
// bytes or thousandths, tiny or huge money, and amounts that no float holds
// exactly. In every second one a single figure dwarfs the rest.
func Awkward(seed int) Case {
	c, g := Tiny(seed), &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0x756e697473))}
	u := units{
		money:    pick[model.Quantity](g, 1e-6, 0.1, 1.0/3, 1, 1e12),
		resource: pick[model.Quantity](g, 1e-3, 0.1, 1.0/7, 1<<30, 1e12),
		rate:     pick[model.Quantity](g, 1e-3, 0.1, 1, 1e9),
	}
	u.cluster(c.Problem)
	for i := range c.Problem.Queries {
		u.query(&c.Problem.Queries[i])
	}
	if g.p = c.Problem; seed%2 == 1 {
		g.addOutlier(u.money * pick[model.Quantity](g, 1e6, 1e9, 1e12))
	}
	return c
}

// units are factors for the amounts of a problem.
type units struct{ money, resource, rate model.Quantity }

func scale(x *model.Quantity, factor model.Quantity) {
	if x != nil {
		*x *= factor
	}
}

func scaled(f model.Figure, factor model.Quantity) model.Figure {
	for node := range f.ByNode {
		f.ByNode[node] *= factor
	}
	f.Value *= factor
	return f
}

func (u units) cluster(p *model.Problem) {
	for i := range p.Nodes {
		node := &p.Nodes[i]
		node.FixedCost *= u.money
		for resource := range node.Capacity {
			if resource != model.OperatorsResource {
				node.Capacity[resource] *= u.resource
			}
		}
		for resource := range node.Price {
			if node.Price[resource] *= u.money; resource != model.OperatorsResource {
				node.Price[resource] /= u.resource
			}
		}
	}
	if p.Network == nil {
		return
	}
	for _, hop := range []*model.Hop{p.Network.WithinSite, p.Network.Default} {
		if hop != nil {
			hop.Cost *= u.money / u.rate
		}
	}
	for _, link := range p.Network.Links {
		scale(link.Cost, u.money/u.rate)
		scale(link.Bandwidth, u.rate)
	}
}

func (u units) query(q *model.Query) {
	scale(q.Value, u.money)
	for i := range q.Operators {
		op := &q.Operators[i]
		op.Cost, op.Utility, op.MoveCost = scaled(op.Cost, u.money), scaled(op.Utility, u.money), op.MoveCost*u.money
		scale(op.Value, u.money)
		for resource, figure := range op.Demand {
			op.Demand[resource] = scaled(figure, u.resource)
		}
	}
	for i := range q.Streams {
		q.Streams[i].Rate *= u.rate
	}
	for i := range q.Rules {
		rule := &q.Rules[i]
		scale(rule.Penalty, u.money)
		rule.Otherwise *= u.money
		for k := range rule.Table {
			rule.Table[k].Utility *= u.money
		}
	}
}

// addOutlier writes a huge figure where users do, to mean "never" or "always".
func (g *generator) addOutlier(huge model.Quantity) {
	q, node := &g.p.Queries[g.IntN(len(g.p.Queries))], &g.p.Nodes[g.IntN(len(g.p.Nodes))]
	op := &q.Operators[g.IntN(len(q.Operators))]
	onNode := model.Figure{ByNode: map[string]model.Quantity{node.Name: huge, model.OtherNodes: 0}}
	switch g.IntN(6) {
	case 0:
		q.Value = &huge
	case 1:
		op.Cost = onNode
	case 2:
		op.Utility = onNode
	case 3:
		node.FixedCost = huge
	case 4:
		q.Operators = append(q.Operators, model.Operator{Name: "extra", Demand: op.Demand})
		q.Rules = append(q.Rules, model.Rule{Over: []string{"extra"}, Table: []model.Row{{At: []model.Location{model.Location(node.Name)}, Utility: huge}}})
	default:
		q.Rules = append(q.Rules, model.Rule{Apart: []string{op.Name}, Penalty: &huge})
	}
}
