package multilevel

import "math"

// rebalance moves vertices out of overfull bins at little cost. It first passes load from neighbour to
// neighbour, which keeps bins in one piece. If thorough, it then sends vertices to any bin, or swaps them.
func (r *refiner) rebalance(thorough bool) {
	r.relieve(3, func(int) { r.diffuse() })
	if thorough {
		r.relieve(8, func(idle int) {
			r.scatter(idle%2 == 1)
			r.exchange()
		})
	}
}

// relieve repeats a step until there is no excess, or until patience steps in a row have hardly lowered
// the stress. The step is told how many have.
func (r *refiner) relieve(patience int, step func(idle int)) {
	const rounds = 40
	least := r.stress()
	for round, idle := 0, 0; least > 0 && round < rounds && idle < patience && !r.stopped(); round++ {
		step(idle)
		idle++
		if now := r.stress(); now < 0.97*least {
			least, idle = now, 0
		}
	}
}

// diffuse moves boundary vertices from overfull bins to neighbouring bins that have room or are nearer
// to room, best gain first. A bin that overflows in turn passes load on.
func (r *refiner) diffuse() {
	members := r.byBin(r.boundary())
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
// first. A step counts as its distance, with noise so that a path that is blocked is not taken again.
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
			r.work += int64(r.degree(v))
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
				if r.degree(e.to) <= hubDegree {
					offer(e.to)
				}
			}
		}
	}
	q.clear()
}
