package general

import (
	"cmp"
	"context"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/search/replan"
)

// build loads a start and inserts whatever it lacks: in random order, or the least
// flexible queries first. Its changes are left for the caller to settle. It reports
// false if ctx ended first.
func (w *worker) build(ctx context.Context, start instance.Assignment, shuffled bool) bool {
	w.planner.Done = ctx.Done()
	for replica, node := range start {
		w.s.Set(int32(replica), node)
	}
	var waiting []int32
	for q := range w.in.Queries {
		query := &w.in.Queries[q]
		if slices.Contains(start[query.Replicas.First:query.Replicas.End], none) {
			waiting = append(waiting, int32(q))
			w.reservePins(query)
		}
	}
	w.random.Shuffle(len(waiting), func(i, j int) { waiting[i], waiting[j] = waiting[j], waiting[i] })
	w.planner.Style = replan.Style{Prices: w.prices, PriceScale: 1, FixedScale: 0.5}
	if shuffled {
		w.vary()
		w.planner.Noise *= 10 * w.random.Float64()
	} else {
		urgency := make([]float64, len(w.in.Queries))
		for _, q := range waiting {
			urgency[q] = w.urgency(&w.in.Queries[q])
		}
		slices.SortStableFunc(waiting, func(a, b int32) int { return cmp.Compare(urgency[b], urgency[a]) })
	}
	for i, q := range waiting {
		// Whatever the time, a small problem gets a whole plan, and a plan that rejects
		// the rest is one.
		if i >= 1000 && ctx.Err() != nil {
			return !shuffled && w.in.Queries[q].Optional
		}
		for replica := range w.in.Queries[q].Replicas.All() {
			if w.s.Node[replica] == none {
				w.freed = append(w.freed, replica)
			}
		}
		if len(w.freed) > 0 {
			w.planner.Insert(w.freed)
		}
		w.freed = w.freed[:0]
	}
	return true
}

// reservePins places what must run and has no choice, before others take its room.
func (w *worker) reservePins(query *instance.Query) {
	if query.Optional {
		return
	}
	for id := range query.Operators.All() {
		if op := &w.in.Operators[id]; !op.Optional && len(op.Domain.Nodes) == 1 {
			for replica := range op.Replicas.All() {
				w.s.Set(replica, op.Domain.Nodes[0])
			}
		}
	}
}

// urgency puts queries that must run first, the tighter their latency the sooner,
// and then the others by their value for each replica.
func (w *worker) urgency(query *instance.Query) float64 {
	if query.Optional {
		return -1 / (1 + query.Value/float64(query.Replicas.Len()))
	}
	return 1 / (1 + query.MaxLatency)
}
