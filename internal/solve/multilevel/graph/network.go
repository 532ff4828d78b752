package graph

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// A Network gives the cost of a unit of traffic between two different bins. From a to b it is
// Distance(a, b) + Asymmetry(a, b); the first is symmetric and the second antisymmetric.
type Network struct {
	Site        []int32 // by bin; the bins of one site are alike to all others, and equally far from each other
	Sites       int
	Distances   []float64 // by pair of sites
	Asymmetries []float64 // by pair of sites; nil if all are zero
}

// Bins returns the number of bins.
func (n *Network) Bins() int32 { return int32(len(n.Site)) }

// Distance returns the mean cost of the two directions between two bins.
func (n *Network) Distance(a, b int32) float64 {
	if a == b {
		return 0
	}
	return n.Distances[int(n.Site[a])*n.Sites+int(n.Site[b])]
}

// Asymmetry returns by how much the cost from a to b exceeds their Distance.
func (n *Network) Asymmetry(a, b int32) float64 {
	if n.Asymmetries == nil {
		return 0
	}
	return n.Asymmetries[int(n.Site[a])*n.Sites+int(n.Site[b])]
}

// Flat reports whether all pairs of bins are equally far apart.
func (n *Network) Flat() bool { return n.Sites == 1 }

// mostSites bounds the tables over pairs of sites. It is above the instance's limit on linked sites.
const mostSites = 4200

// siteClasses gives each node its site here. The instance's sites that no link names are one site here,
// except those of several nodes if traffic within them has its own cost. If there are too many of those,
// the rest lose that distinction and exact is false.
func siteClasses(n *instance.Network) (class []int32, exact bool) {
	const pooled = -1
	unlinked := int32(n.SiteClasses - 1)
	nodesAt := make([]int32, len(n.Sites))
	for _, site := range n.SiteOf {
		nodesAt[site]++
	}
	class, exact = make([]int32, len(n.SiteOf)), true
	ids := map[int32]int32{}
	for node, site := range n.SiteOf {
		if _, known := ids[site]; !known && n.ClassOf[node] == unlinked {
			if nodesAt[site] == 1 || n.WithinCost == n.ClassCost[len(n.ClassCost)-1] {
				site = pooled
			} else if len(ids)+n.SiteClasses >= mostSites {
				site, exact = pooled, false
			}
		}
		if _, known := ids[site]; !known {
			ids[site] = int32(len(ids))
		}
		class[node] = ids[site]
	}
	return class, exact
}

// compileNetwork also returns the instance's cost for a distance of 1.
func compileNetwork(source *instance.Network) (n Network, unit float64) {
	const detour = 1000 // the cost where no route leads, over the largest where one does
	n.Site, _ = siteClasses(source)
	n.Sites = int(slices.Max(n.Site)) + 1
	nodes := Buckets(n.Site, int32(n.Sites))
	cost, largest := make([]float64, n.Sites*n.Sites), 0.0
	for s, from := range nodes {
		for t, to := range nodes {
			c := source.Cost(from[0], to[len(to)-1])
			cost[s*n.Sites+t] = c
			if c > largest && !math.IsInf(c, 1) {
				largest = c
			}
		}
	}
	unit = powerOfTwo(largest)
	for s := range n.Sites {
		for t := range s + 1 {
			st, ts := s*n.Sites+t, t*n.Sites+s
			out, back := min(cost[st]/unit, detour), min(cost[ts]/unit, detour)
			cost[st], cost[ts] = (out+back)/2, (out+back)/2
			if out != back {
				if n.Asymmetries == nil {
					n.Asymmetries = make([]float64, len(cost))
				}
				n.Asymmetries[st], n.Asymmetries[ts] = (out-back)/2, (back-out)/2
			}
		}
	}
	n.Distances = cost
	return n, unit
}
