package refine

import "github.com/berth-placement/berth/internal/solve/multilevel/graph"

// A bisector refines a solution with two bins. There a gain follows from a vertex's netExternal in constant
// time, and a search may overfill one side, because its next move can come from that side.
type bisector struct {
	*Refiner
	span float64   // the distance between the bins
	pull []float64 // by vertex, what it saves in bin 1 over bin 0 apart from cut edges; nil if nothing
}

func (r *Refiner) bisector() bisector {
	b := bisector{Refiner: r, span: r.Distance(0, 1)}
	if !r.HasUnaryCosts() && r.NetRate == nil {
		return b
	}
	b.pull = make([]float64, r.Order())
	for v := range r.Order() {
		b.pull[v] = r.UnaryCost(v, 0) - r.UnaryCost(v, 1)
		if r.NetRate != nil {
			// Between two bins the asymmetry of an edge is a sum of one term for each end.
			for _, s := range r.NetRate[r.Start[v]:r.Start[v+1]] {
				b.pull[v] += float64(s) * r.Asymmetry(0, 1)
			}
		}
	}
	return b
}

func (b bisector) gain(v int32) float64 {
	g := b.degrees[v].netExternal * b.span
	if b.pull != nil {
		g += b.pull[v] * float64(1-2*b.Part[v])
	}
	return g
}

func (b bisector) enqueue(v int32) {
	if b.locked[v] != b.pass && b.Allows(v, 1-b.Part[v]) {
		b.queues[b.Part[v]].Set(v, b.gain(v))
		b.Work += 6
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
	b.history = b.history[:0]
	seeds := b.boundary()
	b.Shuffle(seeds)
	for _, v := range seeds {
		b.enqueue(v)
	}
	for v := range int32(len(b.pull)) {
		if b.degrees[v].cutArcs == 0 && b.gain(v) > 0 {
			b.enqueue(v)
		}
	}
	now := graph.Score{Excess: b.excessNorm()}
	first, best, keep := now, now, 0
	patience := min(max(len(seeds)/2, 12), 200)
	spare := cursor{at: b.Below(b.Order()), left: b.Order()}
	for len(b.history)-keep < patience {
		v := b.next(&spare)
		if v < 0 {
			break
		}
		now.Cost -= b.gain(v)
		b.try(v, 1-b.Part[v])
		now.Excess = b.excessNorm()
		if now.Better(best) {
			best, keep = now, len(b.history)
		}
		for _, e := range b.ArcsOf(v) {
			b.enqueue(e.To)
		}
	}
	b.queues[0].Clear()
	b.queues[1].Clear()
	b.rewind(keep)
	return best.Better(first)
}

// A cursor goes once round the vertices.
type cursor struct{ at, left int32 }

// next picks the vertex to move, or -1. An overfull side with no boundary left gives up any vertex.
func (b bisector) next(spare *cursor) int32 {
	over0, over1 := b.excessOf(0), b.excessOf(1)
	if over0+over1 == 0 {
		q0, q1 := &b.queues[0], &b.queues[1]
		switch {
		case q0.Empty() && q1.Empty():
			return -1
		case q0.Empty():
			return q1.Pop()
		case q1.Empty() || q0.Max() > q1.Max() || q0.Max() == q1.Max() && b.room(1) > b.room(0):
			return q0.Pop()
		}
		return q1.Pop()
	}
	side := int32(0)
	if over1 > over0 {
		side = 1
	}
	for q := &b.queues[side]; !q.Empty(); {
		if v := q.Pop(); b.relieves(v) {
			return v
		}
	}
	for ; spare.left > 0; spare.left-- {
		spare.at = (spare.at + 1) % b.Order()
		if v := spare.at; b.Part[v] == side && b.locked[v] != b.pass && b.Allows(v, 1-side) && b.relieves(v) {
			return v
		}
	}
	return -1
}

// relieves reports whether v holds the right mix of resources to leave its overfull side.
func (b bisector) relieves(v int32) bool {
	return b.Resources == 1 || b.keepsNorm(v, 1-b.Part[v])
}

// GrowBisection solves a small problem with two bins. Each try fills one bin and lets the search grow
// the other from a random vertex.
func (r *Refiner) GrowBisection(g *graph.Graph, tries int, imbalance float64) []int32 {
	r.Graph = g
	b := r.bisector()
	best, part := graph.Solution{Part: make([]int32, g.Order())}, make([]int32, g.Order())
	for try := range tries {
		for v := range g.Order() {
			part[v] = r.FirstAllowed(v, int32(try&1))
		}
		r.SetLevel(g, part, imbalance)
		b.improve()
		s := r.Evaluate(part)
		s.Excess = r.excessNorm()
		if try == 0 || s.Better(best.Score) {
			best, part = s, best.Part
		}
	}
	return best.Part
}
