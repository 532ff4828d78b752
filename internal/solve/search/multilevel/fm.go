package multilevel

// hubDegree is the degree above which a neighbour's move does not bring a vertex into a search: finding
// a hub's gain after each of them would take quadratic time.
const hubDegree = 96

// searchPatience is how many moves without a gain end a local search.
const searchPatience = 12

// localSearches runs passes of k-way Fiduccia-Mattheyses searches, each grown from one vertex (Sanders
// and Schulz 2011), for at most about the given work. Later passes start only beside the moves of the
// one before. No move overfills a bin, and the cost falls by the amount returned.
func (r *refiner) localSearches(work int64) (gain float64) {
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
				if r.ties[e.to].foreign > 0 && r.locked[e.to] != -r.pass {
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
		case r.locked[u] == r.pass || r.part[u] == b:
		case r.start[u+1]-r.start[u] > hubDegree:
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
