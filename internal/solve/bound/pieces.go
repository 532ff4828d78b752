package bound

import "slices"

const (
	// maxFront is the most labels in a front. A longer one is thinned.
	maxFront = 48
	// maxLabels bounds the memory of one query's fronts to 100 MB.
	maxLabels = 4 << 20
)

// label is a way to place a subtree: its cost, and the load of the connected
// piece that holds its root.
type label struct {
	load, cost float64
	// before is the label without the last child, and child that child's label, or
	// None if it is at another place.
	before, child int32
}

// front is a run of labels with rising load and falling cost.
type front struct{ first, end int32 }

// pieces solves a forest in which each connected piece on a place must fit its
// scarce resource.
type pieces struct {
	labels []label
	// inside has a front for each cell of values, and outside one for the rest of
	// the tree.
	inside, outside []front
	merged, spare   []label
	// picked is, by rank, the label of a vertex that is in its parent's piece.
	picked []int32
}

func (p *pieces) of(f front) []label { return p.labels[f.first:f.end] }

// least returns the cost of a front's cheapest label.
func (p *pieces) least(f front) float64 {
	if f.first == f.end {
		return inf
	}
	return p.labels[f.end-1].cost
}

func (p *pieces) single(load, cost, room float64) front {
	first := int32(len(p.labels))
	if cost == inf || load > room {
		return front{}
	}
	p.labels = append(p.labels, label{load, cost, none, none})
	return front{first, first + 1}
}

// join returns the front of a piece with one more neighbour, which is either at
// another place for the cost cut, or in the piece with a label of its own front.
func (p *pieces) join(piece, neighbour front, cut, room float64) (front, int) {
	for neighbour.first < neighbour.end && p.labels[neighbour.first].cost >= cut {
		neighbour.first++
	}
	if piece.end-piece.first == 1 && neighbour.end-neighbour.first < maxFront {
		return p.extend(piece.first, neighbour, cut, room)
	}
	merged, others, work := p.merged[:0], p.of(neighbour), 12
	for i := piece.first; i < piece.end; i++ {
		a, old, k, least := p.labels[i], merged, 0, inf
		merged = p.spare[:0]
		for j := -1; j < len(others); j++ {
			next := label{a.load, a.cost + cut, i, none}
			if j >= 0 {
				next = label{a.load + others[j].load, a.cost + others[j].cost, i, neighbour.first + int32(j)}
			}
			if next.load > room {
				break
			}
			for ; k < len(old) && (old[k].load < next.load || old[k].load == next.load && old[k].cost <= next.cost); k++ {
				if old[k].cost < least {
					merged, least = append(merged, old[k]), old[k].cost
				}
			}
			if next.cost < least {
				merged, least = append(merged, next), next.cost
			}
		}
		for ; k < len(old); k++ {
			if old[k].cost < least {
				merged = append(merged, old[k])
			}
		}
		p.spare, work = old, work+4*(2+len(old)+len(others))
	}
	p.merged = merged
	first := int32(len(p.labels))
	p.labels = append(p.labels, thin(merged)...)
	return front{first, int32(len(p.labels))}, work
}

// extend is join for a piece with one label, which needs no merging.
func (p *pieces) extend(piece int32, neighbour front, cut, room float64) (front, int) {
	a, labels := p.labels[piece], p.labels
	if cut < inf {
		labels = append(labels, label{a.load, a.cost + cut, piece, none})
	}
	for j := neighbour.first; j < neighbour.end && a.load+labels[j].load <= room; j++ {
		labels = append(labels, label{a.load + labels[j].load, a.cost + labels[j].cost, piece, j})
	}
	extended := front{int32(len(p.labels)), int32(len(labels))}
	p.labels = labels
	return extended, 12 + 4*int(extended.end-extended.first)
}

// thin gives neighbouring labels the lesser load and the lesser cost of both,
// which can only lower the bound, until they are few enough.
func thin(labels []label) []label {
	for len(labels) > maxFront {
		kept := labels[:0]
		for i := 0; i < len(labels); i += 2 {
			l := labels[min(i+1, len(labels)-1)]
			l.load = labels[i].load
			kept = append(kept, l)
		}
		labels = kept
	}
	return labels
}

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
// subtree at another place than its parent. It reports false if it gave up.
func (r *Relaxation) solvePieces(q *query) (float64, bool) {
	p, total := &r.pieces, q.constant
	if p.labels = p.labels[:0]; p.inside == nil {
		p.inside = make([]front, len(r.values))
	}
	for _, id := range slices.Backward(q.order) {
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
		} else {
			least, _ := cheapest(values)
			total += least
		}
		if len(p.labels) > maxLabels || r.interrupted() {
			q.method = byTreeOnly
			return 0, false
		}
	}
	return total, true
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

// choosePieces reads the solution of solvePieces, if its value is finite.
func (r *Relaxation) choosePieces(q *query, value float64) {
	if value == inf {
		return
	}
	p := &r.pieces
	p.picked = slices.Grow(p.picked[:0], len(q.order))[:len(q.order)]
	for rank, id := range q.order {
		v := &r.vertices[id]
		if v.parent == none || p.picked[rank] == none {
			r.chosen[id] = r.chooseApart(id)
			p.picked[rank] = p.inside[v.row+r.chosen[id]].end - 1
		} else {
			place := r.vertices[v.parent].options[r.chosen[v.parent]].place
			r.chosen[id] = int32(slices.IndexFunc(v.options, func(o option) bool { return o.place == place }))
		}
		l := p.labels[p.picked[rank]]
		for _, child := range v.children {
			p.picked[r.vertices[child].rank], l = l.child, p.labels[l.before]
		}
		r.work += 20 + len(v.options)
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
		if len(v.children) > maxChildren || len(p.labels) > 2*maxLabels {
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
