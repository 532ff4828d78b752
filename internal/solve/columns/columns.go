// Package columns finds plans for many small queries that compete for capacity.
// At the bound's prices each query has few placements, or columns, worth a look.
// Choosing one for each query is a knapsack problem whose moves take nanoseconds,
// and annealing solves it far more closely than a search that places replicas.
//
// Nodes are of two kinds. On a small one each change of load costs much, so its
// queries are chosen together and exactly (repack.go). On a large one many queries
// are all but indifferent, so its capacity is at first little more than a price, and
// hardens as the anneal cools (annealer.go).
package columns

import (
	"context"
	"slices"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
)

const (
	// workPerEffort is the counted work in about a millisecond, and workPerTurn about
	// that of one query in one sweep.
	workPerEffort, workPerTurn = 200_000, 60
	// perQuery is about how many columns a query has. A byte must number them.
	perQuery = 64
	// The first anneal takes some sweeps, or a share of the work if that is less.
	firstSweeps, firstShare = 300, 0.4
	// A search ends after this many cycles in a row without a better plan.
	patience = 5
	// roundEffort is an annealer's between merges.
	roundEffort = 20
)

// Solve offers plans for a bound.Separable instance, from the run's prices, until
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
	if t := newTable(run.Instance, found, prices, run.Options.Threads); len(t.hosts) > 0 && t.typical > 0 {
		newTeam(run, t, r.Work()/bound.WorkPerEffort).search(ctx)
	}
}
