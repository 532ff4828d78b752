package explain

import (
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// Costs says where a plan's cost goes. Its lists are sorted by cost, largest first.
type Costs struct {
	Breakdown model.Breakdown `json:"breakdown"`
	// Hosting is the prices and fixed costs, which belong to no query.
	Hosting float64 `json:"hosting"`
	Queries []Share `json:"queries"`
	Tenants []Share `json:"tenants"`
	// Links has the traffic between different nodes, by their sites.
	Links []Traffic `json:"links"`
}

// Share is the cost of one query or tenant.
type Share struct {
	Name string  `json:"name"`
	Cost float64 `json:"cost"`
}

// Traffic is what flows over a link, or between two sites that no links join. From
// and To are equal for traffic within a site.
type Traffic struct {
	From string  `json:"from"`
	To   string  `json:"to"`
	Rate float64 `json:"rate"`
	Cost float64 `json:"cost"`
}

func (s *subject) costs() *Costs {
	in := s.in
	c := &Costs{
		Breakdown: s.Breakdown, Hosting: s.Breakdown.Prices + s.Breakdown.Fixed, Links: SiteTraffic(in, s.at, instance.Span{End: int32(len(in.Streams))}),
		Queries: make([]Share, len(in.Queries)), Tenants: make([]Share, len(in.Tenants)),
	}
	for q, query := range in.Queries {
		c.Queries[q] = Share{query.Name, s.QueryCost[q]}
		c.Tenants[query.Tenant] = Share{in.Tenants[query.Tenant], c.Tenants[query.Tenant].Cost + s.QueryCost[q]}
	}
	for _, shares := range [][]Share{c.Queries, c.Tenants} {
		descending(shares, func(s *Share) float64 { return s.Cost })
	}
	return c
}

// SiteTraffic adds up the traffic of some streams by link, costliest first. The costs of
// all streams sum to the breakdown's traffic.
func SiteTraffic(in *instance.Instance, a instance.Assignment, streams instance.Span) []Traffic {
	network, totals := in.Network, map[[2]int32]Traffic{}
	add := func(from, to int32, rate, unit float64) {
		t := totals[[2]int32{from, to}]
		totals[[2]int32{from, to}] = Traffic{network.Sites[from], network.Sites[to], t.Rate + rate, t.Cost + rate*unit}
	}
	for i := range streams.All() {
		for flow := range in.Flows(&in.Streams[i], a) {
			unit, linked := network.Cost(flow.From, flow.To), false
			if flow.From == flow.To || math.IsInf(unit, 1) {
				continue
			}
			for i := range network.Route(flow.From, flow.To) {
				link := &network.Links[i]
				add(link.From, link.To, flow.Rate, link.Cost)
				linked = true
			}
			if !linked {
				add(network.SiteOf[flow.From], network.SiteOf[flow.To], flow.Rate, unit)
			}
		}
	}
	traffic := make([]Traffic, 0, len(totals))
	for _, sites := range slices.SortedFunc(maps.Keys(totals), func(a, b [2]int32) int { return slices.Compare(a[:], b[:]) }) {
		traffic = append(traffic, totals[sites])
	}
	descending(traffic, func(t *Traffic) float64 { return t.Cost })
	return traffic
}
