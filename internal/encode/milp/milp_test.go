package milp_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/encode/milp"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lp"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// costOf returns the least cost of the program with an assignment's columns
// fixed, by branching on the integer columns that are left.
func costOf(t *testing.T, p *milp.Program, s *lp.Solver) float64 {
	status, err := s.Solve(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if status != lp.Optimal {
		return math.Inf(1)
	}
	for j, c := range p.Columns {
		if x := s.Value(j); c.Integer && x > 1e-7 && x < 1-1e-7 {
			s.SetBounds(j, 0, 0)
			cost := costOf(t, p, s)
			s.SetBounds(j, 1, 1)
			cost = min(cost, costOf(t, p, s))
			s.SetBounds(j, 0, 1)
			return cost
		}
	}
	return s.Bound()
}

// This is stronger than comparing optima: it also catches a wrong cost or a
// missing limit on plans that are not the best.
func TestProgramCostsEveryAssignmentAsTheEvaluatorDoes(t *testing.T) {
	for seed := range testkit.Count(300) {
		c := testkit.Random(seed, testkit.Shape{Nodes: 4, Queries: 2, Replicas: 4, Parallelism: 2})
		if seed%2 == 1 {
			c = testkit.Extended(seed, testkit.Shape{Nodes: 3, Queries: 2, Replicas: 5, Parallelism: 3})
		}
		in := c.Instance(t)
		if !milp.Support.Models(in) {
			continue
		}
		p, err := milp.Encode(t.Context(), in, milp.Options{})
		if err != nil {
			t.Fatal(err)
		}
		s := lp.NewSolver(&p.Problem)
		for a := range testkit.Assignments(in) {
			want, got := math.Inf(1), math.Inf(1)
			if e := in.Evaluate(a); e.Feasible() {
				want = e.Cost
			}
			if representable(p, a) {
				for j, value := range p.Values(a) {
					s.SetBounds(j, value, value)
				}
				got = costOf(t, p, s)
			}
			if got != want && !(math.Abs(got-want) < 1e-6) {
				t.Fatalf("seed %d: %v costs %v, want %v\n%v", seed, a, got, want, c)
			}
		}
	}
}

func representable(p *milp.Program, a instance.Assignment) bool {
	for replica, node := range a {
		if _, ok := p.Choices[replica].Column(node); !ok && node != instance.None {
			return false
		}
	}
	return true
}

func TestRefusesWhatIsTooLarge(t *testing.T) {
	nodes := make([]model.Node, 200)
	for i := range nodes {
		nodes[i].Name = fmt.Sprint("n", i)
	}
	abc := []model.Operator{{Name: "a"}, {Name: "b"}, {Name: "c"}}
	for want, query := range map[string]model.Query{
		"q: over [a, b, c] has 8000000 combinations": {
			Operators: abc, Rules: []model.Rule{{Over: []string{"a", "b", "c"}, Utility: "hops(a, b) + hops(b, c)"}},
		},
		"its operators and nodes": {Operators: []model.Operator{{Name: "a", Parallelism: 65000}}},
		"its streams": {
			Operators: []model.Operator{{Name: "a", Parallelism: 300}, {Name: "b", Parallelism: 300}},
			Streams:   []model.Stream{{From: "a", To: "b", Rate: 1}},
		},
	} {
		query.Name = "q"
		in := testkit.Case{Problem: &model.Problem{Nodes: nodes, Queries: []model.Query{query}}}.Instance(t)
		_, err := milp.Encode(t.Context(), in, milp.Options{})
		if _, refused := errors.AsType[*model.InputError](err); !refused || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}
