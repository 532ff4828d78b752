// Package demand answers a tenant's demand queries: what it would take of a market's supply at
// the posted prices, and what else it would take at others.
//
// A tenant's best choice is a placement problem of its own, with the prices as hosting costs. One
// small query, which is the common case, takes microseconds by the branch and bound of search.go,
// however large the cluster. Anything that this leaves open goes to the general solvers.
package demand

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/supply"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/auto"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/exact"
	"github.com/berth-placement/berth/model"
)

// Choice is what a tenant that is alone in its cell takes.
type Choice struct {
	// Nodes has a node for each of its replicas, or None.
	Nodes instance.Assignment `json:"nodes"`
	// Value is what that is worth to the tenant, before it pays.
	Value float64 `json:"value,omitzero"`
	// Regret is the most that another choice could have gained it.
	Regret float64 `json:"regret,omitzero"`
}

const (
	// searchWork is what the search may do for each unit of effort, up to searchEffort units.
	searchWork, searchEffort = 100_000, 20
	// maxSearched is the most replicas for which the search finds a good plan in that time.
	maxSearched = 64
	// unknownRegret stands for a regret without a bound, in a number that sums and JSON can hold.
	unknownRegret = 1e300
)

// Choose returns the best plan for an instance of one tenant, to which the supply s has been applied.
// A tenant stays where it is unless another plan is better. The result depends on no clock.
func Choose(ctx context.Context, in *instance.Instance, s *supply.Supply, threads int) (Choice, error) {
	runCtx, run := solve.Start(ctx, in, model.Options{Effort: s.Effort, Threads: threads})
	defer run.Stop()
	if in.Home.Runs(instance.Span{End: int32(in.Replicas())}) {
		run.Offer(in.Home)
	}
	run.Offer(in.Empty())
	methods := []solve.Method{quickProof, auto.Solve}
	if len(in.Queries) == 1 && in.Replicas() <= maxSearched {
		_, cost := run.Best()
		best, least := bestPlan(in, scarceResources(s, len(in.Nodes)), cost, searchWork*min(s.Effort, searchEffort))
		if best != nil {
			run.Offer(best)
		}
		if searchSupport.Models(in) {
			run.Raise(least)
			if s.Effort <= searchEffort && best != nil {
				methods = nil
			}
		}
	}
	for _, method := range methods {
		if run.Settled() {
			break
		}
		if err := method(runCtx, run); err != nil {
			return Choice{}, err
		}
	}
	best, cost := run.Best()
	e := in.Evaluate(best)
	// The plan is no worse than to run nothing, whatever the last digits of its sums say.
	choice := Choice{Nodes: best, Value: max(Value(in, best, e), e.Breakdown.Prices+e.Breakdown.Fixed)}
	if !run.Settled() {
		choice.Regret = math.Min(cost-run.Bound(), unknownRegret)
	}
	return choice, cmp.Or(ctx.Err(), in.Fault())
}

// Value returns what an evaluated assignment is worth to the one tenant of an instance, before it pays.
func Value(in *instance.Instance, a instance.Assignment, e *instance.Evaluation) (value float64) {
	for q := range in.Queries {
		if query := &in.Queries[q]; a.Runs(query.Replicas) {
			value += query.Value - e.QueryCost[q]
			for op := range query.Operators.All() {
				value += in.Operators[op].Value
			}
		}
	}
	return value
}

// quickProof branches with a little of a run's effort, which settles a small tenant before any search.
func quickProof(ctx context.Context, run *solve.Run) error {
	const share = 0.05
	ctx, part, release := run.Part(ctx, share)
	defer release()
	if run.Instance.Replicas() > maxSearched || !bound.Affordable(run.Instance, part.Options.Effort) {
		return nil
	}
	presolve, err := bound.NewPresolve(ctx, run.Instance)
	if err != nil {
		return nil //nolint:nilerr // what cannot be bounded can still be searched
	}
	return exact.Branch(ctx, part, presolve)
}

// scarceResources lists the resources that have a learned price on some node.
func scarceResources(s *supply.Supply, nodes int) (scarce []int) {
	for i, price := range s.Price {
		if r := i % (len(s.Price) / nodes); price > 0 && !slices.Contains(scarce, r) {
			scarce = append(scarce, r)
		}
	}
	return scarce
}

// LeastCost returns a lower bound on the cost of an instance of one query; -Inf if it has none.
func LeastCost(ctx context.Context, in *instance.Instance) float64 {
	if searchSupport.Models(in) && in.Replicas() <= maxSearched {
		_, least := bestPlan(in, nil, in.TotalValue, bundleWork)
		return least
	}
	presolve, err := bound.NewPresolve(ctx, in)
	if err != nil {
		return math.Inf(-1)
	}
	return presolve.Floor
}
