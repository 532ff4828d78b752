package berth

import (
	"context"
	"fmt"

	"github.com/berth-placement/berth/internal/market"
	"github.com/berth-placement/berth/model"
)

// Market returns the plan of greatest welfare with its Tenants: what each
// tenant pays, so that none gains by misreporting. Every query needs a value.
//
// options.Solver is berth's own "dpop", "exact" or "highs", never one of
// options.Solvers. The default is "dpop", but leaves the wide cells of a split
// market to "highs" if that is installed, else "exact".
// Payments need exact optima, so Market returns an error, and no plan, if ctx or
// options.Time ends first, or if DPOP would pass options.Memory or options.Work.
func Market(ctx context.Context, problem *model.Problem, options model.Options) (*model.Plan, error) {
	methods := market.Methods{Name: options.Solver, Bound: builtIn["auto"].solve}
	switch options.Solver {
	case "dpop":
	case "", "auto":
		if options.Market.Cells > 1 && options.Variant == "" && options.Encoding == "" && options.Work == 0 {
			methods.Name, methods.AgentsFirst = "highs", true
			if findHiGHS() != nil {
				methods.Name = "exact"
			}
			methods.Exact = builtIn[methods.Name].solve
		}
	case "exact", "highs":
		methods.Exact = builtIn[options.Solver].solve
	default:
		return nil, &model.InputError{Cause: fmt.Sprintf(
			"payments are truthful only with exact optima, so a market's solver is dpop, exact or highs, not %q; for a large market add --cells N", options.Solver)}
	}
	in, err := compile(ctx, problem, options)
	if err != nil {
		return nil, err
	}
	return market.Clear(ctx, in, options, methods)
}
