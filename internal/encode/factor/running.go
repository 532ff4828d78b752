package factor

import (
	"github.com/berth-placement/berth/internal/disjoint"
	"github.com/berth-placement/berth/internal/instance"
)

// addRunning adds the limits on which of a query's replicas may run without
// which, and returns the indicator of the query as a whole. The limits follow streams
// where they can, so that they add few edges to the graph.
func (w partWriter) addRunning(q *instance.Query) indicator {
	in := w.in
	tied := disjoint.New(q.Replicas.Len())
	tie := func(a, b int32) {
		x, y := w.indicatorOf(a), w.indicatorOf(b)
		if tied.Join(a-q.Replicas.First, b-q.Replicas.First) && (x.idle == 0 || y.idle == 0) {
			w.require(func(t []int) bool { return (t[0] == x.idle) == (t[1] == y.idle) }, x.variable, y.variable)
		}
	}
	// holder gives an optional operator a replica that runs whenever the query does.
	holder := map[int32]int32{}
	for id := range q.Streams.All() {
		s := &in.Streams[id]
		from, to := &in.Operators[s.From], &in.Operators[s.To]
		switch {
		case from.Optional && !to.Optional:
			holder[s.From] = to.Replicas.First
		case to.Optional && !from.Optional:
			holder[s.To] = from.Replicas.First
		case !from.Optional:
			for replica := range from.Replicas.All() {
				tie(replica, in.Peers(s, replica).First)
			}
			for replica := range to.Replicas.All() {
				tie(replica, in.Peers(s, replica).First)
			}
		}
	}
	anchor := instance.None
	for id := range q.Operators.All() {
		op := &in.Operators[id]
		for replica := op.Replicas.First + 1; replica < op.Replicas.End; replica++ {
			tie(replica-1, replica)
		}
		if !op.Optional {
			if anchor != instance.None {
				tie(anchor, op.Replicas.First)
			}
			anchor = op.Replicas.First
		}
	}
	if anchor == instance.None {
		return w.addAnyRuns(q)
	}
	for id := range q.Operators.All() {
		if op := &in.Operators[id]; op.Optional && q.Optional {
			needed, near := holder[id]
			if !near {
				needed = anchor
			}
			w.require(func(t []int) bool { return t[0] == 0 || t[1] != 0 }, w.local[op.Replicas.First], w.local[needed])
		}
	}
	return w.indicatorOf(anchor)
}

// addAnyRuns chains Booleans over a query whose operators are all optional.
func (w partWriter) addAnyRuns(q *instance.Query) indicator {
	first := func(op int32) int { return w.local[w.in.Operators[op].Replicas.First] }
	last := first(q.Operators.First)
	for op := q.Operators.First + 1; op < q.Operators.End; op++ {
		next := len(w.sizes)
		w.sizes = append(w.sizes, 2)
		w.Shape.Helpers++
		w.require(func(t []int) bool { return (t[0] != 0 || t[1] != 0) == (t[2] != 0) }, last, first(op), next)
		last = next
	}
	return indicator{last, 0}
}
