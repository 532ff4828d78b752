package insert

import (
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
)

// commit places the units, on their tentative nodes if the programme was solved. Unless this is the last
// attempt, pieces that lost their room go to p.deferred.
func (p *Planner) commit(solved, last bool) {
	p.deferred = p.deferred[:0]
	for i := range p.units {
		u := &p.units[i]
		u.placed, u.violating = 0, false
		if solved && u.choice == none {
			u.placed = len(u.replicas)
		}
	}
	if solved {
		for _, i := range p.forest.order {
			if u := &p.units[i]; u.choice != none && u.top == i {
				p.commitPiece(i, last)
			}
		}
	}
	p.commitStepwise()
}

// fullyModelled reports whether the dynamic programme saw everything that bears on a unit.
func (p *Planner) fullyModelled(u *unit) bool {
	return len(u.replicas) == 1 && len(p.s.RulesOf(u.id)) == 0 && len(p.s.TermsOf(u.id)) == 0 &&
		!p.s.Features.Has(instance.Bandwidths|instance.MoveLimit)
}

// commitPiece places all the fully modelled units of a piece, or none.
func (p *Planner) commitPiece(top int32, last bool) {
	keep, node, fits := len(p.s.Changes()), p.tentative[p.units[top].id], true
	for i := top; i != none && fits; i = p.units[i].next {
		if u := &p.units[i]; p.fullyModelled(u) {
			if fits = p.IgnoreLoad || p.s.Overload(u.replicas[0], u.op, node) == 0; fits {
				p.s.Set(u.replicas[0], node)
			}
		}
	}
	if !fits {
		p.s.Rollback(keep)
		if last {
			return
		}
	}
	for i := top; i != none; i = p.units[i].next {
		if u := &p.units[i]; p.fullyModelled(u) {
			u.placed = 1
			if !fits {
				p.deferred = append(p.deferred, *u)
			}
		}
	}
}

// commitStepwise places what is left, one replica at a time. The units advance in
// step, so that replicas of equal index find room side by side.
func (p *Planner) commitStepwise() {
	open, widest := p.forest.order[:0], 0
	for i := range p.units {
		if u := &p.units[i]; u.placed < len(u.replicas) {
			open, widest = append(open, int32(i)), max(widest, len(u.replicas))
		}
	}
	p.forest.order = open
	if len(open) == 0 {
		return
	}
	p.estimatePaths()
	for step := 1; step <= widest; step++ {
		for _, i := range open {
			if u := &p.units[i]; u.placed*widest < step*len(u.replicas) {
				p.placeNext(u)
			}
		}
	}
	for _, i := range open {
		if u := &p.units[i]; u.violating && u.droppable() {
			for _, replica := range u.replicas {
				p.s.Set(replica, none)
			}
		}
	}
}

// option is a node for a replica. Options are ranked by excess first, then by cost.
type option struct {
	node         int32
	cost, excess float64
}

// placeNext gives a unit's next replica its best node. It widens the search only while that node breaks a
// limit or lies outside the site of the tentative one.
func (p *Planner) placeNext(u *unit) {
	network, set, tentative := p.in.Network, &p.near, p.tentative[u.id]
	replica, best := u.replicas[u.placed:u.placed+1], option{node: none, excess: inf}
	set.reset()
	consider := func(add func()) {
		seen := len(set.list)
		add()
		p.consider(u, replica, set.list[seen:], &best)
	}
	if len(u.op.Domain.Nodes) <= fewNodes/2 {
		p.consider(u, replica, u.op.Domain.Nodes, &best)
	} else {
		consider(func() { p.addClose(u, replica[0]) })
		// A term may favour any node, so that the nodes close at hand say little.
		if best.excess > 0 || tentative == none || len(p.s.TermsOf(u.id)) > 0 || network.SiteOf[best.node] != network.SiteOf[tentative] {
			consider(func() { p.addFurther(u) })
		}
		if best.excess > 0 {
			consider(func() { p.addFromDomain(u, replica[0]) })
		}
		if best.node != none && p.hasOpaqueTerm(u.id) {
			consider(func() { p.addFavouredByTerms(u, replica[0], best.node) })
		}
	}
	p.s.Set(replica[0], best.node)
	u.placed, u.violating = u.placed+1, u.violating || best.excess > 0
	elsewhere := tentative == none || network.SiteOf[best.node] != network.SiteOf[tentative]
	if elsewhere && u.placed <= maxArrivals && p.query.Operators.Len() <= smallQuery {
		p.estimatePaths()
	}
}

