// Package coarsen builds the levels of a multilevel scheme: ever smaller graphs, each made by contracting
// groups of vertices of the one before. Loads, edge weights and biases add up, so a solution of a coarse
// graph has the same score as its projection onto a finer one.
//
// The groups are the pairs of a heavy-edge matching (Karypis and Kumar, "A fast and high quality
// multilevel scheme for partitioning irregular graphs", 1998) or the clusters of size-constrained label
// propagation (Meyerhenke, Sanders and Schulz, "Partitioning complex networks via size-constrained
// clustering", 2014).
package coarsen

import (
	"math/bits"
	"slices"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

// A Style is a way to choose the vertices that are joined. Each is the best on some graphs.
type Style int

// The styles.
const (
	Matched        Style = iota // pairs, found in a random order
	MatchedInOrder              // pairs, found in the order of the numbers: a lattice stays one, and its cuts straight
	Clustered                   // clusters, for as long as they shrink the graph well
)

// AnyStyle draws a style at random.
func AnyStyle(j *job.Job) Style {
	return [...]Style{Matched, MatchedInOrder, Clustered, Clustered}[j.Below(4)]
}

// A coarsener groups the vertices of one level after another.
type coarsener struct {
	*job.Job
	*graph.Graph
	style   Style
	colour  []int64   // by vertex; may be nil
	size    []float32 // by vertex, its share of the whole
	largest float32   // bound on the size of a group
}

// Levels contracts p's graph until it has about goal vertices or stops shrinking, and returns the
// levels, finest first. If there are colours, only vertices of one colour are joined.
func Levels(j *job.Job, p graph.Problem, goal int32, style Style, colour []int64) []Level {
	levels := []Level{{Graph: p.Graph}}
	if p.Order() <= goal {
		return levels
	}
	c := coarsener{Job: j, Graph: p.Graph, style: style, colour: colour, size: graph.RelativeSizes(p.Graph), largest: 2 / float32(goal)}
	for c.Order() > goal && !j.Stopped() {
		groups := c.group()
		if groups.count() >= c.Order()-c.Order()/20 { // a level that is barely smaller is not worth refining
			break
		}
		next := contract(j, c.Graph, groups, p.Bins())
		j.Work += c.PassWork() + job.SetupWork
		size := make([]float32, next.Order())
		for v, parent := range next.parent {
			size[parent] += c.size[v]
		}
		c.Graph, c.size, c.colour = next.Graph, size, Lift(next, c.colour)
		levels = append(levels, next)
	}
	return levels
}

func (c *coarsener) group() grouping {
	if c.style == Clustered {
		if groups := c.clusters(); groups.count() < c.Order()-c.Order()/4 {
			return groups
		}
		c.style = Matched
	}
	return c.matching()
}

// alike reports whether two vertices may be joined, their sizes apart.
func (c *coarsener) alike(u, v int32) bool {
	return (c.colour == nil || c.colour[u] == c.colour[v]) && (c.Domain == nil || c.Domain[u] == c.Domain[v])
}

// visitAll calls visit on several blocks of vertices at the same time. visit defers the vertices that have
// a neighbour outside their block, and is then given those with the whole graph as the block.
func (c *coarsener) visitAll(visit func(j *job.Job, b job.Block, visits []int32) (deferred []int32)) {
	visits, deferrals := make([]int32, c.Order()), make([][]int32, c.TasksFor(c.PassWork()))
	c.EachBlock(c.Order(), len(deferrals), func(j *job.Job, i int, b job.Block) {
		c.visitingOrder(j, b, visits[b.First:b.End])
		deferrals[i] = visit(j, b, visits[b.First:b.End])
	})
	for _, deferred := range deferrals {
		visit(c.Job, job.Block{First: 0, End: c.Order()}, deferred)
	}
}

// visitingOrder fills visits with the vertices of a block, those of low degree first, since they have the
// least choice. Otherwise the order is that of their numbers or random, within stretches that fit the cache.
func (c *coarsener) visitingOrder(j *job.Job, b job.Block, visits []int32) {
	const window = 2048
	class := func(v int32) int { return bits.Len32(uint32(c.Degree(v))) }
	var next [34]int32
	for v := b.First; v < b.End; v++ {
		next[class(v)+1]++
	}
	for k := 1; k < len(next); k++ {
		next[k] += next[k-1]
	}
	for v := b.First; v < b.End; v++ {
		k := class(v)
		visits[next[k]] = v
		next[k]++
	}
	if c.style == MatchedInOrder {
		return
	}
	first := int32(0)
	for _, end := range next {
		for stretch := range slices.Chunk(visits[first:end], window) {
			j.Shuffle(stretch)
		}
		first = end
	}
}

// inBlock reports whether all of some arcs end in a block.
func inBlock(b job.Block, arcs []graph.Arc) bool {
	outside := int32(0)
	for _, e := range arcs {
		outside |= (e.To - b.First) | (b.End - 1 - e.To)
	}
	return outside >= 0
}
