package dcop

import (
	"errors"
	"slices"

	"github.com/berth-placement/berth/model"
)

// Tree is a pseudo-tree, or a forest of them: the variables of each relation
// lie on one path from a root. It depends on scopes alone, never on costs.
type Tree struct {
	// Order lists the variables' IDs, each before its parent.
	Order []int
	// Nodes has a node for each variable, by ID.
	Nodes []Node
	// Constants indexes the problem's relations that have no variable.
	Constants []int
}

// Node is a variable's place in a Tree.
type Node struct {
	Variable Variable
	// Parent is an ID, or -1 at a root.
	Parent   int
	Children []int
	// Separator holds the ancestors that share a relation with the subtree,
	// from the parent upwards. It is the scope of the node's UTIL message.
	Separator Scope
	// Relations indexes the problem's relations of which this is the lowest variable.
	Relations []int
}

// work returns the cells of the node's join.
func (n *Node) work() float64 { return min(n.Separator.Cells()*float64(n.Variable.Size), manyCells) }

// Stats describe a run. A root sends no message.
type Stats struct {
	model.Stats
	// Work counts the cells of the joins.
	Work float64
}

// Report returns the figures as users see them.
func (s Stats) Report(variant Variant) model.Stats {
	s.Variant = variant
	return s.Stats
}

// record counts a message, sent a number of times.
func (s *Stats) record(size, times float64) {
	s.Messages += int(min(times, 1<<40))
	s.LargestMessage = max(s.LargestMessage, size)
	s.TotalSize = min(s.TotalSize+size*times, manyCells)
}

// treeEntries bounds the variables that separators hold beyond hopelessWidth.
const treeEntries = 1 << 21

// NewTree returns the pseudo-tree in which variables are eliminated in an
// order that lists each ID once. It takes time about proportional to the
// separators' lengths, and gives a *TooLargeError where those alone are huge.
func NewTree(p *Problem, order []int) (*Tree, error) {
	rank, err := ranks(order, len(p.Domains))
	if err != nil {
		return nil, err
	}
	t := &Tree{Order: order, Nodes: make([]Node, len(order))}
	for i, r := range p.Relations {
		if id := lowest(r.Scope(), rank); id < 0 {
			t.Constants = append(t.Constants, i)
		} else {
			t.Nodes[id].Relations = append(t.Nodes[id].Relations, i)
		}
	}
	seenAt := make([]int, len(order))
	var above []int // ranks
	excess := 0
	for at, id := range order {
		n := &t.Nodes[id]
		above = above[:0]
		include := func(scope Scope) {
			for _, v := range scope {
				if v.ID != id && seenAt[v.ID] != at+1 {
					seenAt[v.ID] = at + 1
					above = append(above, rank[v.ID])
				}
			}
		}
		for _, i := range n.Relations {
			include(p.Relations[i].Scope())
		}
		for _, child := range n.Children {
			include(t.Nodes[child].Separator)
		}
		slices.Sort(above)
		n.Variable, n.Parent, n.Separator = p.Variable(id), -1, make(Scope, len(above))
		for i, r := range above {
			n.Separator[i] = p.Variable(order[r])
		}
		if len(above) > 0 {
			n.Parent = n.Separator[0].ID
			t.Nodes[n.Parent].Children = append(t.Nodes[n.Parent].Children, id)
		}
		excess += max(len(above)-hopelessWidth, 0)
		if excess > treeEntries {
			return nil, &TooLargeError{Variant: Plain, Memory: n.Separator.Cells() * cellBytes, AtLeast: true}
		}
	}
	return t, nil
}

// ranks inverts an order of n variables.
func ranks(order []int, n int) ([]int, error) {
	errOrder := errors.New("an elimination order must list each variable once")
	if len(order) != n {
		return nil, errOrder
	}
	rank := slices.Repeat([]int{-1}, n)
	for at, id := range order {
		if id < 0 || id >= n || rank[id] >= 0 {
			return nil, errOrder
		}
		rank[id] = at
	}
	return rank, nil
}

// lowest returns the ID of the scope's first variable to be eliminated, or -1.
func lowest(scope Scope, rank []int) int {
	id := -1
	for _, v := range scope {
		if id < 0 || rank[v.ID] < rank[id] {
			id = v.ID
		}
	}
	return id
}

// Stats returns the figures of plain DPOP on the tree, before anything is
// allocated. Its messages take 8 bytes times TotalSize.
func (t *Tree) Stats() Stats {
	s := Stats{Stats: model.Stats{Variables: len(t.Nodes), Constraints: len(t.Constants)}}
	for id := range t.Nodes {
		n := &t.Nodes[id]
		s.Constraints += len(n.Relations)
		s.Width = max(s.Width, len(n.Separator))
		s.Work = min(s.Work+n.work(), manyCells)
		if n.Parent >= 0 {
			s.record(n.Separator.Cells(), 1)
		}
	}
	return s
}

// Step returns a variable's step, given the messages of its children by ID.
func (t *Tree) Step(p *Problem, id int, messages []*Table) Step {
	n := &t.Nodes[id]
	inputs := make([]Relation, 0, len(n.Relations)+len(n.Children))
	for _, i := range n.Relations {
		inputs = append(inputs, p.Relations[i])
	}
	for _, child := range n.Children {
		inputs = append(inputs, messages[child])
	}
	return Step{n.Variable, n.Separator, inputs}
}
