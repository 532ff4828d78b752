package insert

import (
	"slices"
	"sort"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/peers"
)

const (
	// The lengths of the lists. Candidates are drawn mostly from their heads, so longer ones only cost
	// memory.
	nearbySites   = 48
	cheapestNodes = 8
)

// NeighbourIndex lists the sites near each node, and the nodes that each operator likes best. It is read
// only, so planners share it.
type NeighbourIndex struct {
	peers.Graph
	in      *instance.Instance
	nodesOf [][]int32 // by site
	sites   []int32   // those with nodes
	// nearby lists, by zone, the linked sites that are cheapest to reach.
	nearby [][]int32
	// cheapest lists the cheapest of the nodes that an operator's figures name.
	cheapest map[int32][]int32
	// meanSiteCost is the mean cost of traffic between sites.
	meanSiteCost float64
	symmetric    bool
}

// NewNeighbourIndex prepares an instance.
func NewNeighbourIndex(in *instance.Instance) *NeighbourIndex {
	network := in.Network
	a := &NeighbourIndex{Graph: peers.New(in), in: in, nodesOf: make([][]int32, len(network.Sites)), symmetric: true}
	for node, site := range network.SiteOf {
		if a.nodesOf[site] == nil {
			a.sites = append(a.sites, site)
		}
		a.nodesOf[site] = append(a.nodesOf[site], int32(node))
	}
	total, routes := 0.0, 0.0
	for cell, cost := range network.ClassCost {
		a.symmetric = a.symmetric && cost == network.ClassCost[cell%network.SiteClasses*network.SiteClasses+cell/network.SiteClasses]
		if cost < inf {
			total, routes = total+cost, routes+1
		}
	}
	a.meanSiteCost = total / max(routes, 1)
	if len(in.Nodes) > fewNodes {
		a.addNearby()
		a.addCheapest()
	}
	return a
}

func (a *NeighbourIndex) addNearby() {
	network := a.in.Network
	linked := slices.DeleteFunc(slices.Clone(a.sites), func(site int32) bool {
		return int(network.ClassOf[a.nodesOf[site][0]]) == network.SiteClasses-1
	})
	a.nearby = make([][]int32, network.SiteClasses)
	cost := make([]float64, len(network.Sites))
	for _, site := range linked {
		from := a.nodesOf[site][0]
		list := make([]int32, 0, nearbySites)
		for _, other := range linked {
			// Latency decides between sites of equal cost.
			to := a.nodesOf[other][0]
			cost[other] = network.Cost(from, to) + 1e-9*a.meanSiteCost*network.Latency(from, to)
			if other != site && cost[other] < inf {
				list = keepLeast(list, other, nearbySites, func(site int32) float64 { return cost[site] })
			}
		}
		a.nearby[network.ClassOf[from]] = list
	}
}

func (a *NeighbourIndex) addCheapest() {
	in := a.in
	a.cheapest = map[int32][]int32{}
	for id := range int32(len(in.Operators)) {
		op := &in.Operators[id]
		var nodes []int32
		own := func(node int32) float64 { return op.Cost.On(node) - op.Utility.On(node) }
		for _, figure := range [...]instance.Figure{op.Cost, op.Utility} {
			for _, node := range figure.Listed(op.Domain) {
				if op.Domain.Has(node) {
					nodes = keepLeast(nodes, node, cheapestNodes, own)
				}
			}
		}
		if nodes != nil {
			a.cheapest[id] = nodes
		}
	}
}

// keepLeast adds an item to a list of at most n, by rising cost.
func keepLeast(list []int32, item int32, n int, cost func(int32) float64) []int32 {
	own := cost(item)
	if len(list) == n {
		if own >= cost(list[n-1]) {
			return list
		}
		list = list[:n-1]
	}
	return slices.Insert(list, sort.Search(len(list), func(i int) bool { return cost(list[i]) > own }), item)
}

// Nearby returns the linked sites that are cheapest to reach from a node, nearest first.
// On a small cluster it returns all sites.
func (a *NeighbourIndex) Nearby(node int32) []int32 {
	if a.nearby == nil {
		return a.sites
	}
	return a.nearby[a.in.Network.ClassOf[node]]
}

// NodesOf returns a site's nodes.
func (a *NeighbourIndex) NodesOf(site int32) []int32 { return a.nodesOf[site] }

// CostSpread estimates how much a replica's cost depends on its node, on average. It gives prices and
// penalties their scale.
func (a *NeighbourIndex) CostSpread() float64 {
	const sample = 256
	in, total, count := a.in, 0.0, 0.0
	for id := 0; id < len(in.Operators); id += 1 + len(in.Operators)/sample {
		op := &in.Operators[id]
		if len(op.Domain.Nodes) < 2 {
			continue
		}
		least, most := inf, -inf
		for i := 0; i < len(op.Domain.Nodes); i += 1 + len(op.Domain.Nodes)/sample {
			node := op.Domain.Nodes[i]
			cost := op.Cost.On(node) - op.Utility.On(node) + in.PriceOn(op, node)
			least, most = min(least, cost), max(most, cost)
		}
		total, count = total+most-least, count+1
		for _, s := range a.StreamsOf(int32(id)) {
			total += a.meanSiteCost * a.Streams[s].Rate * float64(a.Peers(&a.Streams[s], op.Replicas.First).Len()) / 2
		}
	}
	return total / max(count, 1)
}
