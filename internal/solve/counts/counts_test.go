package counts

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
	"github.com/berth-placement/berth/internal/solve/counts/countstest"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// eachCase calls test with random tiny problems that have a model in counts.
func eachCase(t *testing.T, count int, test func(testkit.Case, *aggregate.Model)) {
	for _, draw := range []func(int) testkit.Case{testkit.Tiny, testkit.Mixed, countstest.Cluster} {
		for seed := range testkit.Count(count) {
			c := draw(seed)
			if m := aggregate.New(c.Instance(t)); m != nil {
				test(c, m)
			}
		}
	}
}

// estimated reports whether counts can only estimate some cost: that of a stream whose replicas are
// paired by index, or of a local or nearest one where sites of one node are merged, or where another
// site is as near as a node's own.
func estimated(m *aggregate.Model) bool {
	odd := len(m.Sites) < len(m.In.Network.Sites)
	for cell, cost := range m.Cost {
		from, to := cell/len(m.Sites), cell%len(m.Sites)
		odd = odd || from != to && cost <= m.Within(int32(to))
	}
	return slices.ContainsFunc(m.Streams, func(s aggregate.Stream) bool {
		return s.ByIndex || s.Pairing != aggregate.AllPairs && s.Pairing != aggregate.Self && odd
	})
}

func TestALayoutCostsWhatTheEvaluatorSays(t *testing.T) {
	compared := 0
	eachCase(t, 300, func(c testkit.Case, m *aggregate.Model) {
		if estimated(m) || slices.ContainsFunc(m.Operators, func(o aggregate.Operator) bool { return len(o.Pools) == 0 }) {
			return
		}
		p, random := newProblem(m), rand.New(rand.NewPCG(1, 2))
		l := newLayout(p, true, new(int64))
		if random.IntN(2) == 0 {
			l.index = nil
		}
		draw := func(op int32) int32 {
			kinds := m.Pools[m.Operators[op].Pools[random.IntN(len(m.Operators[op].Pools))]].Kinds
			nodes := m.Kinds[kinds[random.IntN(len(kinds))]].Nodes
			return nodes[random.IntN(len(nodes))]
		}
		for _, op := range m.In.OperatorOf {
			l.move(op, none, draw(op), 1)
		}
		for range 20 {
			before, op := l.mark(), int32(random.IntN(len(m.Operators)))
			if at := l.places[op]; len(at) > 0 && (random.IntN(8) > 0 || !l.stop(op)) {
				l.move(op, at[0].bin, draw(op), 1+random.Int32N(l.count(op, at[0].bin)))
			}
			if l.score(); random.IntN(3) == 0 {
				l.rollback(before)
			}
			got := l.save(nil)
			want := m.In.Evaluate(p.deal(got.shares))
			// Counts may see a latency that the named replicas do not have.
			wary := m.In.Features().Has(instance.LatencyLimits) && got.violation > 0
			if !testkit.Close(got.cost, want.Cost) || got.moves != want.Moves || (got.violation == 0) != want.Feasible() && !wary {
				t.Fatalf("%+v, but the evaluator says %+v\n%v", got, want, c)
			}
			compared++
		}
	})
	if compared == 0 {
		t.Error("nothing was compared")
	}
}

func TestSolveFindsMostOptima(t *testing.T) {
	feasible, optimal := 0, 0
	eachCase(t, 60, func(c testkit.Case, m *aggregate.Model) {
		_, optimum := testkit.BruteForce(m.In)
		run := solvetest.Run(t, Solve, m.In, model.Options{Effort: 5, Threads: 1})
		_, cost := run.Best()
		if run.Bound() > optimum+1e-9*math.Abs(optimum) {
			t.Fatalf("the bound is %v, but the optimum %v\n%v", run.Bound(), optimum, c)
		}
		if !math.IsInf(optimum, 1) {
			feasible++
			if testkit.Close(cost, optimum) {
				optimal++
			}
		}
	})
	if t.Logf("%d of %d plans are optimal", optimal, feasible); 100*optimal < 95*feasible {
		t.Error("that is too few")
	}
}
