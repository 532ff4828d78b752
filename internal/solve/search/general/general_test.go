package general

import (
	"context"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func best(t *testing.T, in *instance.Instance, options model.Options) instance.Assignment {
	t.Helper()
	ctx, run := solve.Start(context.Background(), in, options)
	defer run.Stop()
	if err := Solve(ctx, run); err != nil {
		t.Fatal(err)
	}
	placement, _ := run.Best()
	return placement
}

func TestThreadsDoNotChangeThePlacement(t *testing.T) {
	placed := 0
	for seed := range 24 {
		shape := testkit.Shape{Nodes: 10 + 4*seed, Queries: 60, Replicas: 40 + 20*seed, Parallelism: 16, Valued: true}
		in := testkit.Random(seed, shape).Instance(t)
		one := best(t, in, model.Options{Effort: 15, Threads: 1})
		three := best(t, in, model.Options{Effort: 15, Threads: 3})
		if !slices.Equal(one, three) {
			t.Errorf("seed %d: one thread and three place differently", seed)
		}
		if one != nil {
			placed++
		}
	}
	if placed < 24 {
		t.Errorf("%d of 24 problems got a plan, though rejecting every query is one", placed)
	}
}
