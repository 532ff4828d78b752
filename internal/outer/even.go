package outer

import (
	"context"
	"math"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/rebalance"
	"github.com/berth-placement/berth/model"
)

const (
	// The pass that evens the load may take evenEffortShare of the effort, and evenTimeShare of the
	// time is kept for it. It takes far less where plans of equal cost are rare.
	evenEffortShare, evenTimeShare = 0.04, 0.02
	// evenSetUp is about the time for each replica that the pass takes to start and to be checked.
	evenSetUp = 400 * time.Nanosecond
	// manyReplicas is the size from which a re-plan is a quick repair, which the pass would slow.
	manyReplicas = 5000
)

func worthEvening(in *instance.Instance, options model.Options) bool {
	if options.From != nil && in.Replicas() >= manyReplicas {
		return false
	}
	return options.Time == 0 || evenSetUp*time.Duration(in.Replicas()) < time.Duration(evenTimeShare*float64(options.Time))
}

// even returns an assignment of equal cost and no more moves, with load as even as it can find.
func even(ctx context.Context, whole budget, in *instance.Instance, a instance.Assignment, e *instance.Evaluation, seed uint64) (instance.Assignment, *instance.Evaluation) {
	if whole.late(ctx) {
		return a, e
	}
	ctx, _, release := whole.start(ctx)
	defer release()
	effort := max(1, int(evenEffortShare*float64(whole.end)))
	evened := rebalance.Even(ctx, rebalance.Task{Instance: in, Assignment: a, Evaluation: e, Effort: effort, Seed: seed})
	if evened == nil {
		return a, e
	}
	after := in.Evaluate(evened)
	peak, _ := in.Peak(e)
	peakAfter, _ := in.Peak(after)
	if !after.Feasible() || compareCosts(after.Cost, e.Cost) > 0 || after.Moves > e.Moves || !instance.Within(peakAfter, peak) ||
		len(in.Shares) > 0 && !instance.Within(in.Headroom(a, e).Factor, in.Headroom(evened, after).Factor) {
		return a, e
	}
	return evened, after
}

// compareCosts is cmp.Compare, with a difference that the order of a sum explains taken as none.
func compareCosts(a, b float64) int {
	const rounding = 1e-11
	switch margin := rounding * min(math.Abs(a), math.Abs(b)); {
	case a < b-margin:
		return -1
	case a > b+margin:
		return 1
	}
	return 0
}
