package counts

import (
	"math"

	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// fleet is an order in which to rent a pool's nodes, the best value for some mix of resources
// first. A load is covered by the first nodes in that order, and its remainder by the next or by a
// few smaller ones. So small nodes do not win just by being cheap.
type fleet struct {
	m *aggregate.Model
	// order gives the kind of each rented node. Free nodes come before them all.
	order []int32
	// capacity and rent are those of the first nodes, from none of them to all.
	capacity, rent []float64
	hasFree        bool
	// tails are the kinds that may cover a remainder.
	tails []tail
}

type tail struct {
	kind int32
	// firstAt is where the kind's first node comes in the order, or -1; left counts those not in it.
	firstAt, left int
}

// cover is the first nodes of a fleet, and some more of one kind.
type cover struct {
	first      int
	kind, more int32
	rent       float64
}

// cover returns the cheapest cover that it finds for a load, or the whole fleet if that is too small.
// With a finite slope, the last node's rent is paid in proportion to its load times the slope.
func (f *fleet) cover(load []float64, slope float64) cover {
	resources := len(load)
	first, enough := 0, len(f.order)+1
	for first < enough {
		if middle := (first + enough) / 2; aggregate.Fits(load, f.capacity[middle*resources:]) {
			enough = middle
		} else {
			first = middle + 1
		}
	}
	if first > len(f.order) || first == 0 && (f.hasFree || len(f.order) == 0) {
		first = min(first, len(f.order))
		return cover{first: first, rent: f.rent[first]}
	}
	first = max(0, first-1)
	best := cover{rent: math.Inf(1)}
	try := func(k int32, available int, suffices bool) {
		kind, nodes := &f.m.Kinds[k], 0.0
		for r, have := range f.capacity[first*resources:][:resources] {
			if load[r] > have {
				nodes = max(nodes, (load[r]-have)/kind.Capacity[r])
			}
		}
		if suffices {
			nodes = min(nodes, 1) // whatever the rounding
		}
		whole := max(1, math.Ceil(nodes))
		paid := whole
		if !math.IsInf(slope, 1) {
			paid += min(0, slope*(nodes-whole+1)-1)
		}
		if rent := f.rent[first] + paid*kind.Rent; whole <= float64(available) && rent < best.rent {
			best = cover{first, k, int32(whole), rent}
		}
	}
	try(f.order[first], 1, true)
	for _, t := range f.tails {
		if t.firstAt >= first {
			try(t.kind, len(f.m.Kinds[t.kind].Nodes), false)
		} else {
			try(t.kind, t.left, false)
		}
	}
	return best
}
