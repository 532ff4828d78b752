package lns

import (
	"math"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
)

// regroup frees all the running replicas of a together rule but one, which it moves
// for the others to follow: mostly to the group with the most room.
func (w *worker) regroup(rule *instance.Rule) {
	for _, id := range rule.Operators {
		for replica := range w.in.Operators[id].Replicas.All() {
			if w.s.Node[replica] != none {
				w.mark(replica)
			}
		}
	}
	w.removeFreed()
	last := len(w.freed) - 1
	first := w.freed[last]
	w.marked[first], w.freed = false, w.freed[:last]
	op := w.in.Operator(first)
	node := w.pick(op.Domain.Nodes)
	if w.chance(0.7) {
		node = w.inEmptiestGroup(rule, op)
	}
	w.s.Set(first, node)
}

// inEmptiestGroup returns a node in the group of a rule that has room for most of an
// operator's replicas, or for all that are freed.
func (w *worker) inEmptiestGroup(rule *instance.Rule, op *instance.Operator) (best int32) {
	nodes, room, most := op.Domain.Nodes, map[int32]float64{}, -1.0
	w.s.Work += 12 * int64(len(nodes))
	start := w.random.IntN(len(nodes))
	for i := 0; i < len(nodes) && most <= float64(len(w.freed)); i++ {
		node, fit := nodes[(start+i)%len(nodes)], inf
		for r := range op.Demand {
			if demand := op.Demand[r].On(node); demand > 0 {
				fit = min(fit, math.Floor(max(0, w.s.Room(node, r))/demand))
			}
		}
		if room[rule.Group[node]] += fit; room[rule.Group[node]] > most {
			best, most = node, room[rule.Group[node]]
		}
	}
	return best
}

// violator returns one of a broken rule's replicas: if it finds one, one at fault.
func (w *worker) violator(rule int32) (replica int32) {
	operators := w.in.Rules[rule].Operators
	tries := len(operators) * w.in.Operators[operators[0]].Replicas.Len()
	for range max(1, tries-4) {
		if replica = w.anyOf(w.in.Operators[w.pick(operators)].Replicas); w.s.InConflict(rule, w.s.Node[replica]) {
			break
		}
	}
	return replica
}

// separate swaps out the violators of an apart or spread rule for as long as that mostly helps, since a
// wide rule can have hundreds.
func (w *worker) separate(rule int32) {
	before := scoreOf(w.s)
	for credit := 1; credit > 0 && w.s.Excess(state.BrokenRule, rule) > 0; credit-- {
		keep := len(w.s.Changes())
		w.swapOut(w.violator(rule))
		if after := scoreOf(w.s); after.excess < before.excess-sameExcess {
			before, credit = after, credit+4
		} else if keep > 0 {
			w.s.Rollback(keep)
			w.s.Score()
		}
	}
}

// swapOut moves a replica to a node that its rules allow. If that is full, a replica from there takes its
// place.
func (w *worker) swapOut(replica int32) {
	id, op, from := w.in.OperatorOf[replica], w.in.Operator(replica), w.s.Node[replica]
	if from == none {
		return
	}
	w.s.Set(replica, none)
	nodes, to := op.Domain.Nodes, from
	for start, i := w.random.IntN(len(nodes)), 0; i < len(nodes) && to == from; i++ {
		if node := nodes[(start+i)%len(nodes)]; w.s.RulesAllow(id, node) {
			to = node
		}
	}
	if other := w.pick(w.s.Hosted(to)); other != none && w.s.Overload(replica, op, to) > 0 && w.in.Operator(other).Domain.Has(from) {
		w.s.Set(other, from)
	}
	w.s.Set(replica, to)
}
