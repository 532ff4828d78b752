package anneal

import (
	"math"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/random"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func anneal(t *testing.T, in *instance.Instance, options model.Options, start instance.Assignment) (instance.Assignment, float64) {
	ctx, run := solve.Start(t.Context(), in, options)
	defer run.Stop()
	if start != nil {
		run.Offer(start)
	}
	if err := Solve(ctx, run); err != nil {
		t.Fatal(err)
	}
	return run.Best()
}

func trees(t *testing.T, nodes int) *instance.Instance {
	problem, err := generate.Trees(nodes, 1)
	if err != nil {
		t.Fatal(err)
	}
	return testkit.Case{Problem: problem}.Instance(t)
}

func TestMostlyMatchesBruteForce(t *testing.T) {
	cases, missed := testkit.Count(100), 0
	for seed := range cases {
		in := testkit.Tiny(seed).Instance(t)
		best, want := testkit.BruteForce(in)
		found, got := anneal(t, in, model.Options{Effort: 10}, nil)
		if (found == nil) != (best == nil) {
			t.Fatalf("seed %d: found %v, but the best plan is %v", seed, found, best)
		}
		if best != nil && !testkit.Close(got, want) {
			missed++
		}
	}
	if missed > cases/20 {
		t.Errorf("missed %d optima of %d", missed, cases)
	}
}

func TestSchedulesWorkAsOneTwoTen(t *testing.T) {
	in := trees(t, 2)
	for name, want := range map[model.Schedule]float64{model.Fast: 1, "": 0.5, model.Medium: 0.5, model.Slow: 0.1} {
		_, run := solve.Start(t.Context(), in, model.Options{Effort: 2, Schedule: name})
		w := random.NewWalk(in, run.Random(0))
		progress := schedule(run, w)
		w.Work += random.WorkPerEffort
		if got := progress(); math.Abs(got-want) > 1e-12 {
			t.Errorf("%q is %v done, want %v", name, got, want)
		}
		run.Stop()
	}
}

func TestMoreWorkGivesCheaperPlans(t *testing.T) {
	in := trees(t, 20)
	start, fast := anneal(t, in, model.Options{Effort: 4, Schedule: model.Fast}, nil)
	_, slow := anneal(t, in, model.Options{Effort: 10, Schedule: model.Slow}, nil)
	_, chained := anneal(t, in, model.Options{Effort: 10}, start)
	if slow >= fast || chained >= fast {
		t.Errorf("fast costs %v, slow %v, and fast then medium %v", fast, slow, chained)
	}
}

func TestDeadlineEndsASlowSchedule(t *testing.T) {
	options := model.Options{Effort: 1 << 30, Schedule: model.Slow, Time: 20 * time.Millisecond}
	if found, _ := anneal(t, trees(t, 10), options, nil); found == nil {
		t.Error("no plan")
	}
}

func TestNoMoveIsMadeOnceTimeIsUp(t *testing.T) {
	ctx, run := solve.Start(t.Context(), trees(t, 10), model.Options{})
	a := annealer{Walk: random.NewWalk(run.Instance, run.Random(0))}
	a.Scatter()
	a.Score()
	run.Stop()
	before := a.Work
	a.meanRise(ctx)
	if a.round(ctx, 1); a.Work-before > 100 {
		t.Errorf("%d more work", a.Work-before)
	}
}
