package explain

import (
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

// Share is the cost of one query, tenant or node.
type Share struct {
	Name string  `json:"name"`
	Cost float64 `json:"cost"`
}

func (s *subject) costs() *Costs {
	in := s.In
	c := &Costs{
		Breakdown: s.Checked.Breakdown, Hosting: s.Checked.Breakdown.Prices + s.Checked.Breakdown.Fixed, Links: s.Traffic(instance.Span{End: int32(len(in.Queries))}),
		Queries: make([]Share, len(in.Queries)), Tenants: make([]Share, len(in.Tenants)),
	}
	for q, query := range in.Queries {
		c.Queries[q] = Share{query.Name, s.Evaluation.QueryCost[q]}
		c.Tenants[query.Tenant] = Share{in.Tenants[query.Tenant], c.Tenants[query.Tenant].Cost + s.Evaluation.QueryCost[q]}
	}
	for _, shares := range [][]Share{c.Queries, c.Tenants} {
		descending(shares, func(s *Share) float64 { return s.Cost })
	}
	return c
}
