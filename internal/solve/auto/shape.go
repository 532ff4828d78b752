package auto

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/columns"
)

// shape tells what can be made of the bound's prices.
type shape int

const (
	other shape = iota
	// provable is small enough for branching to close the gap.
	provable
	// smallQueries are many, and compete for capacity alone.
	smallQueries
	// largeTrees is what the relaxation is tightest on.
	largeTrees
)

// shapeOf goes by the instance's size in choices, which are pairs of a replica and a node.
func shapeOf(run *solve.Run) shape {
	const (
		smallReplicas, smallChoices = 250, 5000
		meshedReplicas              = 14
		mostChoices                 = 200_000
	)
	in, choices := run.Instance, 0
	for i := range in.Operators {
		choices += in.Operators[i].Replicas.Len() * len(in.Operators[i].Domain.Nodes)
	}
	switch {
	case bound.Meshed(in) && in.Replicas() > meshedReplicas:
		return other
	case in.Replicas() <= smallReplicas && choices <= smallChoices:
		return provable
	case columns.Suits(in) && len(in.Streams) > 0 && pricesSettle(run, choices):
		return smallQueries
	case choices <= mostChoices && plainTrees(in) && pricesSettle(run, 3*choices/2):
		return largeTrees
	case len(in.Streams) == 0 && in.Features().Has(instance.Sharing|instance.FixedCosts) && choices <= smallChoices:
		return provable
	}
	return other
}

// pricesSettle reports whether a run is long enough for the bound to find each node's
// prices. Columns and dives are no better than those.
func pricesSettle(run *solve.Run, choices int) bool {
	const choicesPerEffort = 200
	return choices/choicesPerEffort <= effortLeft(run) && !bound.Pooled(run.Instance)
}

// plainTrees reports whether an instance has a large query, and nothing that the
// relaxation leaves out of one.
func plainTrees(in *instance.Instance) bool {
	leftOut := instance.Parallelism | instance.LatencyLimits | instance.GroupRules | instance.OverRules | instance.Sharing | instance.FixedCosts
	return !in.Features().Has(leftOut) && len(in.Streams) < len(in.Operators) &&
		slices.ContainsFunc(in.Queries, func(q instance.Query) bool { return q.Streams.Len() > bound.SmallQuery })
}

// branchShare returns the share of a run that a provable instance's branching may take.
func branchShare(run *solve.Run) float64 {
	const (
		share = 0.3
		// On a tiny problem the search needs little of a deadline's time.
		tinyReplicas, tinyShare = 60, 0.9
		// A proof for a toy problem is worth a wait too short to notice: this many times
		// the effort, up to toyEffort.
		toyReplicas, toyShare, toyEffort = 30, 5, 100
	)
	switch replicas := run.Instance.Replicas(); {
	case run.Timed() && replicas <= tinyReplicas:
		return tinyShare
	case replicas <= toyReplicas:
		return max(share, min(toyShare, toyEffort/float64(run.Options.Effort)))
	}
	return share
}
