package instance

import (
	"slices"

	"github.com/berth-placement/berth/model"
)

// Figure is an amount by node. It is 0 on a node that the operator may not use
// and the problem does not cover.
type Figure struct {
	rest  float64
	table *figureTable // nil if rest holds everywhere
}

// figureTable is dense, with a value for every node, if nodes is nil.
type figureTable struct {
	nodes  []int32 // sorted
	values []float64
}

// On returns the figure on a node.
func (f Figure) On(node int32) float64 {
	if f.table == nil {
		return f.rest
	}
	return f.table.on(node, f.rest)
}

// Uniform returns the figure and true if it was given as one number.
func (f Figure) Uniform() (float64, bool) { return f.rest, f.table == nil }

// Range returns the least and the greatest value over a domain that is not empty.
func (f Figure) Range(d *Domain) (least, greatest float64) {
	if f.table == nil {
		return f.rest, f.rest
	}
	least = f.On(d.Nodes[0])
	greatest = least
	for _, node := range d.Nodes[1:] {
		value := f.On(node)
		least, greatest = min(least, value), max(greatest, value)
	}
	return least, greatest
}

func (t *figureTable) on(node int32, rest float64) float64 {
	if t.nodes == nil {
		return t.values[node]
	}
	if i, found := slices.BinarySearch(t.nodes, node); found {
		return t.values[i]
	}
	return rest
}

// denseShare is the share of nodes, as a divisor, from which a figure is stored
// for every node: that takes no more memory than the map it came from.
const denseShare = 8

// figure compiles f, and returns a node of the domain that it does not cover,
// or None.
func (in *Instance) figure(f model.Figure, d *Domain) (Figure, int32) {
	if f.ByNode == nil {
		return Figure{rest: float64(f.Value)}, None
	}
	rest, hasRest := f.ByNode[model.OtherNodes]
	if !hasRest {
		for _, node := range d.Nodes {
			if _, ok := f.ByNode[in.Nodes[node].Name]; !ok {
				return Figure{}, node
			}
		}
	}
	table := &figureTable{}
	switch {
	case len(f.ByNode) == 0 || hasRest && len(f.ByNode) == 1:
		table = nil
	case len(f.ByNode)*denseShare >= len(in.Nodes):
		table.values = make([]float64, len(in.Nodes))
		for node := range in.Nodes {
			value, _ := f.On(in.Nodes[node].Name)
			table.values[node] = float64(value)
		}
	default:
		for name := range f.ByNode {
			if name != model.OtherNodes {
				table.nodes = append(table.nodes, in.nodeIndex[name])
			}
		}
		slices.Sort(table.nodes)
		for _, node := range table.nodes {
			table.values = append(table.values, float64(f.ByNode[in.Nodes[node].Name]))
		}
	}
	return Figure{rest: float64(rest), table: table}, None
}
