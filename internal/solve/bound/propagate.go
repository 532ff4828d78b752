package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// change is an entry of the trail, by which branches are undone. It holds a vertex's number of
// options before it lost some or, with a vertex of None, a query's outcomes before it lost one.
// With a query of None too, options is a location that became paid.
type change struct {
	vertex, query, options int32
	mayRun, mayReject      bool
}

// undo brings back what was removed since the trail had some length.
func (r *Relaxation) undo(length int) {
	for _, c := range slices.Backward(r.trail[length:]) {
		if c.query == none {
			r.paid[c.options] = false
			continue
		}
		q := &r.queries[c.query]
		q.stale, q.changed = true, true
		if c.vertex == none {
			q.mayRun, q.mayReject = c.mayRun, c.mayReject
		} else {
			r.vertices[c.vertex].options = r.vertices[c.vertex].options[:c.options]
		}
	}
	r.trail = r.trail[:length]
}

// keep removes the options of a vertex that fail a test, by swapping them past the list's end.
func (r *Relaxation) keep(id int32, test func(option) bool) {
	v := &r.vertices[id]
	r.work += 5 * len(v.options)
	kept := slices.IndexFunc(v.options, func(o option) bool { return !test(o) })
	if kept < 0 {
		return
	}
	if v.sharedList {
		v.options, v.sharedList = slices.Clip(slices.Clone(v.options)), false
	}
	for i := kept + 1; i < len(v.options); i++ {
		if test(v.options[i]) {
			v.options[kept], v.options[i] = v.options[i], v.options[kept]
			kept++
		}
	}
	r.trail = append(r.trail, change{vertex: id, query: v.query, options: int32(len(v.options))})
	v.options = v.options[:kept]
	r.queries[v.query].stale, r.queries[v.query].changed = true, true
	r.allow(v.query, kept > 0, true)
}

// allow removes the outcomes of a query that are given as false.
func (r *Relaxation) allow(id int32, run, reject bool) {
	if q := &r.queries[id]; q.mayRun && !run || q.mayReject && !reject {
		r.trail = append(r.trail, change{vertex: none, query: id, mayRun: q.mayRun, mayReject: q.mayReject})
		q.mayRun, q.mayReject = q.mayRun && run, q.mayReject && reject
	}
}

// Propagate removes the options that capacity, rules and latency limits rule out, until nothing
// changes. It reports false if that leaves no plan.
func (r *Relaxation) Propagate() bool {
	for length := -1; length != len(r.trail) && !r.interrupted(); {
		length, r.infeasible = len(r.trail), false
		r.propagateCapacity()
		r.propagateRules()
		if r.features.Has(instance.LatencyLimits) {
			r.eachQuery(func(worker *Relaxation, id int32) bool {
				if q := &r.queries[id]; q.stale && q.mayRun && q.HasLatencyLimit() && !worker.interrupted() {
					worker.propagateLatency(q)
				}
				return true
			})
		}
		for i := range r.queries {
			q := &r.queries[i]
			r.allow(int32(i), r.anyMayRun(q), true)
			r.infeasible = r.infeasible || !q.mayRun && !q.mayReject
		}
		if r.infeasible {
			return false
		}
	}
	r.regroup()
	return true
}

// anyMayRun reports whether some vertex of a query has an option other than nowhere.
func (r *Relaxation) anyMayRun(q *query) bool {
	for id := range q.vertices.All() {
		if options := r.vertices[id].options; len(options) > 1 || len(options) == 1 && options[0].location != r.nowhere {
			return true
		}
	}
	return false
}

