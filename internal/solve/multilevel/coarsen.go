package multilevel

import (
	"math/bits"
	"slices"
)

// A style is a way to choose the vertices that are joined. Each is the best on some graphs.
type style int

const (
	matched   style = iota // pairs, found in a random order
	orderly                // pairs, found in the order of the numbers: a lattice stays one, and its cuts straight
	clustered              // clusters, for as long as they shrink the graph well
)

func (j *job) anyStyle() style {
	return [...]style{matched, orderly, clustered, clustered}[j.below(4)]
}

// A coarsener groups the vertices of one level after another.
type coarsener struct {
	*job
	*graph
	style   style
	colour  []int64   // by vertex; may be nil
	size    []float32 // by vertex, its share of the whole
	largest float32   // bound on the size of a group
}

// coarsen contracts p's graph until it has about goal vertices or stops shrinking, and returns the
// levels, finest first. If there are colours, only vertices of one colour are joined.
func (j *job) coarsen(p problem, goal int32, how style, colour []int64) []level {
	levels := []level{{graph: p.graph}}
	if p.order() <= goal {
		return levels
	}
	c := coarsener{job: j, graph: p.graph, style: how, colour: colour, size: relativeSizes(p.graph), largest: 2 / float32(goal)}
	for c.order() > goal && !j.stopped() {
		groups := c.group()
		if groups.count() >= c.order()-c.order()/20 {
			break
		}
		next := j.contract(c.graph, groups, p.bins())
		j.work += c.extent() + setupWork
		size := make([]float32, next.order())
		for v, parent := range next.parent {
			size[parent] += c.size[v]
		}
		c.graph, c.size, c.colour = next.graph, size, lift(next, c.colour)
		levels = append(levels, next)
	}
	return levels
}

func (c *coarsener) group() grouping {
	if c.style == clustered {
		if groups := c.clusters(); groups.count() < c.order()-c.order()/4 {
			return groups
		}
		c.style = matched
	}
	return c.matching()
}

// alike reports whether two vertices may be joined, their sizes apart.
func (c *coarsener) alike(u, v int32) bool {
	return (c.colour == nil || c.colour[u] == c.colour[v]) && (c.domain == nil || c.domain[u] == c.domain[v])
}

// visitAll has visit treat the vertices of several blocks at the same time. visit returns those that it left
// because they have a neighbour outside the block, and is then given them with the whole graph as the block.
func (c *coarsener) visitAll(visit func(j *job, b block, visits []int32) (seam []int32)) {
	visits, seams := make([]int32, c.order()), make([][]int32, c.tasksFor(c.extent()))
	c.eachBlock(c.order(), len(seams), func(j *job, i int, b block) {
		c.visitingOrder(j, b, visits[b.first:b.end])
		seams[i] = visit(j, b, visits[b.first:b.end])
	})
	for _, seam := range seams {
		visit(c.job, block{0, c.order()}, seam)
	}
}

// visitingOrder fills visits with the vertices of a block, those of low degree first, since they have the
// least choice. Otherwise the order is that of their numbers or random, within stretches that fit the cache.
func (c *coarsener) visitingOrder(j *job, b block, visits []int32) {
	const window = 2048
	class := func(v int32) int { return bits.Len32(uint32(c.degree(v))) }
	var next [34]int32
	for v := b.first; v < b.end; v++ {
		next[class(v)+1]++
	}
	for k := 1; k < len(next); k++ {
		next[k] += next[k-1]
	}
	for v := b.first; v < b.end; v++ {
		k := class(v)
		visits[next[k]] = v
		next[k]++
	}
	if c.style == orderly {
		return
	}
	first := int32(0)
	for _, end := range next {
		for stretch := range slices.Chunk(visits[first:end], window) {
			j.shuffle(stretch)
		}
		first = end
	}
}

// relativeSizes gives each vertex a positive share of 1, mostly by its load.
func relativeSizes(g *graph) []float32 {
	size, total := make([]float32, g.order()), float32(0)
	for _, x := range g.totalLoad() {
		total += float32(x)
	}
	floor := (total + 1e-6) / float32(g.order()) / 16
	total += floor * float32(g.order())
	for v := range g.order() {
		s := floor
		for _, x := range g.loadOf(v) {
			s += float32(x)
		}
		size[v] = s / total
	}
	return size
}
