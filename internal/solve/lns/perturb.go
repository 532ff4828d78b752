package lns

import "github.com/berth-placement/berth/internal/instance"

// perturb changes a few replicas at random, whatever that costs. It reaches placements that insertion
// never would.
func (w *worker) perturb() {
	for range w.drawSize(1, 4) {
		replica := w.anyReplica()
		op, from := w.in.Operator(replica), w.s.Node[replica]
		query := &w.in.Queries[op.Query]
		switch {
		case !w.s.Runs(op.Query):
			for id := range query.Operators.All() {
				if op := &w.in.Operators[id]; !op.Optional || w.chance(0.6) {
					w.placeRandomly(op, false)
				}
			}
		case query.Optional && w.chance(0.1):
			for id := range query.Operators.All() {
				w.placeRandomly(&w.in.Operators[id], true)
			}
		case from == none || op.Optional && w.chance(0.3):
			w.placeRandomly(op, from != none)
		default:
			to := w.pick(op.Domain.Nodes)
			if other := w.pick(w.s.Hosted(to)); other != none && w.chance(0.5) && w.in.Operator(other).Domain.Has(from) {
				w.s.Set(other, from)
			}
			w.s.Set(replica, to)
		}
	}
}

// placeRandomly stops an operator, or puts its replicas on random nodes.
func (w *worker) placeRandomly(op *instance.Operator, stop bool) {
	for replica := range op.Replicas.All() {
		if stop {
			w.s.Set(replica, none)
		} else {
			w.s.Set(replica, w.pick(op.Domain.Nodes))
		}
	}
}

// swapNodes swaps what two nodes host, or moves it all to one, as far as is allowed.
func (w *worker) swapNodes() {
	replica := w.pick(w.index.movable)
	a, b := w.s.Node[replica], w.pick(w.in.Operator(replica).Domain.Nodes)
	if a == none || a == b || w.random.IntN(len(w.s.Hosted(a))+len(w.s.Hosted(b))) > wholeQuery {
		return
	}
	w.frontier = append(w.frontier[:0], w.s.Hosted(a)...)
	if w.chance(0.8) {
		w.frontier = append(w.frontier, w.s.Hosted(b)...)
	}
	for _, replica := range w.frontier {
		if to := a + b - w.s.Node[replica]; w.in.Operator(replica).Domain.Has(to) {
			w.s.Set(replica, to)
		}
	}
}
