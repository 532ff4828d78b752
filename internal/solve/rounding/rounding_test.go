package rounding

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lp"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

var relaxations = []model.Relaxation{model.ChangRelaxation, model.QuadraticRelaxation, model.TreeRelaxation}

func start(t *testing.T, in *instance.Instance, options model.Options) (context.Context, *solve.Run) {
	ctx, run := solve.Start(t.Context(), in, options)
	t.Cleanup(run.Stop)
	return ctx, run
}

func TestAgainstBruteForce(t *testing.T) {
	solvable, optimal := 0, map[model.Relaxation]int{}
	for seed := range testkit.Count(150) {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		best, want := testkit.BruteForce(in)
		if best != nil {
			solvable++
		}
		for _, relaxation := range relaxations {
			ctx, run := start(t, in, model.Options{Relaxation: relaxation, Effort: 3})
			if err := Solve(ctx, run); err != nil {
				t.Fatalf("%s, seed %d: %v\n%v", relaxation, seed, err, c)
			}
			found, got := run.Best()
			if run.Bound() > want+1e-6 || (found == nil) != (best == nil) {
				t.Fatalf("%s, seed %d: cost %v and bound %v, but the optimum is %v\n%v", relaxation, seed, got, run.Bound(), want, c)
			}
			if relaxation == model.QuadraticRelaxation && !math.IsInf(run.Bound(), 0) {
				t.Fatalf("seed %d: quadratic gave the bound %v", seed, run.Bound())
			}
			if best != nil && testkit.Close(got, want) {
				optimal[relaxation]++
			}
		}
	}
	for _, relaxation := range relaxations {
		if 3*optimal[relaxation] < 2*solvable {
			t.Errorf("%s: only %d of %d are optimal", relaxation, optimal[relaxation], solvable)
		}
	}
}

// With everything fixed nothing is relaxed, so a feature that was ignored shows.
func TestChangIsExactOnWholeAssignments(t *testing.T) {
	for seed := range testkit.Count(200) {
		in := testkit.Random(seed, testkit.Shape{Nodes: 3, Queries: 2, Replicas: 4, Parallelism: 2}).Instance(t)
		if slices.ContainsFunc(in.Rules, func(r instance.Rule) bool { return !r.Over() && !r.Hard() }) {
			continue // a penalty may be paid in part
		}
		c, err := newChang(t.Context(), in)
		if err != nil {
			t.Fatal(err)
		}
		for a := range testkit.Assignments(in) {
			fits := true
			for replica, node := range a {
				c.Fix(int32(replica), node)
				fits = fits && (node == instance.None || in.FitsAlone(in.Operator(int32(replica)), node))
			}
			if !fits {
				continue
			}
			feasible, err := c.Solve(t.Context())
			e := in.Evaluate(a)
			if err != nil || feasible != e.Feasible() || feasible && math.Abs(c.Bound()-e.Cost) > 1e-4 {
				t.Fatalf("seed %d, %v: %v at %v (%v), want %v at %v", seed, a, feasible, c.Bound(), err, e.Feasible(), e.Cost)
			}
		}
	}
}

// The program is written out in full, as the linearisation is published.
func TestLazyChangMatchesTheFullProgram(t *testing.T) {
	in := solvetest.Trees(t, 8, 1)
	nodes, tasks, p := len(in.Nodes), in.Replicas(), &lp.Problem{}
	p.Rows = make([]lp.Row, tasks+nodes)
	for j := range tasks * nodes {
		task, node := j/nodes, j%nodes
		cost := in.OwnCost(int32(task), int32(node))
		p.AddColumn(lp.Column{Cost: cost, Upper: 1})
		p.Rows[task] = lp.Row{Terms: append(p.Rows[task].Terms, lp.Term{Column: j, Value: 1}), Lower: 1, Upper: 1}
		p.Rows[tasks+node] = lp.Row{Terms: append(p.Rows[tasks+node].Terms, lp.Term{Column: j, Value: cost}), Upper: in.Capacity[node]}
	}
	for j := range tasks * nodes {
		task, node, most := int32(j/nodes), int32(j%nodes), 0.0
		terms := []lp.Term{{Column: p.AddColumn(lp.Column{Cost: 1, Upper: math.Inf(1)}), Value: 1}}
		for _, id := range in.StreamsOf(task) {
			s, dearest := &in.Streams[id], 0.0
			for other := range nodes {
				cost := s.Rate / 2 * in.Network.Cost(node, int32(other))
				terms, dearest = append(terms, lp.Term{Column: int(s.Other(task))*nodes + other, Value: -cost}), max(dearest, cost)
			}
			most += dearest
		}
		p.Rows = append(p.Rows, lp.Row{Terms: append(terms, lp.Term{Column: j, Value: -most}), Lower: -most, Upper: math.Inf(1)})
	}
	full := lp.NewSolver(p)
	if status, err := full.Solve(t.Context()); status != lp.Optimal {
		t.Fatal(status, err)
	}
	ctx, run := start(t, in, model.Options{})
	if err := Solve(ctx, run); err != nil || math.Abs(run.Bound()-full.Bound()) > 1e-3 {
		t.Errorf("bound %v (%v), want %v", run.Bound(), err, full.Bound())
	}
}

// script is a relaxation with set fractions, that has no solution under some fixings.
type script struct {
	fractions [][]fraction
	outcome   map[string]error // by fixing; nil for no solution
	log       []string
}

