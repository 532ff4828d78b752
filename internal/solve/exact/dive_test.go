package exact

import (
	"math"
	"testing"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound/boundtest"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestDivesEndNearTheBound(t *testing.T) {
	run := solvetest.Run(t, boundtest.Priced(Dive), solvetest.Trees(t, 40, 1), model.Options{Effort: 100})
	if _, cost := run.Best(); solve.Gap(cost, run.Bound()) > 0.01 {
		t.Errorf("cost %v, bound %v", cost, run.Bound())
	}
}

// A dive drops options that the optimum may need.
func TestDivesProveNothingFalse(t *testing.T) {
	placed := 0
	for seed := range testkit.Count(150) {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		_, optimum := testkit.BruteForce(in)
		run := solvetest.Run(t, boundtest.Priced(Dive), in, model.Options{Effort: 1})
		if run.Bound() > optimum+1e-9 {
			t.Fatalf("seed %d: bound %v, optimum %v\n%v", seed, run.Bound(), optimum, c)
		}
		if _, cost := run.Best(); !math.IsInf(cost, 1) {
			placed++
		}
	}
	if placed == 0 {
		t.Error("no dive found a plan")
	}
}
