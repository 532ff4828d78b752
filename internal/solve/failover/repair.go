package failover

import (
	"slices"

	"github.com/berth-placement/berth/internal/solve/state"
)

const (
	// A repair gives up after so many steps without a new least excess: some for each displaced
	// replica, up to a limit.
	stepsPerReplica, mostSteps = 12, 600
	// draws is the number of moves and swaps from which a step takes the best.
	draws = 24
	// walkChance is how often a step that makes things worse is kept.
	walkChance = 0.02
)

// repair moves and swaps displaced replicas among the paid nodes, as a min-conflicts search does,
// and reports whether every limit then holds.
func (x *search) repair() bool {
	patience := min(stepsPerReplica*len(x.displaced), mostSteps)
	now := x.excess()
	least := now
	for stalled := 0; now > 0 && stalled < patience && x.ctx.Err() == nil; stalled++ {
		replica := x.culprit()
		if replica == none {
			continue
		}
		from := x.s.Node[replica]
		to, back := x.bestTrade(replica)
		if to == none {
			continue
		}
		x.s.Forget()
		x.s.Set(replica, to)
		if back != none {
			x.s.Set(back, from)
		}
		if next := x.excess(); next <= now+noise || x.random.Float64() < walkChance {
			now = next
		} else {
			x.s.Rollback(0)
			now = x.excess()
		}
		if now < least-noise {
			least, stalled = now, 0
		}
	}
	return now == 0
}

// movable reports whether a replica is displaced, and has a new node.
func (p *Planner) movable(replica int32) bool {
	return p.s.Node[replica] != none && p.s.Node[replica] != p.primary[replica]
}

// pick returns a movable replica from a random place in a list, or None.
func (p *Planner) pick(replicas []int32) int32 {
	if len(replicas) == 0 {
		return none
	}
	start := p.random.IntN(len(replicas))
	for i := range replicas {
		if p.s.Work++; p.movable(replicas[(start+i)%len(replicas)]) {
			return replicas[(start+i)%len(replicas)]
		}
	}
	return none
}

// culprit returns a movable replica that has a part in a random broken limit, or None.
func (p *Planner) culprit() int32 {
	kind, index := p.s.Fault(p.random.IntN(p.s.Faults()))
	replicas := p.displaced
	among := func(first, end int32) []int32 {
		i, _ := slices.BinarySearch(p.displaced, first)
		j, _ := slices.BinarySearch(p.displaced, end)
		return p.displaced[i:j]
	}
	switch kind {
	case state.OverloadedNode:
		replicas = p.s.Hosted(index)
	case state.BrokenQuery:
		replicas = among(p.in.Queries[index].Replicas.First, p.in.Queries[index].Replicas.End)
	case state.BrokenRule:
		members := p.in.Rules[index].Operators
		op := &p.in.Operators[members[p.random.IntN(len(members))]]
		replicas = among(op.Replicas.First, op.Replicas.End)
	}
	return p.pick(replicas)
}

// bestTrade draws other nodes for a replica, each with a replica to come back or with None, and
// returns the pair that leaves the least overload. Its node is None if no draw was allowed.
func (p *Planner) bestTrade(replica int32) (to, back int32) {
	from, nodes := p.s.Node[replica], p.candidates(replica)
	count := draws
	if p.s.Excess(state.OverloadedNode, from) == 0 {
		count = 2 // overload is no guide to the limit that is broken
	}
	to, back = none, none
	var least float64
	for i := range count {
		node, other := nodes[p.random.IntN(len(nodes))], none
		if node == from || !p.usable(replica, node) {
			continue
		}
		if i%2 == 1 {
			if other = p.pick(p.s.Hosted(node)); other != none && !p.usable(other, from) {
				continue
			}
		}
		if excess := p.s.TradeExcess(replica, other, from, node) - p.s.Excess(state.OverloadedNode, node); to == none || excess < least {
			to, back, least = node, other, excess
		}
	}
	return to, back
}
