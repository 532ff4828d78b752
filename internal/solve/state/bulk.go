package state

import (
	"maps"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// Load sets every replica, and forgets the changes.
func (s *State) Load(a instance.Assignment) {
	for replica, node := range a {
		if s.Node[replica] != node {
			s.move(int32(replica), node)
		}
	}
	s.Forget()
}

// LoadUnchecked is a quick Load into a new state, given the assignment's Instance.Load, for those
// who change little. From then on the cost is right only up to a constant, and a query is
// trusted to meet its latency limit until it changes or Invalidate is called.
func (s *State) LoadUnchecked(a instance.Assignment, load []float64) {
	in, routed := s.In, s.Features.Has(instance.Bandwidths|instance.MissingRoutes)
	s.reserveHosted(a)
	for i, node := range a {
		if node == none {
			continue
		}
		replica, id := int32(i), in.OperatorOf[i]
		if routed {
			s.accountTraffic(replica, id, node, 1)
		}
		s.count(replica, id, node, 1)
		s.Node[replica], s.slot[replica], s.hosted[node] = node, int32(len(s.hosted[node])), append(s.hosted[node], replica)
	}
	s.Work += 10 * int64(len(a))
	copy(s.load, load)
	for node, site := range in.Network.SiteOf {
		excess := 0.0
		for r := range s.resources {
			cell := node*s.resources + r
			s.siteLoad[int(site)*s.resources+r] += load[cell]
			excess += overflow(load[cell], s.capacity[cell], s.perDemand[r])
		}
		s.faults.set(int32(node), excess)
	}
	s.staleQueries = slices.DeleteFunc(s.staleQueries, func(q int32) bool {
		query := &s.queries[q]
		query.stale = query.running == 0 || query.missing > 0 || query.stranded > 0
		return !query.stale
	})
}

// reserveHosted cuts the nodes' lists from one block.
func (s *State) reserveHosted(a instance.Assignment) {
	counts := make([]int, len(s.hosted))
	for _, node := range a {
		if node != none {
			counts[node]++
		}
	}
	block := make([]int32, len(a))
	for node, count := range counts {
		s.hosted[node], block = block[:0:count], block[count:]
	}
}

// Invalidate has the next Score look at every query.
func (s *State) Invalidate() {
	for q := range s.queries {
		s.touchQuery(int32(q))
	}
}

// Copy makes s the same as another state of the same Tables, with no changes or work to
// its name. It is much quicker than Load.
func (s *State) Copy(from *State) {
	s.Moves, s.Work, s.cost, s.faults.total = from.Moves, 0, from.cost, from.faults.total
	s.Forget()
	assign(&s.load, from.load)
	assign(&s.siteLoad, from.siteLoad)
	assign(&s.linkLoad, from.linkLoad)
	assign(&s.slot, from.slot)
	assign(&s.moved, from.moved)
	assign(&s.movedSlot, from.movedSlot)
	assign(&s.running, from.running)
	assign(&s.queries, from.queries)
	assign(&s.staleQueries, from.staleQueries)
	assign(&s.staleRules, from.staleRules)
	assign(&s.faults.excess, from.faults.excess)
	assign(&s.faults.list, from.faults.list)
	assign(&s.faults.place, from.faults.place)
	copy(s.Node, from.Node)
	for node := range s.hosted {
		assign(&s.hosted[node], from.hosted[node])
	}
	for id, c := range from.wideCounts {
		if c != nil {
			s.wideCounts[id] = &replicaCounts{slices.Clone(c.cliques), maps.Clone(c.nodes)}
		}
	}
	for i, rule := range from.rules {
		rule.groupsWith = slices.Clone(rule.groupsWith)
		s.rules[i] = rule
	}
	s.groupCount = maps.Clone(from.groupCount)
	for i, tracker := range from.trackers {
		s.trackers[i] = tracker.Clone()
	}
}

// assign copies a slice into the space of another. Nil stays nil.
func assign[T any](to *[]T, from []T) {
	if from == nil {
		*to = nil
		return
	}
	*to = append((*to)[:0], from...)
}
