package random

import (
	"math/rand/v2"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/peers"
	"github.com/berth-placement/berth/internal/solve/state"
)

const none = instance.None

// WorkPerEffort is how much of a State's Work a Walk does in a unit of effort.
const WorkPerEffort = 150_000

// Walk changes a state at random. Its moves keep each operator whole, and can
// lead from any such assignment to any other.
type Walk struct {
	*state.State
	Random *rand.Rand
	graph  peers.Graph
}

// NewWalk returns a walk in which nothing runs yet.
func NewWalk(in *instance.Instance, random *rand.Rand) *Walk {
	return &Walk{state.New(state.NewTables(in)), random, peers.New(in)}
}

func (w *Walk) pick(items []int32) int32 { return items[w.Random.IntN(len(items))] }

func (w *Walk) within(span instance.Span) int32 { return span.First + int32(w.Random.IntN(span.Len())) }

// Move makes one move that involves a replica, which Rollback can undo. It may
// change nothing.
func (w *Walk) Move(replica int32) {
	const stopOdds, swapOdds = 16, 2 // one move in so many stops what is optional, or swaps
	in, id := w.In, w.In.OperatorOf[replica]
	op, from := &in.Operators[id], w.Node[replica]
	query := &in.Queries[op.Query]
	w.Work += 20
	switch {
	case from == none:
		w.start(id)
		return
	case op.Optional && w.Random.IntN(stopOdds) == 0:
		w.stop(op.Replicas)
		return
	case query.Optional && w.Random.IntN(stopOdds*query.Operators.Len()) == 0:
		w.stop(query.Replicas)
		return
	}
	to := w.target(replica, op)
	if to == from {
		return
	}
	if hosted := w.Hosted(to); len(hosted) > 0 && (w.Random.IntN(swapOdds) == 0 || w.Overload(replica, op, to) > 0) {
		w.displace(w.pick(hosted), from)
	}
	w.Set(replica, to)
}

// displace makes room on a replica's node, mostly by sending it to a node that
// is being left.
func (w *Walk) displace(replica, vacated int32) {
	const elsewhereOdds, stayOdds = 4, 8
	switch op := w.In.Operator(replica); {
	case w.Random.IntN(stayOdds) == 0:
	case op.Domain.Has(vacated) && w.Random.IntN(elsewhereOdds) > 0:
		w.Set(replica, vacated)
	default:
		w.Set(replica, w.target(replica, op))
	}
}

// target returns a node for a replica: often that of a peer, now and then its
// node in the old plan, and otherwise any that it may use. The domain must not be empty.
func (w *Walk) target(replica int32, op *instance.Operator) int32 {
	in, node := w.In, none
	switch streams, draw := w.graph.StreamsOf(in.OperatorOf[replica]), w.Random.IntN(8); {
	case draw < 5 && len(streams) > 0:
		node = w.Node[w.within(w.graph.Peers(&w.graph.Streams[w.pick(streams)], replica))]
	case draw == 5:
		node = in.Home[replica]
	}
	if node == none || node == w.Node[replica] || !op.Domain.Has(node) {
		return w.pick(op.Domain.Nodes)
	}
	return node
}

// start runs an operator, with all that its query cannot run without.
func (w *Walk) start(id int32) {
	q := w.In.Operators[id].Query
	operators := instance.Span{First: id, End: id + 1}
	if !w.Runs(q) {
		operators = w.In.Queries[q].Operators
	}
	for other := range operators.All() {
		op := &w.In.Operators[other]
		if len(op.Domain.Nodes) == 0 || other != id && op.Optional {
			continue
		}
		for replica := range op.Replicas.All() {
			w.Set(replica, w.target(replica, op))
		}
	}
}

func (w *Walk) stop(replicas instance.Span) {
	for replica := range replicas.All() {
		w.Set(replica, none)
	}
}

// Culprit returns a replica that has a part in a limit that was broken at the
// last Score. There must be such a limit.
func (w *Walk) Culprit() int32 {
	in := w.In
	switch kind, index := w.Fault(w.Random.IntN(w.Faults())); kind {
	case state.OverloadedNode:
		return w.pick(w.Hosted(index))
	case state.BrokenQuery:
		return w.within(in.Queries[index].Replicas)
	case state.BrokenRule:
		return w.within(in.Operators[w.pick(in.Rules[index].Operators)].Replicas)
	default:
		return int32(w.Random.IntN(in.Replicas()))
	}
}
