package lp_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/berth-placement/berth/internal/lp"
	"github.com/berth-placement/berth/internal/lp/highs"
	"github.com/berth-placement/berth/internal/testenv"
)

var inf = math.Inf(1)

// trials returns how many random programs to try: BERTH_CASES, if it is set.
func trials(usual int) uint64 {
	if n, err := strconv.ParseUint(os.Getenv("BERTH_CASES"), 10, 64); err == nil {
		return n
	}
	return uint64(usual)
}

// randomProgram draws rows around a whole-numbered point. Many pass through it
// and some are repeated, so most programs are degenerate; some miss it, so some
// are infeasible.
func randomProgram(seed uint64) *lp.Problem {
	r := rand.New(rand.NewPCG(seed, 7))
	size := []int{4, 12, 40, 200}[seed%4]
	n, m := 1+r.IntN(2*size), r.IntN(size+1)
	if seed%5 == 0 {
		m /= 8 // wide, so that columns are hidden
	}
	whole := func(most int) float64 { return float64(r.IntN(2*most+1) - most) }
	open, misses, rough := r.IntN(3) == 0, r.IntN(3) == 0, r.IntN(3) == 0
	p, point := &lp.Problem{Offset: whole(5)}, make([]float64, n)
	for j := range point {
		point[j] = whole(3)
		c := lp.Column{Cost: whole(2), Lower: point[j] - float64(r.IntN(3)), Upper: point[j] + float64(r.IntN(3))}
		if rough {
			c.Cost *= math.Exp(3 * r.NormFloat64())
		}
		if open && r.IntN(4) == 0 {
			c.Lower = -inf
		}
		if open && r.IntN(4) == 0 {
			c.Upper = inf
		}
		p.AddColumn(c)
	}
	for i := range m {
		var row lp.Row
		scale := 1.0
		if rough {
			scale = math.Ldexp(1, r.IntN(20)-5)
		}
		for _, j := range r.Perm(n)[:min(n, r.IntN(9))] {
			row.Terms = append(row.Terms, lp.Term{Column: j, Value: scale * whole(4)})
		}
		if i > 0 && r.IntN(10) == 0 {
			row.Terms = p.Rows[r.IntN(i)].Terms
		}
		at := 0.0
		for _, t := range row.Terms {
			at += t.Value * point[t.Column]
		}
		if misses && r.IntN(m) < 3 {
			at += scale * whole(9)
		}
		row.Lower = []float64{at, at, at - 2*scale, -inf}[r.IntN(4)]
		row.Upper = []float64{at, at + scale, inf, inf}[r.IntN(4)]
		p.Rows = append(p.Rows, row)
	}
	return p
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-6*(1+math.Abs(b)) }

// solve also checks that an optimum is feasible and that its bound meets it,
// which together prove it.
func solve(t *testing.T, s *lp.Solver, p *lp.Problem) lp.Status {
	t.Helper()
	status, err := s.Solve(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if status != lp.Optimal {
		return status
	}
	for j, c := range p.Columns {
		if x := s.Value(j); x < c.Lower-1e-7 || x > c.Upper+1e-7 {
			t.Fatalf("column %d is %g, outside %+v", j, x, c)
		}
	}
	for i, row := range p.Rows {
		if excess(s, row) > 1e-6 {
			t.Fatalf("row %d is broken by %g", i, excess(s, row))
		}
	}
	cost := p.Offset
	for j, c := range p.Columns {
		cost += c.Cost * s.Value(j)
	}
	if !near(s.Bound(), cost) {
		t.Fatalf("bound %v, cost %v", s.Bound(), cost)
	}
	return status
}

func excess(s *lp.Solver, row lp.Row) float64 {
	sum, size := 0.0, 1.0
	for _, term := range row.Terms {
		sum += term.Value * s.Value(term.Column)
		size = max(size, math.Abs(term.Value))
	}
	return max(row.Lower-sum, sum-row.Upper) / size
}

func TestAgreesWithHiGHS(t *testing.T) {
	testenv.Program(t, "highs")
	seen := map[lp.Status]int{}
	for seed := range trials(120) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			p := randomProgram(seed)
			s := lp.NewSolver(p)
			status := solve(t, s, p)
			want, err := highs.Solve(t.Context(), p, highs.Options{})
			if err != nil {
				t.Fatal(err)
			}
			if status != want.Status || status == lp.Optimal && !near(s.Bound(), want.Objective) {
				t.Fatalf("%v at %v; HiGHS: %v at %v", status, s.Bound(), want.Status, want.Objective)
			}
			seen[status]++
		})
	}
	if len(seen) != 3 {
		t.Errorf("the programs lack an outcome: %v", seen)
	}
}

