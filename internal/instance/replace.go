package instance

import (
	"math"
	"sync/atomic"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/model"
)

// Replacing returns the instance as a re-placement of an old plan, which may
// name replicas and nodes that are gone. Either argument may be nil. The plan
// must not change while the instance is in use.
func (in *Instance) Replacing(from *model.Plan, maxMoves *int) *Instance {
	next := *in
	next.from, next.fromFits, next.Home, next.MaxMoves = nil, false, in.Empty(), math.MaxInt
	if maxMoves != nil {
		next.MaxMoves = *maxMoves
	}
	if from == nil {
		return &next
	}
	next.from = from.Placement
	var matched atomic.Int64
	parallel.Spans(in.Replicas(), parallelGrain, func(first, end int) {
		matched.Add(next.findHomes(Span{int32(first), int32(end)}))
	})
	next.fromFits = int(matched.Load()) == len(next.from)
	return &next
}

// findHomes sets the Home of some replicas, and counts those that the old plan names
// exactly. It asks the plan for a batch of names in one short loop, so that their waits
// for memory overlap.
func (in *Instance) findHomes(replicas Span) (exact int64) {
	const batch = 64
	var text []byte
	var starts [batch + 1]int
	var nodes [batch]string
	for first := replicas.First; first < replicas.End; first += batch {
		n := min(batch, replicas.End-first)
		text = text[:0]
		for i := range n {
			text = in.appendReplicaName(text, first+i)
			starts[i+1] = len(text)
		}
		for i := range n {
			nodes[i] = in.from[string(text[starts[i]:starts[i+1]])]
		}
		for i, name := range nodes[:n] {
			replica := first + int32(i)
			if name == "" {
				name = in.OldNode(replica)
			} else {
				exact++
			}
			if node, ok := in.NodeIndex(name); ok && in.Operator(replica).Domain.Has(node) {
				in.Home[replica] = node
			}
		}
	}
	return exact
}

// OldNode names a replica's node in the old plan, or is empty. The first replica
// keeps its place when a change of parallelism adds or removes its "#0".
func (in *Instance) OldNode(replica int32) string {
	var buffer [128]byte
	name := in.appendReplicaName(buffer[:0], replica)
	node, ok := in.from[string(name)]
	switch replicas := in.Operator(replica).Replicas; {
	case ok || replica != replicas.First:
		return node
	case replicas.Len() == 1:
		return in.from[string(append(name, "#0"...))]
	}
	return in.from[string(name[:len(name)-len("#0")])]
}
