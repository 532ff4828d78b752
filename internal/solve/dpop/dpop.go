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

// Solve is a solve.Method. Options.Memory and Options.Work bound it, not Effort;
// past them it fails with a *dcop.TooLargeError. Its proofs hold for the
// instance with each term rounded to a factor.Unit.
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
	if r.Assignment != nil {
		a := f.Assignment(r.Assignment)
		if !run.Instance.Evaluate(a).Feasible() {
			return errors.New("dpop: the plan meets the limits as they were encoded, but not as they are")
		}
		run.Offer(a)
	}
	switch _, best := run.Best(); r.Bound {
	case dcop.Forbidden:
		run.Raise(math.Inf(1))
	case r.Cost:
		run.Raise(best)
	default:
		run.Raise(factor.Amount(r.Bound))
	}
	return nil
}
