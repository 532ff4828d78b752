package counts

import (
	"cmp"
	"math"
	"slices"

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
	// firstAt is where the kind's first node comes in the order, or the order's length.
	firstAt int
}

// newFleet orders as many nodes as cover a demand, going by some rents.
func newFleet(m *aggregate.Model, pool int32, demand []float64, rentOf func(kind int32) float64) *fleet {
	// mostCompared bounds the kinds that are compared for each node, and mostTails those for a remainder.
	const mostCompared, mostTails = 16, 6
	f := &fleet{m: m, rent: []float64{0}}
	have, left := make([]float64, m.Resources), map[int32]int{}
	var kinds []int32
	for _, k := range m.Pools[pool].Kinds {
		if kind := &m.Kinds[k]; kind.Rent == 0 {
			addScaled(have, kind.Capacity, float64(len(kind.Nodes)))
			f.hasFree = true
		} else {
			kinds, left[k] = append(kinds, k), len(kind.Nodes)
		}
	}
	f.capacity = slices.Clone(have)
	byRent := slices.SortedStableFunc(slices.Values(kinds), func(a, b int32) int { return cmp.Compare(rentOf(a), rentOf(b)) })

	// value is how much more of the demand some nodes cover in its scarcest resource, for their rent.
	value := func(have []float64, nodes ...int32) float64 {
		const tieBreak = 1e-6
		before, after, sum, rent := math.Inf(1), math.Inf(1), 0.0, 0.0
		for r, amount := range demand {
			if amount > 0 {
				more := 0.0
				for _, k := range nodes {
					more += m.Kinds[k].Capacity[r]
				}
				before, after = min(before, have[r]/amount), min(after, (have[r]+more)/amount)
				sum += min(more, max(0, amount-have[r])) / amount
			}
		}
		for _, k := range nodes {
			rent += rentOf(k)
		}
		if math.IsInf(before, 1) {
			return 1 / rent
		}
		return (after - before + tieBreak*sum) / rent
	}
	nothing := make([]float64, m.Resources)
	slices.SortStableFunc(kinds, func(a, b int32) int { return cmp.Compare(value(nothing, b), value(nothing, a)) })
	// Two kinds that lean opposite ways may be better together than any kind alone.
	pair := [2]int32{none, none}
	for i, a := range kinds[:min(len(kinds), 4*mostCompared)] {
		for _, b := range kinds[:i] {
			if pair[0] == none || value(nothing, a, b) > value(nothing, pair[:]...) {
				pair = [2]int32{b, a}
			}
		}
	}
	for len(kinds) > 0 && len(f.order) < m.In.Replicas() && (!aggregate.Fits(demand, have) || len(f.order) == 0) {
		best, most := none, 0.0
		if pair[0] != none && left[pair[0]] > 0 && left[pair[1]] > 0 {
			best, most = pair[0], value(have, pair[:]...)
		}
		for _, k := range kinds[:min(len(kinds), mostCompared)] {
			if v := value(have, k); best == none || v >= most && (v > most || best == pair[0]) {
				best, most = k, v
			}
		}
		addScaled(have, m.Kinds[best].Capacity, 1)
		f.order, f.capacity = append(f.order, best), append(f.capacity, have...)
		f.rent = append(f.rent, f.rent[len(f.rent)-1]+m.Kinds[best].Rent)
		if left[best]--; left[best] == 0 {
			i := slices.Index(kinds, best)
			copy(kinds[1:], kinds[:i])
			kinds = kinds[1:]
		}
	}
	for _, k := range byRent[:min(len(byRent), mostTails)] {
		if at := slices.Index(f.order, k); at < 0 {
			f.tails = append(f.tails, tail{k, len(f.order)})
		} else if len(byRent) > 1 {
			f.tails = append(f.tails, tail{k, at})
		}
	}
	return f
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
	try := func(k int32, available int) {
		kind, nodes := &f.m.Kinds[k], 0.0
		for r, have := range f.capacity[first*resources:][:resources] {
			if load[r] > have {
				nodes = max(nodes, (load[r]-have)/kind.Capacity[r])
			}
		}
		if available == 1 && k == f.order[first] {
			nodes = min(nodes, 1) // it is known to suffice, whatever the rounding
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
	try(f.order[first], 1)
	for _, t := range f.tails {
		if t.kind != f.order[first] && t.firstAt >= first {
			try(t.kind, len(f.m.Kinds[t.kind].Nodes))
		}
	}
	return best
}
