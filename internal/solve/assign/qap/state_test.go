package qap

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/solve/assign/memetic"
	"github.com/berth-placement/berth/internal/solve/kernel"
)

func randomProblem(r *rand.Rand, n int, symmetric bool) *problem {
	flow, distance, linear := make([]float64, n*n), make([]float64, n*n), make([]float64, n*n)
	for i := range n {
		for j := range n {
			linear[i*n+j] = r.NormFloat64()
			if i != j {
				flow[i*n+j], distance[i*n+j] = r.Float64(), r.Float64()
			}
			if symmetric && j < i {
				distance[i*n+j] = distance[j*n+i]
			}
		}
	}
	return newProblem(n, flow, distance, linear)
}

func TestDeltasMatchFullEvaluation(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for n := 5; n < 22; n++ {
		b := newWorker(randomProblem(r, n, n%2 == 0))
		b.MakeChild(memetic.NewTask(n, 1, 2e5))
		b.load()
		start := b.cost(b.at)
		b.tabu.search(memetic.NewTask(n, 2, 1e5))
		cost := b.cost(b.at)
		if got := start + b.offset*b.scale; math.Abs(got-cost) > 1e-2 {
			t.Fatalf("n=%d: the running cost is %v, not %v", n, got, cost)
		}
		for j := range n {
			for i := range j {
				swapped := slices.Clone(b.at)
				swapped[i], swapped[j] = swapped[j], swapped[i]
				want, deltas := b.cost(swapped)-cost, []float32{b.delta(i, j)}
				if !slices.ContainsFunc(b.tabu.bans, func(b ban) bool { return b.i == i && b.j == j }) {
					deltas = append(deltas, b.tabu.pairs[kernel.PairIndex(i, j)])
				}
				for _, delta := range deltas {
					if got := float64(delta) * b.scale; math.IsNaN(got) || math.Abs(got-want) > 1e-3 {
						t.Fatalf("n=%d: swapping %d and %d costs %v, not %v", n, i, j, want, got)
					}
				}
			}
		}
	}
}

func TestMakingAChildAllocatesNothing(t *testing.T) {
	b := newWorker(randomProblem(rand.New(rand.NewPCG(2, 2)), 20, false))
	for method := range b.engine().Methods {
		tasks := []*memetic.Task{memetic.NewTask(20, 1, 1e6), memetic.NewTask(20, 2, 1e6)}
		if n := testing.AllocsPerRun(1, func() { tasks[0].Method = method; b.MakeChild(tasks[0]); tasks = tasks[1:] }); n > 0 {
			t.Errorf("method %d allocates %v times", method, n)
		}
	}
}
