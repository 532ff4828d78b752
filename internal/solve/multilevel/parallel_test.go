package multilevel

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/testkit"
)

// eachLargeProblem runs a check on random problems that are large enough to be split among threads.
func eachLargeProblem(t *testing.T, check func(j *job, p problem)) {
	for seed := range testkit.Count(4) {
		c := motley(seed, 120, 100, 32)
		shuffleOperators(c.Problem)
		j := &job{crew: newCrew(3), width: 3, seed: uint64(seed)}
		if check(j, compiled(c.Instance(t)).problem); t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func TestRenumberingAndCoarseningByBlocksKeepScores(t *testing.T) {
	eachLargeProblem(t, func(j *job, p problem) {
		near := j.renumber(p)
		if !p.scattered() || near.scattered() {
			t.Errorf("scattered before: %v, after: %v", p.scattered(), near.scattered())
		}
		levels := j.coarsen(problem{near.graph, p.target}, 500, j.anyStyle(), nil)
		coarsest := problem{levels[len(levels)-1].graph, p.target}
		if coarsest.order() > p.order()/4 {
			t.Errorf("%d vertices are left", coarsest.order())
		}
		want := coarsest.evaluate(randomPart(j, coarsest))
		part := want.part
		for _, l := range slices.Backward(levels) {
			part = l.project(part)
		}
		wantClose(t, "the cost", p.evaluate(near.project(part)).cost, want.cost)
	})
}

func TestTeamsKeepTheRunningSums(t *testing.T) {
	eachLargeProblem(t, func(j *job, p problem) {
		r := j.newRefiner(p)
		r.attach(p.graph, randomPart(j, p), 0)
		before := p.evaluate(r.part).cost
		r.anneal(cooling{warm, cold, 10 * p.extent()})
		r.descend(2 * p.extent())
		if after := p.evaluate(r.part).cost; len(r.workers) != 3 || after >= before {
			t.Errorf("%d workers took the cost from %v to %v", len(r.workers), before, after)
		}
		fresh := j.newRefiner(p)
		fresh.attach(p.graph, r.part, 0)
		if !slices.Equal(r.ties, fresh.ties) || !slices.Equal(r.edge, fresh.edge) {
			t.Error("the running sums differ from fresh ones")
		}
		for at, used := range fresh.used {
			wantClose(t, "a load", r.used[at], used)
		}
	})
}

func TestNestedJobsKeepToTheirThreads(t *testing.T) {
	const threads = 3
	var running, done atomic.Int32
	j := &job{crew: newCrew(threads), width: threads}
	j.each(5, func(j *job, _ int) {
		j.each(7, func(j *job, _ int) {
			if n := running.Add(1); n > threads {
				t.Errorf("%d tasks run at once", n)
			}
			time.Sleep(100 * time.Microsecond)
			running.Add(-1)
			done.Add(1)
			j.work++
		})
	})
	if done.Load() != 35 || j.work != 35 {
		t.Errorf("%d tasks ran, and counted %d", done.Load(), j.work)
	}
}
