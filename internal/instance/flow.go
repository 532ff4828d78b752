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
	return func(yield func(Flow) bool) { in.flows(s, a, yield) }
}

func (in *Instance) flows(s *Stream, a Assignment, yield func(Flow) bool) {
	from, to := in.replicasOf[s.From], in.replicasOf[s.To]
	if s.Forward || from.Len() == 1 && to.Len() == 1 {
		for i := range int32(from.Len()) {
			x, y := a[from.First+i], a[to.First+i]
			if x != None && y != None && !yield(Flow{x, y, s.Rate}) {
				return
			}
		}
		return
	}
	var senders, receivers [16]nodeCount
	receiving := countByNode(receivers[:0], a[to.First:to.End])
	for _, x := range countByNode(senders[:0], a[from.First:from.End]) {
		for _, y := range receiving {
			if !yield(Flow{x.node, y.node, s.Rate * float64(x.count) * float64(y.count)}) {
				return
			}
		}
	}
}

// CliqueFlows is Flows for those who need only the costs and routes. It merges a wide
// shuffle's flows between two cliques into one, between nodes that stand for them, and
// may leave out those on one node.
func (in *Instance) CliqueFlows(s *Stream, a Assignment) iter.Seq[Flow] {
	return func(yield func(Flow) bool) { in.cliqueFlows(s, a, yield) }
}

func (in *Instance) cliqueFlows(s *Stream, a Assignment, yield func(Flow) bool) {
	const wide = 16
	from, to := in.replicasOf[s.From], in.replicasOf[s.To]
	if s.Forward || min(from.Len(), to.Len()) < wide {
		in.flows(s, a, yield)
		return
	}
	clique := in.Network.CliqueOf
	receivers := in.countByClique(a[to.First:to.End])
	for _, x := range in.countByClique(a[from.First:from.End]) {
		for _, y := range receivers {
			flow, pairs := Flow{From: x.nodes[0].node, To: y.nodes[0].node}, x.count*y.count
			if clique[flow.From] == clique[flow.To] {
				pairs -= pairsOnOneNode(x.nodes, y.nodes)
				if flow.To = y.nodes[len(y.nodes)-1].node; flow.From == flow.To {
					flow.From, flow.To = x.nodes[len(x.nodes)-1].node, y.nodes[0].node
				}
			}
			if flow.Rate = s.Rate * float64(pairs); !yield(flow) {
				return
			}
		}
	}
}

// cliqueCount is an operator's replicas in one clique, by ascending node.
type cliqueCount struct {
	nodes []nodeCount
	count int64
}

func (in *Instance) countByClique(nodes []int32) (cliques []cliqueCount) {
	clique, all := in.Network.CliqueOf, countByNode(nil, nodes)
	slices.SortStableFunc(all, func(a, b nodeCount) int { return int(clique[a.node] - clique[b.node]) })
	for len(all) > 0 {
		n, count := 0, int64(0)
		for ; n < len(all) && clique[all[n].node] == clique[all[0].node]; n++ {
			count += int64(all[n].count)
		}
		cliques, all = append(cliques, cliqueCount{all[:n], count}), all[n:]
	}
	return cliques
}

func pairsOnOneNode(senders, receivers []nodeCount) (pairs int64) {
	for _, x := range senders {
		for len(receivers) > 0 && receivers[0].node < x.node {
			receivers = receivers[1:]
		}
		if len(receivers) > 0 && receivers[0].node == x.node {
			pairs += int64(x.count) * int64(receivers[0].count)
		}
	}
	return pairs
}

// nodeCount is the number of an operator's replicas on one node.
type nodeCount struct{ node, count int32 }

// countByNode counts running replicas by node, in the space of an empty buffer.
func countByNode(buffer []nodeCount, nodes []int32) []nodeCount {
	for _, node := range nodes {
		if node != None {
			buffer = append(buffer, nodeCount{node, 1})
		}
	}
	if len(buffer) < 2 {
		return buffer
	}
	slices.SortFunc(buffer, func(a, b nodeCount) int { return int(a.node - b.node) })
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
