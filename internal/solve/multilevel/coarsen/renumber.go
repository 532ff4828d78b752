package coarsen

import (
	"slices"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

// Renumber returns p's graph with neighbours numbered near each other, which the cache and the work on
// blocks need. The level has no parents if the graph's own numbers will do.
func Renumber(j *job.Job, p graph.Problem) Level {
	if !poorlyNumbered(p.Graph) || IsLattice(p.Graph) {
		return Level{Graph: p.Graph}
	}
	order, seen := make([]int32, 0, p.Order()), make([]bool, p.Order())
	for root := range p.Order() {
		if seen[root] {
			continue
		}
		seen[root], order = true, append(order, root)
		for i := len(order) - 1; i < len(order); i++ {
			for _, e := range p.ArcsOf(order[i]) {
				if !seen[e.To] {
					seen[e.To], order = true, append(order, e.To)
				}
			}
		}
	}
	return contract(j, p.Graph, grouping{order, graph.UpTo(p.Order() + 1)}, p.Bins())
}

// poorlyNumbered reports whether a graph is large and many of a sample of its edges join distant numbers.
func poorlyNumbered(g *graph.Graph) bool {
	const samples = 512
	if g.PassWork() < 2*job.LeastTask {
		return false
	}
	far, all := 0, 0
	for v := int32(0); v < g.Order(); v += g.Order()/samples + 1 {
		for _, e := range g.ArcsOf(v) {
			all++
			if max(e.To-v, v-e.To) > g.Order()/8 {
				far++
			}
		}
	}
	return 10*far > all
}

// IsLattice reports whether most of a sample of vertices are like their predecessors: the numbers of their
// neighbours are one higher.
func IsLattice(g *graph.Graph) bool {
	const samples = 64
	alike, all := 0, 0
	for v := int32(1); v < g.Order(); v += g.Order()/samples | 1 {
		all++
		if g.Degree(v) > 2 && slices.EqualFunc(g.ArcsOf(v-1), g.ArcsOf(v), func(a, b graph.Arc) bool { return a.To+1 == b.To && a.Weight == b.Weight }) {
			alike++
		}
	}
	return 2*alike > all
}
