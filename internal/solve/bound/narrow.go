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
	value, ok := r.solvePieces(q)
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
