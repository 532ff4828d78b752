package search

import (
	"context"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/multilevel"
)

// warmStart returns a multilevel start for an instance that is mostly large graphs which insertion serves
// badly: its spanning trees see too little of a graph with many cycles, and it sends all the pieces of one
// whose costs are the same on every node to the same few nodes. Otherwise it returns nil.
func warmStart(ctx context.Context, run *solve.Run) instance.Assignment {
	const largeGraph = 500 // operators, about what one insertion can see
	const share = 0.4      // of the run, which leaves lns time for the features that multilevel ignores
	in, suited := run.Instance, 0
	for i := range in.Queries {
		q := &in.Queries[i]
		seen := 10*q.StreamTerms.Len() <= q.Streams.Len() // multilevel ignores the streams that are terms
		if q.Operators.Len() >= largeGraph && seen && (10*q.Streams.Len() >= 11*q.Operators.Len() || indifferent(in, q)) {
			suited += q.Replicas.Len()
		}
	}
	if best, _ := run.Best(); best != nil || hasOldPlan(in) || 2*suited <= in.Replicas() {
		return nil
	}
	ctx, part, release := run.Part(ctx, share)
	defer release()
	start := multilevel.WarmStart(ctx, part)
	// A warm start runs everything, and lns seldom rejects a large query later.
	if start != nil && in.Features().Has(instance.OptionalQueries) && !in.Evaluate(start).Feasible() {
		return nil
	}
	return start
}

// indifferent reports whether nearly all of a query's operators may use every node, at one cost.
func indifferent(in *instance.Instance, q *instance.Query) bool {
	selective := 0
	for id := range q.Operators.All() {
		op := &in.Operators[id]
		_, flatCost := op.Cost.Uniform()
		_, flatUtility := op.Utility.Uniform()
		if !flatCost || !flatUtility || len(op.Domain.Nodes) < len(in.Nodes) {
			selective++
		}
	}
	return 20*selective < q.Operators.Len()
}
