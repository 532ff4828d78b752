package anneal

import (
	"math"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/random"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestMostlyMatchesBruteForce(t *testing.T) {
	cases, missed := testkit.Count(100), 0
	for seed := range cases {
		in := testkit.Tiny(seed).Instance(t)
		best, want := testkit.BruteForce(in)
		found, got := solvetest.Run(t, Solve, in, model.Options{Effort: 10}).Best()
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
	in := solvetest.Trees(t, 2, 1)
	for name, want := range map[model.Schedule]float64{model.FastSchedule: 1, "": 0.5, model.MediumSchedule: 0.5, model.SlowSchedule: 0.1} {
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
	in := solvetest.Trees(t, 20, 1)
	start, fast := solvetest.Run(t, Solve, in, model.Options{Effort: 4, Schedule: model.FastSchedule}).Best()
	_, slow := solvetest.Run(t, Solve, in, model.Options{Effort: 10, Schedule: model.SlowSchedule}).Best()
	_, chained := solvetest.Run(t, Solve, in, model.Options{Effort: 10}, start).Best()
	if slow >= fast || chained >= fast {
		t.Errorf("fast costs %v, slow %v, and fast then medium %v", fast, slow, chained)
	}
}

func TestDeadlineEndsASlowSchedule(t *testing.T) {
	options := model.Options{Effort: 1 << 30, Schedule: model.SlowSchedule, Time: 20 * time.Millisecond}
	if found, _ := solvetest.Run(t, Solve, solvetest.Trees(t, 10, 1), options).Best(); found == nil {
		t.Error("no plan")
	}
}

func TestNoMoveIsMadeOnceTimeIsUp(t *testing.T) {
	ctx, run := solve.Start(t.Context(), solvetest.Trees(t, 10, 1), model.Options{})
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
