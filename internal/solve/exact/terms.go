package exact

import "github.com/berth-placement/berth/internal/instance"

// fixedTermCost returns the cost of the terms whose replicas have one option each, which every
// plan of the branch pays on top of what the relaxation sees.
func (t *tree) fixedTermCost() float64 {
	in := t.run.Instance
	if len(in.Terms) == 0 {
		return 0
	}
	sum, plan := termSum{network: in.Network}, t.r.FirstOptions()
	for _, term := range in.Terms {
		if t.r.Decided(term.Operators()) {
			term.Evaluate(plan, &sum)
			t.budget -= termWork
		}
	}
	return sum.cost * (1 - 1e-12) // the evaluator adds in another order
}

// termWork is about the work of evaluating a term of a few replicas.
const termWork = 1000

// termSum is an instance.Effects that adds up costs. Traffic without a route costs +Inf.
type termSum struct {
	network *instance.Network
	cost    float64
}

func (s *termSum) Penalize(cost float64) { s.cost += cost }

func (s *termSum) Carry(flow instance.Flow, connections int64) {
	if unit := s.network.Cost(flow.From, flow.To); unit < inf {
		s.cost += unit * flow.Rate
	} else if connections > 0 {
		s.cost = inf
	}
}
