package auto

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/columns"
	"github.com/berth-placement/berth/internal/solve/counts"
)

// shape says which methods can make use of the bound's prices.
type shape int

const (
	other shape = iota
	// provable is small enough for branching to close the gap.
	provable
	// smallQueries are many, and compete for capacity alone.
	smallQueries
	// largeTrees are what the relaxation is tightest on, so it can be rounded to plans.
	largeTrees
)

// Sizes are in replicas, and in options: pairs of a replica and a node that it may use.
const (
	// Up to these, branching has a fair chance of a proof. Where most streams lie on cycles it
	// has none beyond smallMesh.
	smallReplicas, smallOptions, smallMesh = 250, 5000, 15
	// Beyond mostTreeOptions a dive takes longer than the search does to get as close.
	mostTreeOptions = 200_000
	// The prices need a unit of effort for so many options. Columns and dives are no better than they are.
	optionsPerEffort, treeOptionsPerEffort = 200, 133
)

// inTrees are the features that the relaxation models in a query too large to enumerate.
var inTrees = instance.Support{Exact: instance.Restrictions | instance.Prices | instance.Bandwidths | instance.MissingRoutes |
	instance.OptionalQueries | instance.OptionalOperators | instance.MoveCosts | instance.MoveLimit}

func shapeOf(run *solve.Run) shape {
	in, options := run.Instance, 0
	for i := range in.Operators {
		options += in.Operators[i].Replicas.Len() * len(in.Operators[i].Domain.Nodes)
	}
	priced := func(perEffort int) bool { return options/perEffort <= effortLeft(run) && !bound.Pooled(in) }
	large := func(q instance.Query) bool { return q.Streams.Len() > bound.SmallQuery }
	switch {
	case bound.Meshed(in) && in.Replicas() > smallMesh:
		return other
	case in.Replicas() <= smallReplicas && options <= smallOptions:
		return provable
	case len(in.Streams) > 0 && columns.Suits(in) && priced(optionsPerEffort):
		return smallQueries
	case options <= mostTreeOptions && len(in.Streams) < len(in.Operators) && inTrees.Models(in) &&
		slices.ContainsFunc(in.Queries, large) && priced(treeOptionsPerEffort):
		return largeTrees
	case len(in.Streams) == 0 && in.Features().Has(instance.Sharing|instance.FixedCosts) && options <= smallOptions:
		return provable // the knapsacks' bound is tight on these
	}
	return other
}

// countsShares returns the share of a run that package counts gets, and the share of its effort
// that the other methods get after that. They keep enough for a proof where one is likely.
func countsShares(run *solve.Run) (share, rest float64) {
	const assisting, beforeProof, leading, afterLeading = 0.25, 0.4, 0.9, 0.2
	// replicasPerEffort is about what counts need for a first plan. With less time they are left out.
	const replicasPerEffort = 100
	switch role := counts.RoleIn(run.Instance); {
	case role == counts.Unsuited || run.Timed() && effortLeft(run) < run.Instance.Replicas()/replicasPerEffort:
		return 0, 1
	case role == counts.Assists:
		return assisting, 1
	case shapeOf(run) == provable:
		return beforeProof, 1 - beforeProof
	}
	return leading, afterLeading
}

// branchShare returns the share of a run that a provable instance's branching may take.
func branchShare(run *solve.Run) float64 {
	const (
		share = 0.3
		// Up to tinyReplicas a proof is likely, and the search needs little of a deadline's time.
		tinyReplicas, timedShare = 60, 0.9
		// Up to toyReplicas branching also finds the best plans. It gets toyShare at least, or up
		// to mostShare times the effort while that is within toyEffort.
		toyReplicas, toyShare, mostShare, toyEffort = 30, 0.6, 5, 60
	)
	switch replicas := run.Instance.Replicas(); {
	case run.Timed() && replicas <= tinyReplicas:
		return timedShare
	case replicas <= toyReplicas:
		return max(toyShare, min(mostShare, toyEffort/float64(run.Options.Effort)))
	}
	return share
}
