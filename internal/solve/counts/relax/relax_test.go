package relax

import (
	"math"
	"testing"

	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
	"github.com/berth-placement/berth/internal/solve/counts/countstest"
	"github.com/berth-placement/berth/internal/testkit"
)

// prove returns the bound after a generous amount of work.
func prove(m *aggregate.Model) float64 {
	const work = 20e6
	p := New(m)
	stop := func() bool { return p.Work() > work }
	p.Start(stop)
	p.Advance(math.Inf(1), stop)
	return p.Bound()
}

func TestNoBoundIsAboveTheOptimum(t *testing.T) {
	for name, draw := range map[string]func(int) testkit.Case{"tiny": testkit.Tiny, "awkward": testkit.Awkward, "mixed": testkit.Mixed, "cluster": countstest.Cluster} {
		modelled, tight := 0, 0
		for seed := range testkit.Count(150) {
			c := draw(seed)
			in := c.Instance(t)
			m := aggregate.New(in)
			if m == nil {
				continue
			}
			_, optimum := testkit.BruteForce(in)
			bound := prove(m)
			if math.IsNaN(bound) || bound > optimum+1e-9*math.Abs(optimum) {
				t.Fatalf("%s %d: the bound is %v, but the optimum %v\n%v", name, seed, bound, optimum, c)
			}
			if modelled++; testkit.Close(bound, optimum) {
				tight++
			}
		}
		if t.Logf("%s: %d of %d bounds are the optimum", name, tight, modelled); 2*tight < modelled {
			t.Errorf("%s: too few bounds are the optimum", name)
		}
	}
}
