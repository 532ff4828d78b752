package bound

import "slices"

// fit returns an option's load of its place's scarce resource, and the room for it.
func (r *Relaxation) fit(v *vertex, o option) (load, room float64) {
	if r.resources == 0 {
		return 0, inf
	}
	k := r.scarce[o.place]
	return v.load.values[int(o.index*v.load.stride)+k], r.room[int(o.place)*r.resources+k]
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
		load, room := r.fit(v, o)
		if loads[rank] += load; loads[rank] > room {
			return true
		}
		if v.parent != none {
			if parent := &r.vertices[v.parent]; parent.options[r.chosen[v.parent]].place == o.place {
				loads[parent.rank] += loads[rank]
			}
		}
	}
	return false
}

// solvePieces is solveTree with pieces that fit. Messages hold the cost of a
// subtree at another place than its parent. limbs is the query's, or nil to keep
// all labels in one list. It reports false if it gave up.
func (r *Relaxation) solvePieces(q *query, limbs []limb) (float64, bool) {
	p, trunk, ok := &r.pieces, q.order, true
	if p.labels = p.labels[:0]; p.inside == nil {
		p.inside = make([]front, len(r.values))
	}
	if limbs != nil {
		trunk, ok = q.trunk, r.eachLimb(q, func(grower *Relaxation, vertices []int32) bool {
			grower.pieces.labels = grower.pieces.labels[:0]
			return grower.growPieces(vertices, maxLabels/len(q.order)*len(vertices))
		})
	}
	for i := 0; ok && i < len(limbs); i++ {
		root := &r.vertices[q.order[limbs[i].First]]
		p.graft(&r.crew.growers[i].pieces, p.inside[root.row:][:len(root.options)])
	}
	if !ok || !r.growPieces(trunk, maxLabels) {
		q.method = byTreeOnly
		return 0, false
	}
	return r.total(q), true
}

// graft moves the fronts of a limb's root from the limb's list of labels. Each copy
// has its original for before.
func (p *pieces) graft(limb *pieces, fronts []front) {
	for i, f := range fronts {
		first := int32(len(p.labels))
		for j, l := range limb.of(f) {
			p.labels = append(p.labels, label{l.load, l.cost, f.first + int32(j), none})
		}
		fronts[i] = front{first, int32(len(p.labels))}
	}
}

// growPieces sets the fronts, values and messages of some vertices, from the last.
// It reports false if it was interrupted or has too many labels.
func (r *Relaxation) growPieces(vertices []int32, mostLabels int) bool {
	p := &r.pieces
	for _, id := range slices.Backward(vertices) {
		v := &r.vertices[id]
		values, fronts := r.valuesOf(v), p.inside[v.row:][:len(v.options)]
		r.plant(id, values, fronts)
		for _, child := range slices.Backward(v.children) {
			r.attach(v, fronts, &r.vertices[child])
		}
		for i, f := range fronts {
			values[i] = p.least(f)
		}
		if v.parent != none {
			r.across(r.upward(id), values, r.messageOf(v))
		}
		if len(p.labels) > mostLabels || r.interrupted() {
			return false
		}
	}
	return true
}

// plant sets the fronts of a vertex alone.
func (r *Relaxation) plant(id int32, costs []float64, fronts []front) {
	v := &r.vertices[id]
	r.costs(id, costs)
	for i, o := range v.options {
		load, room := r.fit(v, o)
		fronts[i] = r.pieces.single(load, costs[i], room)
	}
	r.work += 8 * len(fronts)
}

// attach joins a child's subtree to a vertex's fronts.
func (r *Relaxation) attach(v *vertex, fronts []front, child *vertex) {
	r.locate(child.options)
	for i, cut := range r.messageOf(child) {
		var inner front
		if j := r.find(child.options, v.options[i].place); j >= 0 {
			inner = r.pieces.inside[int(child.row)+j]
		}
		fronts[i] = r.join(v, v.options[i], fronts[i], inner, cut)
	}
}

func (r *Relaxation) join(v *vertex, o option, piece, neighbour front, cut float64) front {
	_, room := r.fit(v, o)
	joined, work := r.pieces.join(piece, neighbour, cut, room)
	r.work += work
	return joined
}

// choosePieces reads the solution of solvePieces with the query's limbs, if its value
// is finite.
func (r *Relaxation) choosePieces(q *query, value float64) {
	if value == inf {
		return
	}
	p, trunk := &r.pieces, q.order
	if p.picked = slices.Grow(p.picked[:0], len(q.order))[:len(q.order)]; q.limbs != nil {
		trunk = q.trunk
	}
	for _, id := range trunk {
		r.unfold(id, p.labels, r.pick(id))
	}
	for i, limb := range q.limbs {
		labels, root := r.crew.growers[i].pieces.labels, q.order[limb.First]
		r.unfold(root, labels, p.labels[r.pick(root)].before)
		for _, id := range q.order[limb.First+1 : limb.End] {
			r.unfold(id, labels, r.pick(id))
		}
	}
}

// pick chooses a vertex's option, after its parent's, and returns its label.
func (r *Relaxation) pick(id int32) int32 {
	p, v := &r.pieces, &r.vertices[id]
	r.work += 20 + len(v.options)
	if v.parent == none || p.picked[v.rank] == none {
		r.chosen[id] = r.chooseApart(id)
		return p.inside[v.row+r.chosen[id]].end - 1
	}
	place := r.vertices[v.parent].options[r.chosen[v.parent]].place
	r.chosen[id] = int32(slices.IndexFunc(v.options, func(o option) bool { return o.place == place }))
	return p.picked[v.rank]
}

// unfold gives a vertex's children the labels that its own was made from.
func (r *Relaxation) unfold(id int32, labels []label, picked int32) {
	l := labels[picked]
	for _, child := range r.vertices[id].children {
		r.pieces.picked[r.vertices[child].rank], l = l.child, labels[l.before]
	}
}

// chooseApart returns the best option for a vertex that begins a piece.
func (r *Relaxation) chooseApart(id int32) int32 {
	v := &r.vertices[id]
	values := r.spare[:copy(r.spare, r.valuesOf(v))]
	if v.parent != none {
		t := r.upward(id)
		for i, o := range v.options {
			values[i] += r.cross(r.tariff.rows(!t.forward), t.to[r.chosen[v.parent]].place, o.place, t.scale)
		}
	}
	_, i := cheapest(values)
	return int32(i)
}
