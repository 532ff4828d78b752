package berth

import (
	"cmp"
	"context"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/market"
	"github.com/berth-placement/berth/model"
)

// Market returns the plan of greatest welfare with its Tenants: what each
// tenant pays, so that none gains by misreporting. Every query needs a value.
//
// options.Solver is berth's own "dpop", "exact" or "highs", never one of
// options.Solvers; by default, whichever suits. Payments need exact optima, so
// Market returns an error, and no plan, if ctx or options.Time ends first, or if
// the market is too wide. None is too wide with options.Market.Cells set to
// model.EachTenant.
func Market(ctx context.Context, problem *model.Problem, options model.Options) (*model.Plan, error) {
	problem, err := estimate(ctx, problem, options)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(options.Validate(), problem.Validate()); err != nil {
		return nil, err
	}
	// With cells, one tenant's replicas must not decide how many nodes another sees.
	if options.Market.Cells <= 1 {
		problem = lower.TrimCounts(problem, options.From)
	}
	in, err := instance.PrepareValid(problem, options)
	if err != nil {
		return nil, err
	}
	return market.Clear(ctx, in, options)
}
