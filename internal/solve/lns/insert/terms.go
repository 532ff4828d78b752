package insert

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/kernel"
	"github.com/berth-placement/berth/internal/solve/state"
)

// addTermCosts adds what the terms make of some replicas, judged by a sample of them, each alone.
func (p *Planner) addTermCosts(replicas []int32) {
	q := &p.costs
	samples := min(len(replicas), sampledReplicas)
	sum := state.InsertionCost{Nodes: q.Nodes, Cost: sized(p.termCosts, len(q.Nodes)), Excess: q.Excess}
	p.termCosts = sum.Cost
	clear(sum.Cost)
	for i := range samples {
		p.s.AddTermCosts(&sum, replicas[i*len(replicas)/samples])
	}
	kernel.AddScaled(q.Cost, sum.Cost, float64(len(replicas))/float64(samples))
}

// hasOpaqueTerm reports whether an operator has a term that is not a stream, so that the nodes of its
// peers say nothing of where the term wants it.
func (p *Planner) hasOpaqueTerm(op int32) bool {
	return slices.ContainsFunc(p.s.TermsOf(op), func(term int32) bool {
		_, stream := p.in.Terms[term].(*instance.StreamTerm)
		return !stream
	})
}

// addFavouredByTerms adds a few nodes with room on which the terms charge a replica less than on a
// given node, unless they charge nothing there.
func (p *Planner) addFavouredByTerms(u *unit, replica, than int32) {
	const wanted, patience = 4, 256 // nodes found and tried, which bounds the work for a replica
	limit := p.termCost(replica, than)
	nodes := u.op.Domain.Nodes
	i, found := p.random.IntN(len(nodes)), 0
	for tries := min(len(nodes), patience); tries > 0 && found < wanted && limit > 0; tries-- {
		p.s.Work += 5
		i = (i + scanStride) % len(nodes)
		if node := nodes[i]; !p.near.member[node] && p.s.Overload(replica, u.op, node) == 0 && p.termCost(replica, node) < limit {
			p.near.add(node)
			found++
		}
	}
}

func (p *Planner) termCost(replica, node int32) float64 {
	var cost, excess [1]float64
	p.s.AddTermCosts(&state.InsertionCost{Nodes: []int32{node}, Cost: cost[:], Excess: excess[:]}, replica)
	return cost[0]
}
