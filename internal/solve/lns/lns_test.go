package lns

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestThreadsDoNotChangeThePlacement(t *testing.T) {
	placed := 0
	for seed := range 24 {
		shape := testkit.Shape{Nodes: 10 + 4*seed, Queries: 60, Replicas: 40 + 20*seed, Parallelism: 16, Valued: true}
		in := testkit.Random(seed, shape).Instance(t)
		one, _ := solvetest.Run(t, improve, in, model.Options{Effort: 15, Threads: 1}).Best()
		three, _ := solvetest.Run(t, improve, in, model.Options{Effort: 15, Threads: 3}).Best()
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

func TestWorkersBuildALongQueueAlikeAtAnyThreads(t *testing.T) {
	problem, planted := solvetest.Edge(t, 6000, generate.DefaultEdge.Load)
	in := testkit.Case{Problem: problem}.Instance(t)
	reference, err := in.Assignment(planted)
	if err != nil {
		t.Fatal(err)
	}
	one, cost := solvetest.Run(t, improve, in, model.Options{Effort: 10, Threads: 1}).Best()
	three, _ := solvetest.Run(t, improve, in, model.Options{Effort: 10, Threads: 3}).Best()
	if limit := 0.9 * in.Evaluate(reference).Cost; cost > limit || !slices.Equal(one, three) {
		t.Errorf("the cost is %v, want at most %v; the placements are equal: %v", cost, limit, slices.Equal(one, three))
	}
}

// The test is for the race detector as much as for the plan.
func TestWorkersShareTheRoundsOfATimedRun(t *testing.T) {
	run := solvetest.Run(t, improve, solvetest.Trees(t, 40, 1), model.Options{Time: 150 * time.Millisecond, Threads: 3})
	if plan := run.Plan(); !plan.Status.Usable() {
		t.Errorf("the plan is %s: %v", plan.Status, plan.Causes)
	}
}

func improve(ctx context.Context, run *solve.Run) error { return Improve(ctx, run, nil) }
