package bound

import (
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
)

func TestACrewSolvesAsOneHandDoes(t *testing.T) {
	edge, _, err := generate.Edge(generate.EdgeOptions{Queries: 60, Valued: 0.5, Load: 0.85})
	if err != nil {
		t.Fatal(err)
	}
	for name, in := range map[string]*instance.Instance{
		"limbs": solvetest.Trees(t, 50, 1), "batches": testkit.Case{Problem: edge}.Instance(t),
	} {
		s := presolve(t, in)
		alone, one, three := NewFine(t.Context(), s, 1), NewFine(t.Context(), s, 1), NewFine(t.Context(), s, 3)
		if len(one.crew.batches) < 2 && len(one.queries[0].limbs) < 2 {
			t.Fatalf("%s: nothing is divided", name)
		}
		alone.crew.giants, alone.queries[0].limbs = nil, nil
		alone.crew.batches = []instance.Span{{End: int32(len(in.Queries))}}
		want := top(alone.NewAscent(nil), 6)
		for _, r := range []*Relaxation{one, three} {
			if got := top(r.NewAscent(nil), 6); got != want || !slices.Equal(r.at, alone.at) || r.work != alone.work {
				t.Errorf("%s, %d threads: bound %v after %d work, but %v after %d undivided", name, r.crew.threads, got, r.work, want, alone.work)
			}
		}
	}
}

func TestKnapsacksComeOutTheSameOnAnyThreads(t *testing.T) {
	problem, err := generate.Trees(20, 1)
	if err != nil {
		t.Fatal(err)
	}
	problem.Queries[0].Streams = nil
	for i := range problem.Nodes {
		problem.Nodes[i].FixedCost = 500
	}
	s := presolve(t, testkit.Case{Problem: problem}.Instance(t))
	packed := func(r *Relaxation) float64 {
		a := r.NewAscent(nil)
		top(a, 6)
		return top(a.Packed(), 3)
	}
	one, three := NewFine(t.Context(), s, 1), NewFine(t.Context(), s, 3)
	if want, got := packed(one), packed(three); got != want || !slices.Equal(three.at, one.at) || three.work != one.work {
		t.Errorf("bound %v after %d work, but %v after %d on one thread", got, three.work, want, one.work)
	}
	if bids := three.collectBids(); bids < sharedBids {
		t.Errorf("%d bids are too few to share", bids)
	}
}