func (s *script) Fix(replica, node int32)            { s.log = append(s.log, fmt.Sprint(replica, " on ", node)) }
func (s *script) Release(replica int32)              { s.log = append(s.log, fmt.Sprint("release ", replica)) }
func (s *script) Fractions(replica int32) []fraction { return s.fractions[replica] }
func (s *script) Bound() float64                     { return math.Inf(-1) }

func (s *script) Solve(context.Context) (bool, error) {
	if len(s.log) == 0 {
		return true, nil
	}
	err, fails := s.outcome[s.log[len(s.log)-1]]
	return !fails, err
}

func twoOnThree(t *testing.T) *instance.Instance {
	return testkit.Case{Problem: &model.Problem{
		Nodes:   []model.Node{{Name: "a"}, {Name: "b"}, {Name: "c"}},
		Queries: []model.Query{{Name: "q", Operators: []model.Operator{{Name: "x"}, {Name: "y"}}}},
	}}.Instance(t)
}

func TestTakesTheNextLargestThenFallsBack(t *testing.T) {
	s := &script{
		fractions: [][]fraction{{{Node: 0, Part: 0.4}, {Node: 1, Part: 0.6}}, {{Node: 1, Part: 0.3}, {Node: 2, Part: 0.7}}},
		outcome:   map[string]error{"1 on 2": nil, "1 on 1": nil},
	}
	ctx, run := start(t, twoOnThree(t), model.Options{})
	if err := solveWith(ctx, run, s); err != nil {
		t.Fatal(err)
	}
	want := []string{"1 on 2", "release 1", "0 on 1", "1 on 1", "release 1", "1 on 0"}
	if best, _ := run.Best(); !slices.Equal(s.log, want) || !slices.Equal(best, instance.Assignment{1, 0}) {
		t.Errorf("reached %v by %q, want %q", best, s.log, want)
	}
}

func TestNumericalFailureGivesNoPlan(t *testing.T) {
	s := &script{fractions: [][]fraction{{{Node: 0, Part: 0.4}, {Node: 1, Part: 0.6}}, {{Node: 2, Part: 1}}}, outcome: map[string]error{"0 on 1": lp.ErrNumerical}}
	ctx, run := start(t, twoOnThree(t), model.Options{})
	err := solveWith(ctx, run, s)
	if best, _ := run.Best(); !errors.Is(err, lp.ErrNumerical) || best != nil {
		t.Errorf("got %v and %v", best, err)
	}
}

func TestEndedRunStillGivesAPlan(t *testing.T) {
	for _, relaxation := range relaxations {
		ctx, run := start(t, solvetest.Trees(t, 10, 1), model.Options{Relaxation: relaxation})
		run.Stop()
		if err := Solve(ctx, run); err != nil || !run.Plan().Status.Usable() {
			t.Errorf("%s: %s, %v", relaxation, run.Plan().Status, err)
		}
	}
}

func TestRefusesLargeFlowsByName(t *testing.T) {
	problem, _ := solvetest.Edge(t, 500, generate.DefaultEdge.Load)
	err := Solve(start(t, testkit.Case{Problem: problem}.Instance(t), model.Options{}))
	if _, refused := errors.AsType[*model.InputError](err); !refused || !strings.Contains(err.Error(), "with max_latency") {
		t.Errorf("got %v", err)
	}
}

func TestTreeRefusesRulesOfALargeQueryByName(t *testing.T) {
	problem := solvetest.Trees(t, 10, 1).Problem
	problem.Queries[0].Rules = []model.Rule{{Apart: []string{"t1", "t2"}}}
	err := Solve(start(t, testkit.Case{Problem: problem}.Instance(t), model.Options{Relaxation: model.TreeRelaxation}))
	if _, refused := errors.AsType[*model.InputError](err); !refused || !strings.Contains(err.Error(), "apart") {
		t.Errorf("got %v", err)
	}
}

func TestTreeBeatsChangOnTrees(t *testing.T) {
	in, plans := solvetest.Trees(t, 20, 1), map[model.Relaxation]*model.Plan{}
	for _, relaxation := range []model.Relaxation{model.TreeRelaxation, model.ChangRelaxation} {
		ctx, run := start(t, in, model.Options{Relaxation: relaxation})
		if err := Solve(ctx, run); err != nil {
			t.Fatal(err)
		}
		plans[relaxation] = run.Plan()
	}
	if tree, chang := plans[model.TreeRelaxation], plans[model.ChangRelaxation]; tree.Cost >= chang.Cost || *tree.Bound <= *chang.Bound {
		t.Errorf("tree: %v over %v; chang: %v over %v", tree.Cost, *tree.Bound, chang.Cost, *chang.Bound)
	}
}

func TestTreeRefusesBandwidthThatItCannotPrice(t *testing.T) {
	problem := &model.Problem{
		Network: &model.Network{Links: []model.Link{{Between: []string{"0", "1"}, Bandwidth: new(model.Quantity(1))}}},
		Queries: []model.Query{{Name: "q", Operators: []model.Operator{{Name: "a"}, {Name: "b"}}, Streams: []model.Stream{{From: "a", To: "b", Rate: 2}}}},
	}
	for i := range bound.MaxRouted + 1 {
		problem.Nodes = append(problem.Nodes, model.Node{Name: fmt.Sprint("n", i), Site: fmt.Sprint(i % 2)})
	}
	if _, err := newTree(t.Context(), testkit.Case{Problem: problem}.Instance(t)); err == nil || !strings.Contains(err.Error(), "bandwidth") {
		t.Errorf("error %v", err)
	}
}
