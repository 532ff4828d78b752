package watch

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/model"
)

// Replan returns the best plan if its moves save more than Options.MinSaving, or are needed.
// Otherwise it returns the best in which no replica chooses to move. berth.Place does the
// same by itself unless some operator has a move cost.
func Replan(ctx context.Context, problem *model.Problem, options model.Options) (*model.Plan, error) {
	best, err := berth.Place(ctx, problem, options)
	byCost := options.Goal == "" || options.Goal == model.CostGoal
	if err != nil || options.From == nil || !byCost || !hasMoveCost(problem) {
		return best, err
	}
	minSaving := *cmp.Or(options.MinSaving, new(model.DefaultMinSaving))
	// The problem is valid by now, so an error means that the old plan names something that is gone.
	kept, err := berth.Check(ctx, problem, options.From, model.Options{From: options.From, Scale: options.Scale, Headroom: options.Headroom})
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

func hasMoveCost(problem *model.Problem) bool {
	return slices.ContainsFunc(problem.Queries, func(query model.Query) bool {
		return slices.ContainsFunc(query.Operators, func(op model.Operator) bool { return op.MoveCost > 0 })
	})
}

// saves reports whether a plan is usable, and cheaper than another by more than a share.
func saves(plan, other *model.Plan, share float64) bool {
	const rounding = 1e-9
	return plan.Status.Usable() && other.Cost-plan.Cost > max(share, rounding)*math.Abs(other.Cost)
}
