package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// change is an entry of the trail: a vertex's number of options before it lost
// some or, with a vertex of None, a query's outcomes before it lost one.
type change struct {
	vertex, query, options int32
	mayRun, mayReject      bool
}

// Mark returns a point that Undo can go back to.
func (r *Relaxation) Mark() int { return len(r.trail) }

// Undo brings back the options removed since a Mark. Propagate must follow.
func (r *Relaxation) Undo(mark int) {
	for _, c := range slices.Backward(r.trail[mark:]) {
		q := &r.queries[c.query]
		if q.stale = true; c.vertex == none {
			q.mayRun, q.mayReject = c.mayRun, c.mayReject
		} else {
			r.vertices[c.vertex].options = r.vertices[c.vertex].options[:c.options]
		}
	}
	r.trail = r.trail[:mark]
}

// keep removes the options of a vertex that fail a test.
func (r *Relaxation) keep(id int32, test func(option) bool) {
	v := &r.vertices[id]
	r.work += 5 * len(v.options)
	kept := slices.IndexFunc(v.options, func(o option) bool { return !test(o) })
	if kept < 0 {
		return
	}
	if v.borrowed {
		v.options, v.borrowed = slices.Clip(slices.Clone(v.options)), false
	}
	for i := kept + 1; i < len(v.options); i++ {
		if test(v.options[i]) {
			v.options[kept], v.options[i] = v.options[i], v.options[kept]
			kept++
		}
	}
	r.trail = append(r.trail, change{vertex: id, query: v.query, options: int32(len(v.options))})
	v.options, r.queries[v.query].stale = v.options[:kept], true
	if kept == 0 {
		r.allow(v.query, false, true)
	}
}

// allow removes the outcomes of a query that are given as false.
func (r *Relaxation) allow(id int32, run, reject bool) {
	q := &r.queries[id]
	if run, reject = run && q.mayRun, reject && q.mayReject; run != q.mayRun || reject != q.mayReject {
		r.trail = append(r.trail, change{vertex: none, query: id, mayRun: q.mayRun, mayReject: q.mayReject})
		q.mayRun, q.mayReject = run, reject
	}
}

// Propagate removes the options that the fixed vertices rule out, and reports
// false if that leaves no plan.
func (r *Relaxation) Propagate() bool {
	for mark := -1; mark != len(r.trail) && !r.interrupted(); {
		mark, r.empty = len(r.trail), false
		r.hold()
		r.applyRules()
		if r.features.Has(instance.LatencyLimits) {
			r.eachQuery(func(hand *Relaxation, id int32) bool {
				if q := &r.queries[id]; q.stale && q.mayRun && q.HasLatencyLimit() && !hand.interrupted() {
					hand.applyLatency(q)
				}
				return true
			})
		}
		for i := range r.queries {
			q := &r.queries[i]
			if r.idle(q) {
				r.allow(int32(i), false, true)
			}
			r.empty = r.empty || !q.mayRun && !q.mayReject
		}
		if r.empty {
			return false
		}
	}
	return true
}

// idle reports whether no vertex of a query can run.
func (r *Relaxation) idle(q *query) bool {
	for id := range q.vertices.All() {
		if options := r.vertices[id].options; len(options) > 1 || len(options) == 1 && options[0].place != r.off {
			return false
		}
	}
	return true
}

// hold takes the fixed vertices' demands off the capacity, and removes the
// options that then do not fit.
func (r *Relaxation) hold() {
	clear(r.held)
	clear(r.open)
	for i := range r.queries {
		r.queries[i].free, r.queries[i].settled = r.queries[i].vertices.Len(), false
	}
	for id := range r.vertices {
		v := &r.vertices[id]
		q := &r.queries[v.query]
		if len(v.options) == 0 {
			r.allow(v.query, false, true)
		}
		v.fixed, v.load = len(v.options) == 1 && v.count == 1 && q.mayRun && !q.mayReject, v.demand
		switch {
		case v.fixed:
			q.free--
			r.open[v.options[0].place], v.load = true, amounts{values: r.zeros}
			if v.sharers == 1 {
				addTo(r.row(r.held, v.options[0].place), v.demand.at(v.options[0], r.resources))
			}
		case v.sharers > 1:
			v.load.values = slices.Clone(v.demand.values)
			for i := range v.load.values {
				v.load.values[i] /= v.sharers
			}
		}
	}
	r.holdShares()
	tightest := slices.Repeat([]float64{inf}, r.resources)
	for cell, held := range r.held {
		r.room[cell] = r.capacity[cell] - held
		tightest[cell%r.resources] = min(tightest[cell%r.resources], r.room[cell])
		r.empty = r.empty || r.room[cell] < 0
	}
	for id := range int32(len(r.vertices)) {
		v := &r.vertices[id]
		if r.queries[v.query].mayRun && (v.load.stride != 0 || v.sharers > 1 || !fits(v.load.values, tightest)) {
			r.keep(id, func(o option) bool { return r.fitsAlone(v, o) })
		}
	}
	r.work += 30*len(r.vertices) + 5*len(r.held)
}

func (r *Relaxation) fitsAlone(v *vertex, o option) bool {
	room, whole := r.row(r.room, o.place), v.sharers
	if v.count > 1 {
		whole = 1 // its sharers may be among the fixed
	}
	for k, load := range v.load.at(o, r.resources) {
		if load*whole > room[k] {
			return false
		}
	}
	return true
}

func addTo(sum, terms []float64) {
	for k, x := range terms {
		sum[k] += x
	}
}

// holdShares counts each group's fixed members once on a place, and leaves the
// others only what they need beyond that.
func (r *Relaxation) holdShares() {
	largest := r.enumerator.used
	var members []*vertex
	for _, group := range r.in.Shares {
		members = members[:0]
		anyFixed := false
		for _, replica := range group {
			op := r.in.OperatorOf[replica]
			vertices := r.verticesOf[op]
			v := &r.vertices[min(vertices.First+replica-r.in.Operators[op].Replicas.First, vertices.End-1)]
			members, anyFixed = append(members, v), anyFixed || v.fixed
		}
		if !anyFixed {
			continue
		}
		for _, v := range members {
			if v.fixed {
				row := r.row(largest, v.options[0].place)
				for k, demand := range v.demand.at(v.options[0], r.resources) {
					row[k] = max(row[k], demand)
				}
			}
		}
		for _, v := range members {
			if !v.fixed {
				r.discount(v, largest)
			}
		}
		for _, v := range members {
			if v.fixed {
				addTo(r.row(r.held, v.options[0].place), r.row(largest, v.options[0].place))
				clear(r.row(largest, v.options[0].place))
			}
		}
	}
}

// discount lowers a vertex's load by what its share group holds at each place.
func (r *Relaxation) discount(v *vertex, held []float64) {
	before := v.load
	v.load = amounts{make([]float64, cap(v.options)*r.resources), int32(r.resources)}
	for _, o := range v.options {
		load := v.load.at(o, r.resources)
		for k, x := range before.at(o, r.resources) {
			load[k] = max(0, x-r.row(held, o.place)[k]/v.sharers)
		}
	}
	r.work += 50 + 10*len(v.options)
}
