package state

import "github.com/berth-placement/berth/internal/instance"

func (s *State) accountLoad(replica int32, op *instance.Operator, node, sign int32) {
	in, hosted := s.In, s.hosted[node]
	if sign < 0 {
		last := hosted[len(hosted)-1]
		hosted[s.slot[replica]], s.slot[last] = last, s.slot[replica]
		hosted = hosted[:len(hosted)-1]
		s.hosted[node] = hosted
	}
	if len(hosted) == 0 {
		s.cost += float64(sign) * in.Nodes[node].FixedCost
	}
	cell, siteCell, excess := int(node)*s.resources, int(in.Network.SiteOf[node])*s.resources, 0.0
	for r := range op.Demand {
		amount := float64(sign) * s.Demand(replica, op, r, node)
		if sign < 0 && len(hosted) == 0 {
			amount = -s.load[cell+r] // sheds the rounding errors
		}
		s.load[cell+r] += amount
		s.siteLoad[siteCell+r] += amount
		s.cost += amount * in.Price[cell+r]
		excess += overflow(s.load[cell+r], s.capacity[cell+r], s.perDemand[r])
	}
	s.faults.set(node, excess)
	if sign > 0 {
		s.slot[replica], s.hosted[node] = int32(len(hosted)), append(hosted, replica)
	}
}

// Demand returns what a replica of op that is not running would add to a node's
// load of a resource, given the replicas there that it shares with.
func (s *State) Demand(replica int32, op *instance.Operator, resource int, node int32) float64 {
	demand := op.DemandOf(replica, resource, node)
	if s.In.ShareOf[replica] == none {
		return demand
	}
	return max(0, demand-s.sharedDemand(s.In.ShareOf[replica], resource, node, demand))
}

// sharedDemand returns the largest demand of a group on a node, or any that is enough.
func (s *State) sharedDemand(group int32, resource int, node int32, enough float64) (largest float64) {
	in, others := s.In, s.In.Shares[group]
	if len(s.hosted[node]) < len(others) {
		others = s.hosted[node]
	}
	for _, other := range others {
		if s.Work++; s.Node[other] == node && in.ShareOf[other] == group {
			if largest = max(largest, in.Operator(other).DemandOf(other, resource, node)); largest >= enough {
				break
			}
		}
	}
	return largest
}

// Room returns how much of a resource a node has left; negative if overloaded.
func (s *State) Room(node int32, resource int) float64 {
	cell := int(node)*s.resources + resource
	return s.capacity[cell] - s.load[cell]
}

// SiteRoom returns how much of a resource a site's nodes have left together.
func (s *State) SiteRoom(site int32, resource int) float64 {
	cell := int(site)*s.resources + resource
	return s.siteCapacity[cell] - s.siteLoad[cell]
}

// Overload returns the excess that a replica of op, not running, would add to a node.
func (s *State) Overload(replica int32, op *instance.Operator, node int32) (excess float64) {
	cell := int(node) * s.resources
	for r := range op.Demand {
		load, capacity := s.load[cell+r], s.capacity[cell+r]
		if load+op.DemandOf(replica, r, node) > capacity {
			excess += overflow(load+s.Demand(replica, op, r, node), capacity, s.perDemand[r]) - overflow(load, capacity, s.perDemand[r])
		}
	}
	return excess
}

// TradeExcess estimates the overload of two nodes together, if a replica went from one
// to the other and a second, or none, came back. It ignores sharing.
func (s *State) TradeExcess(replica, back, from, to int32) (excess float64) {
	in, here, there := s.In, int(from)*s.resources, int(to)*s.resources
	s.Work += int64(2 + 3*s.resources)
	out := in.Operator(replica)
	for r := range out.Demand {
		left, arrived := s.load[here+r]-out.DemandOf(replica, r, from), s.load[there+r]+out.DemandOf(replica, r, to)
		if back != none {
			op := in.Operator(back)
			left, arrived = left+op.DemandOf(back, r, from), arrived-op.DemandOf(back, r, to)
		}
		excess += overflow(left, s.capacity[here+r], s.perDemand[r]) + overflow(arrived, s.capacity[there+r], s.perDemand[r])
	}
	return excess
}
