// Package graph holds the problem that the multilevel engine solves, and compiles an instance to it.
//
// A replica is a vertex, and a node, or a group of nodes taken as one, is a bin. A solution gives each
// vertex v a bin part[v] that its domain allows. It minimises first the load beyond the bins' capacities,
// and then
//
//	sum over vertices v of UnaryCost(v, part[v])
//	+ sum over edges {u, v} of Weight * Distance(part[u], part[v]) + NetRate * Asymmetry(part[u], part[v]).
//
// The last product is 0 unless traffic costs more in one direction than in the other.
package graph

import "slices"

// An Arc is one end's view of an undirected edge.
type Arc struct {
	To     int32
	Weight float32 // the rates of both directions, summed
}

// A Bias is a cost that one vertex pays in one bin. It is negative for a bin that the vertex prefers.
type Bias struct {
	Bin  int32
	Cost float64
}

// A Graph holds what is placed, in compressed rows. It has no loops and no parallel edges.
type Graph struct {
	Start   []int32 // vertex v has Arcs[Start[v]:Start[v+1]]
	Arcs    []Arc
	NetRate []float32 // by arc, the rate out less the rate in; nil if the network is symmetric

	Resources int
	Load      []float64 // by vertex and resource; an average vertex of the finest graph has 1

	BiasStart []int32 // nil if no vertex has a bias
	biases    []Bias  // by vertex, in order of bin
	Domain    []int32 // by vertex, an index into Target.Domains; nil if every vertex may go anywhere
}

// Order returns the number of vertices.
func (g *Graph) Order() int32 { return int32(len(g.Start) - 1) }

// PassWork is the work of one pass over the graph.
func (g *Graph) PassWork() int64 { return int64(len(g.Start) + len(g.Arcs) + len(g.biases)) }

// Degree returns the number of a vertex's arcs.
func (g *Graph) Degree(v int32) int32 { return g.Start[v+1] - g.Start[v] }

// ArcsOf returns a vertex's arcs.
func (g *Graph) ArcsOf(v int32) []Arc { return g.Arcs[g.Start[v]:g.Start[v+1]] }

// LoadOf returns a vertex's load, by resource.
func (g *Graph) LoadOf(v int32) []float64 {
	return g.Load[int(v)*g.Resources:][:g.Resources]
}

// BiasesOf returns a vertex's biases, in order of bin.
func (g *Graph) BiasesOf(v int32) []Bias {
	if g.BiasStart == nil {
		return nil
	}
	return g.biases[g.BiasStart[v]:g.BiasStart[v+1]]
}

// DomainOf returns the index of a vertex's set of allowed bins; 0 stands for all.
func (g *Graph) DomainOf(v int32) int32 {
	if g.Domain == nil {
		return 0
	}
	return g.Domain[v]
}

// TotalLoad sums each resource over all vertices.
func (g *Graph) TotalLoad() []float64 {
	total := make([]float64, g.Resources)
	for v := range g.Order() {
		AddTo(total, g.LoadOf(v))
	}
	return total
}

// RelativeSizes gives each vertex a positive share of 1, mostly by its load.
func RelativeSizes(g *Graph) []float32 {
	size, total := make([]float32, g.Order()), float32(0)
	for _, x := range g.TotalLoad() {
		total += float32(x)
	}
	floor := (total + 1e-6) / float32(g.Order()) / 16
	total += floor * float32(g.Order())
	for v := range g.Order() {
		s := floor
		for _, x := range g.LoadOf(v) {
			s += float32(x)
		}
		size[v] = s / total
	}
	return size
}

// BiasSums appends biases to a graph, vertex by vertex, summing those of one bin.
type BiasSums struct {
	*Graph
	sum  []float64
	seen []bool
	bins []int32
}

// NewBiasSums starts the biases of a graph that has none yet.
func NewBiasSums(g *Graph, bins int32) *BiasSums {
	g.BiasStart = make([]int32, 1, cap(g.Start))
	return &BiasSums{Graph: g, sum: make([]float64, bins), seen: make([]bool, bins)}
}

// Add adds to what the current vertex pays in a bin.
func (s *BiasSums) Add(bin int32, cost float64) {
	if !s.seen[bin] {
		s.seen[bin], s.bins = true, append(s.bins, bin)
	}
	s.sum[bin] += cost
}

// EndVertex stores the sums, and moves on to the next vertex.
func (s *BiasSums) EndVertex() {
	slices.Sort(s.bins)
	for _, b := range s.bins {
		if s.sum[b] != 0 {
			s.biases = append(s.biases, Bias{b, s.sum[b]})
		}
		s.sum[b], s.seen[b] = 0, false
	}
	s.bins = s.bins[:0]
	s.BiasStart = append(s.BiasStart, int32(len(s.biases)))
}

// DropIfEmpty lets a graph without any bias take the fast paths.
func (s *BiasSums) DropIfEmpty() {
	if len(s.biases) == 0 {
		s.BiasStart = nil
	}
}
