package dcop

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestVariantsMatchBruteForce(t *testing.T) {
	seen := map[string]int{}
	for seed := range 500 {
		p := randomProblem(seeded(seed), seed%9)
		want := bruteForce(p)
		for _, o := range []Options{
			{Order: OrderOptions{Runs: 1e3}}, {Variant: Plain}, {Variant: Hard}, {Variant: Open},
			{Variant: MemoryBounded, Memory: 800}, {Variant: MemoryBounded, Memory: 200}, {Memory: 300},
			{Variant: Approximate}, {Variant: Approximate, Memory: 100}, {Variant: Approximate, Memory: 100, Work: 10},
		} {
			r, err := Solve(t.Context(), p, o)
			if err != nil {
				t.Fatalf("seed %d, %+v: %v", seed, o, err)
			}
			exact := o.Work == 0 // the descent is complete on problems as small as these
			if r.Bound > want || r.Cost < want || exact && r.Bound != r.Cost {
				t.Fatalf("seed %d, %+v: bound %d and cost %d, want %d", seed, o, r.Bound, r.Cost, want)
			}
			if (r.Assignment == nil) != (r.Cost == Forbidden) || r.Assignment != nil && p.Evaluate(r.Assignment) != r.Cost {
				t.Fatalf("seed %d, %+v: %v does not cost %d", seed, o, r.Assignment, r.Cost)
			}
			if r.Variant == MemoryBounded && r.Stats.Messages > len(p.Domains) {
				seen["repeated messages"]++
			}
			if r.Bound < r.Cost {
				seen["a gap"]++
			}
			if want == Forbidden {
				seen["infeasible"]++
			}
		}
	}
	if len(seen) < 3 {
		t.Errorf("the cases cover only %v", seen)
	}
}

// grid returns a problem whose width is its shorter side.
func grid(rows, columns, size int, hardness float64) *Problem {
	p, random := &Problem{}, seeded(rows)
	for i := range rows * columns {
		v := p.AddVariable(size)
		link := func(to int) {
			p.Add(Tabulate(Scope{v, p.Variable(to)}, func(tuple []int) Cost {
				if tuple[0] == tuple[1] {
					return randomCost(random, 0)
				}
				return randomCost(random, hardness)
			}))
		}
		if i%columns > 0 {
			link(i - 1)
		}
		if i >= columns {
			link(i - columns)
		}
	}
	return p
}

func TestVariantsAgreeOnAWideProblem(t *testing.T) {
	p := grid(7, 7, 3, 0.3)
	plain, err := Solve(t.Context(), p, Options{Variant: Plain})
	if err != nil || plain.Stats.Messages != len(p.Domains)-1 {
		t.Fatalf("%+v, %v", plain, err)
	}
	tight := int64(plain.Stats.TotalSize) * cellBytes / 5
	for _, o := range []Options{{Variant: Hard}, {Variant: MemoryBounded, Memory: tight}, {Memory: tight}} {
		r, err := Solve(t.Context(), p, o)
		if err != nil || r.Cost != plain.Cost || r.Stats.LargestMessage >= plain.Stats.LargestMessage {
			t.Errorf("%+v: %+v, %v; plain DPOP: %+v", o, r, err, plain)
		}
	}
	r, err := Solve(t.Context(), p, Options{Variant: Approximate, Memory: 4000, Work: 1e4})
	if err != nil || r.Bound > plain.Cost || r.Cost < plain.Cost || r.Stats.TotalSize*cellBytes > 4000 {
		t.Errorf("a-dpop: %+v, %v; the optimum is %d", r, err, plain.Cost)
	}
}

func TestOpenDPOPSendsOnlyTheValuationsThatItNeeds(t *testing.T) {
	p := grid(4, 5, 6, 0)
	for _, r := range p.Relations { // equal values are clearly the best
		p.Add(Tabulate(r.Scope(), func(tuple []int) Cost { return Cost(1000 * min(tuple[0]^tuple[1], 1)) }))
	}
	plain, _ := Solve(t.Context(), p, Options{Variant: Plain})
	r, err := Solve(t.Context(), p, Options{Variant: Open})
	if err != nil || r.Cost != plain.Cost || r.Stats.LargestMessage != 1 || r.Stats.TotalSize >= plain.Stats.TotalSize/2 {
		t.Errorf("%+v, %v; plain DPOP: %+v", r, err, plain)
	}
}

