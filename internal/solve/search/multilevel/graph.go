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

func addTo(sum, terms []float64) {
	for i, x := range terms {
		sum[i] += x
	}
}

// A bitset is a set of small integers.
type bitset []uint64

func newBitset(size int32) bitset { return make(bitset, (size+63)/64) }

func (s bitset) has(i int32) bool { return s[i>>6]>>(i&63)&1 != 0 }
func (s bitset) add(i int32)      { s[i>>6] |= 1 << (i & 63) }
func (s bitset) remove(i int32)   { s[i>>6] &^= 1 << (i & 63) }

// buckets lists the indices that hold each of the labels 0..count-1, in rising order.
func buckets(labels []int32, count int32) [][]int32 {
	sizes := make([]int32, count)
	for _, l := range labels {
		sizes[l]++
	}
	lists, backing := make([][]int32, count), make([]int32, len(labels))
	for l, size := range sizes {
		lists[l], backing = backing[:0:size], backing[size:]
	}
	for i, l := range labels {
		lists[l] = append(lists[l], int32(i))
	}
	return lists
}

// upTo returns 0..n-1.
func upTo(n int32) []int32 {
	list := make([]int32, n)
	for i := range list {
		list[i] = int32(i)
	}
	return list
}

func filled(n, value int32) []int32 {
	list := make([]int32, n)
	for i := range list {
		list[i] = value
	}
	return list
}
