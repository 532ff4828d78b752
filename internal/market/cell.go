package market

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/model"
)

// cell is a market of its own: some tenants, and a share of the capacity.
type cell struct {
	// cluster has the cell's capacities and bandwidths.
	cluster *model.Problem
	// whole is the cell's queries under those limits.
	whole *instance.Instance
	// narrow returns the same for some of the queries.
	narrow func(queries []model.Query) (*instance.Instance, error)

	outcome *mdpop.Outcome
	stats   *model.Stats
}

// split divides a market into cells, none of them without a tenant. It reads the
// tenants' names and the cluster, and nothing that a tenant reports.
func split(in *instance.Instance, count int) ([]*cell, error) {
	p, from := in.Problem, &model.Plan{Placement: map[string]string{}}
	for replica, home := range in.Home {
		if home != instance.None {
			from.Placement[in.ReplicaName(int32(replica))] = in.Nodes[home].Name
		}
	}
	groups := dealQueries(in, max(count, 1))
	cells := make([]*cell, len(groups))
	for i, queries := range groups {
		c := &cell{cluster: CellCluster(p, i, len(groups)), whole: in}
		c.narrow = func(queries []model.Query) (*instance.Instance, error) {
			part, err := InCell(p, &model.Problem{Queries: queries}, i, len(groups))
			if err != nil {
				return nil, err
			}
			return part.Replacing(from, nil), nil
		}
		if cells[i] = c; len(groups) > 1 {
			var err error
			if c.whole, err = c.narrow(queries); err != nil {
				return nil, err
			}
		}
	}
	return cells, nil
}

// InCell compiles a file of queries, and of rules across them, under the limits
// of one cell. Expressions still see the cluster as it is.
func InCell(cluster, file *model.Problem, cell, cells int) (*instance.Instance, error) {
	in, err := instance.Compile(&model.Problem{
		Nodes: cluster.Nodes, Network: cluster.Network, Queries: file.Queries,
		Rules: slices.Concat(file.Rules, mdpop.RulesAmong(cluster.Rules, file.Queries)), Source: file.Source,
	})
	if err != nil || cells == 1 {
		return in, err
	}
	share := CellCluster(cluster, cell, cells)
	limits, err := instance.Compile(&model.Problem{Nodes: share.Nodes, Network: share.Network, Queries: file.Queries})
	if err != nil {
		return nil, err
	}
	in = in.Replacing(nil, nil) // a copy, so that expressions keep the original
	in.Capacity, in.Network = limits.Capacity, limits.Network
	return in, nil
}
