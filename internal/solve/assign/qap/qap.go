// Package qap places replicas where no node has room for two. That is the quadratic assignment problem
// (Koopmans and Beckmann, 1957): find the permutation p that minimises
//
//	sum of linear[i][p(i)]  +  sum of flow[i][j] * distance[p(i)][p(j)].
//
// Restrictions are infinite linear costs, and spare nodes are filled by items that cost nothing.
//
// A table of what each replica would cost on each node prices a swap in O(1), and a swap changes it by
// one outer product. Tabu search (Taillard, "Robust taboo search for the quadratic assignment problem",
// 1991), annealing and iterated local search all run on that table, inside a memetic search that favours
// whichever gains more.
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

// Support adds fixed costs to what the matrices express: with one replica a node, they are linear.
var Support = instance.Support{Exact: dense.Support.Exact | instance.FixedCosts}

// Supports reports whether the engine models the instance whole, and is apt for it.
func Supports(in *instance.Instance) bool {
	replicas, nodes := in.Replicas(), len(in.Nodes)
	if replicas > nodes || nodes > denseNodes || len(in.Streams) == 0 || !Support.Models(in) {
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
// assigned to replicas. Equivalent items and fillers are understood only as items.
func newEngine(p *problem, replicas int) *memetic.Engine {
	if replicas < p.n || p.hasEquivalents() || triangleViolations(p.n, p.flow)+metricViolations >= triangleViolations(p.n, p.distance) {
		return p.engine()
	}
	engine := newProblem(p.n, p.distance, p.flow, transposed(p.n, p.linear)).engine()
	engine.Convert = inverse
	return engine
}
