package exact

import (
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func place(t *testing.T, in *instance.Instance, options model.Options) *model.Plan {
	t.Helper()
	ctx, run := solve.Start(t.Context(), in, options)
	defer run.Stop()
	if err := Solve(ctx, run); err != nil {
		t.Fatal(err)
	}
	return run.Plan()
}

func TestAgreesWithBruteForce(t *testing.T) {
	for seed := range testkit.Count(500) {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		best, optimum := testkit.BruteForce(in)
		plan := place(t, in, model.Options{Threads: 1})
		if best == nil && plan.Status != model.Infeasible || best != nil && (plan.Status != model.Optimal || !testkit.Close(plan.Cost, optimum)) {
			t.Fatalf("seed %d: %s at %v, optimum %v\n%v", seed, plan.Status, plan.Cost, optimum, c)
		}
	}
}
