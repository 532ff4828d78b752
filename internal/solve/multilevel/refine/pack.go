package refine

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
)

// Pack is the last resort when a solution does not fit, or time ran out before it did. Restricted and
// large vertices go first. Each stays in its bin if there is still room, and otherwise takes the next
// bin that has some.
func Pack(p graph.Problem, old []int32) []int32 {
	r := Refiner{Problem: p, used: make([]float64, len(p.Capacity)), limit: p.Capacity}
	size, order := graph.RelativeSizes(p.Graph), graph.UpTo(p.Order())
	slices.SortFunc(order, func(u, v int32) int {
		return cmp.Or(cmp.Compare(min(p.DomainOf(v), 1), min(p.DomainOf(u), 1)), cmp.Compare(size[v], size[u]), cmp.Compare(u, v))
	})
	part := slices.Clone(old)
	spill := graph.UpTo(p.Bins()) // by bin, where its last vertex without room went
	for _, v := range order {
		start := part[v]
		b := start
		if !r.fits(v, b) {
			b = spill[start]
		}
		for range p.Bins() {
			if r.fits(v, b) && p.Allows(v, b) {
				part[v] = b
				break
			}
			b = (b + 1) % p.Bins()
		}
		if part[v] != start {
			spill[start] = part[v]
		}
		graph.AddTo(r.used[int(part[v])*p.Resources:], p.LoadOf(v))
	}
	return part
}
