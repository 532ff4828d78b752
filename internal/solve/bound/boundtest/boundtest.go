// Package boundtest serves the tests of methods that start from a bound's prices. It is
// apart from solvetest, which the tests of bound import.
package boundtest

import (
	"context"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
)

// Priced returns a method that proves a bound, and then hands its presolve to next.
func Priced(next func(context.Context, *solve.Run, *bound.Presolve)) solve.Method {
	return func(ctx context.Context, run *solve.Run) error {
		presolve, err := bound.NewPresolve(ctx, run.Instance)
		if err == nil {
			bound.Prove(ctx, run, presolve)
			next(ctx, run, presolve)
		}
		return err
	}
}
