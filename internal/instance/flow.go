package instance

import (
	"iter"
	"slices"
)

// Flow is a stream's traffic from one node to another, or to the same one.
type Flow struct {
	From, To int32
	Rate     float64
}

// Flows yields a stream's traffic between running replicas. A shuffle takes time
// in proportion to the pairs of nodes in use, not the pairs of replicas.
func (in *Instance) Flows(s *Stream, a Assignment) iter.Seq[Flow] {
	return func(yield func(Flow) bool) {
		from, to := in.Operators[s.From].Replicas, in.Operators[s.To].Replicas
		if s.Forward {
			for i := range int32(from.Len()) {
				x, y := a[from.First+i], a[to.First+i]
				if x != None && y != None && !yield(Flow{x, y, s.Rate}) {
					return
				}
			}
			return
		}
		var senders, receivers [16]crowd
		receiving := crowds(receivers[:0], a[to.First:to.End])
		for _, x := range crowds(senders[:0], a[from.First:from.End]) {
			for _, y := range receiving {
				if !yield(Flow{x.node, y.node, s.Rate * float64(x.count) * float64(y.count)}) {
					return
				}
			}
		}
	}
}

// crowd is the number of an operator's replicas on one node.
type crowd struct{ node, count int32 }

// crowds counts running replicas by node, in the space of an empty buffer.
func crowds(buffer []crowd, nodes []int32) []crowd {
	for _, node := range nodes {
		if node != None {
			buffer = append(buffer, crowd{node, 1})
		}
	}
	if len(buffer) < 2 {
		return buffer
	}
	slices.SortFunc(buffer, func(a, b crowd) int { return int(a.node - b.node) })
	merged := buffer[:1]
	for _, c := range buffer[1:] {
		if last := &merged[len(merged)-1]; last.node == c.node {
			last.count++
		} else {
			merged = append(merged, c)
		}
	}
	return merged
}
