package gqap

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/solve/assign/memetic"
)

func randomProblem(r *rand.Rand, n, m int, symmetric bool) *problem {
	draw := func(count int, scale float64) (values []float64) {
		for range count {
			values = append(values, scale*r.Float64())
		}
		return values
	}
	p := &problem{
		operators: n, nodes: m, resources: 2, flow: draw(n*n, 1), distance: draw(m*m, 1),
		linear: draw(n*m, 3), demand: draw(2*n*m, 1), capacity: draw(2*m, 1.3*float64(n/m)),
	}
	for i := range n {
		p.flow[i*n+i] = 0
	}
	for k := range m {
		for l := 0; symmetric && l < k; l++ {
			p.distance[k*m+l] = p.distance[l*m+k]
		}
		p.distance[k*m+k] = 0
	}
	return p.prepare()
}

// penalised evaluates a placement from scratch, at the search's penalty weights.
func (s *tabu) penalised(at []int32) float64 {
	load, sum := make([]float64, len(s.capacity)), s.cost(at)
	for i, node := range at {
		for r, d := range s.demandOf(i, node) {
			load[int(node)*s.resources+r] += d
		}
	}
	for c := range load {
		sum += s.weight[c] * max(0, load[c]-s.capacity[c])
	}
	return sum
}

func TestChosenMoveIsTheBestByFullEvaluation(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for seed := range 60 {
		s := newTabu(randomProblem(r, 9, 4, seed%2 == 0))
		s.search(memetic.NewTask(s.operators, uint64(seed), 3e4))
		s.adapt(false)
		want := math.Inf(1)
		for i, from := range s.at {
			for k := range int32(s.nodes) {
				for j := -1; j < s.operators && k != from; j++ {
					at := slices.Clone(s.at)
					at[i] = k
					if j >= 0 && s.at[j] == k {
						at[j] = from
					}
					want = min(want, s.penalised(at)-s.penalised(s.at))
				}
			}
		}
		if got := s.choose(math.MaxInt32).delta; math.Abs(got-want) > 1e-6 || math.Abs(s.total-s.cost(s.at)) > 1e-9 {
			t.Fatalf("seed %d: delta %v and cost %v, want %v and %v", seed, got, s.total, want, s.cost(s.at))
		}
	}
}