func (p *Planner) addClose(u *unit, replica int32) {
	set := &p.near
	set.add(p.tentative[u.id])
	if u.placed > 0 {
		set.add(p.s.Node[u.replicas[u.placed-1]])
	}
	p.addRelated(set, u, replica, maxCandidates)
	for i := range min(len(set.list), 4) {
		p.addIn(set, u, p.in.Network.SiteOf[set.list[i]])
	}
}

func (p *Planner) addFurther(u *unit) {
	set := &p.near
	if p.nearby != nil && len(set.list) > 0 {
		for range 4 {
			p.addNear(set, u, set.list[0])
		}
	}
	for _, node := range p.candidates.list {
		set.add(node)
	}
}

// scanStride is a prime above the most nodes, so a scan by it visits each node once, far from the last.
const scanStride = 1_000_003

// addFromDomain adds nodes that have room and suit the rules from all over the domain,
// and one in any case.
func (p *Planner) addFromDomain(u *unit, replica int32) {
	const wanted, patience = 64, 4096
	nodes := u.op.Domain.Nodes
	i, found := p.random.IntN(len(nodes)), 0
	p.near.add(nodes[i])
	// Rules may leave only full nodes, where others can more easily make way.
	fullNodes := min(len(p.s.RulesOf(u.id)), 1) * 4
	for range min(len(nodes), max(patience, 2*u.op.Replicas.Len())) {
		p.s.Work += 6
		i = (i + scanStride) % len(nodes)
		switch node := nodes[i]; {
		case len(nodes) <= wanted:
			p.near.add(node)
		case !p.s.RulesAllow(u.id, node):
		case p.s.Overload(replica, u.op, node) == 0:
			p.near.add(node)
			if found == wanted {
				return
			}
			found++
		case fullNodes > 0:
			p.near.add(node)
			fullNodes--
		}
	}
}

// consider replaces the best option if one of some nodes is better.
func (p *Planner) consider(u *unit, replica, nodes []int32, best *option) {
	p.costUnit(u, replica, nodes)
	p.addTentativeTraffic(u, replica[0])
	p.s.Work += int64(40 + 8*len(nodes))
	for k, node := range nodes {
		b := option{node, p.costs.Cost[k] + p.openingCost(node), p.costs.Excess[k]}
		if b.excess > best.excess || b.excess == best.excess && b.cost >= best.cost {
			continue
		}
		if !p.IgnoreLoad || len(u.replicas) > 1 {
			b.excess += p.s.Overload(replica[0], u.op, node)
		}
		if p.limitsLatency() {
			b.excess += state.Lateness(p.delay(&p.paths.before, u.id, node)+u.op.Latency+p.delay(&p.paths.after, u.id, node), p.query.MaxLatency)
		}
		if b.excess < best.excess || b.excess == best.excess && b.cost < best.cost && b.excess < inf {
			*best = b
		}
	}
}

// addTentativeTraffic adds a replica's traffic with peers that have a tentative node but are not placed
// yet.
func (p *Planner) addTentativeTraffic(u *unit, replica int32) {
	for _, s := range p.StreamsOf(u.id) {
		stream := &p.Streams[s]
		other := stream.Other(u.id)
		if p.tentative[other] == none {
			continue
		}
		waiting := p.in.Operators[other].Replicas.Len() - p.s.Running(other)
		if stream.Forward {
			waiting = 0
			for peer := range p.Peers(stream, replica).All() {
				if p.s.Node[peer] == none {
					waiting++
				}
			}
		}
		if waiting > 0 {
			p.s.AddFlowCosts(&p.costs, p.tentative[other], stream.Rate*float64(waiting), stream.From == u.id)
		}
	}
}
