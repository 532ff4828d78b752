package refine

import (
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/graphtest"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

func TestGainsAgreeWithFullEvaluation(t *testing.T) {
	for _, nodes := range []int{2, 6} {
		graphtest.EachProblem(t, nodes, func(j *job.Job, c *graph.Compiled, part []int32) {
			r := New(j, c.Problem)
			r.SetLevel(c.Graph, part, 0)
			for _, v := range slices.Clone(r.boundary()) {
				a, b := part[v], r.binAcross(v, 0)
				if a == b {
					continue
				}
				r.sumLinks(v)
				gains := map[string]float64{
					"the k-way gain":      r.gainAt(v, r.links[1]),
					"the annealer's gain": r.trafficGain(v, a, b) + r.UnaryCost(v, a) - r.UnaryCost(v, b),
				}
				if nodes == 2 {
					gains["the two-way gain"] = r.bisector().gain(v)
				}
				before := c.Evaluate(part)
				excess := r.excessChange(v, a, -1) + r.excessChange(v, b, 1)
				r.move(v, b)
				after := c.Evaluate(part)
				for what, gain := range gains {
					graphtest.WantClose(t, what, gain, before.Cost-after.Cost)
				}
				graphtest.WantClose(t, "the change in excess", excess, after.Excess-before.Excess)
			}
			fresh := New(j, c.Problem)
			fresh.SetLevel(c.Graph, part, 0)
			if !slices.Equal(r.degrees, fresh.degrees) || !slices.Equal(r.onBoundary, fresh.onBoundary) {
				t.Error("the running sums differ from fresh ones")
			}
		})
	}
}

func TestLocalSearchGainsWhatItClaims(t *testing.T) {
	graphtest.EachProblem(t, 6, func(j *job.Job, c *graph.Compiled, part []int32) {
		r, before := New(j, c.Problem), c.Evaluate(part)
		r.SetLevel(c.Graph, part, 0)
		gain := r.localSearches(r.candidates(), 1<<20)
		after := c.Evaluate(part)
		graphtest.WantClose(t, "the gain", gain, before.Cost-after.Cost)
		if gain <= 0 || after.Excess > before.Excess+graph.Tolerance {
			t.Errorf("a random solution went from %v to %v", before.Score, after.Score)
		}
	})
}

func TestSearchesDoNotAllocate(t *testing.T) {
	p := graphtest.CompileAlone(graphtest.InstanceOf(t, graphtest.Mesh(30, 30, 6, 160))).Problem
	j := job.New(1, 1, 0)
	r := New(j, p)
	r.SetLevel(p.Graph, graphtest.RandomPart(j, p), 0)
	a := annealer{Refiner: r, penalty: make([]float64, 6), over: make([]bool, 6), floor: make([]float64, 6)}
	r.localSearches(r.candidates(), 1<<20)
	if n := testing.AllocsPerRun(10, func() { a.sweep(1); r.localSearches(r.candidates(), 1<<20) }); n > 0 {
		t.Errorf("%v allocations a run", n)
	}
}

func TestFlowsGainWhatTheyClaim(t *testing.T) {
	total := 0.0
	for _, nodes := range []int{2, 5} {
		graphtest.EachProblem(t, nodes, func(j *job.Job, c *graph.Compiled, part []int32) {
			r, before := New(j, c.Problem), c.Evaluate(part)
			r.SetLevel(c.Graph, part, 0)
			gain := r.refineByFlows(1 << 30)
			after := c.Evaluate(part)
			graphtest.WantClose(t, "the gain", gain, before.Cost-after.Cost)
			total += gain
			if gain < 0 || after.Excess > before.Excess+graph.Tolerance {
				t.Errorf("a random solution went from %v to %v", before.Score, after.Score)
			}
		})
	}
	if total == 0 {
		t.Error("no border was ever recut")
	}
}

func TestFlowsStraightenABorder(t *testing.T) {
	p := graphtest.CompileAlone(graphtest.InstanceOf(t, graphtest.Mesh(40, 12, 2, 240))).Problem
	part := make([]int32, p.Order())
	for v := range part {
		if v%40 >= 17+v/240*6 { // a step that no single move improves
			part[v] = 1
		}
	}
	r := New(job.New(1, 1, 0), p)
	r.SetLevel(p.Graph, part, 0)
	r.refineByFlows(1 << 30)
	if got := p.Evaluate(part).Score; got != (graph.Score{Cost: 12}) {
		t.Errorf("score %v, want a straight cut of 12 that fits", got)
	}
}

func TestWorkersKeepTheRunningSums(t *testing.T) {
	graphtest.EachLargeProblem(t, func(j *job.Job, p graph.Problem) {
		r := New(j, p)
		r.SetLevel(p.Graph, graphtest.RandomPart(j, p), 0)
		before := p.Evaluate(r.Part).Cost
		r.anneal(cooling{StartTemperature, endTemperature, 10 * p.PassWork()})
		r.descend(2 * p.PassWork())
		if after := p.Evaluate(r.Part).Cost; len(r.workers) != 3 || after >= before {
			t.Errorf("%d workers took the cost from %v to %v", len(r.workers), before, after)
		}
		fresh := New(j, p)
		fresh.SetLevel(p.Graph, r.Part, 0)
		if !slices.Equal(r.degrees, fresh.degrees) || !slices.Equal(r.onBoundary, fresh.onBoundary) {
			t.Error("the running sums differ from fresh ones")
		}
		for at, used := range fresh.used {
			graphtest.WantClose(t, "a load", r.used[at], used)
		}
	})
}
