package multilevel

import "testing"

func TestALatticeIsToldByItsNumbering(t *testing.T) {
	p := mesh(50, 40, 4, 600)
	if !compiled(instanceOf(t, p)).lattice() {
		t.Error("a grid is not a lattice")
	}
	shuffleOperators(p)
	if compiled(instanceOf(t, p)).lattice() {
		t.Error("a shuffled grid is a lattice")
	}
}

// The work left is counted and not timed, so that the machine's speed does not matter.
func TestAPassFitsItselfToTheWorkLeft(t *testing.T) {
	source := mesh(100, 100, 64, 161)
	shuffleOperators(source)
	p := compiled(instanceOf(t, source)).problem
	for _, passes := range []int64{20, 30, 60} {
		e := engine{job: &job{crew: newCrew(1), width: 1}, problem: p, budget: passes * p.extent()}
		how := drafting(p)
		how.left = e.left
		levels, tries := e.shorten(e.coarsen(p, p.coarsestOrder(), clustered, nil), 0)
		r := e.newRefiner(p)
		s := p.evaluate(r.uncoarsen(levels, r.solveCoarsest(levels, how, tries), how))
		const squares = 2 * 7 * 100
		if s.excess > 0 || s.cost > 1.4*squares || 4*e.work > 5*e.budget {
			t.Errorf("with %d passes: score %v after %d", passes, s.score, e.work/p.extent())
		}
	}
}
