package insert

import "github.com/berth-placement/berth/internal/instance"

// sampledReplicas is how many replicas stand for a unit whose peers differ.
const sampledReplicas = 4

// costUnit fills p.costs with what some replicas of a unit would cost together on each of some nodes,
// given what is running. Capacity and latency are left out. A node that they may not use has an infinite
// excess.
func (p *Planner) costUnit(u *unit, replicas, nodes []int32) {
	in, q := p.in, &p.costs
	q.Nodes, q.Cost, q.Excess = nodes, sized(q.Cost, len(nodes)), sized(q.Excess, len(nodes))
	count := float64(len(replicas))
	p.s.Work += int64(len(nodes) * (1 + len(u.op.Demand)))
	p.setOwnCosts(u.op, count)
	for r := range u.op.Demand {
		demands, stride := p.demands(u, replicas[0], r, nodes), len(u.op.Demand)
		for k, node := range nodes {
			price := in.Price[int(node)*stride+r]
			if p.Prices != nil {
				price += p.PriceScale * p.Prices[int(node)*stride+r]
			}
			q.Cost[k] += count * price * demands[k]
		}
	}
	samples := min(len(replicas), sampledReplicas)
	for i := range samples {
		p.addMoveCosts(u, replicas[i*len(replicas)/samples], count/float64(samples))
	}
	if !p.hasForward(u.id) {
		samples = 1
	}
	for i := range samples {
		p.s.AddTrafficCosts(q, replicas[i*len(replicas)/samples], count/float64(samples))
	}
	p.s.AddRuleCosts(q, replicas[0])
	if len(p.s.TermsOf(u.id)) > 0 {
		p.addTermCosts(replicas)
	}
}

// setOwnCosts starts p.costs with an operator's own cost, for a number of replicas.
func (p *Planner) setOwnCosts(op *instance.Operator, count float64) {
	q := &p.costs
	cost, flatCost := op.Cost.Uniform()
	utility, flatUtility := op.Utility.Uniform()
	for k, node := range q.Nodes {
		if !flatCost {
			cost = op.Cost.On(node)
		}
		if !flatUtility {
			utility = op.Utility.On(node)
		}
		q.Cost[k] = count * (cost - utility)
	}
	clear(q.Excess)
	if len(op.Domain.Nodes) < len(p.in.Nodes) {
		for k, node := range q.Nodes {
			if !op.Domain.Has(node) {
				q.Excess[k] = inf
			}
		}
	}
}

// demands returns what a replica would add to each node's load of a resource. The
// results for all resources stand side by side in p.demanded.
func (p *Planner) demands(u *unit, replica int32, resource int, nodes []int32) []float64 {
	if resource == 0 {
		p.demanded = sized(p.demanded, len(u.op.Demand)*len(nodes))
	}
	demands := p.demanded[resource*len(nodes):][:len(nodes)]
	if amount, flat := u.op.Demand[resource].Uniform(); flat && p.in.ShareOf[replica] == none && !u.op.Weighted() {
		for k := range demands {
			demands[k] = amount
		}
		return demands
	}
	for k, node := range nodes {
		demands[k] = p.s.Demand(replica, u.op, resource, node)
	}
	return demands
}

func (p *Planner) addMoveCosts(u *unit, replica int32, weight float64) {
	home := p.in.Home[replica]
	if home == none {
		return
	}
	spent := !p.IgnoreMoveLimit && p.s.Features.Has(instance.MoveLimit) && p.s.Moves >= p.in.MaxMoves
	for k, node := range p.costs.Nodes {
		if node != home {
			p.costs.Cost[k] += weight * (u.op.MoveCost + p.MovePrice)
			if spent {
				p.costs.Excess[k]++
			}
		}
	}
}

func (p *Planner) hasForward(op int32) bool {
	if p.in.Operators[op].Replicas.Len() > 1 {
		for _, s := range p.StreamsOf(op) {
			if p.Streams[s].Forward {
				return true
			}
		}
	}
	return false
}

// openingCost returns what a piece pays for using a node at all, noise included.
func (p *Planner) openingCost(node int32) (cost float64) {
	if len(p.s.Hosted(node)) == 0 {
		cost = p.FixedScale * p.in.Nodes[node].FixedCost
	}
	if p.Noise > 0 {
		cost += p.Noise * p.random.Float64()
	}
	return cost
}
