package graph

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// fewBiases is how many of its cheapest nodes a parallel operator keeps if there are too many biases.
const fewBiases = 8

// tooManyBiases reports whether copying the figures by node to every replica would take far more memory
// than the problem does.
func tooManyBiases(in *instance.Instance) bool {
	if !in.Replicated() {
		return false
	}
	written, copies := 0, 0
	for q := range in.Problem.Queries {
		for i := range in.Problem.Queries[q].Operators {
			op := &in.Problem.Queries[q].Operators[i]
			figures := len(op.Cost.ByNode) + len(op.Utility.ByNode)
			written, copies = written+figures, copies+figures*op.Replicas()
		}
	}
	return copies > fewBiases*(written+in.Replicas())+1<<22
}

// addBiases turns costs and utilities by node, and move costs, into biases.
func (c *Compiled) addBiases() {
	in, sums := c.in, NewBiasSums(c.Graph, c.Bins())
	abridge := tooManyBiases(in)
	var own []Bias
	// The source names the few nodes on which a figure is special; the compiled figure would need a scan of all.
	exceptions := func(source *model.Figure, f instance.Figure, sign float64) {
		rest, uniform := f.Uniform()
		if uniform {
			return
		}
		for name := range source.ByNode {
			if b, ok := in.NodeIndex(name); ok {
				own = append(own, Bias{b, sign * (f.On(b) - rest) / c.costUnit})
			}
		}
	}
	for q := range in.Queries {
		for i := range in.Problem.Queries[q].Operators {
			source, op := &in.Problem.Queries[q].Operators[i], &in.Operators[int(in.Queries[q].Operators.First)+i]
			own = own[:0]
			exceptions(&source.Cost, op.Cost, 1)
			exceptions(&source.Utility, op.Utility, -1)
			if abridge && op.Replicas.Len() > fewBiases && len(own) > fewBiases {
				slices.SortFunc(own, func(a, b Bias) int { return cmp.Or(cmp.Compare(a.Cost, b.Cost), cmp.Compare(a.Bin, b.Bin)) })
				own = own[:fewBiases]
			}
			for v := op.Replicas.First; v < op.Replicas.End; v++ {
				for _, b := range own {
					sums.Add(b.Bin, b.Cost)
				}
				if home := in.Home[v]; home != instance.None {
					sums.Add(home, -op.MoveCost/c.costUnit)
				}
				sums.EndVertex()
			}
		}
	}
	sums.DropIfEmpty()
}
