package multilevel

// An arc is one end's view of an undirected edge.
type arc struct {
	to     int32
	weight float32 // the rates of both directions, summed
}

// A bias is a cost that one vertex pays in one bin. It is negative for a bin that the vertex prefers.
type bias struct {
	bin  int32
	cost float64
}

// A graph holds what is placed, in compressed rows. It has no loops and no parallel edges.
type graph struct {
	start []int32 // vertex v has arcs[start[v]:start[v+1]]
	arcs  []arc
	skew  []float32 // by arc, the rate out less the rate in; nil if the network is symmetric

	resources int
	load      []float64 // by vertex and resource; an average vertex of the finest graph has 1

	biasStart []int32 // nil if no vertex has a bias
	biases    []bias  // by vertex, in order of bin
	domain    []int32 // by vertex, an index into problem.domains; nil if every vertex may go anywhere
}

func (g *graph) order() int32 { return int32(len(g.start) - 1) }

// extent is the work of one pass over the graph.
func (g *graph) extent() int64 { return int64(len(g.start) + len(g.arcs) + len(g.biases)) }

func (g *graph) degree(v int32) int32 { return g.start[v+1] - g.start[v] }

func (g *graph) arcsOf(v int32) []arc { return g.arcs[g.start[v]:g.start[v+1]] }

func (g *graph) loadOf(v int32) []float64 {
	return g.load[int(v)*g.resources:][:g.resources]
}

func (g *graph) biasesOf(v int32) []bias {
	if g.biasStart == nil {
		return nil
	}
	return g.biases[g.biasStart[v]:g.biasStart[v+1]]
}

func (g *graph) domainOf(v int32) int32 {
	if g.domain == nil {
		return 0
	}
	return g.domain[v]
}

// totalLoad sums each resource over all vertices.
func (g *graph) totalLoad() []float64 {
	total := make([]float64, g.resources)
	for v := range g.order() {
		addTo(total, g.loadOf(v))
	}
	return total
}
