package bound

// FixByReducedCost removes each option that would raise L at the center above cutoff, since
// every plan with it costs more than that. It reports whether it removed any. Propagate must follow.
func (a *Ascent) FixByReducedCost(cutoff float64) bool {
	r, before := a.r, len(a.r.trail)
	slack := cutoff - r.evaluate(a.center, make([]float64, len(a.center)))
	if !(slack >= 0 && slack < inf) {
		return false
	}
	slack += roundoff * r.magnitude
	for i := range int32(len(r.queries)) {
		q := &r.queries[i]
		limit := q.value + slack
		r.allow(i, q.running <= limit, q.loss <= limit)
		if !q.mayRun || q.algorithm == byTreeOnly || q.solved {
			continue
		}
		value, ok := r.solvePieces(q, nil)
		if !ok || value == inf || !r.reducedCosts(q) {
			continue
		}
		for _, id := range q.order {
			// If one of a merged vertex's replicas takes an option, the others may still take their best.
			v := &r.vertices[id]
			if v.twin == id {
				r.removeAbove(id, value, limit+(v.weight-1)*(limit-q.running))
			}
		}
	}
	return len(r.trail) > before
}

// removeAbove removes the options of a vertex whose reduced cost takes a value above a limit, and
// those of its twins and on twin nodes.
func (r *Relaxation) removeAbove(id int32, value, limit float64) {
	v := &r.vertices[id]
	costs := r.valuesOf(v)
	for _, o := range v.options {
		r.spare[r.firstTwin(o.location)] = -inf
	}
	for j, o := range v.options {
		r.spare[r.firstTwin(o.location)] = max(r.spare[r.firstTwin(o.location)], value+costs[j])
	}
	for twin := range r.twinsOf(id) {
		r.keep(twin, func(o option) bool { return r.spare[r.firstTwin(o.location)] <= limit })
	}
}

// reducedCosts follows solvePieces with a pass from the roots down. It replaces values by how
// much more the forest costs with each option than at best. It reports false if that would
// take too long.
func (r *Relaxation) reducedCosts(q *query) bool {
	const maxChildren = 32 // the work goes with their square
	p := &r.pieces
	if p.outside == nil {
		p.outside = make([]front, len(r.values))
	}
	fronts, costs, apart := make([]front, len(r.nodeOf)), make([]float64, len(r.nodeOf)), make([]float64, len(r.nodeOf))
	for _, id := range q.order {
		v := &r.vertices[id]
		if len(v.children) > maxChildren || len(p.labels) > 2*maxLabels || r.interrupted() {
			return false
		}
		values, outside := r.valuesOf(v), p.outside[v.row:][:len(v.options)]
		if v.parent == none {
			least, _ := cheapest(values)
			for i := range outside {
				outside[i] = p.singleton(0, -least, 0)
			}
		}
		for i, o := range v.options {
			values[i] = p.least(r.join(v, o, outside[i], p.inside[int(v.row)+i], inf))
		}
		for _, child := range v.children {
			r.initFronts(id, costs[:len(v.options)], fronts[:len(v.options)])
			for i, o := range v.options {
				fronts[i] = r.join(v, o, fronts[i], outside[i], inf)
			}
			for _, sibling := range v.children {
				if sibling != child {
					r.addChild(v, fronts, &r.vertices[sibling])
				}
			}
			r.setOutside(child, fronts[:len(v.options)], costs, apart)
		}
	}
	return true
}

// setOutside sets a vertex's outside fronts from its parent's fronts without it. costs and
// apart are scratch space.
func (r *Relaxation) setOutside(id int32, fronts []front, costs, apart []float64) {
	p, v, up := &r.pieces, &r.vertices[id], r.toParent(id)
	for i, f := range fronts {
		costs[i] = p.least(f)
	}
	r.minPlusApart(arc{up.table, !up.forward, up.scale, up.to, up.from}, costs, apart)
	r.index(up.to)
	empty := p.singleton(0, 0, 0)
	for j, o := range v.options {
		var piece front
		if i := r.find(up.to, o.location); i >= 0 {
			piece = fronts[i]
		}
		p.outside[int(v.row)+j] = r.join(v, o, empty, piece, apart[j])
	}
}
