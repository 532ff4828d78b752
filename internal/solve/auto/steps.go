package auto

import (
	"context"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/columns"
	"github.com/berth-placement/berth/internal/solve/exact"
)

// The most that each step may take of the effort, or of one thread's time that is
// left. Each stops sooner when it stalls.
const (
	boundShare   = 0.3
	columnsShare = 0.9
	polishShare  = 0.5
	branchShare  = 0.3
	// On a tiny problem the search needs little of a deadline's time.
	tinyBranchShare = 0.9
	// A proof for a toy problem is worth a wait too short to notice: this many times
	// the effort, up to toyEffort.
	toyBranchShare, toyEffort = 5, 100
)

// step is a method with its share of a run.
type step struct {
	share  float64
	method solve.Method
}

func take(ctx context.Context, run *solve.Run, steps ...step) error {
	for _, s := range steps {
		if run.Settled() {
			break
		}
		partCtx, part, release := run.Part(ctx, s.share)
		err := s.method(partCtx, part)
		if release(); err != nil {
			return err
		}
	}
	return nil
}

// using makes a step of a function that needs a survey and cannot fail.
func using(survey *bound.Survey, share float64, do func(context.Context, *solve.Run, *bound.Survey)) step {
	return step{share, func(ctx context.Context, run *solve.Run) error {
		if ctx.Err() == nil {
			do(ctx, run, survey)
		}
		return nil
	}}
}

func proving(survey *bound.Survey) step { return using(survey, boundShare, bound.Prove) }

// followUps returns the steps that can make use of the bound's prices, by the
// instance's size in choices, which are pairs of a replica and a node.
func followUps(run *solve.Run, survey *bound.Survey) []step {
	in := run.Instance
	const (
		smallReplicas, smallChoices = 250, 5000
		tinyReplicas, toyReplicas   = 60, 30
		meshedReplicas              = 14
		mostChoices                 = 200_000
	)
	choices := 0
	for i := range in.Operators {
		choices += in.Operators[i].Replicas.Len() * len(in.Operators[i].Domain.Nodes)
	}
	if choices > mostChoices || bound.Meshed(in) && in.Replicas() > meshedReplicas {
		return nil
	}
	branching := step{branchShare, func(ctx context.Context, run *solve.Run) error { return exact.Finish(ctx, run, survey) }}
	switch {
	case in.Replicas() <= smallReplicas && choices <= smallChoices:
		if run.Timed() && in.Replicas() <= tinyReplicas {
			branching.share = tinyBranchShare
		} else if in.Replicas() <= toyReplicas {
			branching.share = max(branchShare, min(toyBranchShare, toyEffort/float64(run.Options.Effort)))
		}
		return []step{branching}
	case bound.Separable(in) && len(in.Streams) > 0:
		return []step{using(survey, columnsShare, columns.Solve)}
	case largeTrees(in):
		return []step{using(survey, polishShare, exact.Polish), branching}
	case len(in.Streams) == 0 && in.Features().Has(instance.Sharing|instance.FixedCosts) && choices <= smallChoices:
		return []step{branching}
	}
	return nil
}

// largeTrees reports whether an instance is all that the relaxation is tightest
// on: large queries that are trees, with nothing that it leaves out.
func largeTrees(in *instance.Instance) bool {
	const large = 40
	leftOut := instance.Parallelism | instance.LatencyLimits | instance.GroupRules | instance.OverRules | instance.Sharing | instance.FixedCosts
	return !in.Features().Has(leftOut) && len(in.Streams) < len(in.Operators) &&
		slices.ContainsFunc(in.Queries, func(q instance.Query) bool { return q.Streams.Len() > large })
}
