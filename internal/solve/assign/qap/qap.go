// Package qap places replicas where no node has room for two: the quadratic
// assignment problem, with costs by node, restrictions and spare nodes.
//
// A table of what each replica would cost on each node prices a swap in O(1),
// and a swap changes it by one outer product. Tabu search and annealing both run
// on that table, inside a memetic search that favours whichever yields more.
package qap

import (
	"context"
	"math"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/assign/dense"
	"github.com/berth-placement/berth/internal/solve/assign/memetic"
)

// A swap takes time in the square of the nodes, which past sparseNodes pays only
// if traffic is dense and few nodes are spare.
const sparseNodes, denseNodes = 256, 1024

// Supports reports whether the engine models the instance whole, and is apt for it.
func Supports(in *instance.Instance) bool {
	replicas, nodes := in.Replicas(), len(in.Nodes)
	if replicas > nodes || nodes > denseNodes || len(in.Streams) == 0 || in.Features().Has(^(dense.Features | instance.FixedCosts)) {
		return false
	}
	if nodes > sparseNodes && (2*replicas < nodes || dense.Degree(in) < float64(replicas)/16) {
		return false
	}
	for node := range int32(nodes) {
		if !holdsOne(in, node) {
			return false
		}
	}
	return true
}

// holdsOne reports whether the two least demands for some resource overfill a node.
func holdsOne(in *instance.Instance, node int32) bool {
	for r := range in.Resources {
		least, second := math.Inf(1), math.Inf(1)
		for replica := range int32(in.Replicas()) {
			if op := in.Operator(replica); op.Domain.Has(node) {
				demand := op.Demand[r].On(node)
				least, second = min(least, demand), min(second, max(least, demand))
			}
		}
		if math.IsInf(second, 1) || !instance.Within(least+second, in.Capacity[int(node)*len(in.Resources)+r]) {
			return true
		}
	}
	return false
}

// Solve is a solve.Method for the instances that the engine suits.
func Solve(ctx context.Context, run *solve.Run) error {
	in, n := run.Instance, len(run.Instance.Nodes)
	costs, ok := dense.Costs(in)
	if !ok {
		return nil
	}
	// Items after the replicas cost nothing, and fill the nodes left empty.
	linear := make([]float64, n*n)
	for cell, cost := range costs {
		linear[cell] = cost + in.Nodes[cell%n].FixedCost
	}
	newEngine(newProblem(n, dense.Flows(in, n), dense.Distances(in), linear), in.Replicas()).Evolve(ctx, run)
	return nil
}

// newEngine chooses which way round to solve a problem. Crossover and symmetry
// look for geometry among the nodes; if the traffic has it instead, nodes are
// assigned to replicas. Twins and fillers are understood only as items.
func newEngine(p *problem, replicas int) *memetic.Engine {
	if replicas < p.n || p.hasTwins() || shortcuts(p.n, p.flow)+metricShortcuts >= shortcuts(p.n, p.distance) {
		return p.engine()
	}
	engine := newProblem(p.n, p.distance, p.flow, transposed(p.n, p.linear)).engine()
	engine.Convert = inverse
	return engine
}
