package multilevel

import (
	"cmp"
	"math"
	"slices"
)

// A zone is a set of bins that lie close together.
type zone struct {
	id       int32 // its index in hierarchy.zones
	bins     []int32
	children []*zone // a partition of bins; nil for a single bin
}

// A hierarchy is a tree of zones, found from the distances alone.
type hierarchy struct {
	*target
	root  *zone
	zones []*zone // zones[b] is the leaf of bin b
	// exact means that the distance of two bins depends only on their lowest common zone. Then what is
	// outside a zone has no bearing on how the zone is divided.
	exact bool
	// tiered is false if all bins are about equally far apart, and the tree is arbitrary.
	tiered bool
}

// hierarchy returns the target's tree. Its root has fewer children than bins, or two.
func (t *target) hierarchy() *hierarchy {
	t.once.Do(func() {
		h := &hierarchy{target: t, exact: t.drifts == nil}
		all := upTo(t.bins())
		for b := range all {
			h.add(all[b : b+1 : b+1])
		}
		bins := upTo(t.bins())
		slices.SortStableFunc(bins, func(a, b int32) int { return cmp.Compare(t.site[a], t.site[b]) })
		h.root = h.build(bins)
		if h.tiered = len(h.root.children) < len(bins); !h.tiered {
			h.root = h.halve(h.byPrice(bins))
		}
		t.tree = h
	})
	return t.tree
}

func (h *hierarchy) add(bins []int32) *zone {
	z := &zone{id: int32(len(h.zones)), bins: bins}
	h.zones = append(h.zones, z)
	return z
}

// halve builds a balanced binary tree over bins that are about equally far apart.
func (h *hierarchy) halve(bins []int32) *zone {
	if len(bins) == 1 {
		return h.zones[bins[0]]
	}
	z := h.add(bins)
	z.children = []*zone{h.halve(bins[:len(bins)/2]), h.halve(bins[len(bins)/2:])}
	return z
}

// byPrice puts cheap bins, then large ones, together, so that a graph that needs few bins takes those.
func (h *hierarchy) byPrice(bins []int32) []int32 {
	resources := len(h.capacity) / len(bins)
	sum := func(figures []float64, b int32) (total float64) {
		for r := 0; r < resources && figures != nil; r++ {
			total += figures[int(b)*resources+r]
		}
		return total
	}
	slices.SortStableFunc(bins, func(a, b int32) int {
		return cmp.Or(cmp.Compare(sum(h.price, a), sum(h.price, b)), cmp.Compare(sum(h.capacity, b), sum(h.capacity, a)))
	})
	return bins
}

// build makes the tree over bins, in which those of one site are adjacent. It takes time in the square
// of the number of sites for each level.
func (h *hierarchy) build(bins []int32) *zone {
	if len(bins) == 1 {
		return h.zones[bins[0]]
	}
	var sites [][]int32
	for first, i := 0, 1; i <= len(bins); i++ {
		if i == len(bins) || h.site[bins[i]] != h.site[bins[first]] {
			sites, first = append(sites, bins[first:i]), i
		}
	}
	z := h.add(bins)
	if len(sites) == 1 {
		for _, b := range bins {
			z.children = append(z.children, h.zones[b])
		}
		return z
	}
	label, count := h.divide(sites)
	for _, members := range buckets(label, count) {
		var group []int32
		for _, s := range members {
			group = append(group, sites[s]...)
		}
		z.children = append(z.children, h.build(group))
	}
	return z
}

// divide labels two or more sites with their groups: the clusters that are all about equally far apart
// if there are such, and otherwise two halves.
func (h *hierarchy) divide(sites [][]int32) (label []int32, count int32) {
	const levelRatio = 0.7 // the least distance between the groups of one level, over the largest
	apart := func(s, t int) float64 { return h.distance(sites[s][0], sites[t][0]) }
	diameter, north, south := -1.0, 0, 0
	for s := range sites {
		for t := range s {
			if d := apart(s, t); d > diameter {
				diameter, north, south = d, s, t
			}
		}
	}
	if label, count = components(len(sites), apart, levelRatio*diameter); count > 1 {
		for s := 0; s < len(sites) && h.exact; s++ {
			for t := range s {
				h.exact = h.exact && (label[s] == label[t] || apart(s, t) == diameter)
			}
		}
		return label, count
	}
	h.exact = false

	// Order the sites along the axis between the poles, keeping tight clusters whole.
	label, count = components(len(sites), apart, diameter/5)
	position := make([]float64, len(sites))
	for _, members := range buckets(label, count) {
		mean := 0.0
		for _, s := range members {
			position[s] = apart(int(s), north) - apart(int(s), south)
			mean += position[s] / float64(len(members))
		}
		for _, s := range members {
			position[s] += 4 * mean
		}
	}
	return splitAtGap(position), 2
}

// components labels the connected components of n points, two of which are joined if nearer than reach.
func components(n int, apart func(s, t int) float64, reach float64) (label []int32, count int32) {
	label = make([]int32, n)
	order := upTo(int32(n)) // order[:found] are labelled, and order[:done] have been searched from
	for done, found := 0, 0; done < n; done++ {
		if done == found {
			found++
			count++
		}
		label[order[done]] = count - 1
		for i := found; i < n; i++ {
			if apart(int(order[done]), int(order[i])) < reach {
				order[i], order[found] = order[found], order[i]
				found++
			}
		}
	}
	return label, count
}

// splitAtGap labels points on a line 0 and 1, cutting at a wide gap near the median.
func splitAtGap(position []float64) []int32 {
	n := len(position)
	order := upTo(int32(n))
	slices.SortStableFunc(order, func(s, t int32) int { return cmp.Compare(position[s], position[t]) })
	base := (position[order[n-1]]-position[order[0]])/8 + tolerance
	cut, best := 1, math.Inf(-1)
	for i := 1; i < n; i++ {
		if merit := (base + position[order[i]] - position[order[i-1]]) * float64(min(i, n-i)); merit > best {
			cut, best = i, merit
		}
	}
	label := make([]int32, n)
	for _, s := range order[cut:] {
		label[s] = 1
	}
	return label
}

// separation estimates the mean distance and drift from the bins of y to those of z, from a sample.
func (h *hierarchy) separation(y, z *zone) (distance, drift float64) {
	samples := 8
	if h.exact {
		samples = 1
	}
	m, n := min(len(y.bins), samples), min(len(z.bins), samples)
	for i := range m {
		for k := range n {
			a, b := y.bins[(2*i+1)*len(y.bins)/(2*m)], z.bins[(2*k+1)*len(z.bins)/(2*n)]
			distance += h.distance(a, b)
			drift += h.drift(a, b)
		}
	}
	return distance / float64(m*n), drift / float64(m*n)
}

// topZones turns each vertex's bin into the position of its zone among the root's children.
func (h *hierarchy) topZones(part []int32) []int32 {
	zoneOf, top := positions(h.root.children, h.bins()), make([]int32, len(part))
	for v, b := range part {
		top[v] = zoneOf[b]
	}
	return top
}

// positions gives each bin the index of the zone that holds it, or -1.
func positions(zones []*zone, bins int32) []int32 {
	zoneOf := slices.Repeat([]int32{-1}, int(bins))
	for i, z := range zones {
		for _, b := range z.bins {
			zoneOf[b] = int32(i)
		}
	}
	return zoneOf
}
