package market

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/model"
)

// CellCluster returns a cluster with the capacities and bandwidths of one of its cells.
func CellCluster(cluster *model.Problem, cell, cells int) *model.Problem {
	share := &model.Problem{Nodes: cluster.Nodes, Network: cluster.Network, Rules: cluster.Rules}
	if cells > 1 {
		share.Nodes, share.Network = shareNodes(cluster.Nodes, cell, cells), shareNetwork(cluster.Network, cells)
	}
	return share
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
		if operators, limited := node.Capacity[model.OperatorsResource]; limited {
			count = int(max(min(float64(count), math.Floor(float64(operators))), 1))
		}
		slice := (cell - next + cells) % cells
		next, node.Capacity = (next+count)%cells, maps.Clone(node.Capacity)
		for resource, amount := range node.Capacity {
			switch {
			case slice >= count:
				node.Capacity[resource] = 0
			case resource == model.OperatorsResource:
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
