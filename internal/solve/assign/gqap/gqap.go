// Package gqap places a small, dense graph on nodes with capacities. That is the generalised quadratic
// assignment problem (Lee and Ma, 2004), with any number of resources: within the capacities, minimise
//
//	sum of linear[i][at(i)]  +  sum of flow[i][j] * distance[at(i)][at(j)].
//
// It is a memetic search whose children inherit whole nodes. They are improved by tabu search over shifts
// and swaps, with adaptive penalties for overload (strategic oscillation).
package gqap

import (
	"context"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/assign/dense"
)

// Each step looks at every shift and swap, which limits the size.
const maxReplicas, maxNodes = 200, 128

// Supports reports whether the engine models the instance whole, and is apt for it:
// capacity is scarce, and traffic is dense or absent.
func Supports(in *instance.Instance) bool {
	replicas := in.Replicas()
	if replicas > maxReplicas || len(in.Nodes) > maxNodes || !dense.Support.Models(in) {
		return false
	}
	return (len(in.Streams) == 0 || dense.Degree(in) >= float64(replicas)/4) && len(dense.Scarce(in)) > 0
}

// Solve is a solve.Method for the instances that the engine suits.
func Solve(ctx context.Context, run *solve.Run) error {
	in := run.Instance
	costs, ok := dense.Costs(in)
	if !ok {
		return nil
	}
	scarce := dense.Scarce(in)
	p := &problem{
		operators: in.Replicas(), nodes: len(in.Nodes), resources: len(scarce),
		flow: dense.Flows(in, in.Replicas()), distance: dense.Distances(in),
	}
	for node := range int32(p.nodes) {
		for _, r := range scarce {
			p.capacity = append(p.capacity, dense.Capacity(in, node, r))
		}
		for i := range p.operators {
			p.linear = append(p.linear, costs[i*p.nodes+int(node)])
			for _, r := range scarce {
				p.demand = append(p.demand, in.Operator(int32(i)).Demand[r].On(node))
			}
		}
	}
	p.prepare().engine().Evolve(ctx, run)
	return nil
}
