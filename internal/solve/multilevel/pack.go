package multilevel

import (
	"cmp"
	"slices"
)

// pack is the last resort when a solution does not fit, or time ran out before it did. Restricted and
// large vertices go first. Each stays in its bin if there is still room, and otherwise takes the next
// bin that has some.
func (p problem) pack(start []int32) []int32 {
	r := refiner{problem: p, used: make([]float64, len(p.capacity)), limit: p.capacity}
	size, order := relativeSizes(p.graph), upTo(p.order())
	slices.SortFunc(order, func(u, v int32) int {
		return cmp.Or(cmp.Compare(min(p.domainOf(v), 1), min(p.domainOf(u), 1)), cmp.Compare(size[v], size[u]), cmp.Compare(u, v))
	})
	part := slices.Clone(start)
	spill := upTo(p.bins()) // by bin, where its last vertex without room went
	for _, v := range order {
		home := part[v]
		b := home
		if !r.fits(v, b) {
			b = spill[home]
		}
		for range p.bins() {
			if r.fits(v, b) && p.allows(v, b) {
				part[v] = b
				break
			}
			b = (b + 1) % p.bins()
		}
		if part[v] != home {
			spill[home] = part[v]
		}
		addTo(r.used[int(part[v])*p.resources:], p.loadOf(v))
	}
	return part
}
