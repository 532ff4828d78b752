package bound

import "slices"

// method is how a query is solved. A query goes on to a later one when it finds
// that to be stronger.
type method uint8

const (
	byEnumeration method = iota
	byTree
	byPieces
	byTreeOnly // pieces took too much memory
)

// solve finds the cheaper of running a query and rejecting it.
func (r *Relaxation) solve(q *query) {
	if q.settled {
		return
	}
	q.running, q.whole = inf, false
	if q.mayRun {
		q.running = r.run(q)
	}
	q.settled = q.free == 0 && r.firstLink == r.signed && !r.ended
	if q.value, q.rejected = q.running, q.mayReject && q.loss <= q.running; q.rejected {
		q.value = q.loss
	}
}

// run returns a lower bound on the cost of running a query, and sets chosen.
func (r *Relaxation) run(q *query) float64 {
	if q.method == byPieces {
		if value, ok := r.solvePieces(q, q.limbs); ok {
			r.choosePieces(q, value)
			return value
		}
	}
	value := r.solveTree(q)
	if value == inf || q.mayReject && value >= q.loss || r.ended {
		return value
	}
	r.chooseTree(q)
	if q.method == byEnumeration && len(q.order)+q.Rules.Len() > 1 {
		var complete bool
		if value, complete = r.enumerator.solve(q, value); complete {
			return value
		}
	}
	if q.method == byTreeOnly || !r.overflows(q) {
		return value
	}
	if fitted, ok := r.solvePieces(q, q.limbs); ok && fitted > value {
		r.choosePieces(q, fitted)
		q.method, q.whole = byPieces, false
		return fitted
	}
	return value
}

func (r *Relaxation) valuesOf(v *vertex) []float64 { return r.values[v.row:][:len(v.options)] }

func (r *Relaxation) messageOf(v *vertex) []float64 {
	return r.messages[v.message:][:len(r.vertices[v.parent].options)]
}

// upward describes the edge from a vertex to its parent.
func (r *Relaxation) upward(id int32) transfer {
	v := &r.vertices[id]
	e := &r.edges[v.up]
	return transfer{&r.tariff, e.from == id, e.rate, v.options, r.vertices[v.parent].options}
}

// rent returns what an option pays for capacity.
func (r *Relaxation) rent(v *vertex, o option) (rent float64) {
	if r.packing && !v.fixed && o.place != r.off {
		if v.lone {
			return r.multipliers[v.slot] - v.base - o.own
		}
		rent = r.multipliers[v.slot+o.index]
	}
	toll := r.row(r.toll, o.place)
	for k, load := range v.load.at(o, r.resources) {
		rent += v.count * load * toll[k]
	}
	return rent
}

// costs sets what each option of a vertex costs, apart from the forest's edges.
func (r *Relaxation) costs(id int32, out []float64) {
	v := &r.vertices[id]
	if r.packing || v.load.stride != 0 {
		for i, o := range v.options {
			out[i] = v.base + o.own + r.rent(v, o)
		}
		r.work += 4 * len(out)
	} else {
		for i, o := range v.options {
			out[i] = v.base + o.own
		}
		for k, load := range v.load.values[:r.resources] {
			load, toll := load*v.count, r.toll[k:]
			for i, o := range v.options {
				out[i] += load * toll[int(o.place)*r.resources]
			}
		}
	}
	r.work += 20 + len(out)*(1+r.resources) + 3*len(v.chords)
	if r.moves < r.signed && v.home != none {
		for i, o := range v.options {
			if o.place != v.home && o.place != r.off {
				out[i] += r.multipliers[r.moves]
			}
		}
	}
	for _, chord := range v.chords {
		e := &r.edges[chord]
		other := r.vertices[e.other(id)].options
		if len(other) != 1 || len(v.options) == 1 && e.from != id {
			continue
		}
		rows := r.tariff.rows(e.from != id)
		for i, o := range v.options {
			out[i] += r.hop(rows, other[0].place, o.place, e.rate)
		}
		r.work += 3 * len(out)
	}
}

// solveTree returns the least cost of a query's forest, and leaves that of each
// subtree in values and messages.
func (r *Relaxation) solveTree(q *query) float64 {
	trunk := q.order
	if q.limbs != nil {
		if trunk = q.trunk; !r.eachLimb(q, (*Relaxation).growTree) {
			return inf
		}
	}
	if !r.growTree(trunk) {
		return inf
	}
	return r.total(q)
}

// growTree sets the values and messages of some vertices, from the last. It reports
// false if it was interrupted.
func (r *Relaxation) growTree(vertices []int32) bool {
	for _, id := range slices.Backward(vertices) {
		v := &r.vertices[id]
		values := r.valuesOf(v)
		r.costs(id, values)
		for _, child := range v.children {
			for i, x := range r.messageOf(&r.vertices[child]) {
				values[i] += x
			}
		}
		if v.parent != none {
			r.reach(r.upward(id), values, r.messageOf(v))
		}
		if r.interrupted() {
			return false
		}
	}
	return true
}

// total adds up the least values of a query's roots.
func (r *Relaxation) total(q *query) float64 {
	total := q.constant
	for _, id := range slices.Backward(q.order) {
		if v := &r.vertices[id]; v.parent == none {
			least, _ := cheapest(r.valuesOf(v))
			total += least
		}
	}
	return total
}

// given returns the cost of a vertex's subtree for each of its options, with the
// edge to the option chosen for its parent.
func (r *Relaxation) given(id int32, chosen []int32, out []float64) []float64 {
	v := &r.vertices[id]
	out = out[:copy(out, r.valuesOf(v))]
	if v.parent != none {
		t := r.upward(id)
		rows, from := r.tariff.rows(!t.forward), t.to[chosen[v.parent]].place
		for i, o := range v.options {
			out[i] += r.hop(rows, from, o.place, t.scale)
		}
	}
	r.work += 20 + 4*len(out)
	return out
}

// chooseTree reads the solution of solveTree.
func (r *Relaxation) chooseTree(q *query) {
	for _, id := range q.order {
		_, i := cheapest(r.given(id, r.chosen, r.spare))
		r.chosen[id] = int32(i)
	}
}
