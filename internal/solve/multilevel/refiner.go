package multilevel

import (
	"math"
	"math/bits"
)

// A refiner holds a solution that is changed one vertex at a time, with the sums that make a move
// cost time in the vertex's degree. One refiner serves all levels of a hierarchy in turn.
type refiner struct {
	*job
	problem
	part  []int32
	used  []float64 // by bin and resource
	limit []float64 // by bin and resource: the capacity, eased on coarse levels
	ties  []ties    // by vertex
	edge  bitset    // the vertices with a neighbour in another bin

	// rigid is set when several resources are scarce. Excess is then hard to be rid of, so none is invited.
	rigid bool

	// team is, by bin, the worker that may move vertices into and out of it, and own is this one's number.
	// It is nil unless the refiner is a worker.
	team    []int32
	own     int32
	workers []*refiner

	queues [2]heap
	locked []int32 // by vertex, the last pass that moved it
	pass   int32
	trail  []step
	seeds  []int32

	links    []link  // the bins beside the vertex last passed to gather
	linkSlot []int32 // by bin, one more than its index in links while gather runs; otherwise 0
}

// ties sums up a vertex's arcs.
type ties struct {
	lean    float64 // the weight to other bins less the weight within its own
	foreign int32   // the number of arcs to other bins
}

// A step records a move so that it can be undone.
type step struct{ vertex, from int32 }

// A link sums a vertex's arcs to one bin.
type link struct {
	bin          int32
	weight, skew float64
}

// newRefiner allocates for p and for any coarsening of it.
func (j *job) newRefiner(p problem) *refiner {
	n := p.order()
	place := make([]int32, n) // a vertex is in at most one queue
	return &refiner{
		job: j, problem: p,
		used: make([]float64, len(p.capacity)), limit: make([]float64, len(p.capacity)),
		ties: make([]ties, n), edge: newBitset(n), locked: make([]int32, n),
		queues:   [2]heap{{place: place}, {place: place}},
		rigid:    p.scarceResources() > 1,
		linkSlot: make([]int32, p.bins()),
	}
}

// attach makes part, which the refiner will change in place, its solution on g. Each bin that has
// any of a resource may exceed its capacity by ease.
func (r *refiner) attach(g *graph, part []int32, ease float64) {
	r.graph, r.part = g, part
	r.edge = r.edge[:(g.order()+63)/64]
	clear(r.edge)
	clear(r.used)
	if r.rigid && r.bins() > 2 {
		ease = 0
	}
	for i, c := range r.capacity {
		r.limit[i] = c + min(ease, c/4)
	}
	for v, b := range part {
		addTo(r.used[int(b)*g.resources:], g.loadOf(int32(v)))
	}
	r.eachBlock(g.order(), r.tasksFor(g.extent()/2), func(_ *job, _ int, b block) {
		for v := b.first; v < b.end; v++ {
			a, t := part[v], ties{}
			for _, e := range g.arcsOf(v) {
				if part[e.to] == a {
					t.lean -= float64(e.weight)
				} else {
					t.lean += float64(e.weight)
					t.foreign++
				}
			}
			if r.ties[v] = t; t.foreign > 0 {
				r.edge.add(v)
			}
		}
	})
	r.work += g.extent()
}

// move puts v in bin b, which is not its own.
func (r *refiner) move(v, b int32) {
	a := r.part[v]
	r.part[v] = b
	for i, x := range r.loadOf(v) {
		r.used[int(a)*r.resources+i] -= x
		r.used[int(b)*r.resources+i] += x
	}
	own, arcs := r.ties[v], r.arcsOf(v)
	for _, e := range arcs {
		t, w := &r.ties[e.to], 2*float64(e.weight)
		switch r.part[e.to] {
		case a:
			t.lean, own.lean = t.lean+w, own.lean+w
			t.foreign++
			own.foreign++
			r.edge.add(e.to)
		case b:
			t.lean, own.lean = t.lean-w, own.lean-w
			t.foreign--
			own.foreign--
			if t.foreign == 0 {
				r.edge.remove(e.to)
			}
		}
	}
	if r.ties[v] = own; own.foreign > 0 {
		r.edge.add(v)
	} else {
		r.edge.remove(v)
	}
	r.work += int64(len(arcs)) + 4
}

