package replan

import "github.com/berth-placement/berth/internal/instance"

// sampledReplicas is how many replicas speak for a unit whose peers differ.
const sampledReplicas = 4

// quoteUnit fills p.quote with what some replicas of a unit would cost together on
// each of some nodes, given what is running. Capacity and latency are left out.
// A node that they may not use has an infinite excess.
func (p *Planner) quoteUnit(u *unit, replicas, nodes []int32) {
	in, q := p.in, &p.quote
	q.Nodes, q.Cost, q.Excess = nodes, sized(q.Cost, len(nodes)), sized(q.Excess, len(nodes))
	count, resources := float64(len(replicas)), len(u.op.Demand)
	p.s.Work += int64(len(nodes) * (2 + resources))
	for k, node := range nodes {
		if !u.op.Domain.Has(node) {
			q.Cost[k], q.Excess[k] = 0, inf
			continue
		}
		cost := u.op.Cost.On(node) - u.op.Utility.On(node)
		for r := range resources {
			price := in.Price[int(node)*resources+r]
			if p.Prices != nil {
				price += p.PriceScale * p.Prices[int(node)*resources+r]
			}
			if price != 0 {
				cost += price * p.s.Demand(replicas[0], u.op, r, node)
			}
		}
		q.Cost[k], q.Excess[k] = count*cost, 0
	}
	samples := min(len(replicas), sampledReplicas)
	for i := range samples {
		p.quoteMove(u, replicas[i*len(replicas)/samples], count/float64(samples))
	}
	if !p.hasForward(u.id) {
		samples = 1
	}
	for i := range samples {
		p.s.QuoteTraffic(q, replicas[i*len(replicas)/samples], count/float64(samples))
	}
	p.s.QuoteRules(q, replicas[0])
}

func (p *Planner) quoteMove(u *unit, replica int32, weight float64) {
	home := p.in.Home[replica]
	if home == none {
		return
	}
	spent := p.s.Features.Has(instance.MoveLimit) && p.s.Moves >= p.in.MaxMoves
	for k, node := range p.quote.Nodes {
		if node != home {
			if p.quote.Cost[k] += weight * (u.op.MoveCost + p.MovePrice); spent {
				p.quote.Excess[k]++
			}
		}
	}
}

func (p *Planner) hasForward(op int32) bool {
	if p.in.Operators[op].Replicas.Len() > 1 {
		for _, s := range p.in.StreamsOf(op) {
			if p.in.Streams[s].Forward {
				return true
			}
		}
	}
	return false
}

// opening returns what a piece bears for using a node at all, noise included.
func (p *Planner) opening(node int32) (cost float64) {
	if len(p.s.Hosted(node)) == 0 {
		cost = p.FixedScale * p.in.Nodes[node].FixedCost
	}
	if p.Noise > 0 {
		cost += p.Noise * p.random.Float64()
	}
	return cost
}
