package gap

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestKnapsackMatchesBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	k := newKnapsack(12)
	for trial := range 1500 {
		draw := func() float64 { return r.Float64() }
		if trial%2 == 0 {
			draw = func() float64 { return float64(r.IntN(4)) / 4 } // ties and zeros
		}
		n, capacity := r.IntN(12), 4*draw()
		items, profit, want := make([]item, n), make([]float64, n), make([]bool, n)
		room := capacity
		for i := range items {
			items[i].weight = draw()
			profit[i] = items[i].weight + draw() - 0.5
			if items[i].taken = r.IntN(2) == 0 && items[i].weight <= room; items[i].taken {
				room -= items[i].weight
			}
		}
		worth := func(taken func(i int) bool) (sum float64) {
			weight := 0.0
			for i, it := range items {
				if taken(i) {
					sum, weight = sum+profit[i], weight+it.weight
				}
			}
			if weight > capacity {
				return math.Inf(-1)
			}
			return sum
		}
		best := 0.0
		for set := range 1 << n {
			best = max(best, worth(func(i int) bool { return set>>i&1 == 1 }))
		}
		improved := k.improve(items, profit, want, capacity, 2*draw())
		got := worth(func(i int) bool { return improved && want[i] || !improved && items[i].taken })
		if math.Abs(got-best) > 1e-7 {
			t.Fatalf("trial %d: profit %v, but %v fits", trial, got, best)
		}
	}
}
