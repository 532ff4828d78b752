package refine

import (
	"slices"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
)

// hubDegree is the degree above which a neighbour's move does not bring a vertex into a search: finding
// a hub's gain after each of them would take quadratic time.
const hubDegree = 96

// searchPasses is the most passes of Fiduccia-Mattheyses search on one level.
const searchPasses = 3

// searchPatience is how many moves without a gain end a local search.
const searchPatience = 12

// descend goes towards a local optimum for at most about the given work. Each worker searches the borders
// among its own bins. The bins are then dealt anew to search the borders between workers, and one thread
// does the rest.
func (r *Refiner) descend(work int64) {
	const seedWork = 20 // about that of a search from one seed
	seeds := r.candidates()
	for range 2 {
		count := r.workersFor(min(work, seedWork*int64(len(seeds))))
		if count == 1 || r.BiasStart != nil { // a bias may draw a vertex to any bin
			break
		}
		deferrals := make([][]int32, count)
		r.inParallel(r.assignBins(r.sampleBorders(seeds), count), count, func(w *Refiner) {
			own := w.seeds[:0]
			for _, v := range seeds {
				if w.onBoundary.Has(v) {
					own = append(own, v)
					if w.bordersOtherWorker(v) {
						deferrals[w.self] = append(deferrals[w.self], v)
					}
				}
			}
			w.localSearches(own, work*3/4/int64(count))
		})
		seeds, work = slices.Concat(deferrals...), work/4
	}
	r.localSearches(seeds, work)
}

// candidates lists the boundary, and the other vertices that would gain by a move.
func (r *Refiner) candidates() []int32 {
	seeds := r.boundary()
	if r.BiasStart != nil {
		for v := range r.Order() {
			if r.degrees[v].cutArcs == 0 {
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
func (r *Refiner) localSearches(seeds []int32, work int64) (gain float64) {
	end := r.Work + work
	for pass := 0; pass < searchPasses && len(seeds) > 0; pass++ {
		r.pass++
		r.history = r.history[:0]
		r.Shuffle(seeds)
		before := gain
		for _, v := range seeds {
			if r.locked[v] != r.pass && !r.Stopped() && r.Work < end && r.promising(v) {
				gain += r.searchFrom(v)
			}
		}
		if gain <= before+graph.Tolerance {
			break
		}
		seeds = seeds[:0]
		for _, s := range r.history {
			for _, e := range r.ArcsOf(s.vertex) {
				if r.onBoundary.Has(e.To) && r.locked[e.To] != -r.pass {
					r.locked[e.To] = -r.pass
					seeds = append(seeds, e.To)
				}
			}
		}
	}
	r.seeds = seeds
	return gain
}

// promising reports whether moving v loses no more than about one of its edges.
func (r *Refiner) promising(v int32) bool {
	return r.HasUnaryCosts() || r.degrees[v].netExternal >= 0 || -r.degrees[v].netExternal <= float64(r.Arcs[r.Start[v]].Weight)
}

// searchFrom moves the best queued vertex again and again, queueing its neighbours, and keeps the
// best prefix of these moves. Queued gains are estimates, which are checked when they reach the top.
func (r *Refiner) searchFrom(seed int32) (best float64) {
	q := &r.queues[0]
	q.Set(seed, 0)
	keep, gain, idle := len(r.history), 0.0, 0
	for !q.Empty() && idle < searchPatience {
		v := q.Pop()
		b, g := r.bestMove(v)
		if b < 0 {
			continue
		}
		if !q.Empty() && g < q.Max() {
			q.Set(v, g)
			continue
		}
		a := r.Part[v]
		r.try(v, b)
		gain += g
		idle++
		if gain > best+graph.Tolerance {
			idle = 0
		}
		if gain >= best {
			keep, best = len(r.history), gain
		}
		r.queueNeighbours(v, a, b)
	}
	q.Clear()
	r.rewind(keep)
	return best
}

// queueNeighbours queues the vertices that v's move from a to b may draw after it.
func (r *Refiner) queueNeighbours(v, a, b int32) {
	q, span := &r.queues[0], r.Distance(a, b)
	for _, e := range r.ArcsOf(v) {
		u := e.To
		switch {
		case r.Part[u] == b || !r.owns(r.Part[u]) || r.locked[u] == r.pass:
		case r.Degree(u) > hubDegree:
		case r.Flat() && !r.HasUnaryCosts():
			q.Set(u, r.degrees[u].netExternal*span) // exact unless u borders on several bins
			r.Work += 4
		case q.Has(u):
			q.Set(u, q.Priority(u)+2*float64(e.Weight)*span)
		default:
			if bin, g := r.bestMove(u); bin >= 0 {
				q.Set(u, g)
			}
		}
	}
}
