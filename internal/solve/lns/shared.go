package lns

// relocateShared opens or closes a copy of a shared operator, as in facility location. No single replica
// gains by that: the first to come pays for the copy, and only the last to go saves it.
func (w *worker) relocateShared() {
	const most = 2048 // replicas, which bounds the work of a step
	group := w.window(w.in.Shares[w.random.IntN(len(w.in.Shares))], most)
	replica := w.pick(group)
	if w.s.Node[replica] == none {
		return
	}
	w.s.Work += int64(len(group))
	if w.chance(0.5) {
		w.closeCopy(w.s.Node[replica], group)
	} else {
		w.openCopy(replica, group)
	}
}

// closeCopy sends a group's replicas on a node to the nearest of some other copies.
func (w *worker) closeCopy(node int32, group []int32) {
	network, nearest := w.in.Network, none
	for range min(len(group), 16) {
		if other := w.s.Node[w.pick(group)]; other != none && other != node && (nearest == none || network.Cost(node, other) < network.Cost(node, nearest)) {
			nearest = other
		}
	}
	for _, replica := range group {
		if nearest != none && w.s.Node[replica] == node && w.in.Operator(replica).Domain.Has(nearest) {
			w.s.Set(replica, nearest)
		}
	}
}

// openCopy moves a replica beside a peer, or anywhere, and lets those of its group
// follow that gain by it.
func (w *worker) openCopy(first int32, group []int32) {
	domain := w.in.Operator(first).Domain
	node := w.pick(domain.Nodes)
	if stream := w.pick(w.neighbours.StreamsOf(w.in.OperatorOf[first])); stream != none && w.chance(0.8) {
		if beside := w.s.Node[w.neighbours.Peers(&w.neighbours.Streams[stream], first).First]; beside != none && domain.Has(beside) {
			node = beside
		}
	}
	w.s.Set(first, node)
	before := scoreOf(w.s)
	for _, replica := range group {
		if w.s.Node[replica] == none || !w.in.Operator(replica).Domain.Has(node) {
			continue
		}
		keep := len(w.s.Changes())
		w.s.Set(replica, node)
		if after := scoreOf(w.s); after.better(before) {
			before = after
		} else {
			w.s.Rollback(keep)
		}
	}
}
