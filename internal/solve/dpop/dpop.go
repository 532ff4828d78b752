// Package dpop solves an instance by DPOP on its encoding as a DCOP.
package dpop

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/solve"
)

// Support is that of the encoding.
var Support = factor.Support

// Solve is a solve.Method. Options.Memory and Options.Work bound it, not Effort;
// past them it fails with a *dcop.TooLargeError.
func Solve(ctx context.Context, run *solve.Run) error {
	f, err := factor.Encode(ctx, run.Instance, factor.Options{Encoding: run.Options.Encoding, Memory: run.Options.Memory})
	if _, large := errors.AsType[*dcop.TooLargeError](err); large {
		return fmt.Errorf("%w; raise --memory, or try --solver auto", err)
	} else if err != nil {
		return solve.UnlessEnded(ctx, err)
	}
	options := dcop.OptionsOf(run.Options)
	options.Order.Candidates = [][]int{f.Order}
	r, err := dcop.Solve(ctx, f.Problem, options)
	if _, large := errors.AsType[*dcop.TooLargeError](err); large {
		return fmt.Errorf("%w, or --solver auto", dcop.Advise(err))
	} else if err != nil {
		return solve.UnlessEnded(ctx, err)
	}
	run.SetStats(r.Stats.Report(r.Variant))
	bound := f.Scale.Amount(r.Bound) - f.Slack()
	if r.Bound == dcop.Forbidden {
		bound = math.Inf(1)
	} else if !f.Rounding.Negative {
		bound = max(bound, 0)
	}
	if r.Assignment != nil {
		a := f.Assignment(r.Assignment)
		run.Offer(a)
		if e := run.Instance.Evaluate(a); Support.Models(run.Instance) {
			// The encoding proves nothing of an instance that the evaluator costs otherwise.
			noise := sumError * (math.Abs(e.Cost) + f.Rounding.Largest)
			if encoded := f.Scale.Amount(r.Cost); !e.Feasible() || math.Abs(encoded-e.Cost) > f.Slack()+noise {
				return fmt.Errorf("internal error: dpop's plan costs %v as encoded, but %v with %d limits broken as evaluated", encoded, e.Cost, len(e.Violations))
			}
			if r.Bound == r.Cost && f.Slack() == 0 {
				bound = e.Cost
			}
		}
	}
	run.Raise(bound)
	return nil
}

// sumError is more than the relative error of the evaluator's sums in floating point.
const sumError = 1e-10