// propagateCapacity finds the fixed vertices, takes their demands off the capacity, and removes
// the options that then do not fit.
func (r *Relaxation) propagateCapacity() {
	clear(r.fixedLoad)
	copy(r.inUse, r.paid)
	for i := range r.queries {
		r.queries[i].free, r.queries[i].solved = r.queries[i].vertices.Len(), false
	}
	for id := range r.vertices {
		v := &r.vertices[id]
		q := &r.queries[v.query]
		r.allow(v.query, len(v.options) > 0, true)
		v.fixed = len(v.options) == 1 && v.count == 1 && q.mayRun && !q.mayReject
		v.load = v.demand
		switch {
		case v.fixed:
			q.free--
			r.inUse[v.options[0].location], v.load = true, amounts{values: r.zeros}
			if v.sharers == 1 {
				addTo(r.row(r.fixedLoad, v.options[0].location), v.demand.at(v.options[0], r.resources))
			}
		case v.sharers > 1:
			v.load.values = slices.Clone(v.demand.values)
			for i := range v.load.values {
				v.load.values[i] /= v.sharers
			}
		}
	}
	r.addFixedShares()
	leastRoom := slices.Repeat([]float64{inf}, r.resources)
	for cell, load := range r.fixedLoad {
		r.room[cell] = r.capacity[cell] - load
		leastRoom[cell%r.resources] = min(leastRoom[cell%r.resources], r.room[cell])
		r.infeasible = r.infeasible || r.room[cell] < 0
	}
	for id := range int32(len(r.vertices)) {
		v := &r.vertices[id]
		if r.queries[v.query].mayRun && (v.load.stride != 0 || v.sharers > 1 || !fits(v.load.values, leastRoom)) {
			r.keep(id, func(o option) bool { return r.fitsAlone(v, o) })
		}
	}
	r.work += 30*len(r.vertices) + 5*len(r.fixedLoad)
	if r.branching {
		r.infeasible = r.infeasible || !r.enoughRoom()
	}
}

// enoughRoom reports whether the room that the free vertices could use, over all locations, can
// hold the least load of those that must run.
func (r *Relaxation) enoughRoom() bool {
	wanted, excess := r.enumerator.used, slices.Clone(r.zeros)
	defer clear(wanted)
	least := slices.Clone(r.zeros)
	for id := range r.vertices {
		v := &r.vertices[id]
		if q := &r.queries[v.query]; v.fixed || q.mayReject || len(v.options) == 0 || v.positionOf(r.nowhere) >= 0 {
			continue
		}
		fill(least, inf)
		for _, o := range v.options {
			row := r.row(wanted, o.location)
			for k, load := range v.load.at(o, r.resources) {
				row[k] += load
				least[k] = min(least[k], load)
			}
		}
		addTo(excess, least)
		r.work += 10 + 3*len(v.options)*r.resources
	}
	for cell, load := range wanted {
		excess[cell%r.resources] -= min(load, r.room[cell]) * (1 + instance.Tolerance)
	}
	return fits(excess, r.zeros)
}

// fitsAlone reports whether there is room for one replica of a vertex, without its sharers' help.
func (r *Relaxation) fitsAlone(v *vertex, o option) bool {
	room, parts := r.row(r.room, o.location), v.sharers
	if v.count > 1 {
		parts = 1 // the sharers of a merged vertex may be among the fixed
	}
	for k, load := range v.load.at(o, r.resources) {
		if load*parts > room[k] {
			return false
		}
	}
	return true
}

// addFixedShares counts the fixed members of a share group once at each location. The other
// members' loads become what they need beyond that.
func (r *Relaxation) addFixedShares() {
	largest := r.enumerator.used
	var fixed, free []*vertex
	for _, group := range r.in.Shares {
		fixed, free = fixed[:0], free[:0]
		for _, replica := range group {
			op := r.in.OperatorOf[replica]
			vertices := r.verticesOf[op]
			v := &r.vertices[min(vertices.First+replica-r.in.Operators[op].Replicas.First, vertices.End-1)]
			if !v.fixed {
				free = append(free, v)
				continue
			}
			fixed = append(fixed, v)
			row := r.row(largest, v.options[0].location)
			for k, demand := range v.demand.at(v.options[0], r.resources) {
				row[k] = max(row[k], demand)
			}
		}
		for i := 0; i < len(free) && len(fixed) > 0; i++ {
			r.discount(free[i], largest)
		}
		for _, v := range fixed {
			addTo(r.row(r.fixedLoad, v.options[0].location), r.row(largest, v.options[0].location))
			clear(r.row(largest, v.options[0].location))
		}
	}
}

// discount lowers a vertex's load by its part of what its share group already has in each cell.
func (r *Relaxation) discount(v *vertex, present []float64) {
	before := v.load
	v.load = amounts{make([]float64, cap(v.options)*r.resources), int32(r.resources)}
	for _, o := range v.options {
		load := v.load.at(o, r.resources)
		for k, x := range before.at(o, r.resources) {
			load[k] = max(0, x-r.row(present, o.location)[k]/v.sharers)
		}
	}
	r.work += 50 + 10*len(v.options)
}
