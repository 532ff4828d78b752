package multilevel

import "slices"

// hubDegree is the degree above which a neighbour's move does not bring a vertex into a search: finding
// a hub's gain after each of them would take quadratic time.
const hubDegree = 96

// searchPasses is the most passes of Fiduccia-Mattheyses search on one level.
const searchPasses = 3

// searchPatience is how many moves without a gain end a local search.
const searchPatience = 12

// descend goes towards a local optimum for at most about the given work. Teams search their own borders,
// new teams the borders between those, and one thread the rest.
func (r *refiner) descend(work int64) {
	const seedWork = 20
	seeds := r.candidates()
	for range 2 {
		count := r.teamsFor(min(work, seedWork*int64(len(seeds))))
		if count == 1 || r.biasStart != nil { // a bias may draw a vertex to any bin
			break
		}
		seams := make([][]int32, count)
		r.apart(r.teams(r.sampleBorders(seeds), count), count, func(w *refiner) {
			own := w.seeds[:0]
			for _, v := range seeds {
				if w.edge.has(v) {
					if own = append(own, v); w.onSeam(v) {
						seams[w.own] = append(seams[w.own], v)
					}
				}
			}
			w.localSearches(own, work*3/4/int64(count))
		})
		seeds, work = slices.Concat(seams...), work/4
	}
	r.localSearches(seeds, work)
}

// candidates lists the boundary, and the other vertices that would gain by a move.
func (r *refiner) candidates() []int32 {
	seeds := r.boundary()
	if r.biasStart != nil {
		for v := range r.order() {
			if r.ties[v].foreign == 0 {
				if _, g := r.bestMove(v); g > 0 {
					seeds = append(seeds, v)
				}
			}
		}
	}
	return seeds
}

// localSearches runs passes of k-way Fiduccia-Mattheyses searches, each grown from one seed (Sanders
// and Schulz 2011), for at most about the given work. Later passes start only beside the moves of the
// one before. No move overfills a bin, and the cost falls by the amount returned.
func (r *refiner) localSearches(seeds []int32, work int64) (gain float64) {
	end := r.work + work
	for pass := 0; pass < searchPasses && len(seeds) > 0; pass++ {
		r.pass++
		r.trail = r.trail[:0]
		r.shuffle(seeds)
		before := gain
		for _, v := range seeds {
			if r.locked[v] != r.pass && !r.stopped() && r.work < end && r.promising(v) {
				gain += r.searchFrom(v)
			}
		}
		if gain <= before+tolerance {
			break
		}
		seeds = seeds[:0]
		for _, s := range r.trail {
			for _, e := range r.arcsOf(s.vertex) {
				if r.edge.has(e.to) && r.locked[e.to] != -r.pass {
					r.locked[e.to] = -r.pass
					seeds = append(seeds, e.to)
				}
			}
		}
	}
	r.seeds = seeds
	return gain
}

// promising reports whether moving v loses no more than about one of its edges.
func (r *refiner) promising(v int32) bool {
	return r.hasRent() || r.ties[v].lean >= 0 || -r.ties[v].lean <= float64(r.arcs[r.start[v]].weight)
}

// searchFrom moves the best queued vertex again and again, queueing its neighbours, and keeps the
// best prefix of these moves. Queued gains are estimates, which are checked when they reach the top.
func (r *refiner) searchFrom(seed int32) (best float64) {
	q := &r.queues[0]
	q.set(seed, 0)
	keep, gain, idle := len(r.trail), 0.0, 0
	for !q.empty() && idle < searchPatience {
		v := q.pop().vertex
		b, g := r.bestMove(v)
		if b < 0 {
			continue
		}
		if !q.empty() && g < q.top().gain {
			q.set(v, g)
			continue
		}
		a := r.part[v]
		r.try(v, b)
		gain += g
		idle++
		if gain > best+tolerance {
			idle = 0
		}
		if gain >= best {
			keep, best = len(r.trail), gain
		}
		r.queueNeighbours(v, a, b)
	}
	q.clear()
	r.rewind(keep)
	return best
}

// queueNeighbours queues the vertices that v's move from a to b may draw after it.
func (r *refiner) queueNeighbours(v, a, b int32) {
	q, span := &r.queues[0], r.distance(a, b)
	for _, e := range r.arcsOf(v) {
		u := e.to
		switch {
		case r.part[u] == b || !r.owns(r.part[u]) || r.locked[u] == r.pass:
		case r.degree(u) > hubDegree:
		case r.flat() && !r.hasRent():
			q.set(u, r.ties[u].lean*span) // exact unless u borders on several bins
			r.work += 4
		case q.has(u):
			q.set(u, q.of(u)+2*float64(e.weight)*span)
		default:
			if bin, g := r.bestMove(u); bin >= 0 {
				q.set(u, g)
			}
		}
	}
}
