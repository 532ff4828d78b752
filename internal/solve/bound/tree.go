package bound

import "slices"

// algorithm is how a query's subproblem is solved. A query changes to byPieces once that has
// given a higher value.
type algorithm uint8

const (
	byEnumeration algorithm = iota
	byTree
	byPieces
	byTreeOnly // pieces took too much memory
)

// solve finds the cheaper of running a query and rejecting it.
func (r *Relaxation) solve(q *query) {
	if q.solved {
		return
	}
	q.running, q.chordsPaid = inf, false
	if q.mayRun {
		q.running = r.solveRunning(q)
	}
	q.solved = q.free == 0 && r.firstLink == r.firstFree && !r.ended
	q.value, q.rejected = q.running, q.mayReject && q.loss <= q.running
	if q.rejected {
		q.value = q.loss
	}
}

// solveRunning returns a lower bound on the cost of running a query, and sets chosen.
func (r *Relaxation) solveRunning(q *query) float64 {
	if q.algorithm == byPieces {
		if value, ok := r.solvePieces(q, q.subtrees); ok {
			r.choosePieces(q, value)
			return value
		}
	}
	value := r.solveTree(q)
	if value == inf || q.mayReject && value >= q.loss || r.ended {
		return value
	}
	for _, id := range q.order {
		_, i := cheapest(r.givenParent(id, r.chosen, r.spare))
		r.chosen[id] = int32(i)
	}
	exact := false
	if q.algorithm == byEnumeration && len(q.order)+q.Rules.Len() > 1 {
		value, exact = r.enumerator.solve(q, value)
	}
	if exact || q.algorithm == byTreeOnly || !r.overflows(q) {
		return value
	}
	if fitted, ok := r.solvePieces(q, q.subtrees); ok && fitted > value {
		r.choosePieces(q, fitted)
		q.algorithm, q.chordsPaid = byPieces, false
		return fitted
	}
	return value
}

// valuesOf holds, for each option of a vertex, the least cost of its subtree.
func (r *Relaxation) valuesOf(v *vertex) []float64 { return r.values[v.row:][:len(v.options)] }

// messageOf holds, for each option of a vertex's parent, the least cost of the vertex's subtree
// with the edge between the two.
func (r *Relaxation) messageOf(v *vertex) []float64 {
	return r.messages[v.message:][:len(r.vertices[v.parent].options)]
}

func (r *Relaxation) toParent(id int32) arc {
	v := &r.vertices[id]
	e := &r.edges[v.up]
	return arc{&r.pricedCost, e.from == id, e.rate, v.options, r.vertices[v.parent].options}
}

// charge returns what an option pays for capacity. An isolated vertex has no subproblem of its
// own beside the knapsacks: every option costs it its one multiplier in all.
func (r *Relaxation) charge(v *vertex, o option) (charge float64) {
	if r.withKnapsacks && !v.fixed && o.location != r.nowhere {
		if v.isolated {
			return r.multipliers[v.multiplier] - v.baseCost - o.cost
		}
		charge = r.multipliers[v.multiplier+o.index]
	}
	prices := r.row(r.dualPrice, o.location)
	for k, load := range v.load.at(o, r.resources) {
		charge += v.count * load * prices[k]
	}
	return charge
}

// optionCosts sets what each option of a vertex costs, apart from the forest's edges: its own
// cost, its charge, the multiplier of a move, and the chords whose other end is fixed.
func (r *Relaxation) optionCosts(id int32, out []float64) {
	v := &r.vertices[id]
	if r.withKnapsacks || v.load.stride != 0 {
		for i, o := range v.options {
			out[i] = v.baseCost + o.cost + r.charge(v, o)
		}
		r.work += 4 * len(out)
	} else { // the same, in tighter loops
		for i, o := range v.options {
			out[i] = v.baseCost + o.cost
		}
		for k, load := range v.load.values[:r.resources] {
			load, prices := load*v.count, r.dualPrice[k:]
			for i, o := range v.options {
				out[i] += load * prices[int(o.location)*r.resources]
			}
		}
	}
	r.work += 20 + len(out)*(1+r.resources) + 3*len(v.chords)
	if r.limitsMoves() && v.home != none {
		for i, o := range v.options {
			if o.location != v.home && o.location != r.nowhere {
				out[i] += r.multipliers[r.moves]
			}
		}
	}
	for i := 0; v.weight != 1 && i < len(out); i++ {
		out[i] *= v.weight
	}
	for _, chord := range v.chords {
		e := &r.edges[chord]
		other := r.vertices[e.other(id)].options
		if len(other) != 1 || len(v.options) == 1 && e.from != id { // of two fixed ends, the sender pays
			continue
		}
		rows := r.pricedCost.rows(e.from != id)
		for i, o := range v.options {
			out[i] += r.between(rows, other[0].location, o.location, e.rate)
		}
		r.work += 3 * len(out)
	}
}

// solveTree returns the least cost of a query's forest, by min-sum message passing from the
// leaves to the roots. It sets values and messages.
func (r *Relaxation) solveTree(q *query) float64 {
	top, ok := q.order, true
	if q.subtrees != nil {
		top, ok = q.top, r.eachSubtree(q, (*Relaxation).passValuesUp)
	}
	if !ok || !r.passValuesUp(top) {
		return inf
	}
	return r.total(q)
}

// passValuesUp sets the values and messages of some vertices, children first. It reports false
// if it was interrupted.
func (r *Relaxation) passValuesUp(vertices []int32) bool {
	for _, id := range slices.Backward(vertices) {
		v := &r.vertices[id]
		values := r.valuesOf(v)
		r.optionCosts(id, values)
		for _, child := range v.children {
			addTo(values, r.messageOf(&r.vertices[child]))
		}
		if v.parent != none {
			r.minPlus(r.toParent(id), values, r.messageOf(v))
		}
		if r.interrupted() {
			return false
		}
	}
	return true
}

// total adds up a query's ruleCost and the least values of its roots.
func (r *Relaxation) total(q *query) float64 {
	total := q.ruleCost
	for _, id := range slices.Backward(q.order) {
		if v := &r.vertices[id]; v.parent == none {
			least, _ := cheapest(r.valuesOf(v))
			total += least
		}
	}
	return total
}

// givenParent returns, in out, the cost of a vertex's subtree for each of its options, with the
// edge to the option that is chosen for its parent.
func (r *Relaxation) givenParent(id int32, chosen []int32, out []float64) []float64 {
	v := &r.vertices[id]
	out = out[:copy(out, r.valuesOf(v))]
	if v.parent != none {
		up := r.toParent(id)
		rows, parent := r.pricedCost.rows(!up.forward), up.to[chosen[v.parent]].location
		for i, o := range v.options {
			out[i] += r.between(rows, parent, o.location, up.scale)
		}
	}
	r.work += 20 + 4*len(out)
	return out
}
