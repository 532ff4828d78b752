// Package columns finds plans for many small queries that compete for capacity alone.
//
// A column is a whole placement of one query. At the bound's prices each query has few columns of
// low reduced cost, and what is left is a multiple-choice multidimensional knapsack problem:
//
//	minimise the reduced costs of the chosen columns + the price of the unused capacity,
//	with one column for each query, and no capacity exceeded.
//
// Simulated annealing solves it, with a penalty on overload (annealer.go). A move takes
// nanoseconds, so it comes far closer than a search that places replicas.
//
// A bin is a node that the columns can fill. Any change to a small bin's load costs much, so its
// queries are chosen together, by branch and bound (repack.go). A large bin has many queries that
// can leave it for little, so its capacity starts as hardly more than a price, and becomes a
// limit as the temperature falls.
package columns

import (
	"context"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
)

const (
	// Below fewestQueries the search does as well.
	fewestQueries = 12
	// workPerEffort is the counted work in about a millisecond, and workPerTurn about
	// that of one query in one sweep.
	workPerEffort, workPerTurn = 200_000, 60
	// perQuery is about how many columns a query has. A byte must number them.
	perQuery = 64
	// The first anneal takes some sweeps, or a share of the work if that is less.
	firstSweeps, firstShare = 300, 0.4
	// A search ends after this many cycles in a row without a better plan.
	patience = 5
	// roundEffort is the effort of each annealer between two merges.
	roundEffort = 20
)

// Support leaves out the features that tie queries together other than by capacity.
var Support = instance.Support{Exact: instance.Core &^ (instance.Sharing | instance.FixedCosts | instance.Bandwidths | instance.MoveLimit)}

// Suits reports whether an instance is many small queries that affect each other through
// capacity alone.
func Suits(in *instance.Instance) bool {
	return len(in.Queries) >= fewestQueries && len(in.Problem.Rules) == 0 && Support.Models(in) &&
		!slices.ContainsFunc(in.Queries, func(q instance.Query) bool { return q.Replicas.Len() > bound.SmallQuery })
}

// Solve offers plans for an instance that it Suits, from the run's prices, until
// its effort or time is used, it stalls, or it stays behind the run's best plan.
func Solve(ctx context.Context, run *solve.Run, presolve *bound.Presolve) {
	prices := run.Prices()
	if !slices.ContainsFunc(prices, func(price float64) bool { return price > 0 }) {
		return
	}
	r := bound.NewFine(ctx, presolve, run.Options.Threads)
	if r == nil {
		return
	}
	found := r.Columns(prices, perQuery)
	if found == nil {
		return
	}
	if t := newTable(run.Instance, found, prices, run.Options.Threads); len(t.bins) > 0 && t.meanUsePrice > 0 {
		newPool(run, t, r.Work()/bound.WorkPerEffort).search(ctx)
	}
}
