package explain

import (
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// PooledSites stands, in Traffic, for all the sites that have one node and no link. They are
// pooled for a stream that would otherwise have an entry for each pair of them.
const PooledSites = "*"

// mostNodePairs is the most pairs of nodes for which a shuffle is followed pair by pair.
const mostNodePairs = 4096

// Traffic is what flows over a link, or between two sites that no links join. From
// and To are equal for traffic within a site.
type Traffic struct {
	From string  `json:"from"`
	To   string  `json:"to"`
	Rate float64 `json:"rate"`
	Cost float64 `json:"cost"`
}

// Traffic adds up the traffic of some queries by link, costliest first. The costs of all
// queries sum to the breakdown's traffic.
func (x *Examination) Traffic(queries instance.Span) []Traffic {
	in := x.In
	m := &meter{network: in.Network, totals: map[[2]int32]Traffic{}}
	nodesOf := func(op int32) int { return min(in.Operators[op].Replicas.Len(), len(in.Nodes)) }
	for q := range queries.All() {
		for i := range in.Queries[q].Streams.All() {
			s := &in.Streams[i]
			flows := in.Flows(s, x.At)
			m.pooled = !s.Forward && nodesOf(s.From)*nodesOf(s.To) > mostNodePairs
			if m.pooled {
				flows = in.CliqueFlows(s, x.At)
			}
			for flow := range flows {
				m.Carry(flow, 1)
			}
		}
		m.pooled = true
		for _, term := range in.QueryTerms(q) {
			term.Evaluate(x.At, m)
		}
	}
	traffic := make([]Traffic, 0, len(m.totals))
	for _, sites := range slices.SortedFunc(maps.Keys(m.totals), func(a, b [2]int32) int { return slices.Compare(a[:], b[:]) }) {
		traffic = append(traffic, m.totals[sites])
	}
	descending(traffic, func(t *Traffic) float64 { return t.Rate })
	descending(traffic, func(t *Traffic) float64 { return t.Cost })
	return traffic
}

// meter sums flows by pair of sites.
type meter struct {
	network *instance.Network
	totals  map[[2]int32]Traffic
	// pooled says that the nodes of a flow stand for their cliques.
	pooled bool
}

// Penalize implements instance.Effects.
func (*meter) Penalize(float64) {}

// Carry implements instance.Effects.
func (m *meter) Carry(flow instance.Flow, _ int64) {
	unit := m.network.Cost(flow.From, flow.To)
	if flow.From == flow.To || flow.Rate == 0 || math.IsInf(unit, 1) {
		return
	}
	linked := false
	for i := range m.network.Route(flow.From, flow.To) {
		link := &m.network.Links[i]
		m.add(link.From, link.To, flow.Rate, link.Cost)
		linked = true
	}
	if !linked {
		m.add(m.site(flow.From), m.site(flow.To), flow.Rate, unit)
	}
}

// site returns a node's site, or None for PooledSites.
func (m *meter) site(node int32) int32 {
	if m.pooled && m.network.CliqueOf[node] == m.network.Loners {
		return instance.None
	}
	return m.network.SiteOf[node]
}

func (m *meter) add(from, to int32, rate, unit float64) {
	name := func(site int32) string {
		if site == instance.None {
			return PooledSites
		}
		return m.network.Sites[site]
	}
	t := m.totals[[2]int32{from, to}]
	m.totals[[2]int32{from, to}] = Traffic{name(from), name(to), t.Rate + rate, t.Cost + rate*unit}
}
