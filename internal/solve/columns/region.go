package columns

import (
	"context"
	"math"
)

// region is some hosts, and the queries to anneal with them.
type region struct {
	hosts   []*host
	queries []int32
}

func (t *table) whole() region { return region{t.hosts, t.open} }

// improve anneals regions of the best choice for about some work. Distant nodes'
// fates are nearly independent, so many short tries gain more than a long one.
func (a *annealer) improve(ctx context.Context, work int) {
	const smallest, largest, sweeps = 20.0, 150.0, 40
	for end := a.work + work; a.work < end && ctx.Err() == nil; {
		a.revert()
		size := int(smallest * math.Pow(largest/smallest, a.random.Float64()))
		a.cool(ctx, a.region(min(size, (end-a.work)/(sweeps*workPerTurn))), sweeps)
	}
}

// region grows from a random host to about some number of queries: most of its
// willing or displaced rivals, then those of a host that they use or would like to, and so on.
func (a *annealer) region(size int) (r region) {
	const perHost, share = 20, 0.8
	hostIn, queryIn := make([]bool, len(a.hostOf)), make([]bool, len(a.options))
	resources := int32(len(a.in.Resources))
	near := []int32{a.hosts[a.random.IntN(len(a.hosts))].cells.First} // cells
	for len(near) > 0 && len(r.queries) <= size {
		i := a.random.IntN(len(near))
		node := near[i] / resources
		if near[i], near = near[len(near)-1], near[:len(near)-1]; hostIn[node] || a.hostOf[node] == nil {
			continue
		}
		hostIn[node], r.hosts = true, append(r.hosts, a.hostOf[node])
		end := len(r.queries) + perHost
		for k := range a.hostOf[node].rivals {
			rival := &a.hostOf[node].rivals[k]
			if q := rival.query; (len(r.queries) < end || len(r.queries) < end+perHost && a.displaced(rival)) && !queryIn[q] && a.random.Float64() < share {
				queryIn[q], r.queries = true, append(r.queries, q)
				near = a.appendCells(near, q)
			}
		}
	}
	a.work += 30*len(r.queries) + 10
	return r
}

// appendCells adds those of a query's present column and its best two.
func (a *annealer) appendCells(cells []int32, q int32) []int32 {
	for _, j := range [...]int32{a.columns[q], 0, 1} {
		for _, u := range a.options[q][j].uses {
			cells = append(cells, u.cell)
		}
	}
	return cells
}

// borrow adds to the best choice the changes that another annealer made to a base,
// if they still fit and gain.
func (a *annealer) borrow(base, changed []int32) {
	a.revert()
	for q, j := range changed {
		if j != base[q] {
			a.lift(int32(q))
			a.put(int32(q), j)
		}
	}
	a.record()
}
