package multilevel

import (
	"math/bits"
	"slices"
)

// A level is one graph of a multilevel hierarchy.
type level struct {
	*graph
	parent []int32 // by vertex of the next finer level, its vertex here; nil at the finest level
}

// coarsen contracts p's graph until it has about goal vertices or stops shrinking, and returns the
// levels, finest first. If there are colours, only vertices of one colour are joined.
func (j *job) coarsen(p problem, goal int32, colour []int64) []level {
	levels := []level{{graph: p.graph}}
	if p.order() <= goal {
		return levels
	}
	m := matcher{job: j, colour: colour, size: relativeSizes(p.graph), largest: 2 / float32(goal)}
	mates, visits := make([]int32, p.order()), make([]int32, p.order())
	for g := p.graph; g.order() > goal && !j.stopped(); {
		m.graph, m.mate = g, mates[:g.order()]
		pairs := m.matchNeighbours(visits[:g.order()])
		if pairs < g.order()/6 {
			pairs += m.matchSiblings()
		}
		if pairs <= g.order()/20 {
			break
		}
		next := contract(g, m.mate, g.order()-pairs, p.bins())
		j.work += 3*g.extent() + setupWork
		size := make([]float32, next.order())
		for v, c := range next.parent {
			size[c] += m.size[v]
		}
		g, m.size, m.colour = next.graph, size, lift(next, m.colour)
		levels = append(levels, next)
	}
	return levels
}

// lift carries labels, on which joined vertices agree, from the next finer level to l.
func lift[T int32 | int64](l level, fine []T) []T {
	if fine == nil {
		return nil
	}
	coarse := make([]T, l.order())
	for v, c := range l.parent {
		coarse[c] = fine[v]
	}
	return coarse
}

