package lns

import "github.com/berth-placement/berth/internal/solve/state"

// The steps here pack by demand alone. They succeed where room is so tight that
// insertion, which looks at cost first, finds none.

// shiftOrSwap makes the best of some shifts and swaps between an overloaded node and others,
// which may be empty if asked. It returns the other node, or none.
func (w *worker) shiftOrSwap(node int32, empty bool) int32 {
	const partners, most = 24, 8 // nodes, and replicas on each, which bounds the work of a step
	best := struct {
		replica, back, node int32
		excess              float64
	}{node: none, excess: inf}
	for range min(partners, len(w.in.Nodes)) {
		ours := w.window(w.s.Hosted(node), most)
		other := w.s.Node[w.pick(w.index.movable)]
		if empty && w.chance(0.5) {
			other = w.pick(w.in.Operator(w.pick(ours)).Domain.Nodes)
		}
		w.s.Work += 20
		if other == none || other == node {
			continue
		}
		theirs, before := w.window(w.s.Hosted(other), most), w.s.Excess(state.OverloadedNode, other)
		for _, replica := range ours {
			if !w.in.Operator(replica).Domain.Has(other) {
				continue
			}
			for i := range len(theirs) + 1 {
				back := none
				if i > 0 {
					if back = theirs[i-1]; !w.in.Operator(back).Domain.Has(node) {
						continue
					}
				}
				if excess := w.s.TradeExcess(replica, back, node, other) - before; excess < best.excess {
					best.replica, best.back, best.node, best.excess = replica, back, other, excess
				}
			}
		}
		if best.excess <= 0 {
			break
		}
	}
	if best.node != none {
		w.s.Set(best.replica, best.node)
		if best.back != none {
			w.s.Set(best.back, node)
		}
	}
	return best.node
}

// window returns a random run of at most n items.
func (w *worker) window(items []int32, n int) []int32 {
	if len(items) <= n {
		return items
	}
	return items[w.random.IntN(len(items)-n+1):][:n]
}

// emptyNode saves a node's fixed cost. It packs what the node hosts into others that are in use, even if
// that overloads them, and then shifts and swaps until they fit or it gives up.
func (w *worker) emptyNode() {
	node := none
	for range 6 {
		other := w.s.Node[w.pick(w.index.movable)]
		if other != none && w.in.Nodes[other].FixedCost > 0 && (node == none || len(w.s.Hosted(other)) < len(w.s.Hosted(node))) {
			node = other
		}
	}
	if node == none || len(w.s.Hosted(node)) > 4*wholeQuery {
		return
	}
	before, _ := w.s.Score()
	w.frontier = w.frontier[:0] // the nodes that may be overloaded
	for len(w.s.Hosted(node)) > 0 {
		replica := w.pick(w.s.Hosted(node))
		other := w.leastOverloaded(replica)
		if other == none {
			w.s.Rollback(0)
			return
		}
		w.s.Set(replica, other)
		w.frontier = append(w.frontier, other)
	}
	for patience := 8 * len(w.frontier); patience > 0 && len(w.frontier) > 0; {
		i, last := w.random.IntN(len(w.frontier)), len(w.frontier)-1
		if w.s.Excess(state.OverloadedNode, w.frontier[i]) == 0 {
			w.frontier[i], w.frontier = w.frontier[last], w.frontier[:last]
			continue
		}
		if cost, _ := w.s.Score(); cost >= before {
			return
		}
		if other := w.shiftOrSwap(w.frontier[i], false); other != none {
			w.frontier = append(w.frontier, other)
		}
		patience--
	}
}

// leastOverloaded returns, of some other nodes in use, the one that a replica would overload
// least; none if it may use none of them.
func (w *worker) leastOverloaded(replica int32) int32 {
	op, best, least := w.in.Operator(replica), none, inf
	for tries := 24; tries > 0 && least > 0; tries-- {
		node := w.s.Node[w.pick(w.index.movable)]
		w.s.Work += 10
		if node == none || node == w.s.Node[replica] || !op.Domain.Has(node) {
			continue
		}
		if excess := w.s.Excess(state.OverloadedNode, node) + w.s.Overload(replica, op, node); excess < least {
			best, least = node, excess
		}
	}
	return best
}
