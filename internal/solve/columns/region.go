package columns

import (
	"context"
	"math"
)

// region is some bins, and the queries to anneal with them.
type region struct {
	bins    []*bin
	queries []int32
}

func (t *table) whole() region { return region{t.bins, t.undecided} }

// improve anneals regions of the best selection, for about some work. Distant bins hardly affect
// each other, so many short anneals gain more than one long one.
func (a *annealer) improve(ctx context.Context, work int) {
	const smallest, largest, sweeps = 20.0, 150.0, 40
	for end := a.work + work; a.work < end && ctx.Err() == nil; {
		a.revert()
		size := int(smallest * math.Pow(largest/smallest, a.random.Float64()))
		a.anneal(ctx, a.region(min(size, (end-a.work)/(sweeps*workPerTurn))), sweeps)
	}
}

// region grows from a random bin to about some number of queries. It takes most of the bin's first
// users and of its displaced ones, then does the same for a bin that their columns use, and so on.
func (a *annealer) region(size int) (r region) {
	const perBin, share = 20, 0.8
	binIn, queryIn := make([]bool, len(a.binOf)), make([]bool, len(a.options))
	resources := int32(len(a.in.Resources))
	near := []int32{a.bins[a.random.IntN(len(a.bins))].cells.First} // cells
	for len(near) > 0 && len(r.queries) <= size {
		i := a.random.IntN(len(near))
		node := near[i] / resources
		near[i], near = near[len(near)-1], near[:len(near)-1]
		if binIn[node] || a.binOf[node] == nil {
			continue
		}
		binIn[node], r.bins = true, append(r.bins, a.binOf[node])
		end := len(r.queries) + perBin
		for k := range a.binOf[node].users {
			user := &a.binOf[node].users[k]
			if q := user.query; (len(r.queries) < end || len(r.queries) < end+perBin && a.displaced(user)) && !queryIn[q] && a.random.Float64() < share {
				queryIn[q], r.queries = true, append(r.queries, q)
				near = a.appendCells(near, q)
			}
		}
	}
	a.work += 30*len(r.queries) + 10
	return r
}

// appendCells adds the cells of a query's present column and of its best two.
func (a *annealer) appendCells(cells []int32, q int32) []int32 {
	for _, j := range [...]int32{a.columns[q], 0, 1} {
		for _, u := range a.options[q][j].uses {
			cells = append(cells, u.cell)
		}
	}
	return cells
}

// mergeChanges adds to the best selection the changes that another annealer made to a base,
// if they still fit and gain.
func (a *annealer) mergeChanges(base, changed []int32) {
	a.revert()
	for q, j := range changed {
		if j != base[q] {
			a.remove(int32(q))
			a.insert(int32(q), j)
		}
	}
	a.record()
}
