package multilevel

import (
	"cmp"
	"math"
	"slices"
)

// rebalance moves vertices out of overfull bins at little cost. It first passes load from neighbour to
// neighbour, which keeps bins in one piece. If thorough, it then sends vertices to any bin.
func (r *refiner) rebalance(thorough bool) {
	const rounds, patience = 40, 3
	least := r.excess()
	for round, idle := 0, 0; least > 0 && round < rounds && idle < patience && !r.stopped(); round++ {
		r.diffuse()
		idle++
		if now := r.excess(); now < least {
			least, idle = now, 0
		}
	}
	if !thorough {
		return
	}
	for round := 0; round < rounds && r.excess() > 0 && !r.stopped(); round++ {
		r.scatter(round > 0)
	}
}

// diffuse moves boundary vertices from overfull bins to neighbouring bins that have room or are nearer
// to room, best gain first. A bin that overflows in turn passes load on.
func (r *refiner) diffuse() {
	boundary := r.boundary()
	members := make([][]int32, r.bins())
	for _, v := range boundary {
		members[r.part[v]] = append(members[r.part[v]], v)
	}
	height, order := r.heights(members)
	choose := func(v int32) (bin int32, gain float64) {
		r.gather(v)
		bin, gain = -1, math.Inf(-1)
		for _, l := range r.links[1:] {
			if r.allows(v, l.bin) && (r.fits(v, l.bin) || height[l.bin] < height[r.part[v]] && (!r.rigid || r.harmless(v, l.bin))) {
				if g := r.gainAt(v, l); g > gain {
					bin, gain = l.bin, g
				}
			}
		}
		return bin, gain
	}
	for i := len(order) - 1; i >= 0; i-- {
		r.drain(order[i], members[order[i]], choose)
	}
}

// heights gives each bin its distance from a bin with room, and lists the bins that have one, nearest
// first. A step counts for more the farther apart its bins are and the worse its best move is.
func (r *refiner) heights(members [][]int32) (height []float64, order []int32) {
	type inflow struct {
		from int32
		toll float64
	}
	inflows := make([][]inflow, r.bins())
	height = make([]float64, r.bins())
	queue := heap{place: make([]int32, r.bins())}
	grain := r.grain()
	for a := range r.bins() {
		height[a] = math.Inf(1)
		if r.room(a) >= grain*r.between(0.9, 1) {
			height[a] = 0
			queue.set(a, 0)
			continue
		}
		for _, v := range members[a] {
			for _, e := range r.arcsOf(v) {
				b := r.part[e.to]
				if list := inflows[b]; b != a && (len(list) == 0 || list[len(list)-1].from != a) && r.allows(v, b) {
					inflows[b] = append(list, inflow{a, (r.distance(a, b) + tolerance) * r.between(1, 1.5)})
				}
			}
			r.work += int64(r.start[v+1] - r.start[v])
		}
	}
	for !queue.empty() {
		b := queue.pop().vertex
		order = append(order, b)
		for _, in := range inflows[b] {
			if h := height[b] + in.toll; h < height[in.from] {
				height[in.from] = h
				queue.set(in.from, -h)
			}
		}
	}
	return height, order
}

// drain moves vertices out of bin a until it is within its limits, starting from the candidates and
// following their neighbours. choose gives a vertex's destination, or -1.
func (r *refiner) drain(a int32, candidates []int32, choose func(v int32) (bin int32, gain float64)) {
	if r.excessOf(a) == 0 {
		return
	}
	q := &r.queues[0]
	offer := func(v int32) {
		if r.part[v] == a && r.excessChange(v, a, -1) < 0 {
			if b, gain := choose(v); b >= 0 {
				q.set(v, gain)
			}
		}
	}
	for _, v := range candidates {
		offer(v)
	}
	for !q.empty() && r.excessOf(a) > 0 && !r.stopped() {
		v := q.pop().vertex
		b, gain := choose(v)
		switch {
		case b < 0 || r.excessChange(v, a, -1) == 0:
		case !q.empty() && gain < q.top().gain:
			q.set(v, gain)
		default:
			r.move(v, b)
			for _, e := range r.arcsOf(v) {
				if r.start[e.to+1]-r.start[e.to] <= hubDegree {
					offer(e.to)
				}
			}
		}
	}
	q.clear()
}

// scatter moves vertices from overfull bins to bins with room, neighbouring or not. With force, a vertex
// that fits nowhere overfills another bin, which may be able to shed smaller or freer vertices.
func (r *refiner) scatter(force bool) {
	const shortlist = 8 // bins with room that a vertex considers besides its neighbours'
	members := buckets(r.part, r.bins())
	for a := range r.bins() {
		if r.excessOf(a) == 0 {
			continue
		}
		others := r.byDistanceFrom(a)
		r.drain(a, members[a], func(v int32) (int32, float64) {
			bin, gain := r.bestMove(v)
			here, left := r.costAt(v, a), shortlist
			for i := 0; i < len(others) && left > 0; i++ {
				if b := others[i]; r.fits(v, b) && r.allows(v, b) {
					left--
					if g := here - r.costAt(v, b); g > gain {
						bin, gain = b, g
					}
				}
			}
			return bin, gain
		})
		if force {
			r.drain(a, members[a], func(v int32) (int32, float64) { return r.leastHarm(v, shortlist) })
		}
	}
	r.work += r.extent()
}

// leastHarm samples other bins for v and returns the one whose excess would grow least.
func (r *refiner) leastHarm(v int32, samples int) (bin int32, gain float64) {
	bin, gain = -1, math.Inf(-1)
	relief := -r.excessChange(v, r.part[v], -1)
	for range samples {
		if b := r.firstAllowed(v, r.below(r.bins())); b != r.part[v] {
			if g := relief - r.excessChange(v, b, 1)*r.between(1, 1.1); g > gain {
				bin, gain = b, g
			}
		}
	}
	return bin, gain
}

// byDistanceFrom lists the other bins that have any room, nearest to a first.
func (r *refiner) byDistanceFrom(a int32) []int32 {
	var list []int32
	for b := range r.bins() {
		if b != a && r.room(b) >= 0 {
			list = append(list, b)
		}
	}
	slices.SortFunc(list, func(b, c int32) int {
		return cmp.Or(cmp.Compare(r.distance(a, b), r.distance(a, c)), cmp.Compare(r.room(c), r.room(b)))
	})
	r.work += 8 * int64(r.bins())
	return list
}