func TestRefusalsSayWhatIsNeeded(t *testing.T) {
	p := grid(6, 6, 3, 0)
	_, err := Solve(t.Context(), p, Options{Variant: Plain, Memory: 1000})
	large, ok := errors.AsType[*TooLargeError](err)
	if !ok || !strings.Contains(err.Error(), "KiB of memory (the limit is 1000 bytes)") {
		t.Fatalf("error %v", err)
	}
	if _, err := Solve(t.Context(), p, Options{Variant: Plain, Memory: int64(large.Memory)}); err != nil {
		t.Errorf("with the memory that it asked for: %v", err)
	}
	_, err = Solve(t.Context(), p, Options{Memory: 12000, Work: 1e5})
	if large, ok = errors.AsType[*TooLargeError](err); !ok || large.BoundedWork == 0 {
		t.Fatalf("error %v", err)
	}
	if _, err := Solve(t.Context(), p, Options{Memory: 12000, Work: min(large.BoundedWork, 1e9)}); err != nil {
		t.Errorf("with the work that it asked for: %v", err)
	}
	for _, variant := range []Variant{Auto, Plain, Hard, MemoryBounded, Open} {
		if _, err := Solve(t.Context(), grid(20, 20, 9, 0), Options{Variant: variant, Work: 1e6}); !errors.As(err, &large) {
			t.Errorf("%s: error %v, want a refusal", variant, err)
		}
	}
}

func TestSolveStopsWhenCancelled(t *testing.T) {
	for _, variant := range []Variant{Auto, Plain, Hard, MemoryBounded, Open, Approximate} {
		ctx, cancel := context.WithCancel(t.Context())
		p := grid(4, 4, 3, 0)
		p.Add(NewPredicate(allOf(p)[:3], 1, func([]int) bool { cancel(); return true }))
		if _, err := Solve(ctx, p, Options{Variant: variant}); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: error %v", variant, err)
		}
		cancel()
	}
}

