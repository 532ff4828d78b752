package factor_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// optimum solves an instance through an encoding, and returns the cost of its
// plan as the evaluator has it.
func optimum(t *testing.T, in *instance.Instance, o factor.Options) (*factor.Frame, float64) {
	t.Helper()
	f, err := factor.Encode(t.Context(), in, o)
	if err != nil {
		t.Fatal(err)
	}
	r, err := dcop.Solve(t.Context(), f.Problem, dcop.Options{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	if r.Assignment == nil {
		return f, math.Inf(1)
	}
	e := in.Evaluate(f.Assignment(r.Assignment))
	if !e.Feasible() || math.Abs(e.Cost-f.Scale.Amount(r.Cost)) > 1e-4 {
		t.Errorf("%+v: the encoding costs %v, the evaluator %v with %v", o, f.Scale.Amount(r.Cost), e.Cost, e.Violations)
	}
	return f, e.Cost
}

func TestEveryEncodingMatchesBruteForce(t *testing.T) {
	for seed := range testkit.Count(300) {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		_, want := testkit.BruteForce(in)
		for _, encoding := range []model.Encoding{"", model.CliqueEncoding, model.HelpersEncoding, model.CountersEncoding} {
			_, got := optimum(t, in, factor.Options{Encoding: encoding, Hosted: seed%2 == 0})
			if got != want && math.Abs(got-want) > 1e-4 || t.Failed() {
				t.Fatalf("seed %d, encoding %q: cost %v, want %v\n%v", seed, encoding, got, want, c)
			}
		}
	}
}

func compile(t *testing.T, p *model.Problem) *instance.Instance {
	t.Helper()
	in, err := instance.Compile(p)
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func TestCrowdedNodesGetCounters(t *testing.T) {
	p := &model.Problem{}
	for i := range 3 {
		p.Nodes = append(p.Nodes, model.Node{Name: fmt.Sprint("n", i), Capacity: map[string]model.Quantity{"cpu": 0.6}})
	}
	for i := range 60 {
		op := model.Operator{Name: "op", Demand: map[string]model.Figure{"cpu": {Value: 0.1}}}
		p.Queries = append(p.Queries, model.Query{Name: fmt.Sprint("q", i), Value: new(model.Quantity(i + 1)), Operators: []model.Operator{op}})
	}
	f, cost := optimum(t, compile(t, p), factor.Options{})
	if want := 42.0 * 43 / 2; cost != want || f.Encoding != model.CountersEncoding {
		t.Errorf("cost %v by %s, want %v by counters", cost, f.Encoding, want)
	}
}

func TestLatencyOverTooManyPaths(t *testing.T) {
	q := model.Query{Name: "q", MaxLatency: new(model.Millis(1))}
	for i := range 13 { // a complete DAG has 2^11 paths
		op := model.Operator{Name: fmt.Sprint("o", i), Cost: model.Figure{ByNode: map[string]model.Quantity{"a": model.Quantity(i % 2), "b": 0.5}}}
		for _, before := range q.Operators {
			q.Streams = append(q.Streams, model.Stream{From: before.Name, To: op.Name})
		}
		q.Operators = append(q.Operators, op)
	}
	in := compile(t, &model.Problem{
		Nodes: []model.Node{{Name: "a"}, {Name: "b"}}, Queries: []model.Query{q},
		Network: &model.Network{Default: &model.Hop{Latency: new(model.Millis(1))}},
	})
	_, want := testkit.BruteForce(in)
	if _, got := optimum(t, in, factor.Options{}); got != want {
		t.Errorf("cost %v, want %v", got, want)
	}
}

func TestOverflowIsRefused(t *testing.T) {
	for _, values := range [][]model.Quantity{{1e13}, {2e12, 2e12}, {1e300}} {
		p := &model.Problem{Nodes: []model.Node{{Name: "n"}}}
		for i, value := range values {
			p.Queries = append(p.Queries, model.Query{Name: fmt.Sprint("q", i), Value: &value, Operators: []model.Operator{{Name: "op"}}})
		}
		if in, err := instance.Compile(p); err == nil {
			if _, err := factor.Encode(t.Context(), in, factor.Options{Scale: factor.Millionths}); !errors.Is(err, factor.ErrOverflow) {
				t.Errorf("values %v: got %v", values, err)
			}
		}
	}
}
