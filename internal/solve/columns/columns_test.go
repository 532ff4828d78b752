package columns

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/solve/bound/boundtest"
	"github.com/berth-placement/berth/internal/solve/exact"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestFindsTheOptimumOfSmallProblems(t *testing.T) {
	for seed := range uint64(4) {
		in := solvetest.Pipelines(t, seed, 3, 14)
		best, cost := solvetest.Run(t, boundtest.Priced(Solve), in, model.Options{Effort: 30}).Best()
		if _, optimum := solvetest.Run(t, exact.Solve, in, model.Options{}, best).Best(); !testkit.Close(cost, optimum) {
			t.Errorf("seed %d: cost %v, optimum %v", seed, cost, optimum)
		}
	}
}

func TestThreadsDoNotChangeThePlan(t *testing.T) {
	in := solvetest.Pipelines(t, 0, 20, 120)
	one, _ := solvetest.Run(t, boundtest.Priced(Solve), in, model.Options{Effort: 90, Threads: 1}).Best()
	three, _ := solvetest.Run(t, boundtest.Priced(Solve), in, model.Options{Effort: 90, Threads: 3}).Best()
	if one == nil || !slices.Equal(one, three) {
		t.Errorf("one thread gave %v, three %v", one, three)
	}
}

// With one node to fill, a packing at no temperature is the optimum.
func TestRepackAgreesWithBruteForce(t *testing.T) {
	const queries, each = 7, 3
	in := solvetest.Pipelines(t, 0, 1, queries)
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		table := &table{in: in, meanUsePrice: 2, limits: []limit{{capacity: 12.5, price: 2, penalty: 1e6}, {}}}
		for range queries {
			table.options = append(table.options, []column{
				{0, []use{{0, 1 + 4*random.Float64()}}}, {3 * random.Float64(), []use{{0, 3 * random.Float64()}}}, {3 + 5*random.Float64(), nil},
			})
		}
		table.dropDearColumns()
		table.addBins(1)
		a, least := newAnnealer(table, seed), math.Inf(1)
		a.adaptPenalties(1)
		a.repack(table.bins[0], 0)
		for code := range int(math.Pow(each, queries)) {
			cost, load := 0.0, 0.0
			for _, columns := range table.options {
				c := columns[code%each]
				for _, u := range c.uses {
					load += u.load
				}
				cost, code = cost+c.reducedCost, code/each
			}
			if load <= 12.5 {
				least = min(least, cost-2*load)
			}
		}
		if math.Abs(a.best.cost-least) > 1e-9 {
			t.Errorf("seed %d: cost %v, optimum %v", seed, a.best.cost, least)
		}
	}
}
