package market

import (
	"github.com/berth-placement/berth/internal/disjoint"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// independent groups the queries of tenants that a node, a rule or a limited link could join.
func independent(in *instance.Instance) (groups [][]model.Query) {
	// The sets hold the tenants, then the nodes, and last the links as one.
	tenants := int32(len(in.Tenants))
	links := tenants + int32(len(in.Nodes))
	sets := disjoint.New(int(links) + 1)
	tenantOf := func(op int32) int32 { return in.Queries[in.Operators[op].Query].Tenant }
	for op := range int32(len(in.Operators)) {
		for _, node := range in.Operators[op].Domain.Nodes {
			sets.Join(tenantOf(op), tenants+node)
		}
		if in.Network.Limited && len(in.Problem.Queries[in.Operators[op].Query].Streams) > 0 {
			sets.Join(tenantOf(op), links)
		}
	}
	for i := range in.Rules {
		for _, op := range in.Rules[i].Operators {
			sets.Join(tenantOf(in.Rules[i].Operators[0]), tenantOf(op))
		}
	}
	groupOf := map[int32]int{}
	for q := range in.Queries {
		root := sets.Find(in.Queries[q].Tenant)
		if _, known := groupOf[root]; !known {
			groupOf[root] = len(groups)
			groups = append(groups, nil)
		}
		groups[groupOf[root]] = append(groups[groupOf[root]], in.Problem.Queries[q])
	}
	return groups
}
