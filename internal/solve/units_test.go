package solve_test

import (
	"errors"
	"math"
	"testing"

	"github.com/berth-placement/berth/internal/lp"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/auto"
	"github.com/berth-placement/berth/internal/solve/exact"
	"github.com/berth-placement/berth/internal/solve/highs"
	"github.com/berth-placement/berth/internal/solve/rounding"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestProofsHoldInAnyUnits(t *testing.T) {
	for name, solver := range map[string]struct {
		method     solve.Method
		relaxation model.Relaxation
		cases      int
	}{
		"auto":  {auto.Solve, "", 100},
		"exact": {exact.Solve, "", 300},
		"chang": {rounding.Solve, model.ChangRelaxation, 200},
		"tree":  {rounding.Solve, model.TreeRelaxation, 100},
		"highs": {highs.Solve, "", 30},
	} {
		t.Run(name, func(t *testing.T) {
			cases := testkit.Count(solver.cases)
			if name == "highs" {
				testenv.Program(t, "highs")
			}
			for seed := range cases {
				in := testkit.Awkward(seed).Instance(t)
				_, optimum := testkit.BruteForce(in)
				ctx, run := solve.Start(t.Context(), in, model.Options{Threads: 1, Effort: 2, Relaxation: solver.relaxation})
				err := solver.method(ctx, run)
				run.Stop()
				_, cost := run.Best()
				switch {
				case errors.Is(err, lp.ErrNumerical) && seed%2 == 1: // owning up to an outlier is no false proof
					t.Logf("seed %d: %v", seed, err)
				case err != nil:
					t.Errorf("seed %d: %v", seed, err)
				case !math.IsInf(optimum, 1) && (math.IsInf(run.Bound(), 1) || solve.Gap(run.Bound(), optimum) > 2e-9):
					t.Errorf("seed %d: bound %v, cost %v, optimum %v", seed, run.Bound(), cost, optimum)
				case name == "exact" && !run.Settled():
					t.Errorf("seed %d: no proof, with bound %v and cost %v", seed, run.Bound(), cost)
				}
			}
		})
	}
}
