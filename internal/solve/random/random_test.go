package random_test

import (
	"testing"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/random"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func place(t *testing.T, c testkit.Case, options model.Options) *model.Plan {
	ctx, run := solve.Start(t.Context(), c.Instance(t), options)
	defer run.Stop()
	if err := random.Solve(ctx, run); err != nil {
		t.Fatal(err)
	}
	return run.Plan()
}

func TestFindsAPlanWheneverThereIsOne(t *testing.T) {
	for seed := range testkit.Count(300) {
		c := testkit.Tiny(seed)
		best, _ := testkit.BruteForce(c.Instance(t))
		if plan := place(t, c, model.Options{Effort: 3}); plan.Status.Usable() != (best != nil) {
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
		return place(t, testkit.Case{Problem: problem}, model.Options{Seed: seed}).Cost
	}
	if first, again, other := cost(1), cost(1), cost(2); first != again || first == other {
		t.Errorf("seeds 1, 1 and 2 cost %v, %v and %v", first, again, other)
	}
}
