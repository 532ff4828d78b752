// Package search is the default solver: an anytime heuristic that picks an engine
// by the structure of the instance.
package search

import (
	"context"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/search/gap"
	"github.com/berth-placement/berth/internal/solve/search/general"
	"github.com/berth-placement/berth/internal/solve/search/gqap"
	"github.com/berth-placement/berth/internal/solve/search/multilevel"
	"github.com/berth-placement/berth/internal/solve/search/qap"
)

// specialists are tried in order. Each suits only instances that it models whole.
var specialists = []struct {
	suits func(*instance.Instance) bool
	solve solve.Method
}{
	{qap.Suits, qap.Solve},
	{gap.Suits, gap.Solve},
	{gqap.Suits, gqap.Solve},
	{multilevel.Suits, multilevel.Solve},
}

// Solve is a solve.Method.
func Solve(ctx context.Context, run *solve.Run) error {
	if hasOldPlan(run.Instance) {
		defer stayHome(run)
	}
	for _, engine := range specialists {
		if !engine.suits(run.Instance) {
			continue
		}
		err := engine.solve(ctx, run)
		if best, _ := run.Best(); best != nil || err != nil {
			return err
		}
		break // the general engine may yet find a plan, and otherwise says what is in the way
	}
	return general.Improve(ctx, run, outline(ctx, run))
}

func hasOldPlan(in *instance.Instance) bool {
	return in.Home.Runs(instance.Span{End: int32(in.Replicas())})
}

// outline returns a start for an instance that is mostly large graphs which the general
// engine's trees serve badly: they see too little of one with many cycles, and send all
// the pieces of one that likes every node alike to the same few. Otherwise it is nil.
func outline(ctx context.Context, run *solve.Run) instance.Assignment {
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
	start := multilevel.Sketch(ctx, part)
	// An outline runs everything, and the general engine seldom rejects a large query later.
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
