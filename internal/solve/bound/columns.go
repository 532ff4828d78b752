package bound

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// Column is a way to place, or reject, one query that keeps the query's own limits.
type Column struct {
	// Nodes has an entry for each of the query's replicas.
	Nodes instance.Assignment
	// ReducedCost is how much more it costs than the query's best, with capacity priced.
	ReducedCost float64
}

// Columns returns, for each query, up to about some number of its best columns at some prices,
// best first. No query may have over SmallQuery replicas. It returns nil if it finds no column
// for some query.
func (r *Relaxation) Columns(prices []float64, most int) [][]Column {
	r.setMultipliers(r.NewAscent(prices).center)
	columns := make([][]Column, len(r.queries))
	r.eachQuery(func(worker *Relaxation, id int32) bool {
		columns[id] = worker.enumerator.columns(&r.queries[id], most)
		return columns[id] != nil
	})
	if r.ended || slices.ContainsFunc(columns, func(c []Column) bool { return c == nil }) {
		return nil
	}
	return columns
}

func (e *enumerator) columns(q *query, most int) []Column {
	e.found, e.wanted = nil, most
	if q.mayRun {
		if estimate := e.solveTree(q); estimate < inf {
			e.q, e.steps, e.best = q, enumerationSteps+most*stepsPerVertex*len(q.order), inf
			e.extend(0, estimate, false)
		}
	}
	e.wanted = 0
	if q.mayReject {
		e.found = append(e.found, Column{slices.Repeat(instance.Assignment{none}, q.Replicas.Len()), q.loss})
	}
	slices.SortStableFunc(e.found, byReducedCost)
	for j := len(e.found) - 1; j >= 0; j-- {
		e.found[j].ReducedCost -= e.found[0].ReducedCost
	}
	return e.found
}

func byReducedCost(a, b Column) int { return cmp.Compare(a.ReducedCost, b.ReducedCost) }

// addColumn keeps a complete trial, with its whole cost in ReducedCost for now. Once it has a
// quarter more than are wanted, it drops the dearest and looks only for cheaper ones.
func (e *enumerator) addColumn(cost float64) {
	c := Column{make(instance.Assignment, 0, len(e.q.order)), cost}
	for id := range e.q.vertices.All() {
		c.Nodes = append(c.Nodes, e.nodeOf[e.option(id).location])
	}
	e.found = append(e.found, c)
	if len(e.found) > e.wanted+e.wanted/4 {
		slices.SortStableFunc(e.found, byReducedCost)
		e.found = e.found[:e.wanted]
		e.best = e.found[e.wanted-1].ReducedCost
	}
	e.work += 200
}
