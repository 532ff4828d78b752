package bound

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/disjoint"
)

// addForests gives each query a spanning forest, and reports false if the scratch space for
// one would be too large.
func (r *Relaxation) addForests() bool {
	inForest := r.spanningForest()
	values, messages, vertices := int32(0), int32(0), 0
	for i := range r.queries {
		q := &r.queries[i]
		r.orderVertices(q, inForest)
		row, message := int32(0), int32(0)
		for _, id := range q.order {
			v := &r.vertices[id]
			v.row, v.message = row, message
			row += int32(len(v.options))
			if v.parent != none {
				message += int32(len(r.vertices[v.parent].options))
			}
			if max(row, message) > maxStoredOptions {
				return false
			}
		}
		if len(q.order) > SmallQuery {
			q.algorithm = byTree
		}
		values, messages, vertices = max(values, row), max(messages, message), max(vertices, len(q.order))
	}
	r.allocate(int(values), int(messages), min(vertices, SmallQuery))
	r.work += 300 * len(r.edges)
	return true
}

// spanningForest marks the edges of a forest of the greatest total rate, by Kruskal's
// algorithm. An edge with a fixed end comes last, since it is paid for even as a chord.
func (r *Relaxation) spanningForest() []bool {
	type candidate struct {
		weight float64
		edge   int32
	}
	candidates := make([]candidate, len(r.edges))
	for i := range r.edges {
		candidates[i] = candidate{r.edges[i].rate, int32(i)}
		if r.hasFixedEnd(&r.edges[i]) {
			candidates[i].weight = -1
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.edge, b.edge))
	})
	sets, inForest := disjoint.New(len(r.vertices)), make([]bool, len(r.edges))
	for _, c := range candidates {
		inForest[c.edge] = sets.Join(r.edges[c.edge].from, r.edges[c.edge].to)
	}
	return inForest
}

// hasFixedEnd reports whether an end of an edge has one option. The edge is then just a cost of
// the other end's options.
func (r *Relaxation) hasFixedEnd(e *edge) bool {
	return len(r.vertices[e.from].options) == 1 || len(r.vertices[e.to].options) == 1
}

// orderVertices roots a query's trees and lists them depth first. A sink is the root if there
// is one, so that enumeration knows the latency that is left when it reaches a vertex.
func (r *Relaxation) orderVertices(q *query, inForest []bool) {
	q.order = make([]int32, 0, q.vertices.Len())
	var stack []int32
	visit := func(root int32) {
		if v := &r.vertices[root]; v.parent != none || len(q.order) > 0 && q.order[v.rank] == root {
			return
		}
		for stack = append(stack, root); len(stack) > 0; {
			id := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			v := &r.vertices[id]
			v.rank, q.order = int32(len(q.order)), append(q.order, id)
			for _, e := range v.edges {
				switch child := r.edges[e].other(id); {
				case !inForest[e]:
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
