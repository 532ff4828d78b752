package bound

// Narrow removes the options with which, at the best multipliers, every plan
// costs more than cutoff. It reports whether there were any; Propagate must follow.
func (a *Ascent) Narrow(cutoff float64) bool {
	r, mark := a.r, a.r.Mark()
	slack := cutoff - a.revisit()
	if !(slack >= 0 && slack < inf) {
		return false
	}
	slack += roundoff * r.magnitude
	for i := range int32(len(r.queries)) {
		q := &r.queries[i]
		limit := q.value + slack
		r.allow(i, q.running <= limit, q.loss <= limit)
		r.rate(q, func(id int32, costs []float64) {
			r.keep(id, func(o option) bool { return costs[o.index] <= limit })
		})
	}
	return r.Mark() > mark
}

// revisit solves the relaxation at the best multipliers.
func (a *Ascent) revisit() float64 { return a.r.evaluate(a.center, make([]float64, len(a.center))) }

// rate tells visit, for each vertex of a query, the least cost of running the
// query with each option, by option index. It leaves out a query that is too large.
func (r *Relaxation) rate(q *query, visit func(id int32, costs []float64)) {
	if !q.mayRun || q.method == byTreeOnly || q.settled {
		return
	}
	value, ok := r.solvePieces(q, nil)
	if !ok || value == inf || !r.regrets(q) {
		return
	}
	for id := range q.vertices.All() {
		v := &r.vertices[id]
		for j, regret := range r.valuesOf(v) {
			r.spare[v.options[j].index] = value + regret
		}
		visit(id, r.spare)
	}
}

// regrets replaces values, after solvePieces, by how much more the forest costs
// with each option than at best. It reports false if that would take too long.
func (r *Relaxation) regrets(q *query) bool {
	const maxChildren = 32
	p := &r.pieces
	if p.outside == nil {
		p.outside = make([]front, len(r.values))
	}
	fronts, costs, cuts := make([]front, r.off+1), make([]float64, r.off+1), make([]float64, r.off+1)
	for _, id := range q.order {
		v := &r.vertices[id]
		if len(v.children) > maxChildren || len(p.labels) > 2*maxLabels || r.interrupted() {
			return false
		}
		values, outside := r.valuesOf(v), p.outside[v.row:][:len(v.options)]
		if v.parent == none {
			least, _ := cheapest(values)
			for i := range outside {
				outside[i] = p.single(0, -least, 0)
			}
		}
		for i, o := range v.options {
			values[i] = p.least(r.join(v, o, outside[i], p.inside[int(v.row)+i], inf))
		}
		for _, child := range v.children {
			r.plant(id, costs[:len(v.options)], fronts[:len(v.options)])
			for i, o := range v.options {
				fronts[i] = r.join(v, o, fronts[i], outside[i], inf)
			}
			for _, sibling := range v.children {
				if sibling != child {
					r.attach(v, fronts, &r.vertices[sibling])
				}
			}
			r.descend(child, fronts[:len(v.options)], costs, cuts)
		}
	}
	return true
}

// descend sets a vertex's outside fronts from its parent's fronts without it.
func (r *Relaxation) descend(id int32, fronts []front, costs, cuts []float64) {
	p, v, t := &r.pieces, &r.vertices[id], r.upward(id)
	for i, f := range fronts {
		costs[i] = p.least(f)
	}
	r.across(transfer{t.table, !t.forward, t.scale, t.to, t.from}, costs, cuts)
	r.locate(t.to)
	nothing := p.single(0, 0, 0)
	for j, o := range v.options {
		var piece front
		if i := r.find(t.to, o.place); i >= 0 {
			piece = fronts[i]
		}
		p.outside[int(v.row)+j] = r.join(v, o, nothing, piece, cuts[j])
	}
}
