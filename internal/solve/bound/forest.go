package bound

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/disjoint"
	"github.com/berth-placement/berth/internal/parallel"
)

// addForests gives each query a spanning forest of its heaviest edges, and
// reports whether the work space for them is within its limit.
func (r *Relaxation) addForests() bool {
	inForest := r.span()
	rows, messages, vertices := int32(0), int32(0), 0
	for i := range r.queries {
		q := &r.queries[i]
		r.root(q, inForest)
		row, message := int32(0), int32(0)
		for _, id := range q.order {
			v := &r.vertices[id]
			v.row, v.message = row, message
			if row += int32(len(v.options)); v.parent != none {
				message += int32(len(r.vertices[v.parent].options))
			}
			if max(row, message) > keptCells {
				return false
			}
		}
		if len(q.order) > maxEnumerated {
			q.method = byTree
		}
		rows, messages, vertices = max(rows, row), max(messages, message), max(vertices, len(q.order))
	}
	r.equip(int(rows), int(messages), min(vertices, maxEnumerated))
	r.work += 300 * len(r.edges)
	return true
}

// equip makes the work space for solving one query at a time.
func (r *Relaxation) equip(rows, messages, enumerated int) {
	r.values, r.messages, r.spare = parallel.Scratch[float64](rows), parallel.Scratch[float64](messages), parallel.Scratch[float64](int(r.off+1))
	r.enumerator.prepare(r, enumerated)
}

// span marks the edges of a maximum spanning forest, by Kruskal's method. An edge
// with a pinned end comes last, since it is paid for in any case.
func (r *Relaxation) span() []bool {
	type candidate struct {
		weight float64
		edge   int32
	}
	candidates := make([]candidate, len(r.edges))
	for i := range r.edges {
		if candidates[i] = (candidate{r.edges[i].rate, int32(i)}); r.folded(&r.edges[i]) {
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

// folded reports whether an end of an edge has one option, which makes the edge
// a cost of the other end.
func (r *Relaxation) folded(e *edge) bool {
	return len(r.vertices[e.from].options) == 1 || len(r.vertices[e.to].options) == 1
}

// root orders a query's trees depth first. A sink is the root if there is one,
// so that the time left for a vertex is known when enumeration reaches it.
func (r *Relaxation) root(q *query, inForest []bool) {
	q.order = make([]int32, 0, q.vertices.Len())
	var stack []int32
	grow := func(root int32) {
		if v := &r.vertices[root]; v.parent != none || len(q.order) > 0 && q.order[v.rank] == root {
			return
		}
		for stack = append(stack, root); len(stack) > 0; {
			id := stack[len(stack)-1]
			v := &r.vertices[id]
			v.rank, q.order, stack = int32(len(q.order)), append(q.order, id), stack[:len(stack)-1]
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
			grow(id)
		}
	}
	for id := range q.vertices.All() {
		grow(id)
	}
}
