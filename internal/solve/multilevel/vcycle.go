package multilevel

import (
	"slices"

	"github.com/berth-placement/berth/internal/solve/multilevel/coarsen"
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
	"github.com/berth-placement/berth/internal/solve/multilevel/refine"
)

// vCyclePerBin is the vertices at which a cycle stops coarsening. It needs no freedom to find a first solution.
const vCyclePerBin = 8

// vCycle returns part after one more pass through the levels, in which no edge is contracted that it or
// the donor cuts. Coarse moves can then adopt whole stretches of the donor's boundaries. The donor may be
// nil.
func vCycle(j *job.Job, p graph.Problem, part, donor []int32, opts refine.Options) []int32 {
	colour := make([]int64, len(part))
	for v, b := range part {
		colour[v] = int64(b)
		if donor != nil {
			colour[v] |= int64(donor[v]) << 32
		}
	}
	levels := coarsen.Levels(j, p, vCyclePerBin*p.Bins(), coarsen.AnyStyle(j), colour)
	part = slices.Clone(part)
	for _, l := range levels[1:] {
		part = coarsen.Lift(l, part)
	}
	return refine.New(j, p).Uncoarsen(levels, part, opts)
}

// refineFinest returns part refined on the finest level only.
func refineFinest(j *job.Job, p graph.Problem, part []int32, opts refine.Options) []int32 {
	return refine.New(j, p).Uncoarsen([]coarsen.Level{{Graph: p.Graph}}, slices.Clone(part), opts)
}

// combine returns the better of two solutions, improved with what the other has to offer.
func combine(j *job.Job, p graph.Problem, a, b graph.Solution) graph.Solution {
	if b.Better(a.Score) {
		a, b = b, a
	}
	if child := graph.Evaluate(j, p, vCycle(j, p, a.Part, b.Part, refine.Options{})); !a.Better(child.Score) {
		return child
	}
	return a
}
