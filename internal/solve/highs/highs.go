// Package highs solves an instance exactly by running the HiGHS program on its
// mixed-integer encoding.
package highs

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/berth-placement/berth/internal/encode/milp"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lp"
	program "github.com/berth-placement/berth/internal/lp/highs"
	"github.com/berth-placement/berth/internal/solve"
)

const (
	// tolerance is wider than the evaluator's, so that no plan is lost. A plan
	// that falls between the two is excluded, and the solve repeated.
	tolerance = 10 * instance.Tolerance
	attempts  = 20
	// agreement is how far, relative to the largest cost of a column, HiGHS's
	// figures may be from the evaluator's.
	agreement = 1e-6
)

// Solve is a solve.Method. Effort does not bound it: without a deadline it runs
// until it has a proof, to within Options.Gap, which is exact if 0.
func Solve(ctx context.Context, run *solve.Run) error {
	if _, err := program.Find(); err != nil {
		return err
	}
	p, err := milp.Encode(ctx, run.Instance, milp.Options{})
	if err != nil {
		return solve.UnlessEnded(ctx, err)
	}
	unit, largest := rescale(&p.Problem)
	options := program.Options{Gap: run.Options.Gap, Tolerance: tolerance, Seed: int32(run.Options.Seed)}
	if run.Timed() {
		// A little early, as HiGHS reports a fresher bound if it stops by itself.
		options.Deadline = run.Deadline.Add(-min(time.Until(run.Deadline)/20, 250*time.Millisecond))
	}
	if best, _ := run.Best(); best != nil {
		options.Start = p.Values(best)
	}
	for range attempts {
		result, err := program.Solve(ctx, &p.Problem, options)
		if err != nil {
			return err
		}
		bound := result.Bound * unit
		if result.Status == lp.Infeasible {
			bound = math.Inf(1)
		}
		if result.Values != nil {
			a := p.Assignment(result.Values)
			e := run.Instance.Evaluate(a)
			if !e.Feasible() && result.Status == lp.Optimal {
				p.Exclude(a)
				continue
			}
			run.Offer(a)
			if result.Status == lp.Optimal && options.Gap == 0 {
				if math.Abs(result.Objective*unit-e.Cost) > agreement*max(largest, math.Abs(e.Cost)) {
					return fmt.Errorf("%w: highs gives %v for a plan that costs %v", lp.ErrNumerical, result.Objective*unit, e.Cost)
				}
				bound = e.Cost
			}
		}
		if _, cost := run.Best(); bound > cost+agreement*max(largest, math.Abs(cost)) {
			return fmt.Errorf("%w: highs gives the bound %v, yet a plan costs %v", lp.ErrNumerical, bound, cost)
		}
		run.Raise(bound)
		return nil
	}
	return fmt.Errorf("%w: %d plans from highs each broke a limit by a hair", lp.ErrNumerical, attempts)
}

// rescale divides the costs by a power of two, which it returns with the largest
// cost as it was. HiGHS's tolerances are absolute, so costs near 1e-7 would all
// look the same to it, and it takes 1e20 for infinite.
func rescale(p *lp.Problem) (unit, largest float64) {
	for _, c := range p.Columns {
		largest = max(largest, math.Abs(c.Cost))
	}
	const least, most = 10, 40 // binary exponents of the largest cost
	_, exponent := math.Frexp(largest)
	unit = math.Ldexp(1, max(exponent-min(max(exponent, least), most), -1000))
	p.Offset /= unit
	for j := range p.Columns {
		p.Columns[j].Cost /= unit
	}
	return unit, largest
}
