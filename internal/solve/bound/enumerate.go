package bound

import (
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/parallel"
)

const (
	// maxEnumerated is the most vertices in a query that is enumerated.
	maxEnumerated = 40
	// An enumeration tries this many options, and some more for each vertex.
	enumerationSteps, stepsPerVertex = 500, 20
)

// enumerator solves a small query with all that the forest leaves out: chords,
// rules, the latency limit, and capacity among its own vertices. It is a depth
// first search whose estimates are the forest's values, so it ends after one
// descent if the forest's solution breaks nothing.
type enumerator struct {
	*Relaxation
	q     *query
	trial []int32 // by vertex: the position of its option
	steps int
	// best is the cheapest solution, and unseen the least estimate not followed.
	best, unseen float64
	estimates    []float64 // by rank and option
	used         []float64 // by place and resource; zero between queries
	saved        []float64 // by rank and resource
	// finish and rest are head and tail given the vertices before, by rank.
	finish, rest []float64
	// wanted is how many solutions to keep in found; 0 to look only for the best.
	wanted int
	found  []Column
}

func (e *enumerator) prepare(r *Relaxation, vertices int) {
	*e = enumerator{
		Relaxation: r, trial: make([]int32, len(r.vertices)), estimates: parallel.Scratch[float64](vertices * int(r.off+1)),
		used: parallel.Scratch[float64](int(r.off+1) * r.resources), saved: parallel.Scratch[float64](vertices * r.resources),
		finish: parallel.Scratch[float64](vertices), rest: parallel.Scratch[float64](vertices),
	}
}

// solve returns a lower bound on running a query, given that of solveTree, and
// whether it is exact or at least the loss of rejecting the query.
func (e *enumerator) solve(q *query, estimate float64) (float64, bool) {
	e.q, e.steps, e.best, e.unseen = q, enumerationSteps+stepsPerVertex*len(q.order), inf, inf
	if q.mayReject {
		e.best = q.loss
	}
	e.extend(0, estimate, false)
	return min(e.best, e.unseen), e.unseen >= e.best
}

// extend tries the options of the vertex at a rank, cheapest first. runs says
// that some vertex before it does.
func (e *enumerator) extend(rank int, estimate float64, runs bool) {
	if rank == len(e.q.order) {
		switch {
		case !runs || !e.inTime():
		case e.wanted > 0:
			e.collect(estimate)
		default:
			e.best, e.q.whole = estimate, true
			copy(e.chosen[e.q.vertices.First:e.q.vertices.End], e.trial[e.q.vertices.First:])
		}
		return
	}
	id := e.q.order[rank]
	v := &e.vertices[id]
	estimates := e.given(id, e.trial, e.estimates[rank*int(e.off+1):])
	least, i := cheapest(estimates)
	for x := least; x < inf && estimate+(x-least) < e.best; x, i = cheapest(estimates) {
		next, o := estimate+(x-least), v.options[i]
		if e.steps--; e.steps < 0 {
			e.unseen = min(e.unseen, next)
			break
		}
		estimates[i], e.trial[id] = inf, int32(i)
		e.work += 30 + len(estimates)
		if !e.timely(id, o) {
			continue
		}
		used, saved := e.row(e.used, o.place), e.row(e.saved, int32(rank))
		copy(saved, used)
		if e.occupy(v, o, used) {
			if next += e.extras(id, o); next < e.best {
				e.extend(rank+1, next, runs || o.place != e.off)
			}
		}
		copy(used, saved)
	}
	e.nodes[v.replicas.First] = none
}

func (e *enumerator) occupy(v *vertex, o option, used []float64) bool {
	room := e.row(e.room, o.place)
	for k, load := range v.load.at(o, e.resources) {
		if used[k] += load; used[k] > room[k] {
			return false
		}
	}
	return true
}

func (e *enumerator) option(id int32) option { return e.vertices[id].options[e.trial[id]] }

// extras returns the cost, beyond the estimates, of the chords and rules that a
// vertex completes.
func (e *enumerator) extras(id int32, o option) (cost float64) {
	v := &e.vertices[id]
	for _, chord := range v.chords {
		if c := &e.edges[chord]; e.vertices[c.other(id)].rank < v.rank && !e.folded(c) {
			cost += e.hop(e.tariff.forward, e.option(c.from).place, e.option(c.to).place, c.rate)
		}
	}
	e.work += 6*len(v.chords) + 60*len(v.rules)
	e.nodes[v.replicas.First] = e.nodeOf[o.place]
	for _, i := range v.rules {
		switch rule := &e.rules[i]; {
		case rule.decided:
		case e.completes(rule, v):
			cost += e.in.RuleCost(rule.Rule, e.nodes) - rule.least
		case rule.excludes():
			cost += e.in.RuleCost(rule.Rule, e.nodes)
		}
	}
	return cost
}

func (e *enumerator) completes(rule *rule, v *vertex) bool {
	for _, member := range rule.members {
		if e.vertices[member].rank > v.rank {
			return false
		}
	}
	return true
}

// timely reports whether the paths through a vertex may be short enough.
func (e *enumerator) timely(id int32, o option) bool {
	v := &e.vertices[id]
	if v.head == nil || o.place == e.off {
		return true
	}
	finish, rest := v.head[o.index], v.tail[o.index]
	for _, i := range v.edges {
		edge := &e.edges[i]
		other := &e.vertices[edge.other(id)]
		if other.rank > v.rank {
			continue
		}
		switch place := e.option(edge.other(id)).place; {
		case place == e.off:
		case edge.to == id:
			finish = max(finish, e.finish[other.rank]+e.hop(e.latency.forward, place, o.place, 1)+e.in.Operators[v.op].Latency)
		default:
			rest = max(rest, e.rest[other.rank]+e.hop(e.latency.forward, o.place, place, 1)+e.in.Operators[other.op].Latency)
		}
	}
	e.finish[v.rank], e.rest[v.rank] = finish, rest
	e.work += 12 * len(v.edges)
	return meets(finish+rest, e.q.MaxLatency)
}

// inTime reports whether a whole trial keeps the latency limit.
func (e *enumerator) inTime() bool {
	if !e.q.HasLatencyLimit() {
		return true
	}
	var finish [maxEnumerated]float64
	e.work += 15 * e.q.edges.Len()
	for _, op := range e.q.Order {
		for id := range e.verticesOf[op].All() {
			v, place, start := &e.vertices[id], e.option(id).place, 0.0
			if place == e.off {
				continue
			}
			for _, i := range v.edges {
				if from := e.edges[i].from; from != id {
					start = max(start, finish[e.vertices[from].rank]+e.hop(e.latency.forward, e.option(from).place, place, 1))
				}
			}
			if finish[v.rank] = start + e.in.Operators[op].Latency; !meets(finish[v.rank], e.q.MaxLatency) {
				return false
			}
		}
	}
	return true
}

// meets is instance.Within for an amount that was added up in another order.
func meets(amount, limit float64) bool { return instance.Within(amount*(1-roundoff), limit) }
