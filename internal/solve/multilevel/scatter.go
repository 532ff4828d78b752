package multilevel

import (
	"cmp"
	"math"
	"slices"
)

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
			here, left, looked := r.costAt(v, a), shortlist, 0
			for ; looked < len(others) && left > 0; looked++ {
				if b := others[looked]; r.fits(v, b) && r.allows(v, b) {
					left--
					if g := here - r.costAt(v, b); g > gain {
						bin, gain = b, g
					}
				}
			}
			r.work += int64(looked)
			return bin, gain
		})
		if force {
			r.drain(a, members[a], func(v int32) (int32, float64) { return r.leastHarm(v, shortlist) })
		}
	}
	r.work += r.extent()
}

// leastHarm samples other bins for v and returns the one where it adds the least stress.
func (r *refiner) leastHarm(v int32, samples int) (bin int32, gain float64) {
	bin, gain = -1, math.Inf(-1)
	r.work += int64(4 * samples * r.resources)
	for range samples {
		if b := r.firstAllowed(v, r.below(r.bins())); b != r.part[v] {
			if g := -r.stressChange(v, b) * r.between(1, 1.1); g > gain {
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

// exchange swaps vertices of overfull bins with random others, each time the best pair of a sample, for as
// long as that lowers the stress. It heeds no cost, and is for the last of an excess that no move removes.
func (r *refiner) exchange() {
	const samples, mostSwaps = 256, 16
	if r.excess() == 0 {
		return
	}
	for a, members := range buckets(r.part, r.bins()) {
		a := int32(a)
		for swaps := 0; swaps < mostSwaps && len(members) > 0 && r.excessOf(a) > 0 && !r.stopped(); swaps++ {
			best, pair := 0.0, [2]int32{}
			for range samples {
				v, u := members[r.below(int32(len(members)))], r.below(r.order())
				if b := r.part[u]; r.part[v] == a && b != a && r.allows(v, b) && r.allows(u, a) {
					if change := r.swapStress(v, u); change < best {
						best, pair = change, [2]int32{v, u}
					}
				}
			}
			if r.work += int64(2 * samples * r.resources); best == 0 {
				break
			}
			r.move(pair[0], r.part[pair[1]])
			r.move(pair[1], a)
		}
	}
}

// swapStress is how the square of the stress grows if two vertices trade bins.
func (r *refiner) swapStress(v, u int32) (change float64) {
	for i, x := range r.loadOf(v) {
		change += r.shiftStress(r.part[v], r.part[u], i, x-r.loadOf(u)[i])
	}
	return change
}
