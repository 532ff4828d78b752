package watch

import (
	"context"
	"math"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/model"
)

// Replan returns the best plan if its moves save more than a share of the cost,
// or are needed. Otherwise it returns the best in which no replica chooses to move.
func Replan(ctx context.Context, problem *model.Problem, options model.Options, minSaving float64) (*model.Plan, error) {
	best, err := berth.Place(ctx, problem, options)
	if err != nil || options.From == nil {
		return best, err
	}
	// The problem is valid by now, so an error means that the old plan names something that is gone.
	kept, err := berth.Check(ctx, problem, options.From, model.Options{From: options.From})
	fits := err == nil && kept.Status.Usable()
	if !fits || len(kept.Rejected)+len(kept.Dropped) > 0 {
		extended := best
		if len(best.Moves) > 0 {
			options.Solver, options.MaxMoves = "", new(0)
			if extended, err = berth.Place(ctx, problem, options); err != nil {
				return nil, err
			}
		}
		if !fits || saves(extended, kept, 0) {
			kept = extended
		}
	}
	if best.Status.Usable() && !kept.Status.Usable() || saves(best, kept, minSaving) {
		return best, nil
	}
	return kept, nil
}

// saves reports whether a plan is usable, and cheaper than another by more than a share.
func saves(plan, other *model.Plan, share float64) bool {
	const rounding = 1e-9
	return plan.Status.Usable() && other.Cost-plan.Cost > max(share, rounding)*math.Abs(other.Cost)
}
