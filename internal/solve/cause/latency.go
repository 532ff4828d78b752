package cause

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// streams looks for a query that no placement can route, or run in time, even
// with unlimited capacity.
func (f *finder) streams() {
	in := f.in
	for q := range in.Queries {
		query := &in.Queries[q]
		if query.Optional || query.Order == nil || !query.HasLatencyLimit() && !in.Network.Split {
			continue
		}
		earliest := make([][]float64, query.Operators.Len())
		for _, op := range query.Order {
			if !f.mustRun(op) || len(in.Operators[op].Domain.Nodes) == 0 {
				continue
			}
			finish := f.earliest(op, query.Operators.First, earliest)
			if finish == nil {
				return
			}
			earliest[op-query.Operators.First] = finish
			if least := slices.Min(finish); math.IsInf(least, 1) {
				f.add(in.OperatorPointer(op), "no route brings all the streams of operator %s to a node that it may use", in.OperatorName(op))
				break
			} else if !instance.Within(least, query.MaxLatency) {
				f.add(instance.QueryPointer(int32(q)).Key("max_latency"), "query %s takes at least %.10g ms up to operator %s, over its max_latency of %.10g ms",
					query.Name, least, in.Operators[op].Name, query.MaxLatency)
				break
			}
		}
	}
}

// earliest bounds from below when an operator finishes on each node of its
// domain, given that bound for the query's operators, numbered from first, that
// are upstream. It returns nil if that is too much work.
func (f *finder) earliest(id, first int32, upstream [][]float64) []float64 {
	in, op := f.in, &f.in.Operators[id]
	if !f.spend(len(op.Domain.Nodes)) {
		return nil
	}
	finish := slices.Repeat([]float64{op.Latency}, len(op.Domain.Nodes))
	for _, s := range in.StreamsOf(id) {
		sender := in.Streams[s].From
		sent, senders := upstream[sender-first], in.Operators[sender].Domain.Nodes
		if sent == nil {
			continue
		}
		if !f.spend(4 * len(sent) * len(finish)) {
			return nil
		}
		for j, node := range op.Domain.Nodes {
			arrival := math.Inf(1)
			for i, from := range senders {
				arrival = min(arrival, sent[i]+in.Network.Latency(from, node))
			}
			finish[j] = max(finish[j], arrival+op.Latency)
		}
	}
	return finish
}
