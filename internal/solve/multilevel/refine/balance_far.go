package refine

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
)

// moveToAnyBin moves vertices from overfull bins to bins with room, neighbouring or not. With force, a vertex
// that fits nowhere overfills another bin, which may be able to shed smaller or freer vertices.
func (r *Refiner) moveToAnyBin(force bool) {
	const shortlist = 8 // bins with room that a vertex considers besides its neighbours'
	members := graph.Buckets(r.Part, r.Bins())
	for a := range r.Bins() {
		if r.excessOf(a) == 0 {
			continue
		}
		others := r.byDistanceFrom(a)
		r.drain(a, members[a], func(v int32) (int32, float64) {
			bin, gain := r.bestMove(v)
			here, left, looked := r.costAt(v, a), shortlist, 0
			for ; looked < len(others) && left > 0; looked++ {
				if b := others[looked]; r.fits(v, b) && r.Allows(v, b) {
					left--
					if g := here - r.costAt(v, b); g > gain {
						bin, gain = b, g
					}
				}
			}
			r.Work += int64(looked)
			return bin, gain
		})
		if force {
			r.drain(a, members[a], func(v int32) (int32, float64) { return r.leastNormBin(v, shortlist) })
		}
	}
	r.Work += r.PassWork()
}

// leastNormBin samples other bins for v and returns the one where it adds the least norm.
func (r *Refiner) leastNormBin(v int32, samples int) (bin int32, gain float64) {
	bin, gain = -1, math.Inf(-1)
	r.Work += int64(4 * samples * r.Resources)
	for range samples {
		if b := r.FirstAllowed(v, r.Below(r.Bins())); b != r.Part[v] {
			if g := -r.normChange(v, b) * r.Between(1, 1.1); g > gain {
				bin, gain = b, g
			}
		}
	}
	return bin, gain
}

// byDistanceFrom lists the other bins that have any room, nearest to a first.
func (r *Refiner) byDistanceFrom(a int32) []int32 {
	var list []int32
	for b := range r.Bins() {
		if b != a && r.room(b) >= 0 {
			list = append(list, b)
		}
	}
	slices.SortFunc(list, func(b, c int32) int {
		return cmp.Or(cmp.Compare(r.Distance(a, b), r.Distance(a, c)), cmp.Compare(r.room(c), r.room(b)))
	})
	r.Work += 8 * int64(r.Bins())
	return list
}

// exchange swaps vertices of overfull bins with random others, each time the best pair of a sample, for as
// long as that lowers the norm. It heeds no cost, and is for the last of an excess that no move removes.
func (r *Refiner) exchange() {
	const samples, mostSwaps = 256, 16
	if r.Excess() == 0 {
		return
	}
	for a, members := range graph.Buckets(r.Part, r.Bins()) {
		a := int32(a)
		for swaps := 0; swaps < mostSwaps && len(members) > 0 && r.excessOf(a) > 0 && !r.Stopped(); swaps++ {
			best, pair := 0.0, [2]int32{}
			for range samples {
				v, u := members[r.Below(int32(len(members)))], r.Below(r.Order())
				if b := r.Part[u]; r.Part[v] == a && b != a && r.Allows(v, b) && r.Allows(u, a) {
					if change := r.swapNormChange(v, u); change < best {
						best, pair = change, [2]int32{v, u}
					}
				}
			}
			r.Work += int64(2 * samples * r.Resources)
			if best == 0 {
				break
			}
			r.move(pair[0], r.Part[pair[1]])
			r.move(pair[1], a)
		}
	}
}

// swapNormChange is how the square of the norm grows if two vertices trade bins.
func (r *Refiner) swapNormChange(v, u int32) (change float64) {
	for i, x := range r.LoadOf(v) {
		change += r.shiftNormChange(r.Part[v], r.Part[u], i, x-r.LoadOf(u)[i])
	}
	return change
}
