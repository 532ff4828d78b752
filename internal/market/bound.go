package market

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/demand"
	"github.com/berth-placement/berth/internal/market/supply"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/model"
)

const (
	// boundEffort is the work of package bound, at about a millisecond a unit.
	boundEffort = 600
	// manyPairs is the pairs of a replica and a node from which that may be too little to price each node.
	manyPairs = 500_000
)

// Bound returns a lower bound on the cost of any plan for a market that clears in cells, as good as
// ctx leaves time for; -Inf if there is none. No payment depends on it.
func Bound(ctx context.Context, in *instance.Instance, options model.Options) float64 {
	least, effort := math.Inf(-1), cmp.Or(options.Effort, boundEffort)
	if options.Market.Cells <= 1 || !bound.Affordable(in, effort) {
		return least
	}
	if pairs(in) > manyPairs {
		least = boundByPools(ctx, in)
	}
	presolve, err := bound.NewPresolve(ctx, in)
	if err != nil {
		return least
	}
	ctx, run := solve.Start(ctx, in, model.Options{Effort: effort, Threads: 1})
	defer run.Stop()
	bound.Prove(ctx, run, presolve)
	return max(least, run.Bound())
}

// boundByPools is the Lagrangian bound at prices that are learned from a sample of the queries. Any prices give
// a bound. It takes the better, on the sample, of those for the market's pools and those for the cluster as one.
func boundByPools(ctx context.Context, in *instance.Instance) float64 {
	nothing := make([]float64, len(in.Capacity))
	stride := (len(in.Queries) + maxSample - 1) / maxSample
	learners := []*learner{newLearner(in, in.Network.CliqueOf), newLearner(in, make([]int32, len(in.Nodes)))}
	empty := &supply.Supply{Taken: nothing, Price: nothing, Rented: slices.Repeat([]bool{true}, len(in.Nodes)), Pool: learners[0].pool}
	for q := 0; q < len(in.Queries); q += stride {
		menus, err := demand.Menus(ctx, in, in.Problem.Queries[q:q+1], empty)
		if err != nil {
			return math.Inf(-1)
		}
		learners[0].observe([]int32{int32(q)}, menus)
		learners[1].observe(nil, menus)
	}
	best, greatest := *empty, math.Inf(-1)
	for _, l := range learners {
		l.update(ctx, nothing, 0, len(in.Queries))
		priced := *empty
		priced.Price = l.price
		if estimate := lagrangian(ctx, in, &priced, stride); estimate > greatest {
			best, greatest = priced, estimate
		}
	}
	return lagrangian(ctx, in, &best, 1)
}

// lagrangian returns the least cost if each query has the cluster to itself and pays the supply's prices,
// and each node sells all its capacity at those if that covers its fixed cost. With a stride above 1 it is an
// estimate, from one query in so many.
func lagrangian(ctx context.Context, in *instance.Instance, s *supply.Supply, stride int) float64 {
	sum, counted := 0.0, 0
	for q := 0; q < len(in.Queries); q += stride {
		alone, err := subset(in, in.Problem.Queries[q:q+1], nil)
		if err != nil || ctx.Err() != nil {
			return math.Inf(-1)
		}
		for i := range alone.Operators {
			// What an operator shares may cost it nothing.
			if in.ShareOf[in.Operators[in.Queries[q].Operators.First+int32(i)].Replicas.First] != instance.None {
				alone.Operators[i].Demand = make([]instance.Figure, len(in.Resources))
			}
		}
		sum += demand.LeastCost(ctx, s.Apply(alone))
		counted++
	}
	sum *= float64(len(in.Queries)) / float64(counted)
	for node := range in.Nodes {
		income := 0.0
		for i := node * len(in.Resources); i < (node+1)*len(in.Resources); i++ {
			if s.Price[i] > 0 {
				income += s.Price[i] * in.Capacity[i]
			}
		}
		sum -= max(income-in.Nodes[node].FixedCost, 0)
	}
	return sum
}
