package bound

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/disjoint"
)

// addForests gives each query a spanning forest, and reports false if the scratch space for
// one would be too large.
func (r *Relaxation) addForests() bool {
	r.components, r.inForest = disjoint.New(len(r.vertices)), make([]bool, len(r.edges))
	values, messages, vertices := 0, 0, 0
	for i := range r.queries {
		q, row := &r.queries[i], 0
		for id := range q.vertices.All() {
			r.vertices[id].row = int32(row)
			row += len(r.vertices[id].options)
		}
		values, messages, vertices = max(values, row), max(messages, r.addForest(q)), max(vertices, len(q.order))
		if max(values, messages) > maxStoredOptions {
			return false
		}
	}
	r.allocate(values, messages, min(vertices, SmallQuery))
	return true
}

// addForest gives a query's vertices that have weight a forest, and returns the size of its messages.
func (r *Relaxation) addForest(q *query) (messages int) {
	for id := range q.vertices.All() {
		v := &r.vertices[id]
		v.parent, v.up, v.rank = none, none, math.MaxInt32
		v.children, v.chords = v.children[:0], v.chords[:0]
		r.components[id] = id
	}
	r.markForest(q)
	r.orderVertices(q)
	for _, id := range q.order {
		if v := &r.vertices[id]; v.parent != none {
			v.message = int32(messages)
			messages += len(r.vertices[v.parent].options)
		}
	}
	q.algorithm = byEnumeration
	if len(q.order) > SmallQuery {
		q.algorithm = byTree
	}
	return messages
}

// markForest marks the edges of a forest of the greatest total rate, by Kruskal's algorithm. An
// edge with a fixed end comes last, since it is paid for even as a chord.
func (r *Relaxation) markForest(q *query) {
	type candidate struct {
		weight float64
		edge   int32
	}
	candidates := make([]candidate, 0, min(q.edges.Len(), 64))
	for i := range q.edges.All() {
		switch e := &r.edges[i]; {
		case r.vertices[e.from].weight == 0 || r.vertices[e.to].weight == 0:
		case r.hasFixedEnd(e):
			candidates = append(candidates, candidate{-1, i})
		default:
			candidates = append(candidates, candidate{e.rate, i})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.edge, b.edge))
	})
	for _, c := range candidates {
		r.inForest[c.edge] = r.components.Join(r.edges[c.edge].from, r.edges[c.edge].to)
	}
	r.work += 300 * len(candidates)
}

// hasFixedEnd reports whether an end of an edge has one option. The edge is then just a cost of
// the other end's options.
func (r *Relaxation) hasFixedEnd(e *edge) bool {
	return len(r.vertices[e.from].options) == 1 || len(r.vertices[e.to].options) == 1
}

// orderVertices roots a query's trees and lists them depth first. A sink is the root if there
// is one, so that enumeration knows the latency that is left when it reaches a vertex.
func (r *Relaxation) orderVertices(q *query) {
	q.order = slices.Grow(q.order[:0], q.vertices.Len())
	var stack []int32
	visit := func(root int32) {
		if v := &r.vertices[root]; v.rank != math.MaxInt32 || v.weight == 0 {
			return
		}
		for stack = append(stack, root); len(stack) > 0; {
			id := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			v := &r.vertices[id]
			v.rank, q.order = int32(len(q.order)), append(q.order, id)
			for _, e := range v.edges {
				switch child := r.edges[e].other(id); {
				case r.vertices[child].weight == 0:
				case !r.inForest[e]:
					v.chords = append(v.chords, e)
				case e != v.up:
					r.vertices[child].parent, r.vertices[child].up = id, e
					v.children, stack = append(v.children, child), append(stack, child)
				}
			}
			slices.Reverse(v.children) // into the order of q.order
		}
	}
	for _, op := range slices.Backward(q.Order) {
		for id := range r.verticesOf[op].All() {
			visit(id)
		}
	}
	for id := range q.vertices.All() {
		visit(id)
	}
}
