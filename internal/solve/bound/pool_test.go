package bound

import (
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
)

func TestAPoolSolvesAsOneWorkerDoes(t *testing.T) {
	edge, _, err := generate.Edge(generate.EdgeOptions{Queries: 60, Valued: 0.5, Load: 0.85})
	if err != nil {
		t.Fatal(err)
	}
	for name, in := range map[string]*instance.Instance{
		"subtrees": solvetest.Trees(t, 50, 1), "batches": testkit.Case{Problem: edge}.Instance(t),
	} {
		s := presolve(t, in)
		alone, one, three := NewFine(t.Context(), s, 1), NewFine(t.Context(), s, 1), NewFine(t.Context(), s, 3)
		if len(one.pool.batches) < 2 && len(one.queries[0].subtrees) < 2 {
			t.Fatalf("%s: nothing is divided", name)
		}
		alone.pool.large, alone.queries[0].subtrees = nil, nil
		alone.pool.batches = []instance.Span{{End: int32(len(in.Queries))}}
		want := maximise(alone.NewAscent(nil), 6)
		for _, r := range []*Relaxation{one, three} {
			if got := maximise(r.NewAscent(nil), 6); got != want || !slices.Equal(r.at, alone.at) || r.work != alone.work {
				t.Errorf("%s, %d threads: bound %v after %d work, but %v after %d undivided", name, r.pool.threads, got, r.work, want, alone.work)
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
	knapsacks := func(r *Relaxation) float64 {
		a := r.NewAscent(nil)
		maximise(a, 6)
		return maximise(a.WithKnapsacks(), 3)
	}
	one, three := NewFine(t.Context(), s, 1), NewFine(t.Context(), s, 3)
	if want, got := knapsacks(one), knapsacks(three); got != want || !slices.Equal(three.at, one.at) || three.work != one.work {
		t.Errorf("bound %v after %d work, but %v after %d on one thread", got, three.work, want, one.work)
	}
	if entries := three.listEntries(); entries < entriesPerThread {
		t.Errorf("%d entries are too few to share", entries)
	}
}
