package symmetry

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// sites holds the sites that can be swapped whole, such as the three zones of a region.
type sites struct {
	class []int32
	// nodes lists each site's nodes, so that those at one position in two sites of a class are alike.
	nodes [][]int32
}

// newSites takes the classes of nodes that are alike but for their site.
func newSites(in *instance.Instance, alike []int32) sites {
	// mostCompared bounds the work on sites that are alike but for their links.
	const mostCompared = 8
	network := in.Network
	s := sites{class: indices(len(network.Sites)), nodes: Classes{network.SiteOf, len(network.Sites)}.Members()}
	// The order of sites decides among senders that are equally near, and so which links and paths are used.
	if features := in.Features(); features.Has(instance.NearestStreams) && features.Has(instance.Bandwidths|instance.LatencyLimits) {
		return s
	}
	byContent := map[string][]int32{}
	for site, nodes := range s.nodes {
		// The sites of one node that only the default reaches are already a class of nodes.
		if len(nodes) == 0 || network.CliqueOf[nodes[0]] != int32(site) {
			continue
		}
		slices.SortStableFunc(nodes, func(a, b int32) int { return cmp.Compare(alike[a], alike[b]) })
		key := content(nodes, alike)
		known := byContent[key]
		if i := slices.IndexFunc(known, func(other int32) bool { return linkedAlike(network, nodes[0], s.nodes[other][0]) }); i >= 0 {
			s.class[site] = known[i]
		} else if len(known) < mostCompared {
			byContent[key] = append(known, int32(site))
		}
	}
	return s
}

// content spells out how many nodes of each class there are, given in order of class.
func content(nodes, class []int32) string {
	var text []byte
	for i, node := range nodes {
		if i+1 == len(nodes) || class[nodes[i+1]] != class[node] {
			text = fmt.Append(text, class[node], i, ",")
		}
	}
	return string(text)
}

// linkedAlike reports whether swapping the sites of two nodes leaves the network as it is.
func linkedAlike(network *instance.Network, x, y int32) bool {
	n := network.SiteClasses
	a, b := int(network.ClassOf[x]), int(network.ClassOf[y])
	if a == b {
		return true
	}
	if network.Limited || max(a, b) == n-1 {
		return false
	}
	for _, table := range [][]float64{network.ClassCost, network.ClassLatency} {
		if table[a*n+b] != table[b*n+a] {
			return false
		}
		for c := range n {
			if c != a && c != b && (table[a*n+c] != table[b*n+c] || table[c*n+a] != table[c*n+b]) {
				return false
			}
		}
	}
	return true
}
