package multilevel

import "slices"

// biasSums appends biases to a graph, vertex by vertex, summing those of one bin.
type biasSums struct {
	*graph
	sum  []float64
	seen []bool
	bins []int32
}

func newBiasSums(g *graph, bins int32) *biasSums {
	g.biasStart = make([]int32, 1, cap(g.start))
	return &biasSums{graph: g, sum: make([]float64, bins), seen: make([]bool, bins)}
}

func (s *biasSums) add(bin int32, cost float64) {
	if !s.seen[bin] {
		s.seen[bin], s.bins = true, append(s.bins, bin)
	}
	s.sum[bin] += cost
}

func (s *biasSums) endVertex() {
	slices.Sort(s.bins)
	for _, b := range s.bins {
		if s.sum[b] != 0 {
			s.biases = append(s.biases, bias{b, s.sum[b]})
		}
		s.sum[b], s.seen[b] = 0, false
	}
	s.bins = s.bins[:0]
	s.biasStart = append(s.biasStart, int32(len(s.biases)))
}

// dropIfEmpty lets a graph without any bias take the fast paths.
func (s *biasSums) dropIfEmpty() {
	if len(s.biases) == 0 {
		s.biasStart = nil
	}
}