func TestHardLimitsPruneACliqueTooWideToTabulate(t *testing.T) {
	p := &Problem{}
	var items []Item
	for i := range 40 {
		v := p.AddVariable(2)
		p.Add(NewTable(Scope{v}, []Cost{0, Cost(-i)}))
		items = append(items, Item{Variable: v, Value: 1, Weight: 1})
	}
	p.Add(NewKnapsack(2, items))
	if r, err := Solve(t.Context(), p, Options{}); err != nil || r.Variant != Hard || r.Cost != -39-38 {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestOverflowIsRefusedUnlessTopHidesIt(t *testing.T) {
	p := &Problem{}
	v := p.AddVariable(2)
	for range 9 {
		p.Add(NewTable(Scope{v}, []Cost{Limit / 2, 1}))
	}
	if _, err := Solve(t.Context(), p, Options{}); !errors.Is(err, ErrOverflow) {
		t.Errorf("error %v", err)
	}
	p.Top = new(Limit)
	if r, err := Solve(t.Context(), p, Options{}); err != nil || r.Cost != 9 {
		t.Errorf("%+v, %v", r, err)
	}
}

func arrange(t testing.TB, p *Problem, o OrderOptions) *Tree {
	t.Helper()
	order, err := Order(t.Context(), p, o)
	if err != nil {
		t.Fatal(err)
	}
	tree, err := NewTree(p, order)
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func TestTreesHoldEachScopeOnOnePath(t *testing.T) {
	for seed := range 40 {
		p := randomProblem(seeded(seed), 5+seed)
		tree := arrange(t, p, OrderOptions{Runs: 1e-3})
		for id, n := range tree.Nodes {
			var path Scope
			for at := id; at >= 0; at = tree.Nodes[at].Parent {
				path = append(path, p.Variable(at))
			}
			for _, i := range n.Relations {
				if slices.ContainsFunc(p.Relations[i].Scope(), func(v Variable) bool { return path.Index(v.ID) < 0 }) {
					t.Fatalf("seed %d: relation %d leaves the path above variable %d", seed, i, id)
				}
			}
		}
	}
}

func TestOrderKeepsABetterCandidateAndRejectsABadOne(t *testing.T) {
	p := grid(9, 30, 2, 0)
	var sweep []int
	for i := range p.Domains {
		sweep = append(sweep, i%9*30+i/9)
	}
	given, best := arrange(t, p, OrderOptions{Given: sweep}).Stats(), arrange(t, p, OrderOptions{Candidates: [][]int{sweep}}).Stats()
	if given.Width != 9 || best.Work > given.Work {
		t.Errorf("given %+v, best %+v", given, best)
	}
	if _, err := Order(t.Context(), p, OrderOptions{Given: append(sweep[1:], 5)}); err == nil {
		t.Error("an order with a variable twice was accepted")
	}
}

func BenchmarkOrder(b *testing.B) {
	p := grid(5, 4000, 3, 0)
	for b.Loop() {
		arrange(b, p, OrderOptions{})
	}
}

func BenchmarkTinyStep(b *testing.B) {
	p := grid(2, 2, 3, 0)
	step := Step{p.Variable(0), allOf(p)[1:], p.Relations}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := step.Util(b.Context(), StepOptions{}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestLargeCostsPruneLikeHardLimits(t *testing.T) {
	for seed := range 3 {
		p := grid(7+seed, 8, 3, 0.5)
		for i, r := range p.Relations {
			p.Relations[i] = r.(*Table).mapped(func(c Cost) Cost { return min(c, 3000) })
		}
		plain, err := Solve(t.Context(), p, Options{Variant: Plain})
		if err != nil {
			t.Fatal(err)
		}
		r, err := Solve(t.Context(), p, Options{Variant: Hard})
		if err != nil || r.Cost != plain.Cost || 2*r.Stats.TotalSize > plain.Stats.TotalSize {
			t.Errorf("seed %d: %+v, %v; plain DPOP: %+v", seed, r, err, plain)
		}
	}
}

func TestAHopelessLeafIsRefusedWithoutATrial(t *testing.T) {
	const size = 1 << 18
	for _, variant := range []Variant{Auto, Hard} {
		p, lookUps := &Problem{}, 0
		p.Add(NewPredicate(Scope{p.AddVariable(size), p.AddVariable(size)}, Forbidden, func(t []int) bool {
			lookUps++
			return t[0] != t[1]
		}))
		_, err := Solve(t.Context(), p, Options{Variant: variant, Threads: 1, Work: 1e9})
		if _, large := errors.AsType[*TooLargeError](err); !large || lookUps > 12*size {
			t.Errorf("%s: error %v after %d look-ups", variant, err, lookUps)
		}
	}
}

func TestTheDescentCountsItsScansOfAWideDomain(t *testing.T) {
	const size = 1 << 14
	p, visited := &Problem{}, map[int]bool{}
	p.Add(NewPredicate(Scope{p.AddVariable(2), p.AddVariable(size)}, 1, func(t []int) bool {
		visited[t[1]] = true
		return false
	}))
	r, err := Solve(t.Context(), p, Options{Variant: Approximate, Memory: cellBytes, Work: 1, Threads: 1, Order: OrderOptions{Given: []int{0, 1}}})
	if err != nil || r.Cost != 1 || len(visited) > size/64 {
		t.Errorf("%+v, error %v, after trying %d values", r, err, len(visited))
	}
}

func TestWhatNoKeyCanListIsRefusedUnread(t *testing.T) {
	p := &Problem{}
	var scope Scope
	for range 80 {
		scope = append(scope, p.AddVariable(2))
	}
	p.Add(NewPredicate(scope, Forbidden, func([]int) bool { t.Error("a tuple was looked up"); return true }))
	for _, variant := range []Variant{Auto, Hard} {
		_, err := Solve(t.Context(), p, Options{Variant: variant})
		if large, ok := errors.AsType[*TooLargeError](err); !ok || !large.OutOfReach() || strings.Contains(Advise(err).Error(), "raise") {
			t.Errorf("%s: error %v", variant, Advise(err))
		}
	}
}
