package random_test

import (
	"testing"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/solve/random"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestFindsAPlanWheneverThereIsOne(t *testing.T) {
	for seed := range testkit.Count(300) {
		c := testkit.Tiny(seed)
		best, _ := testkit.BruteForce(c.Instance(t))
		if plan := solvetest.Run(t, random.Solve, c.Instance(t), model.Options{Effort: 3}).Plan(); plan.Status.Usable() != (best != nil) {
			t.Fatalf("seed %d: %s, but the best plan is %v\n%v", seed, plan.Status, best, c)
		}
	}
}

func TestSeedDecidesThePlan(t *testing.T) {
	problem, err := generate.Trees(10, 1)
	if err != nil {
		t.Fatal(err)
	}
	cost := func(seed uint64) float64 {
		return solvetest.Run(t, random.Solve, testkit.Case{Problem: problem}.Instance(t), model.Options{Seed: seed}).Plan().Cost
	}
	if first, again, other := cost(1), cost(1), cost(2); first != again || first == other {
		t.Errorf("seeds 1, 1 and 2 cost %v, %v and %v", first, again, other)
	}
}
