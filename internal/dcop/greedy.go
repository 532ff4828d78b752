package dcop

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/berth-placement/berth/internal/heap"
)

// hopelessWidth is a number of neighbours at which no table can be stored, so
// that a better order is not worth looking for.
const hopelessWidth = 96

// graph joins the variables that share a relation.
type graph struct {
	sizes      []int
	neighbours [][]int32 // ascending
	// free is the number of vertices to eliminate. The others have the highest numbers.
	free int
}

// connect makes a clique of some vertices. Call tidy after the last.
func (g *graph) connect(clique []int32) {
	for i, v := range clique {
		g.neighbours[v] = append(append(g.neighbours[v], clique[:i]...), clique[i+1:]...)
	}
}

func (g *graph) tidy() {
	for v, list := range g.neighbours {
		slices.Sort(list)
		g.neighbours[v] = slices.Compact(list)
	}
}

// heuristic says which vertex a greedy elimination takes next.
type heuristic int

const (
	minFill         heuristic = iota // the one that adds the fewest edges
	minWeightedFill                  // likewise, an edge counting the product of its ends' sizes
	minSize                          // the one with the smallest message
	minRelativeFill                  // the fewest added edges for each neighbour
	heuristics
)

// elimination is one greedy run. It keeps every vertex's fill up to date edge
// by edge, so a step takes time that depends on its neighbourhood alone.
type elimination struct {
	*graph
	heuristic  heuristic
	neighbours [][]int32
	vertices   []vertex
	queue      *heap.Heap[ranking] // it keeps outdated rankings, which eliminate skips
	touched    []int32
	common     []int32
	steps      int // about 2 ns each
}

type vertex struct {
	weight, bits float64 // its own part in fills; log2 of its size
	around       float64 // the neighbours' weights
	message      float64 // the neighbours' bits
	fill         float64 // over pairs of neighbours without an edge, their weights' product
	noise        float64 // a factor of the score
	ranking
	touched, removed bool
}

// ranking is a vertex's place in the queue.
type ranking struct {
	score, tie float64
	vertex     int32
}

// eliminate returns a greedy order of the free vertices, with the work of its
// joins and the steps that finding it took. With random set, scores are
// perturbed. The order is nil if the work would reach bound.
func (g *graph) eliminate(h heuristic, random *rand.Rand, bound float64) (order []int, work float64, steps int) {
	e := &elimination{graph: g, heuristic: h, neighbours: make([][]int32, len(g.sizes)), vertices: make([]vertex, len(g.sizes))}
	budget := 1<<25 + 1<<13*len(g.sizes)
	e.queue = heap.New(e.before)
	e.start(random, budget)
	for len(order) < g.free {
		first := e.queue.Pop()
		v := first.vertex
		if e.vertices[v].removed || e.vertices[v].ranking != first {
			continue
		}
		work += min(math.Exp2(e.vertices[v].message+e.vertices[v].bits), manyCells)
		if work >= bound {
			return nil, work, e.steps
		}
		if len(e.neighbours[v]) > hopelessWidth || e.steps > budget {
			return append(order, e.byDegree()...), manyCells, e.steps
		}
		e.remove(v)
		order = append(order, int(v))
	}
	return order, work, e.steps
}

// byDegree orders the free vertices that are left by their number of neighbours at the start.
func (e *elimination) byDegree() (order []int) {
	for v := range e.free {
		if !e.vertices[v].removed {
			order = append(order, v)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(e.graph.neighbours[a]) - len(e.graph.neighbours[b]) })
	return order
}

