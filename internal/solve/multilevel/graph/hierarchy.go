package graph

import (
	"cmp"
	"math"
	"slices"
)

// BinGroup is a set of bins that lie close together, such as a rack or a site.
type BinGroup struct {
	ID       int32 // its index in Hierarchy.Groups
	Bins     []int32
	Children []*BinGroup // a partition of bins; nil for a single bin
}

// A Hierarchy is a tree of groups, found from the distances alone.
type Hierarchy struct {
	*Target
	Root   *BinGroup
	Groups []*BinGroup // Groups[b] is the leaf of bin b
	// Exact means that the distance of two bins depends only on their lowest common group. Then what is
	// outside a group has no bearing on how the group is divided.
	Exact bool
	// Tiered is false if all bins are about equally far apart, and the tree is arbitrary.
	Tiered bool
}

// Hierarchy returns the target's tree. Its root has fewer children than bins, or two.
func (t *Target) Hierarchy() *Hierarchy {
	t.once.Do(func() {
		h := &Hierarchy{Target: t, Exact: t.Asymmetries == nil}
		all := UpTo(t.Bins())
		for b := range all {
			h.add(all[b : b+1 : b+1])
		}
		bins := UpTo(t.Bins())
		slices.SortStableFunc(bins, func(a, b int32) int { return cmp.Compare(t.Site[a], t.Site[b]) })
		h.Root = h.build(bins)
		if h.Tiered = len(h.Root.Children) < len(bins); !h.Tiered {
			h.Root = h.halve(h.byPrice(bins))
		}
		t.tree = h
	})
	return t.tree
}

func (h *Hierarchy) add(bins []int32) *BinGroup {
	z := &BinGroup{ID: int32(len(h.Groups)), Bins: bins}
	h.Groups = append(h.Groups, z)
	return z
}

// halve builds a balanced binary tree over bins that are about equally far apart.
func (h *Hierarchy) halve(bins []int32) *BinGroup {
	if len(bins) == 1 {
		return h.Groups[bins[0]]
	}
	z := h.add(bins)
	z.Children = []*BinGroup{h.halve(bins[:len(bins)/2]), h.halve(bins[len(bins)/2:])}
	return z
}

// byPrice puts cheap bins, then large ones, together, so that a graph that needs few bins takes those.
func (h *Hierarchy) byPrice(bins []int32) []int32 {
	resources := len(h.Capacity) / len(bins)
	sum := func(figures []float64, b int32) (total float64) {
		for r := 0; r < resources && figures != nil; r++ {
			total += figures[int(b)*resources+r]
		}
		return total
	}
	slices.SortStableFunc(bins, func(a, b int32) int {
		return cmp.Or(cmp.Compare(sum(h.Price, a), sum(h.Price, b)), cmp.Compare(sum(h.Capacity, b), sum(h.Capacity, a)))
	})
	return bins
}

// build makes the tree over bins, in which those of one site are adjacent. It takes time in the square
// of the number of sites for each level.
func (h *Hierarchy) build(bins []int32) *BinGroup {
	if len(bins) == 1 {
		return h.Groups[bins[0]]
	}
	var sites [][]int32
	for first, i := 0, 1; i <= len(bins); i++ {
		if i == len(bins) || h.Site[bins[i]] != h.Site[bins[first]] {
			sites, first = append(sites, bins[first:i]), i
		}
	}
	z := h.add(bins)
	if len(sites) == 1 {
		for _, b := range bins {
			z.Children = append(z.Children, h.Groups[b])
		}
		return z
	}
	label, count := h.divide(sites)
	for _, members := range Buckets(label, count) {
		var group []int32
		for _, s := range members {
			group = append(group, sites[s]...)
		}
		z.Children = append(z.Children, h.build(group))
	}
	return z
}

// divide labels two or more sites with their groups: the clusters that are all about equally far apart
// if there are such, and otherwise two halves.
func (h *Hierarchy) divide(sites [][]int32) (label []int32, count int32) {
	const levelRatio = 0.7 // the least distance between the groups of one level, over the largest
	apart := func(s, t int) float64 { return h.Distance(sites[s][0], sites[t][0]) }
	diameter, north, south := -1.0, 0, 0
	for s := range sites {
		for t := range s {
			if d := apart(s, t); d > diameter {
				diameter, north, south = d, s, t
			}
		}
	}
	label, count = components(len(sites), apart, levelRatio*diameter)
	if count > 1 {
		for s := 0; s < len(sites) && h.Exact; s++ {
			for t := range s {
				h.Exact = h.Exact && (label[s] == label[t] || apart(s, t) == diameter)
			}
		}
		return label, count
	}
	h.Exact = false

	// Order the sites along the axis between the two furthest, keeping tight clusters whole.
	label, count = components(len(sites), apart, diameter/5)
	position := make([]float64, len(sites))
	for _, members := range Buckets(label, count) {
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
	order := UpTo(int32(n)) // order[:found] are labelled, and order[:done] have been searched from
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
	order := UpTo(int32(n))
	slices.SortStableFunc(order, func(s, t int32) int { return cmp.Compare(position[s], position[t]) })
	base := (position[order[n-1]]-position[order[0]])/8 + Tolerance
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

// Separation estimates the mean distance and asymmetry from the bins of y to those of z, from a sample.
func (h *Hierarchy) Separation(y, z *BinGroup) (distance, asymmetry float64) {
	samples := 8
	if h.Exact {
		samples = 1
	}
	m, n := min(len(y.Bins), samples), min(len(z.Bins), samples)
	for i := range m {
		for k := range n {
			a, b := y.Bins[(2*i+1)*len(y.Bins)/(2*m)], z.Bins[(2*k+1)*len(z.Bins)/(2*n)]
			distance += h.Distance(a, b)
			asymmetry += h.Asymmetry(a, b)
		}
	}
	return distance / float64(m*n), asymmetry / float64(m*n)
}

// TopGroups turns each vertex's bin into the position of its group among the root's children.
func (h *Hierarchy) TopGroups(part []int32) []int32 {
	groupOf, top := Positions(h.Root.Children, h.Bins()), make([]int32, len(part))
	for v, b := range part {
		top[v] = groupOf[b]
	}
	return top
}

// Positions gives each bin the index of the group that holds it, or -1.
func Positions(groups []*BinGroup, bins int32) []int32 {
	groupOf := slices.Repeat([]int32{-1}, int(bins))
	for i, z := range groups {
		for _, b := range z.Bins {
			groupOf[b] = int32(i)
		}
	}
	return groupOf
}

// AppendBins appends a group's bins, with those of each child together.
func (z *BinGroup) AppendBins(bins []int32) []int32 {
	if z.Children == nil {
		return append(bins, z.ID)
	}
	for _, child := range z.Children {
		bins = child.AppendBins(bins)
	}
	return bins
}
