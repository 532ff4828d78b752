package multilevel

import "slices"

// renumber returns p's graph with neighbours numbered near each other, which the cache and the work on
// blocks need. The level has no parents if the graph's own numbers will do.
func (j *job) renumber(p problem) level {
	if !p.scattered() || p.lattice() {
		return level{graph: p.graph}
	}
	order, seen := make([]int32, 0, p.order()), make([]bool, p.order())
	for root := range p.order() {
		if seen[root] {
			continue
		}
		seen[root], order = true, append(order, root)
		for i := len(order) - 1; i < len(order); i++ {
			for _, e := range p.arcsOf(order[i]) {
				if !seen[e.to] {
					seen[e.to], order = true, append(order, e.to)
				}
			}
		}
	}
	return j.contract(p.graph, grouping{order, upTo(p.order() + 1)}, p.bins())
}

// scattered reports whether a graph is large and many of a sample of its edges join distant numbers.
func (g *graph) scattered() bool {
	const samples = 512
	if g.extent() < 2*leastTask {
		return false
	}
	far, all := 0, 0
	for v := int32(0); v < g.order(); v += g.order()/samples + 1 {
		for _, e := range g.arcsOf(v) {
			if all++; max(e.to-v, v-e.to) > g.order()/8 {
				far++
			}
		}
	}
	return 10*far > all
}

// lattice reports whether most of a sample of vertices are like their predecessors: the numbers of their
// neighbours are one higher.
func (g *graph) lattice() bool {
	const samples = 64
	alike, all := 0, 0
	for v := int32(1); v < g.order(); v += g.order()/samples | 1 {
		all++
		if g.degree(v) > 2 && slices.EqualFunc(g.arcsOf(v-1), g.arcsOf(v), func(a, b arc) bool { return a.to+1 == b.to && a.weight == b.weight }) {
			alike++
		}
	}
	return 2*alike > all
}
