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
	// Regret is how much more it costs than the query's best, with capacity priced.
	Regret float64
}

// Separable reports whether an instance is many small queries that bear on each
// other through capacity alone.
func Separable(in *instance.Instance) bool {
	const fewest = 12
	return len(in.Queries) >= fewest && len(in.Problem.Rules) == 0 &&
		!in.Features().Has(instance.Sharing|instance.FixedCosts|instance.Bandwidths|instance.MoveLimit) &&
		!slices.ContainsFunc(in.Queries, func(q instance.Query) bool { return q.Replicas.Len() > maxEnumerated })
}

// Columns returns, for each query of a Separable instance, up to about some number
// of its best columns at some prices, best first. It returns nil if it finds none
// for some query.
func (r *Relaxation) Columns(prices []float64, most int) [][]Column {
	r.charge(r.NewAscent(prices).center)
	columns := make([][]Column, len(r.queries))
	r.eachQuery(func(hand *Relaxation, id int32) bool {
		columns[id] = hand.enumerator.columns(&r.queries[id], most)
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
	if e.wanted = 0; q.mayReject {
		e.found = append(e.found, Column{slices.Repeat(instance.Assignment{none}, q.Replicas.Len()), q.loss})
	}
	sortColumns(e.found)
	for j := len(e.found) - 1; j >= 0; j-- {
		e.found[j].Regret -= e.found[0].Regret
	}
	return e.found
}

func sortColumns(columns []Column) {
	slices.SortStableFunc(columns, func(a, b Column) int { return cmp.Compare(a.Regret, b.Regret) })
}

// collect keeps a whole trial as a column, with its cost for a regret.
func (e *enumerator) collect(cost float64) {
	c := Column{make(instance.Assignment, 0, len(e.q.order)), cost}
	for id := range e.q.vertices.All() {
		c.Nodes = append(c.Nodes, e.nodeOf[e.option(id).place])
	}
	if e.found = append(e.found, c); len(e.found) > e.wanted+e.wanted/4 {
		sortColumns(e.found)
		e.found = e.found[:e.wanted]
		e.best = e.found[e.wanted-1].Regret
	}
	e.work += 200
}
