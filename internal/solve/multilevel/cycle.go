package multilevel

import "slices"

// cyclePerBin is the vertices at which a cycle stops coarsening. It needs no freedom to find a first solution.
const cyclePerBin = 8

// cycle returns part after one more pass through the levels, in which no edge is contracted that it or
// the donor cuts. Coarse moves can then adopt whole stretches of the donor's boundaries. The donor may
// be nil.
func (j *job) cycle(p problem, part, donor []int32, how recipe) []int32 {
	colour := make([]int64, len(part))
	for v, b := range part {
		if colour[v] = int64(b); donor != nil {
			colour[v] |= int64(donor[v]) << 32
		}
	}
	levels := j.coarsen(p, cyclePerBin*p.bins(), j.anyStyle(), colour)
	part = slices.Clone(part)
	for _, l := range levels[1:] {
		part = lift(l, part)
	}
	return j.newRefiner(p).uncoarsen(levels, part, how)
}

// polish returns part refined on the finest level only.
func (j *job) polish(p problem, part []int32, how recipe) []int32 {
	return j.newRefiner(p).uncoarsen([]level{{graph: p.graph}}, slices.Clone(part), how)
}

// combine returns the better of two solutions, improved with what the other has to offer.
func (j *job) combine(p problem, a, b solution) solution {
	if b.better(a.score) {
		a, b = b, a
	}
	if child := j.score(p, j.cycle(p, a.part, b.part, recipe{})); !a.better(child.score) {
		return child
	}
	return a
}
