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

// DenseFigure returns the figure that has a value for every node.
func DenseFigure(values []float64) Figure { return Figure{table: &figureTable{values: values}} }

// plus returns the figure with an amount added on every node.
func (f Figure) plus(amount float64) Figure {
	f.rest += amount
	if f.table != nil && amount != 0 {
		f.table = &figureTable{nodes: f.table.nodes, values: slices.Clone(f.table.values)}
		for i := range f.table.values {
			f.table.values[i] += amount
		}
	}
	return f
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

// Table returns the figure on every node if it is stored so, and otherwise nil.
func (f Figure) Table() []float64 {
	if f.table == nil || f.table.nodes != nil {
		return nil
	}
	return f.table.values
}

// Listed returns the nodes that may have a value of their own: those that the problem
// names or, if they are many, a whole domain.
func (f Figure) Listed(d *Domain) []int32 {
	switch {
	case f.table == nil:
		return nil
	case f.table.nodes == nil:
		return d.Nodes
	}
	return f.table.nodes
}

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

// figureByNode compiles a figure, and returns a node of the domain that it does
// not cover, or None.
func (in *Instance) figureByNode(amounts map[string]model.Quantity, d *Domain) (f Figure, uncovered int32) {
	rest, hasRest := amounts[model.OtherNodes]
	named := len(amounts)
	if hasRest {
		named--
	} else if named < len(in.Nodes) {
		for _, node := range d.Nodes {
			if _, ok := amounts[in.Nodes[node].Name]; !ok {
				return f, node
			}
		}
	}
	f.rest = float64(rest)
	switch {
	case named == 0:
	case len(amounts)*denseShare >= len(in.Nodes):
		f.table = &figureTable{values: slices.Repeat([]float64{f.rest}, len(in.Nodes))}
		for name, amount := range amounts {
			if node := in.nodeIndex.Find(name); node != None {
				f.table.values[node] = float64(amount)
			}
		}
	default:
		f.table = &figureTable{nodes: make([]int32, 0, named), values: make([]float64, named)}
		for name := range amounts {
			if node := in.nodeIndex.Find(name); node != None {
				f.table.nodes = append(f.table.nodes, node)
			}
		}
		slices.Sort(f.table.nodes)
		for i, node := range f.table.nodes {
			f.table.values[i] = float64(amounts[in.Nodes[node].Name])
		}
	}
	return f, None
}
