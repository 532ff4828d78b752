package market

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"math"
	"slices"
	"strings"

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

// CellCluster returns a cluster with the capacities and bandwidths of one of its cells.
func CellCluster(cluster *model.Problem, cell, cells int) *model.Problem {
	share := &model.Problem{Nodes: cluster.Nodes, Network: cluster.Network, Rules: cluster.Rules}
	if cells > 1 {
		share.Nodes, share.Network = shareNodes(cluster.Nodes, cell, cells), shareNetwork(cluster.Network, cells)
	}
	return share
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

// dealQueries returns the queries of each cell.
func dealQueries(in *instance.Instance, cells int) [][]model.Query {
	cellOf, count := Deal(in.Tenants, ruleBonds(in), cells)
	queries := make([][]model.Query, count)
	for q := range in.Queries {
		cell := cellOf[in.Queries[q].Tenant]
		queries[cell] = append(queries[cell], in.Problem.Queries[q])
	}
	return queries
}

// Deal returns each tenant's cell, and how many cells have one. Tenants are dealt
// in turn, in the order of their names' SHA-256; those in a bond go together.
func Deal(tenants []string, bonds [][]int32, cells int) (cellOf []int, count int) {
	order, hashes := make([]int32, len(tenants)), make([][sha256.Size]byte, len(tenants))
	for t, name := range tenants {
		order[t], hashes[t] = int32(t), sha256.Sum256([]byte(name))
	}
	slices.SortFunc(order, func(a, b int32) int { return bytes.Compare(hashes[a][:], hashes[b][:]) })
	cellOf, groups := connect(order, bonds)
	count = min(cells, groups)
	for t := range cellOf {
		cellOf[t] %= count
	}
	return cellOf, count
}

// ruleBonds lists the tenants of each rule across queries.
func ruleBonds(in *instance.Instance) (bonds [][]int32) {
	for i := range in.Rules {
		if rule := &in.Rules[i]; rule.Query == instance.None {
			var tenants []int32
			for _, op := range rule.Operators {
				tenants = append(tenants, in.Queries[in.Operators[op].Query].Tenant)
			}
			bonds = append(bonds, tenants)
		}
	}
	return bonds
}

// connect numbers the groups of tenants that bonds join, in the order given.
func connect(order []int32, bonds [][]int32) (groupOf []int, groups int) {
	bondsOf := make([][]int, len(order))
	for b, tenants := range bonds {
		for _, t := range tenants {
			bondsOf[t] = append(bondsOf[t], b)
		}
	}
	groupOf, followed := slices.Repeat([]int{-1}, len(order)), make([]bool, len(bonds))
	for _, first := range order {
		if groupOf[first] >= 0 {
			continue
		}
		for queue := []int32{first}; len(queue) > 0; queue = queue[1:] {
			if t := queue[0]; groupOf[t] < 0 {
				groupOf[t] = groups
				for _, b := range bondsOf[t] {
					if !followed[b] {
						followed[b], queue = true, append(queue, bonds[b]...)
					}
				}
			}
		}
		groups++
	}
	return groupOf, groups
}

// nodeSlices is how many cells share a node, unless some cell would then get none.
// More would let a cell reach more nodes, with slices too thin for an operator.
const nodeSlices = 2

// shareNodes returns the nodes with one cell's capacities. Each node is cut into
// equal slices, of whole operators where those are limited, and the slices are
// dealt in turn, site by site.
func shareNodes(nodes []model.Node, cell, cells int) []model.Node {
	shares, order := slices.Clone(nodes), make([]*model.Node, len(nodes))
	for i := range shares {
		order[i] = &shares[i]
	}
	slices.SortStableFunc(order, func(a, b *model.Node) int { return strings.Compare(a.SiteName(), b.SiteName()) })
	most, next := min(cells, max(nodeSlices, (cells+len(nodes)-1)/max(len(nodes), 1))), 0
	for _, node := range order {
		count := most
		if operators, limited := node.Capacity[model.Operators]; limited {
			count = int(max(min(float64(count), math.Floor(float64(operators))), 1))
		}
		slice := (cell - next + cells) % cells
		next, node.Capacity = (next+count)%cells, maps.Clone(node.Capacity)
		for resource, amount := range node.Capacity {
			switch {
			case slice >= count:
				node.Capacity[resource] = 0
			case resource == model.Operators:
				node.Capacity[resource] = model.Quantity(math.Floor((float64(amount) + float64(slice)) / float64(count)))
			default:
				node.Capacity[resource] = amount / model.Quantity(count)
			}
		}
	}
	return shares
}

// shareNetwork gives a cell an equal part of every bandwidth.
func shareNetwork(network *model.Network, cells int) *model.Network {
	if network == nil {
		return nil
	}
	share := *network
	share.Links = slices.Clone(network.Links)
	for i, link := range share.Links {
		if link.Bandwidth != nil {
			share.Links[i].Bandwidth = new(*link.Bandwidth / model.Quantity(cells))
		}
	}
	return &share
}