func TestWarmStartAgreesWithCold(t *testing.T) {
	for seed := range trials(120) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			p, r := randomProgram(seed), rand.New(rand.NewPCG(seed, 8))
			original, warm := slices.Clone(p.Columns), lp.NewSolver(p)
			for range 8 {
				cold := lp.NewSolver(p)
				got, want := solve(t, warm, p), solve(t, cold, p)
				if got != want || got == lp.Optimal && !near(warm.Bound(), cold.Bound()) {
					t.Fatalf("warm: %v at %v; cold: %v at %v", got, warm.Bound(), want, cold.Bound())
				}
				for j := range p.Columns {
					c := &p.Columns[j]
					switch r.IntN(12) {
					case 0:
						c.Lower = min(max(math.Round(warm.Value(j)+r.NormFloat64()/2), c.Lower), c.Upper)
						c.Upper = c.Lower
					case 1, 2, 3, 4:
						*c = original[j]
					}
					warm.SetBounds(j, c.Lower, c.Upper)
				}
			}
		})
	}
}

func TestLazyRowsAgreeWithListedOnes(t *testing.T) {
	for seed := range trials(200) {
		p := randomProgram(seed)
		for j := range p.Columns {
			c := &p.Columns[j]
			c.Lower, c.Upper = max(c.Lower, -50), min(c.Upper, 50)
		}
		listed, lazy := lp.NewSolver(p), lp.NewSolver(&lp.Problem{Offset: p.Offset, Columns: p.Columns})
		separate := func() bool {
			added := 0
			for _, row := range p.Rows {
				if added < 5 && excess(lazy, row) > 1e-7 {
					lazy.AddRow(row)
					added++
				}
			}
			return added > 0
		}
		for round := range 4 {
			want := solve(t, listed, p)
			got, err := lazy.SolveLazily(t.Context(), separate)
			if err != nil || got != want || got == lp.Optimal && !near(lazy.Bound(), listed.Bound()) {
				t.Fatalf("seed %d: %v at %v (%v), want %v at %v", seed, got, lazy.Bound(), err, want, listed.Bound())
			}
			for j := round; j < len(p.Columns); j += 9 {
				c := &p.Columns[j]
				c.Lower = math.Ceil(max(c.Lower, min(c.Upper-1, 0)))
				lazy.SetBounds(j, c.Lower, c.Upper)
				listed.SetBounds(j, c.Lower, c.Upper)
			}
		}
	}
}

// An assignment problem with few distinct costs is degenerate both ways.
func TestDegenerateAssignment(t *testing.T) {
	const n = 80
	p, r := &lp.Problem{Rows: make([]lp.Row, 2*n)}, rand.New(rand.NewPCG(1, 2))
	for k := range n * n {
		cost := float64(1 + r.IntN(2))
		if k/n == k%n {
			cost = 1
		}
		j := p.AddColumn(lp.Column{Cost: cost, Upper: inf})
		for _, i := range []int{k / n, n + k%n} {
			p.Rows[i] = lp.Row{Terms: append(p.Rows[i].Terms, lp.Term{Column: j, Value: 1}), Lower: 1, Upper: 1}
		}
	}
	if s := lp.NewSolver(p); solve(t, s, p) != lp.Optimal || !near(s.Bound(), n) {
		t.Errorf("cost %v, want %v", s.Bound(), n)
	}
}

func TestResumesAfterCancellation(t *testing.T) {
	p := &lp.Problem{
		Columns: []lp.Column{{Cost: 2, Upper: inf}, {Cost: 3, Upper: inf}},
		Rows:    []lp.Row{{Terms: []lp.Term{{Column: 0, Value: 1}, {Column: 1, Value: 2}}, Lower: 4, Upper: inf}},
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s := lp.NewSolver(p)
	if status, err := s.Solve(ctx); status != lp.Unsolved || !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, %v", status, err)
	}
	if solve(t, s, p) != lp.Optimal || !near(s.Bound(), 6) {
		t.Errorf("cost %v, want 6", s.Bound())
	}
}

func TestReportsNumericalFailure(t *testing.T) {
	for name, p := range map[string]*lp.Problem{
		"the only pivot is tiny": {
			Columns: []lp.Column{{Upper: 1}, {Cost: 1, Upper: 1e15}},
			Rows:    []lp.Row{{Terms: []lp.Term{{Column: 0, Value: 1}, {Column: 1, Value: 1e-12}}, Lower: 2, Upper: inf}},
		},
		"a sum overflows": {
			Columns: []lp.Column{{Cost: -1, Upper: 1.5e308}, {Cost: -1, Upper: 1.5e308}},
			Rows:    []lp.Row{{Terms: []lp.Term{{Column: 0, Value: 1}, {Column: 1, Value: 1}}, Upper: inf}},
		},
	} {
		if status, err := lp.NewSolver(p).Solve(t.Context()); status != lp.Unsolved || !errors.Is(err, lp.ErrNumerical) {
			t.Errorf("%s: got %v, %v", name, status, err)
		}
	}
}
