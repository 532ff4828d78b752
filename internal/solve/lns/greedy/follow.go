package greedy

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/lns/insert"
	"github.com/berth-placement/berth/internal/solve/state"
)

// refusals is how many replicas a site may turn away before it counts as full.
const refusals = 4

// Follower puts each replica on the first node with room along its query's way: beside
// what feeds it, then in that site, then in the site that is the least detour.
type Follower struct {
	s     *state.State
	in    *instance.Instance
	atlas *insert.NeighbourIndex
	sites []siteCursor
	// anywhere is where the last search of a whole domain ended.
	anywhere int

	// The replica being placed, and the node that its query must reach, or none.
	replica, id, goal int32
	op                *instance.Operator
}

type siteCursor struct{ next, refused int }

// NewFollower returns a Follower that adds to a state.
func NewFollower(s *state.State, atlas *insert.NeighbourIndex) *Follower {
	return &Follower{s: s, in: s.In, atlas: atlas, sites: make([]siteCursor, len(s.In.Network.Sites))}
}

// Place places what a query lacks. If that would break a limit, or run an optional query
// at a loss, it changes nothing and reports false.
func (f *Follower) Place(q int32) bool {
	s, query := f.s, &f.in.Queries[q]
	keep, rejectable := len(s.Changes()), s.Rejectable(q)
	before, excessBefore := s.Score()
	excessBefore -= s.Excess(state.BrokenQuery, q)
	order := query.Order
	if order == nil {
		order = slices.Collect(query.Operators.All())
	}
	f.goal = none
	if nodes := f.in.Operators[order[len(order)-1]].Domain.Nodes; 0 < len(nodes) && len(nodes) < len(f.in.Nodes) {
		f.goal = nodes[0]
	}
	for _, id := range order {
		if !f.placeOperator(id) {
			s.Rollback(keep)
			return false
		}
	}
	if after, excess := s.Score(); excess > excessBefore+1e-6 || rejectable && after > before {
		s.Rollback(keep)
		return false
	}
	return true
}

func (f *Follower) placeOperator(id int32) bool {
	f.id, f.op = id, &f.in.Operators[id]
	nodes, previous := f.op.Domain.Nodes, none
	for f.replica = f.op.Replicas.First; f.replica < f.op.Replicas.End; f.replica++ {
		node := f.s.Node[f.replica]
		switch {
		case node != none:
		case len(nodes) == 1:
			node = nodes[0]
		case previous != none:
			node = f.near(previous)
		default:
			node = f.near(f.anchor())
		}
		if node == none {
			return false
		}
		f.s.Set(f.replica, node)
		previous = node
	}
	return true
}

// anchor returns the node of a replica that this one can share with, or else of the peer
// with which it has most traffic, or none.
func (f *Follower) anchor() int32 {
	const sharers = 8
	in := f.in
	if group := in.ShareOf[f.replica]; group != none {
		for _, other := range in.Shares[group][:min(sharers, len(in.Shares[group]))] {
			if node := f.s.Node[other]; node != none {
				return node
			}
		}
	}
	anchor, most := none, -1.0
	for _, s := range in.StreamsOf(f.id) {
		if stream := &in.Streams[s]; stream.Rate > most {
			if node := f.s.Node[in.Peers(stream, f.replica).First]; node != none {
				anchor, most = node, stream.Rate
			}
		}
	}
	return anchor
}

func (f *Follower) fits(node int32) bool {
	return f.op.Domain.Has(node) && f.s.Overload(f.replica, f.op, node) == 0 && f.s.Welcomes(f.id, node)
}

// near returns a node that fits, as near to an anchor as is quickly found, or none.
func (f *Follower) near(anchor int32) int32 {
	if anchor != none {
		if f.fits(anchor) {
			return anchor
		}
		for tries, site := 2*refusals, f.in.Network.SiteOf[anchor]; site != none && tries > 0; tries-- {
			if node := f.within(site); node != none {
				return node
			}
			site = f.leastDetour(anchor)
		}
	}
	return f.firstFit(f.op.Domain.Nodes, &f.anywhere)
}

func (f *Follower) open(site int32) bool {
	return f.sites[site].refused < refusals && f.op.Domain.Has(f.atlas.NodesOf(site)[0])
}

func (f *Follower) within(site int32) int32 {
	if !f.open(site) {
		return none
	}
	node := f.firstFit(f.atlas.NodesOf(site), &f.sites[site].next)
	if node == none {
		f.sites[site].refused++
	}
	return node
}

// leastDetour returns the open site that is cheapest to pass on the way from a node to
// the goal, or none.
func (f *Follower) leastDetour(from int32) int32 {
	network, best, least := f.in.Network, none, inf
	for _, site := range f.atlas.Nearby(from) {
		if !f.open(site) {
			continue
		}
		node := f.atlas.NodesOf(site)[0]
		cost := network.Cost(from, node)
		if cost > least {
			break
		}
		// Of two sites on the way, the nearer is to win.
		if f.goal != none {
			cost += 0.9 * network.Cost(node, f.goal)
		}
		if cost < least {
			best, least = site, cost
		}
	}
	return best
}

// firstFit goes round some nodes from a cursor, and gives up after a while.
func (f *Follower) firstFit(nodes []int32, cursor *int) int32 {
	const patience = 256
	for range min(len(nodes), patience) {
		if *cursor >= len(nodes) {
			*cursor = 0
		}
		if f.fits(nodes[*cursor]) {
			return nodes[*cursor]
		}
		*cursor++
	}
	return none
}
