package gap

import (
	"cmp"
	"math"
	"slices"
)

// firstFit returns a quick feasible placement, or nil. Jobs, the largest first,
// take the cheapest node that has room. Each time that fails, room is made dearer.
func (p *problem) firstFit() []int32 {
	order, room := make([]int, p.jobs), 0.0
	for j := range order {
		order[j] = j
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(p.size[b], p.size[a]) })
	for _, capacity := range p.capacity {
		room += capacity
	}
	basePrice := p.costSpread() * float64(p.jobs) / cmp.Or(room, 1)
	for _, markup := range []float64{0, 1.0 / 256, 1.0 / 32, 1.0 / 4, 2, 1000} {
		if at := p.fit(order, markup*basePrice); at != nil {
			return at
		}
	}
	return nil
}

// fit places jobs in order, with a markup on the price of every node's capacity.
func (p *problem) fit(order []int, markup float64) []int32 {
	at, room := make([]int32, p.jobs), slices.Clone(p.capacity)
	for _, j := range order {
		weight, low := p.weight[j*p.nodes:][:p.nodes], math.Inf(1)
		for k, w := range weight {
			if c := p.priced(j, int32(k)) + markup*w; c < low && w <= room[k] {
				low, at[j] = c, int32(k)
			}
		}
		if math.IsInf(low, 1) {
			return nil
		}
		room[at[j]] -= weight[at[j]]
	}
	return at
}
