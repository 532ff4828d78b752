package greedy

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/lns/insert"
	"github.com/berth-placement/berth/internal/solve/state"
)

// maxRefusals is how many replicas a site may turn away before it counts as full.
const maxRefusals = 4

// FirstFit puts each replica on the first node with room: that of the replica which feeds it, then another
// in that site, then one in the site that is the least detour on the way to the query's sink.
type FirstFit struct {
	s     *state.State
	in    *instance.Instance
	index *insert.NeighbourIndex
	sites []siteCursor
	// domainCursor is where the last search of a whole domain ended.
	domainCursor int

	// The replica being placed, and the node that its query must reach, or none.
	replica, id, sink int32
	op                *instance.Operator
}

type siteCursor struct{ next, refused int }

// NewFirstFit returns a FirstFit that adds to a state.
func NewFirstFit(s *state.State, index *insert.NeighbourIndex) *FirstFit {
	return &FirstFit{s: s, in: s.In, index: index, sites: make([]siteCursor, len(s.In.Network.Sites))}
}

// Place places what a query lacks. If that would break a limit, or run an optional query
// at a loss, it changes nothing and reports false.
func (f *FirstFit) Place(q int32) bool {
	s, query := f.s, &f.in.Queries[q]
	keep, rejectable := len(s.Changes()), s.Rejectable(q)
	before, excessBefore := s.Score()
	excessBefore -= s.Excess(state.BrokenQuery, q)
	order := query.Order
	if order == nil {
		order = slices.Collect(query.Operators.All())
	}
	f.sink = none
	if nodes := f.in.Operators[order[len(order)-1]].Domain.Nodes; 0 < len(nodes) && len(nodes) < len(f.in.Nodes) {
		f.sink = nodes[0]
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

func (f *FirstFit) placeOperator(id int32) bool {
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
func (f *FirstFit) anchor() int32 {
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
	for _, s := range f.index.StreamsOf(f.id) {
		if stream := &f.index.Streams[s]; stream.Rate > most {
			if node := f.s.Node[f.index.Peers(stream, f.replica).First]; node != none {
				anchor, most = node, stream.Rate
			}
		}
	}
	return anchor
}

func (f *FirstFit) fits(node int32) bool {
	return f.op.Domain.Has(node) && f.s.Overload(f.replica, f.op, node) == 0 && f.s.RulesAllow(f.id, node)
}

// near returns a node that fits, as near to an anchor as is quickly found, or none.
func (f *FirstFit) near(anchor int32) int32 {
	if anchor != none {
		if f.fits(anchor) {
			return anchor
		}
		for tries, site := 2*maxRefusals, f.in.Network.SiteOf[anchor]; site != none && tries > 0; tries-- {
			if node := f.within(site); node != none {
				return node
			}
			site = f.leastDetour(anchor)
		}
	}
	return f.scan(f.op.Domain.Nodes, &f.domainCursor)
}

func (f *FirstFit) open(site int32) bool {
	return f.sites[site].refused < maxRefusals && f.op.Domain.Has(f.index.NodesOf(site)[0])
}

func (f *FirstFit) within(site int32) int32 {
	if !f.open(site) {
		return none
	}
	node := f.scan(f.index.NodesOf(site), &f.sites[site].next)
	if node == none {
		f.sites[site].refused++
	}
	return node
}

// leastDetour returns the open site that is cheapest to pass on the way from a node to
// the sink, or none.
func (f *FirstFit) leastDetour(from int32) int32 {
	network, best, least := f.in.Network, none, inf
	for _, site := range f.index.Nearby(from) {
		if !f.open(site) {
			continue
		}
		node := f.index.NodesOf(site)[0]
		cost := network.Cost(from, node)
		if cost > least {
			break
		}
		// Of two sites on the way, the nearer is to win.
		if f.sink != none {
			cost += 0.9 * network.Cost(node, f.sink)
		}
		if cost < least {
			best, least = site, cost
		}
	}
	return best
}

// scan goes round some nodes from a cursor, and gives up after a while.
func (f *FirstFit) scan(nodes []int32, cursor *int) int32 {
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
