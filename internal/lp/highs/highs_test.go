package highs

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/lp"
	"github.com/berth-placement/berth/internal/testenv"
)

// hardKnapsack has good solutions at once, and no proof for minutes.
func hardKnapsack() *lp.Problem {
	p, r := &lp.Problem{Rows: make([]lp.Row, 20)}, rand.New(rand.NewPCG(1, 1))
	for range 200 {
		j := p.AddColumn(lp.Column{Cost: -500 - 100*r.Float64(), Upper: 1, Integer: true})
		for i, row := range p.Rows {
			p.Rows[i] = lp.Row{Terms: append(row.Terms, lp.Term{Column: j, Value: 1000 * r.Float64()}), Upper: 20000}
		}
	}
	return p
}

func TestStoppedSolveKeepsItsBest(t *testing.T) {
	testenv.Program(t, "highs")
	p := hardKnapsack()
	for name, stop := range map[string]func(time.Duration) (Result, error){
		"killed": func(after time.Duration) (Result, error) {
			ctx, cancel := context.WithTimeout(t.Context(), after)
			defer cancel()
			return Solve(ctx, p, Options{})
		},
		"at its time limit": func(after time.Duration) (Result, error) {
			return Solve(t.Context(), p, Options{Deadline: time.Now().Add(after)})
		},
	} {
		// A loaded machine needs longer to find anything.
		var result Result
		for after := 200 * time.Millisecond; after < time.Minute && (result.Objective == 0 || math.IsInf(result.Bound, -1)); after *= 2 {
			var err error
			if result, err = stop(after); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
		cost := 0.0
		for j, x := range result.Values {
			cost += x * p.Columns[j].Cost
		}
		if result.Status != lp.Unsolved || cost >= 0 || math.Abs(cost-result.Objective) > 1e-3 || result.Bound >= cost {
			t.Errorf("%s: %v, cost %v, said to be %v, bound %v", name, result.Status, cost, result.Objective, result.Bound)
		}
	}
}

func TestTimeRunsOutWhileTheModelIsRead(t *testing.T) {
	testenv.Program(t, "highs")
	p := hardKnapsack()
	p.Rows = slices.Repeat(p.Rows, 10)
	for _, left := range []time.Duration{0, 5, 10, 15, 20, 25, 30} {
		result, err := Solve(t.Context(), p, Options{Deadline: time.Now().Add(left * time.Millisecond)})
		if err != nil || result.Status != lp.Unsolved {
			t.Errorf("with %d ms: %v, %v", left, result.Status, err)
		}
	}
}

func TestStartIsCompleted(t *testing.T) {
	testenv.Program(t, "highs")
	// Any solution meets so wide a gap, so the start is what comes back.
	p, start := hardKnapsack(), map[int]float64{}
	for j := range 198 {
		start[j] = 0
	}
	start[3], start[5] = 1, 1
	result, err := Solve(t.Context(), p, Options{Start: start, Gap: 1e6})
	if err != nil {
		t.Fatal(err)
	}
	want := p.Columns[3].Cost + p.Columns[5].Cost + p.Columns[198].Cost + p.Columns[199].Cost
	if result.Objective > want+1e-6 {
		t.Errorf("cost %v, want at most %v", result.Objective, want)
	}
}

func TestMissingOrBrokenProgram(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if _, err := Solve(t.Context(), &lp.Problem{}, Options{}); !errors.Is(err, ErrNotInstalled) {
		t.Errorf("got %v", err)
	}
	if err := os.WriteFile(filepath.Join(dir, "highs"), []byte("#!/bin/sh\necho out of memory\nexit 9\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := Solve(t.Context(), &lp.Problem{}, Options{}); err == nil || !strings.Contains(err.Error(), "out of memory") {
		t.Errorf("got %v", err)
	}
}

const twoSolutions = "Objective 9\n# Columns -1\nx1 1 1\nObjective 7\n# Columns -2\nx0 1 0\nx2 0.25 2\n"

func TestCutFileGivesTheLastWholeSolution(t *testing.T) {
	for n := range len(twoSolutions) + 1 {
		var want []float64
		if n == len(twoSolutions) {
			want = []float64{1, 0, 0.25}
		} else if n >= strings.Index(twoSolutions, "Objective 7") {
			want = []float64{0, 1, 0}
		}
		if got, _ := readSolution(twoSolutions[:n], 3); !slices.Equal(got, want) {
			t.Errorf("%q gives %v, want %v", twoSolutions[:n], got, want)
		}
	}
}

func TestTheBoundOfAStartIsNotTheProgramsBound(t *testing.T) {
	const start = `Attempting to find feasible solution by solving MIP for user-supplied values of 219 / 225 discrete variables
         0       0         0   0.00%   1626.0032       1626.0032          0.00%        0      0      0         0     0.0s
  Dual bound        1626.0032
Presolving model
`
	for n := range len(start) + 1 {
		if bound := readBound(start[:n]); !math.IsInf(bound, -1) {
			t.Fatalf("%q gives the bound %v", start[:n], bound)
		}
	}
	if bound := readBound(start + " R 0 0 0 0.00% 977.5 1243.0464 21.32% 0 0 0 291 0.2s\n"); math.Abs(bound-977.5) > 1e-5 {
		t.Errorf("bound %v, want 977.5", bound)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("Model status\nOptimal\n" + twoSolutions)
	f.Add(" L 0 0 0 0.00% -27428.2 -27056 1.38% 838 19 2 164 0.5s\n  Dual bound nan\n")
	f.Fuzz(func(t *testing.T, text string) {
		readStatus(text)
		if values, _ := readSolution(text, 3); values != nil && len(values) != 3 {
			t.Errorf("%d values", len(values))
		}
		if bound := readBound(text); math.IsNaN(bound) || math.IsInf(bound, 1) {
			t.Errorf("bound %v", bound)
		}
	})
}
