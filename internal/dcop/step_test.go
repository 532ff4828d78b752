package dcop

import (
	"context"
	"errors"
	"slices"
	"testing"
)

// naiveProject is the obvious twin of Step.Util.
func naiveProject(p *Problem, onto Scope) *Table {
	want := Tabulate(onto, func([]int) Cost { return Forbidden })
	all, assignment := allOf(p), make([]int, len(p.Domains))
	for more := true; more; more = all.Next(assignment) {
		cell := &want.costs[cellOf(onto, onto.Pick(nil, assignment))]
		*cell = min(*cell, p.Evaluate(assignment))
	}
	return want
}

func TestUtilAndBestMatchTheNaiveJoin(t *testing.T) {
	for seed := range 400 {
		random := seeded(seed)
		p := randomProblem(random, 1+seed%9)
		p.Top = nil
		all := allOf(p)
		p.Add(randomRelation(random, all))
		step := Step{all[0], all[1:], p.Relations}
		want := naiveProject(p, step.Separator)
		for _, sparse := range []bool{false, true} {
			got, err := step.Util(t.Context(), StepOptions{Sparse: sparse})
			if err != nil || !got.dense().Equal(want) {
				t.Fatalf("seed %d, sparse %v: wrong message, error %v", seed, sparse, err)
			}
			if sparse && slices.Contains(got.costs, Forbidden) {
				t.Fatalf("seed %d: a sparse message lists a forbidden tuple", seed)
			}
		}
		tuple := make([]int, len(step.Separator))
		step.Separator.seek(tuple, random.IntN(want.Len()))
		value, cost := step.Best(tuple)
		if cost != want.At(tuple) || cost != p.Evaluate(append([]int{value}, tuple...)) {
			t.Fatalf("seed %d: Best gives %d at %d, want %d", seed, value, cost, want.At(tuple))
		}
	}
}

func TestLargeJoinsAreSharedAmongCores(t *testing.T) {
	random := seeded(1)
	p := &Problem{}
	for _, size := range []int{3, 2, 5, 4, 3, 2, 7, 2, 3, 3, 2, 2} {
		p.AddVariable(size)
	}
	all := allOf(p)
	p.Add(Tabulate(all, func([]int) Cost { return randomCost(random, 0.2) }))
	for range 5 {
		p.Add(randomRelation(random, append(randomScope(random, all[1:], 4), all[0])))
	}
	step := Step{all[0], all[1:], p.Relations}
	want := naiveProject(p, step.Separator)
	if want.span().least == want.span().most {
		t.Fatal("the message is trivial")
	}
	for _, o := range []StepOptions{{Threads: 1}, {Threads: 3}, {Threads: 3, Sparse: true}} {
		if got, err := step.Util(t.Context(), o); err != nil || !got.dense().Equal(want) {
			t.Errorf("%+v: wrong message, error %v", o, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := step.Util(ctx, o); !errors.Is(err, context.Canceled) {
			t.Errorf("%+v: after cancelling, error %v", o, err)
		}
		o.Memory = 1000
		if _, err := step.Util(t.Context(), o); !errors.As(err, new(*TooLargeError)) {
			t.Errorf("%+v: error %v, want a refusal", o, err)
		}
	}
}

func TestFixChangesNoCost(t *testing.T) {
	for seed := range 300 {
		random := seeded(seed)
		p := randomProblem(random, 1+seed%6)
		p.Top = nil
		onto := randomScope(random, allOf(p), 4)
		assignment := make([]int, len(p.Domains))
		allOf(p).seek(assignment, random.IntN(1000))
		for _, r := range p.Relations {
			fixed := r.Fix(func(id int) int {
				if onto.Index(id) >= 0 {
					return Unset
				}
				return assignment[id]
			})
			if fixed.At(fixed.Scope().Pick(nil, assignment)) != r.At(r.Scope().Pick(nil, assignment)) {
				t.Fatalf("seed %d: Fix changes the cost of a %T", seed, r)
			}
		}
	}
}

func TestKnapsackCountsTheHeaviestOfAGroupOnce(t *testing.T) {
	a, b, c := Variable{0, 2}, Variable{1, 2}, Variable{2, 2}
	k := NewKnapsack(4, []Item{{a, 1, 2, 9}, {b, 1, 3, 9}, {c, 1, 2, 0}})
	want := []Cost{0, 0, 0, Forbidden, 0, 0, 0, Forbidden}
	if got := Tabulate(k.Scope(), k.At).costs; !slices.Equal(got, want) {
		t.Errorf("costs %v, want %v", got, want)
	}
}

func TestUtilRejectsAnInputOutsideTheSeparator(t *testing.T) {
	for _, stray := range []Variable{{2, 2}, {1, 3}} {
		step := Step{Variable{0, 2}, Scope{{1, 2}}, []Relation{Tabulate(Scope{stray}, func([]int) Cost { return 1 })}}
		if _, err := step.Util(t.Context(), StepOptions{}); err == nil {
			t.Errorf("%v was accepted", stray)
		}
	}
}

func FuzzWire(f *testing.F) {
	for seed := range 40 {
		random := seeded(seed)
		if table, ok := randomRelation(random, randomScope(random, Scope{{4, 2}, {300, 3}, {0, 4}}, 3)).(*Table); ok {
			data, _ := table.MarshalBinary()
			var back Table
			if err := back.UnmarshalBinary(data); err != nil || !back.Equal(table) || len(data) > MaxWireBytes(len(table.scope), table.Len()) {
				f.Fatalf("seed %d: the table did not come back: %v", seed, err)
			}
			if back.UnmarshalBinary(data[:len(data)-1]) == nil {
				f.Fatalf("seed %d: a cut message was accepted", seed)
			}
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var table, back Table
		if table.UnmarshalBinary(data) != nil {
			return
		}
		for tuple, cost := range table.Rows() {
			if table.At(tuple) != cost {
				t.Fatalf("row %v differs from its look-up", tuple)
			}
		}
		again, _ := table.MarshalBinary()
		if err := back.UnmarshalBinary(again); err != nil || !back.Equal(&table) {
			t.Fatalf("the table did not come back: %v", err)
		}
	})
}
