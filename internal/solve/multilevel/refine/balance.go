package refine

import (
	"math"

	"github.com/berth-placement/berth/internal/heap"
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
)

// Rebalance moves vertices out of overfull bins at little cost. It first passes load from neighbour to
// neighbour, which keeps bins in one piece. If thorough, it then sends vertices to any bin, or swaps them.
func (r *Refiner) Rebalance(thorough bool) {
	r.relieve(3, func(int) { r.diffuse() })
	if thorough {
		r.relieve(8, func(idle int) {
			r.moveToAnyBin(idle%2 == 1)
			r.exchange()
		})
	}
}

// relieve repeats a step until there is no excess, or until patience steps in a row have hardly lowered
// the norm. The step is told how many have.
func (r *Refiner) relieve(patience int, step func(idle int)) {
	const rounds = 40     // bounds the work where the load cannot fit
	const progress = 0.97 // of the least norm so far, below which a step has helped
	least := r.excessNorm()
	for round, idle := 0, 0; least > 0 && round < rounds && idle < patience && !r.Stopped(); round++ {
		step(idle)
		idle++
		if now := r.excessNorm(); now < progress*least {
			least, idle = now, 0
		}
	}
}

// diffuse moves boundary vertices from overfull bins to neighbouring bins that have room or are nearer
// to room, best gain first. A bin that overflows in turn passes load on.
func (r *Refiner) diffuse() {
	members := r.byBin(r.boundary())
	height, order := r.distancesToRoom(members)
	choose := func(v int32) (bin int32, gain float64) {
		r.sumLinks(v)
		bin, gain = -1, math.Inf(-1)
		for _, l := range r.links[1:] {
			if r.Allows(v, l.bin) && (r.fits(v, l.bin) || height[l.bin] < height[r.Part[v]] && (!r.multiConstraint || r.keepsNorm(v, l.bin))) {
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

// distancesToRoom gives each bin its distance from a bin with room, and lists the bins that have one, nearest
// first. A step counts as its distance, with noise so that a path that is blocked is not taken again.
func (r *Refiner) distancesToRoom(members [][]int32) (height []float64, order []int32) {
	type inflow struct {
		from   int32
		length float64
	}
	inflows := make([][]inflow, r.Bins())
	height = make([]float64, r.Bins())
	queue := heap.NewIndexed(r.Bins())
	meanLoad := r.meanLoad()
	for a := range r.Bins() {
		height[a] = math.Inf(1)
		if r.room(a) >= meanLoad*r.Between(0.9, 1) {
			height[a] = 0
			queue.Set(a, 0)
			continue
		}
		for _, v := range members[a] {
			for _, e := range r.ArcsOf(v) {
				b := r.Part[e.To]
				if list := inflows[b]; b != a && (len(list) == 0 || list[len(list)-1].from != a) && r.Allows(v, b) {
					inflows[b] = append(list, inflow{a, (r.Distance(a, b) + graph.Tolerance) * r.Between(1, 1.5)})
				}
			}
			r.Work += int64(r.Degree(v))
		}
	}
	for !queue.Empty() {
		b := queue.Pop()
		order = append(order, b)
		for _, in := range inflows[b] {
			if h := height[b] + in.length; h < height[in.from] {
				height[in.from] = h
				queue.Set(in.from, -h)
			}
		}
	}
	return height, order
}

// drain moves vertices out of bin a until it is within its limits, starting from the candidates and
// following their neighbours. choose gives a vertex's destination, or -1.
func (r *Refiner) drain(a int32, candidates []int32, choose func(v int32) (bin int32, gain float64)) {
	if r.excessOf(a) == 0 {
		return
	}
	q := &r.queues[0]
	offer := func(v int32) {
		if r.Part[v] == a && r.excessChange(v, a, -1) < 0 {
			if b, gain := choose(v); b >= 0 {
				q.Set(v, gain)
			}
		}
	}
	for _, v := range candidates {
		offer(v)
	}
	for !q.Empty() && r.excessOf(a) > 0 && !r.Stopped() {
		v := q.Pop()
		b, gain := choose(v)
		switch {
		case b < 0 || r.excessChange(v, a, -1) == 0:
		case !q.Empty() && gain < q.Max():
			q.Set(v, gain)
		default:
			r.move(v, b)
			for _, e := range r.ArcsOf(v) {
				if r.Degree(e.To) <= hubDegree {
					offer(e.To)
				}
			}
		}
	}
	q.Clear()
}
