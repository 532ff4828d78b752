package multilevel

// A bisector refines a solution with two bins. There a gain follows from a vertex's lean in constant
// time, and a search may overfill one side, because its next move can come from that side.
type bisector struct {
	*refiner
	span float64   // the distance between the bins
	pull []float64 // by vertex, what it saves in bin 1 over bin 0 apart from cut edges; nil if nothing
}

func (r *refiner) bisector() bisector {
	b := bisector{refiner: r, span: r.distance(0, 1)}
	if !r.hasRent() && r.skew == nil {
		return b
	}
	b.pull = make([]float64, r.order())
	for v := range r.order() {
		b.pull[v] = r.rent(v, 0) - r.rent(v, 1)
		if r.skew != nil {
			// Between two bins the drift of an edge is a sum of one term for each end.
			for _, s := range r.skew[r.start[v]:r.start[v+1]] {
				b.pull[v] += float64(s) * r.drift(0, 1)
			}
		}
	}
	return b
}

func (b bisector) gain(v int32) float64 {
	g := b.ties[v].lean * b.span
	if b.pull != nil {
		g += b.pull[v] * float64(1-2*b.part[v])
	}
	return g
}

func (b bisector) enqueue(v int32) {
	if b.locked[v] != b.pass && b.allows(v, 1-b.part[v]) {
		b.queues[b.part[v]].set(v, b.gain(v))
		b.work += 6
	}
}

// improve runs passes of the Fiduccia-Mattheyses search while they help.
func (b bisector) improve() {
	for range searchPasses {
		if !b.search() {
			return
		}
	}
}

// search runs one pass, which first relieves an overfull side, and reports whether the score fell.
func (b bisector) search() bool {
	b.pass++
	b.trail = b.trail[:0]
	seeds := b.boundary()
	b.shuffle(seeds)
	for _, v := range seeds {
		b.enqueue(v)
	}
	for v := range int32(len(b.pull)) {
		if b.ties[v].foreign == 0 && b.gain(v) > 0 {
			b.enqueue(v)
		}
	}
	now := score{excess: b.stress()}
	first, best, keep := now, now, 0
	patience := min(max(len(seeds)/2, 12), 200)
	spare := cursor{at: b.below(b.order()), left: b.order()}
	for len(b.trail)-keep < patience {
		v := b.next(&spare)
		if v < 0 {
			break
		}
		now.cost -= b.gain(v)
		b.try(v, 1-b.part[v])
		if now.excess = b.stress(); now.better(best) {
			best, keep = now, len(b.trail)
		}
		for _, e := range b.arcsOf(v) {
			b.enqueue(e.to)
		}
	}
	b.queues[0].clear()
	b.queues[1].clear()
	b.rewind(keep)
	return best.better(first)
}

// A cursor goes once round the vertices.
type cursor struct{ at, left int32 }

// next picks the vertex to move, or -1. An overfull side with no boundary left gives up any vertex.
func (b bisector) next(spare *cursor) int32 {
	over0, over1 := b.excessOf(0), b.excessOf(1)
	if over0+over1 == 0 {
		q0, q1 := &b.queues[0], &b.queues[1]
		switch {
		case q0.empty() && q1.empty():
			return -1
		case q0.empty():
			return q1.pop().vertex
		case q1.empty() || q0.top().gain > q1.top().gain || q0.top().gain == q1.top().gain && b.room(1) > b.room(0):
			return q0.pop().vertex
		}
		return q1.pop().vertex
	}
	side := int32(0)
	if over1 > over0 {
		side = 1
	}
	for q := &b.queues[side]; !q.empty(); {
		if v := q.pop().vertex; b.relieves(v) {
			return v
		}
	}
	for ; spare.left > 0; spare.left-- {
		spare.at = (spare.at + 1) % b.order()
		if v := spare.at; b.part[v] == side && b.locked[v] != b.pass && b.allows(v, 1-side) && b.relieves(v) {
			return v
		}
	}
	return -1
}

// relieves reports whether v holds the right mix of resources to leave its overfull side.
func (b bisector) relieves(v int32) bool {
	return b.resources == 1 || b.harmless(v, 1-b.part[v])
}

// growBisection solves a small problem with two bins. Each try fills one bin and lets the search grow
// the other from a random vertex.
func (r *refiner) growBisection(g *graph, tries int, ease float64) []int32 {
	r.graph = g
	b := r.bisector()
	best, part := solution{part: make([]int32, g.order())}, make([]int32, g.order())
	for try := range tries {
		for v := range g.order() {
			part[v] = r.firstAllowed(v, int32(try&1))
		}
		r.attach(g, part, ease)
		b.improve()
		s := r.evaluate(part)
		if s.excess = r.stress(); try == 0 || s.better(best.score) {
			best, part = s, best.part
		}
	}
	return best.part
}