// try moves v, locks it for this pass and records the step.
func (r *refiner) try(v, b int32) {
	r.trail = append(r.trail, step{v, r.part[v]})
	r.locked[v] = r.pass
	r.move(v, b)
}

// rewind undoes all but the first keep steps of the trail.
func (r *refiner) rewind(keep int) {
	for i := len(r.trail) - 1; i >= keep; i-- {
		r.move(r.trail[i].vertex, r.trail[i].from)
	}
	r.trail = r.trail[:keep]
}

// boundary lists the vertices with a neighbour in another bin. The next call reuses the list.
func (r *refiner) boundary() []int32 {
	list := r.seeds[:0]
	for i, word := range r.edge {
		for ; word != 0; word &= word - 1 {
			list = append(list, int32(i<<6+bits.TrailingZeros64(word)))
		}
	}
	r.seeds = list
	r.work += int64(len(list))
	return list
}

// byBin sorts some vertices into a list for each bin.
func (r *refiner) byBin(vertices []int32) [][]int32 {
	bins := make([]int32, len(vertices))
	for i, v := range vertices {
		bins[i] = r.part[v]
	}
	members := buckets(bins, r.bins())
	for _, list := range members {
		for i, at := range list {
			list[i] = vertices[at]
		}
	}
	return members
}

// gather sums v's arcs by bin into links. The first link is to v's own bin.
func (r *refiner) gather(v int32) {
	links, arcs := append(r.links[:0], link{bin: r.part[v]}), r.arcsOf(v)
	r.linkSlot[r.part[v]] = 1
	for i, e := range arcs {
		b := r.part[e.to]
		if r.linkSlot[b] == 0 {
			links = append(links, link{bin: b})
			r.linkSlot[b] = int32(len(links))
		}
		l := &links[r.linkSlot[b]-1]
		l.weight += float64(e.weight)
		if r.skew != nil {
			l.skew += float64(r.skew[int(r.start[v])+i])
		}
	}
	for _, l := range links {
		r.linkSlot[l.bin] = 0
	}
	r.links = links
	r.work += int64(len(arcs)) + 10
}

// costAt is what the gathered vertex v and its edges would cost in bin b.
func (r *refiner) costAt(v, b int32) float64 {
	cost := 0.0
	for _, l := range r.links {
		cost += l.weight * r.distance(b, l.bin)
	}
	if r.skew != nil {
		for _, l := range r.links {
			cost += l.skew * r.drift(b, l.bin)
		}
	}
	if r.hasRent() {
		cost += r.rent(v, b)
	}
	r.work += int64(len(r.links))
	return cost
}

// gainAt is the fall in cost if the gathered vertex v moves to the bin of link l.
func (r *refiner) gainAt(v int32, l link) float64 {
	if r.flat() && !r.hasRent() {
		return (l.weight - r.links[0].weight) * r.distances[0]
	}
	return r.costAt(v, r.part[v]) - r.costAt(v, l.bin)
}

// bestMove finds the best bin with room for v among those of its neighbours and those it prefers.
// The bin is -1 if there is none.
func (r *refiner) bestMove(v int32) (bin int32, gain float64) {
	r.gather(v)
	bin, gain = -1, math.Inf(-1)
	for _, l := range r.links[1:] {
		if !r.owns(l.bin) || !r.fits(v, l.bin) || !r.allows(v, l.bin) {
			continue
		}
		if g := r.gainAt(v, l); g > gain || g == gain && r.room(l.bin) > r.room(bin) {
			bin, gain = l.bin, g
		}
	}
	favourite := bias{bin: -1}
	for _, b := range r.biasesOf(v) {
		if (favourite.bin < 0 || b.cost < favourite.cost) && b.bin != r.part[v] && r.fits(v, b.bin) && r.allows(v, b.bin) {
			favourite = b
		}
	}
	if favourite.bin >= 0 {
		if g := r.costAt(v, r.part[v]) - r.costAt(v, favourite.bin); g > gain {
			bin, gain = favourite.bin, g
		}
	}
	return bin, gain
}
