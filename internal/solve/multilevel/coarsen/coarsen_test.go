package coarsen

import (
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/graphtest"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

func TestCoarseningKeepsScores(t *testing.T) {
	graphtest.EachProblem(t, 6, func(j *job.Job, c *graph.Compiled, _ []int32) {
		levels := Levels(j, c.Problem, 10, AnyStyle(j), nil)
		if len(levels) < 3 {
			t.Errorf("only %d levels", len(levels))
		}
		coarsest := graph.Problem{Graph: levels[len(levels)-1].Graph, Target: c.Target}
		want := coarsest.Evaluate(graphtest.RandomPart(j, coarsest))
		part := want.Part
		for _, l := range slices.Backward(levels[1:]) {
			part = l.Project(part)
		}
		graphtest.WantClose(t, "the cost", c.Evaluate(part).Cost, want.Cost)
		graphtest.WantClose(t, "the excess", c.Evaluate(part).Excess, want.Excess)
		for v := range c.Order() {
			if !c.Allows(v, part[v]) {
				t.Errorf("vertex %d left its domain", v)
			}
		}
	})
}

func TestRenumberingAndCoarseningByBlocksKeepScores(t *testing.T) {
	graphtest.EachLargeProblem(t, func(j *job.Job, p graph.Problem) {
		near := Renumber(j, p)
		if !poorlyNumbered(p.Graph) || poorlyNumbered(near.Graph) {
			t.Errorf("scattered before: %v, after: %v", poorlyNumbered(p.Graph), poorlyNumbered(near.Graph))
		}
		levels := Levels(j, graph.Problem{Graph: near.Graph, Target: p.Target}, 500, AnyStyle(j), nil)
		coarsest := graph.Problem{Graph: levels[len(levels)-1].Graph, Target: p.Target}
		if coarsest.Order() > p.Order()/4 {
			t.Errorf("%d vertices are left", coarsest.Order())
		}
		want := coarsest.Evaluate(graphtest.RandomPart(j, coarsest))
		part := want.Part
		for _, l := range slices.Backward(levels) {
			part = l.Project(part)
		}
		graphtest.WantClose(t, "the cost", p.Evaluate(near.Project(part)).Cost, want.Cost)
	})
}

func TestALatticeIsToldByItsNumbering(t *testing.T) {
	p := graphtest.Mesh(50, 40, 4, 600)
	if !IsLattice(graphtest.CompileAlone(graphtest.InstanceOf(t, p)).Graph) {
		t.Error("a grid is not a lattice")
	}
	graphtest.ShuffleOperators(p)
	if IsLattice(graphtest.CompileAlone(graphtest.InstanceOf(t, p)).Graph) {
		t.Error("a shuffled grid is a lattice")
	}
}
