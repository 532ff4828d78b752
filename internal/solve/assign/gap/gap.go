// Package gap places replicas that exchange no traffic on nodes that are short of one resource. That is the
// generalised assignment problem (Ross and Soland, 1975), whose replicas are called jobs:
//
//	minimise    sum of cost[j][k] * x[j][k]
//	subject to  sum over k of x[j][k] = 1                             for each job j,
//	            sum over j of weight[j][k] * x[j][k] <= capacity[k]   for each node k,  x binary.
//
// Dual prices of the capacities (price.go) pick a core of promising nodes for each job. Within it, the
// assignment constraints are relaxed instead, which leaves a knapsack for each node (auction.go). That runs
// inside a memetic search, which adds the parents' nodes to each child's core.
package gap

import (
	"context"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/assign/dense"
)

// maxCells limits replicas times nodes, which pricing scans some tens of times.
// maxReplicas keeps an auction's first cycle to about a second.
const maxCells, maxReplicas = 1 << 19, 20_000

// Supports reports whether the engine models the instance whole, and is apt for it.
func Supports(in *instance.Instance) bool {
	return len(in.Streams) == 0 && in.Replicas() <= maxReplicas && in.Replicas()*len(in.Nodes) <= maxCells &&
		dense.Support.Models(in) && len(dense.Scarce(in)) == 1
}

// Solve is a solve.Method for the instances that the engine suits.
func Solve(ctx context.Context, run *solve.Run) error {
	in := run.Instance
	costs, ok := dense.Costs(in)
	if !ok {
		return nil
	}
	resource, nodes := dense.Scarce(in)[0], len(in.Nodes)
	weights, capacity := make([]float64, len(costs)), make([]float64, nodes)
	for cell := range weights {
		weights[cell] = in.Operator(int32(cell / nodes)).Demand[resource].On(int32(cell % nodes))
	}
	for node := range int32(nodes) {
		// Twice the most load stands for no limit, and keeps the sums finite.
		capacity[node] = min(dense.Capacity(in, node, resource), 2*dense.MostLoad(in, node, resource))
	}
	const pricingShare = 0.4 // of the time at most; pricing usually ends long before
	pricing, _, release := run.Part(ctx, pricingShare)
	defer release()
	p := newProblem(pricing, costs, weights, capacity)
	if at := p.firstFit(); at != nil {
		run.Offer(at)
	}
	if ctx.Err() == nil {
		p.engine().Evolve(ctx, run)
	}
	return nil
}
