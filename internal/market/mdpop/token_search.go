package mdpop

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// TokenSearch is one party's side of the distributed depth-first search. In each
// connected component a token starts at a random root, and whoever holds it
// passes it to the unvisited neighbour that has the most visited neighbours, or
// back if there is none.
//
// The search runs on the graph of the Layout's tree, fill edges included. That
// graph is chordal, and there the rule is maximum cardinality search (Tarjan and
// Yannakakis, 1984), which adds no edge from any root: the tree that it finds is
// no wider than the Layout's. The rule reads only public facts, so each receiver
// checks the steps since it last held the token, and nobody can steer the search.
type TokenSearch struct {
	layout     *Layout
	self       Party
	neighbours [][]int
	rank       []int // in the layout's order
	visited    []bool
	count      []int              // each variable's visited neighbours
	components map[int]*component // by the root drawn
	roots      []int
	left       int // tokens that have not come back to the bank
}

// component is the search of one component, as far as a party has followed it.
type component struct {
	visited, path []int
	hops          int // how often the token has changed hands
	holder        Party
}

// NewTokenSearch returns a party's search, or the bank's. The bank draws seed, and
// announces it with the announcement.
func NewTokenSearch(l *Layout, self Party, seed uint64) *TokenSearch {
	n := len(l.owner)
	w := &TokenSearch{
		layout: l, self: self, components: map[int]*component{},
		neighbours: make([][]int, n), rank: make([]int, n), visited: make([]bool, n), count: make([]int, n),
	}
	for at, id := range l.Tree.Order {
		w.rank[id] = at
		for _, v := range l.Tree.Nodes[id].Separator {
			w.neighbours[id], w.neighbours[v.ID] = append(w.neighbours[id], v.ID), append(w.neighbours[v.ID], id)
		}
	}
	drawn := map[int]bool{}
	for _, id := range rand.New(rand.NewPCG(seed, 0)).Perm(n) {
		if !drawn[l.root[id]] {
			drawn[l.root[id]] = true
			w.components[id] = &component{holder: TheBank}
			w.roots = append(w.roots, id)
		}
	}
	w.left = len(w.roots)
	return w
}

// Start returns the bank's first messages.
func (w *TokenSearch) Start() (out []Message) {
	for _, root := range w.roots {
		out = append(out, w.pass(root))
	}
	return out
}

// Handle takes a token, whose Variable is its root and whose Batch counts its
// hops, and returns the next. Its errors are *FaultError.
func (w *TokenSearch) Handle(m Message) ([]Message, error) {
	t := w.components[m.Variable]
	if m.Kind != Token || t == nil || m.Batch <= t.hops {
		return nil, w.layout.fault(m.From, "a %v message out of turn", m.Kind)
	}
	var due Message
	for t.hops < m.Batch && (t.hops == 0 || t.holder != TheBank) {
		due = w.pass(m.Variable)
		if due.To == w.self {
			break
		}
	}
	if t.hops != m.Batch || due.From != m.From || due.To != w.self || !slices.Equal(due.Values, m.Values) {
		return nil, w.layout.fault(m.From, "a token that departs from the search")
	}
	if w.self == TheBank {
		w.left--
		return nil, nil
	}
	return []Message{w.pass(m.Variable)}, nil
}

// pass makes the holder's moves, until the token is at another party's variable.
func (w *TokenSearch) pass(root int) Message {
	t := w.components[root]
	from := t.holder
	for t.holder == from {
		if t.hops == 0 {
			w.visit(t, root)
		} else if next := w.next(t.path[len(t.path)-1]); next >= 0 {
			w.visit(t, next)
		} else {
			t.path = t.path[:len(t.path)-1]
		}
		t.holder = TheBank
		if len(t.path) > 0 {
			t.holder = w.layout.owner[t.path[len(t.path)-1]]
		}
	}
	t.hops++
	return Message{From: from, To: t.holder, Kind: Token, Batch: t.hops, Variable: root, Channel: Nobody, Values: slices.Clip(t.visited)}
}

func (w *TokenSearch) visit(t *component, id int) {
	w.visited[id] = true
	t.visited = append(t.visited, id)
	t.path = append(t.path, id)
	for _, v := range w.neighbours[id] {
		w.count[v]++
	}
}

// next returns the neighbour to visit from a variable, or -1.
func (w *TokenSearch) next(id int) int {
	best := -1
	for _, v := range w.neighbours[id] {
		if !w.visited[v] && (best < 0 || cmp.Or(w.count[v]-w.count[best], w.rank[v]-w.rank[best]) > 0) {
			best = v
		}
	}
	return best
}

// Done reports, at the bank, whether every token has come back.
func (w *TokenSearch) Done() bool { return w.left == 0 }

// Announcement returns, at the bank once Done, the announcement with the order that the search found.
func (w *TokenSearch) Announcement() Announcement {
	announcement := w.layout.Announcement
	announcement.Order = nil
	for _, root := range w.roots {
		announcement.Order = append(announcement.Order, w.components[root].visited...)
	}
	slices.Reverse(announcement.Order)
	return announcement
}
