package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

const (
	// SmallQuery is the most vertices in a query that is enumerated. Only in such a query does
	// the relaxation see the whole of its rules and its latency limit.
	SmallQuery = 40
	// An enumeration tries enumerationSteps options, and stepsPerVertex more for each vertex.
	enumerationSteps, stepsPerVertex = 500, 20
)

// enumerator solves a small query with all that the forest leaves out: chords, rules, the
// latency limit, and capacity among its own vertices. It is a depth-first branch and bound
// whose estimates are the forest's values, so it ends after one descent if the forest's
// solution breaks nothing.
type enumerator struct {
	*Relaxation
	q     *query
	trial []int32 // by vertex: the position of its option
	steps int     // left
	// best is the cost of the best solution, and unexplored the least estimate of the branches
	// for which no steps were left.
	best, unexplored float64
	estimates        []float64 // by rank and option
	used             []float64 // by cell; zero between queries
	saved            []float64 // by rank and resource
	// heads and tails are, by rank, a vertex's head and tail given the vertices before it.
	heads, tails []float64
	timer        *instance.Timer
	// wanted is how many solutions to keep in found, or 0 to look only for the best.
	wanted int
	found  []Column
}

// solve returns a lower bound on the cost of running a query, given that of solveTree. It
// reports whether that bound is exact, or at least the loss of rejecting the query.
func (e *enumerator) solve(q *query, estimate float64) (float64, bool) {
	e.q, e.steps = q, enumerationSteps+stepsPerVertex*len(q.order)
	e.best, e.unexplored = inf, inf
	if q.mayReject {
		e.best = q.loss
	}
	e.extend(0, estimate, false)
	return min(e.best, e.unexplored), e.unexplored >= e.best
}

// extend tries the options of the vertex at a rank, cheapest first. anyRuns says that some
// vertex before it runs.
func (e *enumerator) extend(rank int, estimate float64, anyRuns bool) {
	if rank == len(e.q.order) {
		switch {
		case !anyRuns || !e.meetsLatency():
		case e.wanted > 0:
			e.addColumn(estimate)
		default:
			e.best, e.q.chordsPaid = estimate, true
			copy(e.chosen[e.q.vertices.First:e.q.vertices.End], e.trial[e.q.vertices.First:])
		}
		return
	}
	id := e.q.order[rank]
	v := &e.vertices[id]
	estimates := e.givenParent(id, e.trial, e.estimates[rank*len(e.nodeOf):])
	least, i := cheapest(estimates)
	for x := least; x < inf && estimate+(x-least) < e.best; x, i = cheapest(estimates) {
		next, o := estimate+(x-least), v.options[i]
		e.steps--
		if e.steps < 0 {
			e.unexplored = min(e.unexplored, next)
			break
		}
		estimates[i], e.trial[id] = inf, int32(i)
		e.work += 30 + len(estimates)
		if !e.mayMeetLatency(id, o) {
			continue
		}
		used, saved := e.row(e.used, o.location), e.row(e.saved, int32(rank))
		copy(saved, used)
		addTo(used, v.load.at(o, e.resources))
		if fits(used, e.row(e.room, o.location)) {
			if next := next + e.completedCost(id, o); next < e.best {
				e.extend(rank+1, next, anyRuns || o.location != e.nowhere)
			}
		}
		copy(used, saved)
	}
	e.nodes[v.replicas.First] = none
}

func (e *enumerator) option(id int32) option { return e.vertices[id].options[e.trial[id]] }

// completedCost returns the cost, beyond the estimates, of the chords and rules whose last
// vertex is this one.
func (e *enumerator) completedCost(id int32, o option) (cost float64) {
	v := &e.vertices[id]
	later := func(other int32) bool { return e.vertices[other].rank > v.rank }
	for _, chord := range v.chords {
		if c := &e.edges[chord]; !later(c.other(id)) && !e.hasFixedEnd(c) {
			cost += e.between(e.pricedCost.forward, e.option(c.from).location, e.option(c.to).location, c.rate)
		}
	}
	e.work += 6*len(v.chords) + 60*len(v.rules)
	e.nodes[v.replicas.First] = e.nodeOf[o.location]
	for _, i := range v.rules {
		switch rule := &e.rules[i]; {
		case rule.decided:
		case !slices.ContainsFunc(rule.members, later):
			cost += e.in.RuleCost(rule.Rule, e.nodes) - rule.lower
		case rule.pairwise():
			cost += e.in.RuleCost(rule.Rule, e.nodes)
		}
	}
	return cost
}

// mayMeetLatency reports whether the paths through a vertex can still be short enough.
func (e *enumerator) mayMeetLatency(id int32, o option) bool {
	v := &e.vertices[id]
	if v.head == nil || o.location == e.nowhere {
		return true
	}
	head, tail := v.head[o.index], v.tail[o.index]
	for _, i := range v.edges {
		edge := &e.edges[i]
		other := &e.vertices[edge.other(id)]
		if other.rank > v.rank {
			continue
		}
		switch location := e.option(edge.other(id)).location; {
		case location == e.nowhere:
		case edge.to == id:
			head = max(head, e.heads[other.rank]+e.between(e.latency.forward, location, o.location, 1)+e.in.Operators[v.op].Latency)
		default:
			tail = max(tail, e.tails[other.rank]+e.between(e.latency.forward, o.location, location, 1)+e.in.Operators[other.op].Latency)
		}
	}
	e.heads[v.rank], e.tails[v.rank] = head, tail
	e.work += 12 * len(v.edges)
	return meets(head+tail, e.q.MaxLatency)
}

// meetsLatency reports whether a complete trial keeps the latency limit. It does not time a query
// with many replicas or with terms, which merged vertices cannot stand for.
func (e *enumerator) meetsLatency() bool {
	if !e.q.HasLatencyLimit() || e.q.Replicas.Len() > SmallQuery || e.q.StreamTerms.Len() > 0 {
		return true
	}
	if e.timer == nil {
		e.timer = e.in.NewTimer()
	}
	e.work += 15 * e.q.edges.Len()
	return meets(e.timer.Latency(e.q.Query, e.nodes), e.q.MaxLatency)
}

// meets is instance.Within for an amount that was added up in another order.
func meets(amount, limit float64) bool { return instance.Within(amount*(1-roundoff), limit) }
