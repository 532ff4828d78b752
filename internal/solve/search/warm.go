package search

import (
	"context"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/multilevel"
)

// warmStart returns a start for an instance that is mostly large graphs which the general
// engine's trees serve badly: they see too little of one with many cycles, and send all
// the pieces of one that likes every node alike to the same few. Otherwise it is nil.
func warmStart(ctx context.Context, run *solve.Run) instance.Assignment {
	const largeGraph, share = 500, 0.4
	in, suited := run.Instance, 0
	for i := range in.Queries {
		if q := &in.Queries[i]; q.Operators.Len() >= largeGraph && (10*q.Streams.Len() >= 11*q.Operators.Len() || indifferent(in, q)) {
			suited += q.Replicas.Len()
		}
	}
	if best, _ := run.Best(); best != nil || hasOldPlan(in) || 2*suited <= in.Replicas() {
		return nil
	}
	ctx, part, release := run.Part(ctx, share)
	defer release()
	start := multilevel.WarmStart(ctx, part)
	// A warm start runs everything, and the general engine seldom rejects a large query later.
	if start != nil && in.Features().Has(instance.OptionalQueries) && !in.Evaluate(start).Feasible() {
		return nil
	}
	return start
}

// indifferent reports whether nearly all of a query's operators may use every node, at one cost.
func indifferent(in *instance.Instance, q *instance.Query) bool {
	choosy := 0
	for id := range q.Operators.All() {
		op := &in.Operators[id]
		_, flatCost := op.Cost.Uniform()
		_, flatUtility := op.Utility.Uniform()
		if !flatCost || !flatUtility || len(op.Domain.Nodes) < len(in.Nodes) {
			choosy++
		}
	}
	return 20*choosy < q.Operators.Len()
}