// project carries labels from this level to the next finer one.
func (l level) project(coarse []int32) []int32 {
	fine := make([]int32, len(l.parent))
	for v, c := range l.parent {
		fine[v] = coarse[c]
	}
	return fine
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

// A matcher pairs the vertices of one level.
type matcher struct {
	*job
	*graph
	colour  []int64
	size    []float32
	largest float32 // bound on the size of a pair
	mate    []int32 // a vertex's own number while it is single
}

func (m *matcher) compatible(u, v int32) bool {
	return m.size[u]+m.size[v] <= m.largest &&
		(m.colour == nil || m.colour[u] == m.colour[v]) &&
		(m.domain == nil || m.domain[u] == m.domain[v])
}

// visitingOrder fills visits with the vertices, those of low degree first, since they have the least
// choice. Otherwise the order is random, within stretches that fit the cache.
func (m *matcher) visitingOrder(visits []int32) []int32 {
	const window = 2048
	class := func(v int32) int { return bits.Len32(uint32(m.start[v+1] - m.start[v])) }
	var next [34]int32
	for v := range m.order() {
		next[class(v)+1]++
	}
	for c := 1; c < len(next); c++ {
		next[c] += next[c-1]
	}
	for v := range m.order() {
		visits[next[class(v)]] = v
		next[class(v)]++
	}
	first := int32(0)
	for _, end := range next {
		for stretch := range slices.Chunk(visits[first:end], window) {
			m.shuffle(stretch)
		}
		first = end
	}
	return visits
}

// matchNeighbours pairs each vertex with the single neighbour of the best weight²/size, a rating that
// keeps clusters round (Holtgrewe, Sanders and Schulz 2010). It returns the number of pairs.
func (m *matcher) matchNeighbours(visits []int32) (pairs int32) {
	for v := range m.order() {
		m.mate[v] = v
	}
	for _, v := range m.visitingOrder(visits) {
		if m.mate[v] != v {
			continue
		}
		best, bestRating, heaviest := v, float32(-1), float32(0)
		for _, e := range m.arcsOf(v) {
			rating := e.weight * e.weight / m.size[e.to]
			if rating > heaviest {
				heaviest = rating
			}
			if rating > bestRating && m.mate[e.to] == e.to && m.compatible(v, e.to) {
				best, bestRating = e.to, rating
			}
		}
		// A vertex whose good partners are taken waits for the next level.
		if best != v && (4*bestRating >= heaviest || m.below(4) == 0) {
			m.mate[v], m.mate[best] = best, v
			pairs++
		}
	}
	return pairs
}

// matchSiblings pairs single vertices that have the same heaviest neighbour, or none. Stars, loose
// vertices and scattered pins would otherwise stop the coarsening.
func (m *matcher) matchSiblings() (pairs int32) {
	type family struct {
		hub, domain int32
		colour      int64
	}
	waiting := map[family]int32{}
	for v := range m.order() {
		if m.mate[v] != v || m.size[v] > m.largest/2 {
			continue
		}
		f, heaviest := family{hub: -1, domain: m.domainOf(v)}, float32(0)
		if m.colour != nil {
			f.colour = m.colour[v]
		}
		for _, e := range m.arcsOf(v) {
			if e.weight > heaviest {
				f.hub, heaviest = min(e.to, m.mate[e.to]), e.weight
			}
		}
		if u, ok := waiting[f]; ok {
			m.mate[u], m.mate[v] = v, u
			delete(waiting, f)
			pairs++
		} else {
			waiting[f] = v
		}
	}
	return pairs
}

// contract joins each vertex with its mate, which leaves n vertices.
func contract(g *graph, mate []int32, n, bins int32) level {
	c := &graph{start: make([]int32, n+1), resources: g.resources, load: make([]float64, int(n)*g.resources)}
	l := level{graph: c, parent: make([]int32, g.order())}
	members := make([][2]int32, 0, n)
	for v := range g.order() {
		if mate[v] >= v {
			l.parent[v], l.parent[mate[v]] = int32(len(members)), int32(len(members))
			members = append(members, [2]int32{v, mate[v]})
		}
		addTo(c.loadOf(l.parent[v]), g.loadOf(v))
	}
	c.domain = lift(l, g.domain)
	l.joinArcs(g, members)
	if g.biasStart != nil {
		sums := newBiasSums(c, bins)
		for _, pair := range members {
			for _, v := range distinct(&pair) {
				for _, b := range g.biasesOf(v) {
					sums.add(b.bin, b.cost)
				}
			}
			sums.endVertex()
		}
	}
	return l
}

func distinct(pair *[2]int32) []int32 {
	if pair[0] == pair[1] {
		return pair[:1]
	}
	return pair[:]
}

// joinArcs fills the level's arcs from those of the finer graph g.
func (l level) joinArcs(g *graph, members [][2]int32) {
	arcs, end := make([]arc, len(g.arcs)), int32(0)
	if g.skew != nil {
		l.skew = make([]float32, len(g.arcs))
	}
	slot := filled(l.order(), -1) // where the arc to a vertex was last written
	for c := range members {
		first := end
		for _, v := range distinct(&members[c]) {
			for i, e := range g.arcsOf(v) {
				to := l.parent[e.to]
				if int(to) == c {
					continue
				}
				at := slot[to]
				if at < first {
					at = end
					end++
				}
				slot[to] = at
				arcs[at] = arc{to, arcs[at].weight + e.weight}
				if g.skew != nil {
					l.skew[at] += g.skew[int(g.start[v])+i]
				}
			}
		}
		l.start[c+1] = end
	}
	l.arcs = arcs[:end]
}

// biasSums appends biases to a graph, vertex by vertex, summing those of one bin.
type biasSums struct {
	*graph
	sum  []float64
	seen []bool
	bins []int32
}

func newBiasSums(g *graph, bins int32) *biasSums {
	g.biasStart = make([]int32, 1, cap(g.start))
	return &biasSums{graph: g, sum: make([]float64, bins), seen: make([]bool, bins)}
}

func (s *biasSums) add(bin int32, cost float64) {
	if !s.seen[bin] {
		s.seen[bin], s.bins = true, append(s.bins, bin)
	}
	s.sum[bin] += cost
}

func (s *biasSums) endVertex() {
	slices.Sort(s.bins)
	for _, b := range s.bins {
		if s.sum[b] != 0 {
			s.biases = append(s.biases, bias{b, s.sum[b]})
		}
		s.sum[b], s.seen[b] = 0, false
	}
	s.bins = s.bins[:0]
	s.biasStart = append(s.biasStart, int32(len(s.biases)))
}

// dropIfEmpty lets a graph without any bias take the fast paths.
func (s *biasSums) dropIfEmpty() {
	if len(s.biases) == 0 {
		s.biasStart = nil
	}
}
