// Package highs solves an instance exactly by running the HiGHS program on the mixed-integer
// program of package milp. What HiGHS proves holds for that program, so it counts only once the
// program is seen to cost a plan as the evaluator does.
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
	// HiGHS's figure for a plan may differ from the evaluator's by agreement times the plan's
	// costs and utilities, plus roundoff times the largest cost in the program.
	agreement, roundoff = 1e-6, 1e-12
	// recostTime limits the solve that costs one plan. It may come after the deadline.
	recostTime = time.Second
)

// Support is that of the encoding.
var Support = milp.Support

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
	return newEncoding(p).solve(ctx, run)
}

// encoding is a program whose costs are divided by unit. largest is the greatest before that.
type encoding struct {
	*milp.Program
	unit, largest float64
}

// newEncoding divides the costs by a power of two. HiGHS's tolerances are absolute, so costs near
// 1e-7 would all look the same to it, and it takes 1e20 for infinite.
func newEncoding(encoded *milp.Program) *encoding {
	p := &encoding{Program: encoded}
	for _, c := range p.Columns {
		p.largest = max(p.largest, math.Abs(c.Cost))
	}
	const least, most = 10, 40 // binary exponents of the largest cost
	_, exponent := math.Frexp(p.largest)
	p.unit = math.Ldexp(1, max(exponent-min(max(exponent, least), most), -1000))
	p.Offset /= p.unit
	for j := range p.Columns {
		p.Columns[j].Cost /= p.unit
	}
	return p
}

func (p *encoding) solve(ctx context.Context, run *solve.Run) error {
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
		if result.Values != nil {
			a := p.Assignment(result.Values)
			if result.Status == lp.Optimal && !run.Instance.Evaluate(a).Feasible() {
				p.Exclude(a)
				continue
			}
			run.Offer(a)
		}
		return p.raise(ctx, run, result)
	}
	return fmt.Errorf("%w: %d plans from highs each broke a limit by less than its tolerance", lp.ErrNumerical, attempts)
}

// raise gives the run the bound of a result, if the program costs the best plan as the evaluator does.
func (p *encoding) raise(ctx context.Context, run *solve.Run, result program.Result) error {
	bound := result.Bound * p.unit
	if result.Status == lp.Infeasible {
		bound = math.Inf(1)
	}
	best, cost := run.Best()
	if best == nil || math.IsInf(bound, -1) {
		run.Raise(bound)
		return nil
	}
	terms := run.Instance.Evaluate(best).Breakdown
	slack := agreement*(math.Abs(cost)+math.Abs(terms.Operators)+math.Abs(terms.Utilities)) + roundoff*p.largest
	agrees := func(r program.Result) bool { return r.Values != nil && math.Abs(r.Objective*p.unit-cost) <= slack }
	if !agrees(result) {
		// An unfinished solution may pay more than its plan needs, or be of another plan.
		recosted, err := p.recost(ctx, best)
		if err != nil || recosted.Status == lp.Unsolved {
			return err
		}
		if !agrees(recosted) {
			return fmt.Errorf("%w: highs gives %v (%v) for a plan that costs %v", lp.ErrNumerical, recosted.Objective*p.unit, recosted.Status, cost)
		}
	}
	if bound > cost+slack {
		return fmt.Errorf("%w: highs gives the bound %v, yet a plan costs %v", lp.ErrNumerical, bound, cost)
	}
	if bound > cost || result.Status == lp.Optimal && run.Options.Gap == 0 && agrees(result) {
		bound = cost
	}
	run.Raise(bound)
	return nil
}

// recost solves the program with its choices fixed to those of a plan.
func (p *encoding) recost(ctx context.Context, plan instance.Assignment) (program.Result, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recostTime)
	defer cancel()
	for j, value := range p.Values(plan) {
		p.Columns[j].Lower, p.Columns[j].Upper = value, value
	}
	return program.Solve(ctx, &p.Problem, program.Options{Tolerance: tolerance})
}
