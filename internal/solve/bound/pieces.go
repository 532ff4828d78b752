package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// A piece is a connected part of the forest that is at one location. Prices alone let a whole
// query crowd onto the cheapest node, so requiring each piece to fit there, by the location's
// scarcest resource, raises the bound a good deal. The dynamic programme then keeps, for each
// option, a front of the trade-offs between the cost of a subtree and the load of its top piece.

// scarcestLoad returns an option's load of its location's scarcest resource, and the room for it.
func (r *Relaxation) scarcestLoad(v *vertex, o option) (load, room float64) {
	if r.resources == 0 {
		return 0, inf
	}
	k := r.scarcest[o.location]
	return v.load.values[int(o.index*v.load.stride)+k], r.room[int(o.location)*r.resources+k]
}

// overflows reports whether some piece of the chosen options does not fit.
func (r *Relaxation) overflows(q *query) bool {
	if q.edges.Len() == 0 {
		return false
	}
	loads := make([]float64, len(q.order))
	for rank, id := range slices.Backward(q.order) {
		v := &r.vertices[id]
		o := v.options[r.chosen[id]]
		load, room := r.scarcestLoad(v, o)
		loads[rank] += load
		if loads[rank] > room {
			return true
		}
		if v.parent != none {
			if parent := &r.vertices[v.parent]; parent.options[r.chosen[v.parent]].location == o.location {
				loads[parent.rank] += loads[rank]
			}
		}
	}
	return false
}

// solvePieces is solveTree with pieces that fit. Its messages hold the cost of a subtree whose
// root is at another location than its parent. subtrees is the query's, or nil to keep all
// labels in one list. It reports false if it gave up.
func (r *Relaxation) solvePieces(q *query, subtrees []instance.Span) (float64, bool) {
	p, top, ok := &r.pieces, q.order, true
	p.labels = p.labels[:0]
	if p.inside == nil {
		p.inside = make([]front, len(r.values))
	}
	if subtrees != nil {
		top, ok = q.top, r.eachSubtree(q, func(worker *Relaxation, vertices []int32) bool {
			worker.pieces.labels = worker.pieces.labels[:0]
			return worker.passFrontsUp(vertices, maxLabels/len(q.order)*len(vertices))
		})
	}
	for i := 0; ok && i < len(subtrees); i++ {
		root := &r.vertices[q.order[subtrees[i].First]]
		p.copyFronts(&r.pool.subtreeWorkers[i].pieces, p.inside[root.row:][:len(root.options)])
	}
	if !ok || !r.passFrontsUp(top, maxLabels) {
		q.algorithm = byTreeOnly
		return 0, false
	}
	return r.total(q), true
}

// copyFronts copies the fronts of a subtree's root from its worker's labels. The field before
// of each copy points at its original.
func (p *pieces) copyFronts(from *pieces, fronts []front) {
	for i, f := range fronts {
		first := int32(len(p.labels))
		for j, l := range from.of(f) {
			p.labels = append(p.labels, label{l.load, l.cost, f.first + int32(j), none})
		}
		fronts[i] = front{first, int32(len(p.labels))}
	}
}

// passFrontsUp sets the fronts, values and messages of some vertices, children first. It
// reports false if it was interrupted or has too many labels.
func (r *Relaxation) passFrontsUp(vertices []int32, mostLabels int) bool {
	p := &r.pieces
	for _, id := range slices.Backward(vertices) {
		v := &r.vertices[id]
		values, fronts := r.valuesOf(v), p.inside[v.row:][:len(v.options)]
		r.initFronts(id, values, fronts)
		for _, child := range slices.Backward(v.children) {
			r.addChild(v, fronts, &r.vertices[child])
		}
		for i, f := range fronts {
			values[i] = p.least(f)
		}
		if v.parent != none {
			r.minPlusApart(r.toParent(id), values, r.messageOf(v))
		}
		if len(p.labels) > mostLabels || r.interrupted() {
			return false
		}
	}
	return true
}

// initFronts sets the costs and the fronts of a vertex without its children.
func (r *Relaxation) initFronts(id int32, costs []float64, fronts []front) {
	v := &r.vertices[id]
	r.optionCosts(id, costs)
	for i, o := range v.options {
		load, room := r.scarcestLoad(v, o)
		fronts[i] = r.pieces.singleton(load, costs[i], room)
	}
	r.work += 8 * len(fronts)
}

// addChild joins a child's subtree to a vertex's fronts.
func (r *Relaxation) addChild(v *vertex, fronts []front, child *vertex) {
	r.index(child.options)
	for i, apart := range r.messageOf(child) {
		var together front
		if j := r.find(child.options, v.options[i].location); j >= 0 {
			together = r.pieces.inside[int(child.row)+j]
		}
		fronts[i] = r.join(v, v.options[i], fronts[i], together, apart)
	}
}

func (r *Relaxation) join(v *vertex, o option, piece, neighbour front, apart float64) front {
	_, room := r.scarcestLoad(v, o)
	joined, work := r.pieces.join(piece, neighbour, apart, room)
	r.work += work
	return joined
}

// choosePieces reads the solution of solvePieces with the query's subtrees, if its value is finite.
func (r *Relaxation) choosePieces(q *query, value float64) {
	if value == inf {
		return
	}
	p, top := &r.pieces, q.order
	p.picked = slices.Grow(p.picked[:0], len(q.order))[:len(q.order)]
	if q.subtrees != nil {
		top = q.top
	}
	for _, id := range top {
		r.pickChildren(id, p.labels, r.pick(id))
	}
	for i, subtree := range q.subtrees {
		labels, root := r.pool.subtreeWorkers[i].pieces.labels, q.order[subtree.First]
		r.pickChildren(root, labels, p.labels[r.pick(root)].before)
		for _, id := range q.order[subtree.First+1 : subtree.End] {
			r.pickChildren(id, labels, r.pick(id))
		}
	}
}

// pick chooses a vertex's option, after its parent's, and returns its label.
func (r *Relaxation) pick(id int32) int32 {
	p, v := &r.pieces, &r.vertices[id]
	r.work += 20 + len(v.options)
	values := r.spare[:copy(r.spare, r.valuesOf(v))]
	if v.parent != none {
		up := r.toParent(id)
		parent := up.to[r.chosen[v.parent]].location
		if p.picked[v.rank] != none {
			r.chosen[id] = int32(v.positionOf(parent))
			return p.picked[v.rank]
		}
		for i, o := range v.options {
			values[i] += r.betweenDistinct(r.pricedCost.rows(!up.forward), parent, o.location, up.scale)
		}
	}
	_, i := cheapest(values)
	r.chosen[id] = int32(i)
	return p.inside[int(v.row)+i].end - 1
}

// pickChildren gives a vertex's children the labels that its own was made from.
func (r *Relaxation) pickChildren(id int32, labels []label, picked int32) {
	l := labels[picked]
	for _, child := range r.vertices[id].children {
		r.pieces.picked[r.vertices[child].rank], l = l.child, labels[l.before]
	}
}
