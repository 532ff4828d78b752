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

// rule is a rule with what is known of it.
type rule struct {
	*instance.Rule
	// members is nil if the vertices or places are too coarse to evaluate it.
	members []int32
	least   float64
	// decided says that each member has one option, so that the cost is known.
	decided bool
}

// excludes reports whether some of the members can break the rule for all.
func (r *rule) excludes() bool { return r.Hard() && r.Kind <= instance.Together }

func (r *Relaxation) addRules() {
	r.rules, r.nodes = make([]rule, len(r.in.Rules)), r.in.Empty()
	for i := range r.rules {
		rule, replicas := rule{Rule: &r.in.Rules[i], least: r.least[i]}, 0
		for _, op := range rule.Operators {
			rule.members = slices.AppendSeq(rule.members, r.verticesOf[op].All())
			replicas += r.in.Operators[op].Replicas.Len()
		}
		if !r.single || replicas != len(rule.members) {
			rule.members = nil
		}
		if r.rules[i] = rule; rule.Query == none {
			continue
		}
		for _, id := range rule.members {
			if v := &r.vertices[id]; !slices.Contains(v.rules, int32(i)) {
				v.rules = append(v.rules, int32(i))
			}
		}
	}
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
		for i := range r.queries {
			q := &r.queries[i]
			if q.stale && q.mayRun && q.HasLatencyLimit() && !r.interrupted() {
				r.applyLatency(q)
			}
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

// applyRules charges the rules that are decided, and removes the options that
// would break a hard one.
func (r *Relaxation) applyRules() {
	for i := range r.queries {
		r.queries[i].constant = 0
	}
	for i := range r.rules {
		rule := &r.rules[i]
		if rule.Query != none && !r.queries[rule.Query].mayRun {
			continue
		}
		free, last := 0, none
		for _, id := range rule.members {
			v := &r.vertices[id]
			switch q := &r.queries[v.query]; {
			case !q.mayRun:
			case len(v.options) == 1 && (rule.Query != none || !q.mayReject):
				r.nodes[v.replicas.First] = r.nodeOf[v.options[0].place]
			default:
				free, last = free+1, id
			}
		}
		cost := rule.least
		switch rule.decided = free == 0 && rule.members != nil; {
		case rule.decided:
			cost = r.in.RuleCost(rule.Rule, r.nodes)
		case rule.members != nil && rule.excludes():
			cost = r.exclude(rule)
		case free == 1 && rule.Hard() && (rule.Query != none || !r.queries[r.vertices[last].query].mayReject):
			r.keep(last, func(o option) bool {
				r.nodes[r.vertices[last].replicas.First] = r.nodeOf[o.place]
				return r.in.RuleCost(rule.Rule, r.nodes) < inf
			})
		}
		for _, id := range rule.members {
			r.nodes[r.vertices[id].replicas.First] = none
		}
		if r.work += 80 + 20*len(rule.members); rule.Query == none {
			r.empty = r.empty || cost == inf
		} else if r.queries[rule.Query].constant += cost; cost == inf {
			r.allow(rule.Query, false, true)
		}
	}
}

// exclude applies a hard Apart or Together, given the members in nodes, and
// returns what those cost.
func (r *Relaxation) exclude(rule *rule) float64 {
	taken := map[int32]bool{}
	for _, id := range rule.members {
		if node := r.nodes[r.vertices[id].replicas.First]; node != none {
			taken[rule.Group[node]] = true
		}
	}
	if len(taken) == 0 {
		return 0
	}
	for _, id := range rule.members {
		if v := &r.vertices[id]; r.nodes[v.replicas.First] == none && r.queries[v.query].mayRun {
			r.keep(id, func(o option) bool {
				return o.place == r.off || taken[rule.Group[o.place]] == (rule.Kind == instance.Together)
			})
		}
	}
	return r.in.RuleCost(rule.Rule, r.nodes)
}

// applyLatency finds head and tail, and removes the options on no path that is
// short enough.
func (r *Relaxation) applyLatency(q *query) {
	q.stale = false
	for _, op := range q.Order {
		for id := range r.verticesOf[op].All() {
			r.time(id, true, q.MaxLatency)
		}
	}
	for _, op := range slices.Backward(q.Order) {
		for id := range r.verticesOf[op].All() {
			r.time(id, false, q.MaxLatency)
		}
	}
}

// time finds a vertex's head from its senders', or its tail from its receivers'.
func (r *Relaxation) time(id int32, forward bool, limit float64) {
	v := &r.vertices[id]
	if v.head == nil {
		v.head, v.tail = make([]float64, cap(v.options)), make([]float64, cap(v.options))
	}
	times, values := v.tail, r.values
	if forward {
		times = v.head
	}
	clear(times)
	for _, i := range v.edges {
		e := &r.edges[i]
		if (e.to == id) != forward {
			continue
		}
		other := &r.vertices[e.other(id)]
		for j, o := range other.options {
			if values[j] = other.head[o.index]; !forward && o.place != r.off {
				values[j] = other.tail[o.index] + r.in.Operators[other.op].Latency
			}
		}
		r.reach(transfer{&r.latency, forward, 1, other.options, v.options}, values, r.spare)
		for j, o := range v.options {
			times[o.index] = max(times[o.index], r.spare[j])
		}
	}
	for _, o := range v.options {
		if o.place == r.off {
			times[o.index] = 0
		} else if forward {
			times[o.index] += r.in.Operators[v.op].Latency
		}
	}
	r.keep(id, func(o option) bool {
		return forward && meets(v.head[o.index], limit) || !forward && meets(v.head[o.index]+v.tail[o.index], limit)
	})
}