func (e *elimination) start(random *rand.Rand, budget int) {
	spread, edges := 0.0, 0
	if random != nil {
		spread = random.Float64() * random.Float64()
	}
	for v, size := range e.sizes {
		x := vertex{weight: 1, bits: math.Log2(float64(size)), noise: 1}
		if e.heuristic == minWeightedFill {
			x.weight = float64(size)
		}
		if size == 1 {
			x.weight = 0
		}
		if random != nil {
			x.noise += (spread + 1e-6) * random.Float64()
		}
		x.ranking = ranking{score: math.Inf(1), vertex: int32(v)}
		e.vertices[v] = x
		edges += len(e.graph.neighbours[v])
	}
	memory := make([]int32, 2*edges)
	for v, list := range e.graph.neighbours {
		e.neighbours[v], memory = memory[:0:2*len(list)], memory[2*len(list):]
	}
	for v, list := range e.graph.neighbours {
		for _, u := range list {
			if int(u) < v && e.steps <= budget {
				e.link(u, int32(v))
			}
		}
	}
	for v := range e.vertices {
		e.rescore(int32(v))
	}
	e.touched = e.touched[:0]
}

// link adds the edge between a and b, unless it is there.
func (e *elimination) link(a, b int32) {
	e.steps += 4
	i, found := slices.BinarySearch(e.neighbours[a], b)
	if found {
		return
	}
	x, y := &e.vertices[a], &e.vertices[b]
	shared := 0.0
	for _, c := range e.intersect(e.neighbours[a], e.neighbours[b]) {
		shared += e.vertices[c].weight
		e.vertices[c].fill -= x.weight * y.weight
		e.touch(c)
	}
	x.fill += y.weight * (x.around - shared)
	y.fill += x.weight * (y.around - shared)
	x.around, x.message = x.around+y.weight, x.message+y.bits
	y.around, y.message = y.around+x.weight, y.message+x.bits
	k, _ := slices.BinarySearch(e.neighbours[b], a)
	e.neighbours[a] = slices.Insert(e.neighbours[a], i, b)
	e.neighbours[b] = slices.Insert(e.neighbours[b], k, a)
}

func (e *elimination) intersect(short, long []int32) []int32 {
	if len(short) > len(long) {
		short, long = long, short
	}
	e.common = e.common[:0]
	e.steps += 16 + 4*len(short)
	search := len(long) > 8*len(short)
	for _, v := range short {
		if search {
			skip, _ := slices.BinarySearch(long, v)
			long = long[skip:]
		}
		for len(long) > 0 && long[0] < v {
			long = long[1:]
		}
		if len(long) > 0 && long[0] == v {
			e.common = append(e.common, v)
		}
	}
	return e.common
}

// remove joins v's neighbours to each other and takes v out of the graph.
func (e *elimination) remove(v int32) {
	list := e.neighbours[v]
	for i, a := range list {
		for _, b := range list[:i] {
			e.link(a, b)
		}
	}
	x := &e.vertices[v]
	x.removed = true
	for _, a := range list {
		y := &e.vertices[a]
		y.around, y.message = y.around-x.weight, y.message-x.bits
		y.fill -= x.weight * (y.around - (x.around - y.weight))
		i, _ := slices.BinarySearch(e.neighbours[a], v)
		e.neighbours[a] = slices.Delete(e.neighbours[a], i, i+1)
		e.touch(a)
	}
	for _, u := range e.touched {
		e.rescore(u)
	}
	e.steps += 64 + 24*len(e.touched)
	e.touched = e.touched[:0]
}

func (e *elimination) touch(v int32) {
	if !e.vertices[v].touched {
		e.vertices[v].touched = true
		e.touched = append(e.touched, v)
	}
}

func (e *elimination) rescore(v int32) {
	x := &e.vertices[v]
	bits := math.Round(x.message*1024) / 1024 // so that rounding errors break no ties
	old := x.ranking
	x.touched = false
	switch e.heuristic {
	case minSize:
		x.score, x.tie = bits*x.noise, x.fill
	case minRelativeFill:
		x.score, x.tie = x.fill*x.noise/(x.around+1), bits
	default:
		x.score, x.tie = x.fill*x.noise, bits*x.noise
	}
	if x.ranking != old && !x.removed {
		e.queue.Push(x.ranking)
	}
}

// before orders the queue: free vertices first, then by score, tie and number.
func (e *elimination) before(a, b ranking) bool {
	if free := int(a.vertex) < e.free; free != (int(b.vertex) < e.free) {
		return free
	}
	if a.score != b.score {
		return a.score < b.score
	}
	return a.tie < b.tie || a.tie == b.tie && a.vertex < b.vertex
}
