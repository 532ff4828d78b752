// Package columns finds plans for many small queries that compete for capacity.
// At the bound's prices each query has few placements, or columns, worth a look.
// Choosing one for each query is a knapsack problem whose moves take nanoseconds,
// and annealing solves it far more closely than a search that places replicas.
package columns

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
)

const (
	movesPerEffort = 22_000
	// perQuery is how many columns a query has, and tries how many it tries at a turn.
	perQuery, tries = 40, 8
	// firstShare is the part of the work that goes to annealing all queries at once.
	firstShare = 0.08
	// An anneal starts at firstHeat times the price of a typical use, and ends at
	// cooling times that. Meanwhile the weight of the cells rises from firstWeight to 1.
	firstHeat, cooling, firstWeight = 0.2, 0.035, 0.3
	// A reheat takes some of one cell's rivals and some other queries through a few sweeps.
	mostRivals, bystanders, reheatSweeps = 30, 10, 70
)

// Solve offers plans for a bound.Separable instance, from the run's prices, until
// its effort or time is used, or another method is ahead. It takes one thread.
func Solve(ctx context.Context, run *solve.Run, survey *bound.Survey) {
	prices := run.Prices()
	if !slices.ContainsFunc(prices, func(price float64) bool { return price > 0 }) {
		return
	}
	r := bound.NewFine(ctx, survey)
	if r == nil {
		return
	}
	found := r.Columns(prices, perQuery)
	if found == nil {
		return
	}
	a := newAnnealer(run, found, prices)
	a.shortlist(a.scale())
	budget, started := float64(run.Options.Effort-r.Work()/bound.WorkPerEffort)*movesPerEffort, time.Now()
	if run.Timed() {
		budget = float64(run.Deadline.Sub(started).Milliseconds()) * movesPerEffort
	}
	a.cool(ctx, a.open, firstHeat*a.typical, int(firstShare*budget)/(1+tries*len(a.open)))
	offered, ours := math.Inf(1), math.Inf(1)
	for next := 0; a.best != nil; a.reheat(ctx) {
		_, cost := run.Best()
		beaten := cost < ours && float64(a.moves) > budget/4
		done := ctx.Err() != nil || !run.Timed() && float64(a.moves) > budget || len(a.priced) == 0 || beaten
		if a.least < offered && (done || a.moves > next) {
			offered, next = a.least, a.moves+200*a.in.Replicas()
			if run.Offer(a.plan()) {
				_, ours = run.Best()
			}
		}
		if done {
			return
		}
	}
}

// shortlist drops the columns that no saving of capacity can repay, and indexes the rest.
func (a *annealer) shortlist(typical float64) {
	a.typical, a.rivals = typical, make([][]int32, len(a.cells))
	for q, columns := range a.columns {
		if end := slices.IndexFunc(columns, func(c column) bool { return c.Regret > 6*typical }); end > 0 {
			a.columns[q] = columns[:end]
		}
		if len(a.columns[q]) == 1 {
			continue
		}
		a.open = append(a.open, int32(q))
		for _, c := range a.columns[q] {
			for _, u := range c.uses {
				if rivals := a.rivals[u.cell]; len(rivals) == 0 || rivals[len(rivals)-1] != int32(q) {
					a.rivals[u.cell] = append(rivals, int32(q))
				}
			}
		}
	}
	for i, c := range a.cells {
		if c.price > 0 && len(a.rivals[i]) > 0 {
			a.priced = append(a.priced, int32(i))
		}
	}
}

// cool anneals some queries from a temperature.
func (a *annealer) cool(ctx context.Context, queries []int32, hot float64, sweeps int) {
	cold := cooling * hot
	for i := 1; i <= sweeps && ctx.Err() == nil; i++ {
		progress := float64(i) / float64(sweeps)
		a.sweep(queries, hot*math.Pow(cold/hot, progress), math.Pow(firstWeight, 1-progress))
		a.adapt(1 + min(0.5, 15/float64(sweeps)))
	}
}

// reheat goes back to the best choice and anneals the rivals for one cell, with
// some other queries to make room. The cells' fates are nearly independent, so
// many short tries gain more than one long one.
func (a *annealer) reheat(ctx context.Context) {
	for q, j := range a.best {
		if a.chosen[q] != j {
			a.apply(a.columns[q][a.chosen[q]].uses, 1)
			a.apply(a.columns[q][j].uses, -1)
			a.chosen[q] = j
		}
	}
	a.excess, a.moves = a.least, a.moves+len(a.best)/8+1
	for i := range a.cells {
		a.cells[i].fine = a.cells[i].unit
	}
	random := rand.New(a.random)
	i := a.priced[random.IntN(len(a.priced))]
	rivals := a.rivals[i]
	random.Shuffle(len(rivals), func(j, k int) { rivals[j], rivals[k] = rivals[k], rivals[j] })
	queries := slices.Clone(rivals[:min(len(rivals), mostRivals)])
	for range bystanders {
		queries = append(queries, a.open[random.IntN(len(a.open))])
	}
	a.cool(ctx, queries, firstHeat*a.cells[i].price*a.cells[i].load, reheatSweeps)
}
