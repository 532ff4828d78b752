package generate

import (
	"fmt"

	"github.com/berth-placement/berth/model"
)

// maxTreeNodes limits Trees, whose size grows with the square of the nodes.
const maxTreeNodes = 1000

// Trees returns a problem of the family on which LP rounding for operator
// placement was first measured: a complete network with symmetric links, and one
// tree of five operators a node. An operator's demand on a node equals its cost
// there.
func Trees(nodes int, seed uint64) (*model.Problem, error) {
	if err := checkRange("the number of nodes", nodes, 1, maxTreeNodes); err != nil {
		return nil, err
	}
	r := newRandom(seed)
	draw := func(low, high int) model.Quantity { return model.Quantity(r.between(low, high)) }

	problem := &model.Problem{Version: model.Version, Network: &model.Network{}}
	for i := range nodes {
		name := fmt.Sprint("n", i)
		for _, other := range problem.Nodes {
			link := model.Link{Between: []string{name, other.Name}, Cost: new(draw(10, 20))}
			problem.Network.Links = append(problem.Network.Links, link)
		}
		problem.Nodes = append(problem.Nodes, model.Node{Name: name, Capacity: map[string]model.Quantity{"cpu": draw(500, 1000)}})
	}

	query := model.Query{Name: "main"}
	for i, parent := range treeParents(5 * nodes) {
		cost := model.Figure{ByNode: make(map[string]model.Quantity, nodes)}
		for _, node := range problem.Nodes {
			cost.ByNode[node.Name] = draw(50, 100)
		}
		name := fmt.Sprint("t", i)
		query.Operators = append(query.Operators, model.Operator{Name: name, Cost: cost, Demand: map[string]model.Figure{"cpu": cost}})
		if parent >= 0 {
			query.Streams = append(query.Streams, model.Stream{From: name, To: query.Operators[parent].Name, Rate: draw(10, 20)})
		}
	}
	problem.Queries = []model.Query{query}
	return problem, nil
}

// treeParents lists, in preorder, the parent of each of size operators; -1 for
// the root. The tree is a balanced binary one whose every fork is a binary
// operator followed by a unary one, which with L leaves makes 3L-2 operators.
// The one or two that may be left over follow the root.
func treeParents(size int) []int {
	parents := make([]int, 0, size)
	add := func(parent int) int {
		parents = append(parents, parent)
		return len(parents) - 1
	}
	var grow func(parent, leaves int)
	grow = func(parent, leaves int) {
		unary := add(parent)
		if leaves > 1 {
			binary := add(unary)
			grow(binary, (leaves+1)/2)
			grow(binary, leaves/2)
		}
	}
	top := -1
	for range (size + 2) % 3 {
		top = add(top)
	}
	grow(top, (size+2)/3)
	return parents
}
