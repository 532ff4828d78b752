// Package boundtest serves the tests of methods that start from a bound's prices. It is
// apart from solvetest, which the tests of bound import.
package boundtest

import (
	"context"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
)

// Priced returns a method that proves a bound, and then hands its survey to next.
func Priced(next func(context.Context, *solve.Run, *bound.Survey)) solve.Method {
	return func(ctx context.Context, run *solve.Run) error {
		survey, err := bound.NewSurvey(ctx, run.Instance)
		if err == nil {
			bound.Prove(ctx, run, survey)
			next(ctx, run, survey)
		}
		return err
	}
}
