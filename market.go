package berth

import (
	"context"
	"fmt"

	"github.com/berth-placement/berth/internal/market"
	"github.com/berth-placement/berth/model"
)

// Market returns the plan of greatest welfare with its Settlement: what each
// tenant pays, so that none gains by misreporting. Every query needs a value.
//
// options.Solver is "dpop" (the default), "exact" or "highs". Payments need exact
// optima, so Market returns an error, and no plan, if ctx or options.Time ends
// first, or if DPOP would pass options.Memory or options.Work.
func Market(ctx context.Context, problem *model.Problem, options model.Options) (*model.Plan, error) {
	name, methods := options.Solver, market.Methods{Bound: builtIn["auto"]}
	switch name {
	case "", "auto", "dpop":
		name = "dpop"
	case "exact", "highs":
		methods.Exact = builtIn[name]
	default:
		return nil, &model.InputError{Cause: fmt.Sprintf(
			"payments are truthful only with exact optima, so a market's solver is dpop, exact or highs, not %q; for a large market add --cells N", name)}
	}
	in, err := compile(ctx, problem, options)
	if err != nil {
		return nil, err
	}
	plan, err := market.Clear(ctx, in, options, methods)
	if err != nil {
		return nil, err
	}
	plan.Solver = name
	return plan, nil
}
