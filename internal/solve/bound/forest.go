package bound

import (
	"cmp"
	"slices"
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
	r.values, r.messages = make([]float64, rows), make([]float64, messages)
	r.spare = make([]float64, r.off+1)
	r.enumerator.prepare(r, min(vertices, maxEnumerated))
	r.work += 300 * len(r.edges)
	return true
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
	sets, inForest := NewSets(len(r.vertices)), make([]bool, len(r.edges))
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

// Sets is a partition of the numbers below its length.
type Sets []int32

// NewSets returns n sets of one number.
func NewSets(n int) Sets {
	s := make(Sets, n)
	for i := range s {
		s[i] = int32(i)
	}
	return s
}

// Find returns the number that stands for the set of i.
func (s Sets) Find(i int32) int32 {
	for s[i] != i {
		s[i] = s[s[i]]
		i = s[i]
	}
	return i
}

// Join unites the sets of a and b, and reports whether they were two.
func (s Sets) Join(a, b int32) bool {
	a, b = s.Find(a), s.Find(b)
	s[max(a, b)] = min(a, b)
	return a != b
}
