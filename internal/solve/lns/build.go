package lns

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve/lns/insert"
)

// build inserts some queries in turn. Its changes are left for the caller to settle. It
// reports false if ctx ended before every query that must run had its turn.
func (w *worker) build(ctx context.Context, waiting []int32) bool {
	w.planner.Done = ctx.Done()
	for i, q := range waiting {
		// Whatever the time, a small problem gets a whole plan.
		if i >= 1000 && ctx.Err() != nil {
			return !slices.ContainsFunc(waiting[i:], func(q int32) bool { return !w.s.Rejectable(q) })
		}
		w.insert(q)
	}
	return true
}

// buildTogether has several workers insert a long queue, a batch at a time. It returns
// what is left for the lead: the last few queries, or more if ctx ended.
func (t *team) buildTogether(ctx context.Context, waiting []int32) []int32 {
	const longQueue, batches, slack = 500, 100, 1e-4
	// Each builder must copy what the others place, which pays only with a core to itself.
	crew := t.workers[:min(2, len(t.workers))]
	if t.run.Timed() {
		crew = t.workers
	}
	if len(crew) == 1 || len(waiting) < longQueue {
		return waiting
	}
	t.best.settle(t.lead().s)
	for _, w := range crew {
		w.join()
		w.planner.Style, w.planner.Done = t.lead().planner.Style, ctx.Done()
	}
	for size := len(crew) * min(128, max(8, len(waiting)/batches/len(crew))); len(waiting) >= size && ctx.Err() == nil; {
		parallel.For(t.run.Options.Threads, len(crew), func(_, rank int) {
			w := crew[rank]
			w.catchUp()
			for i := rank; i < size; i += len(crew) {
				before := scoreOf(w.s)
				w.insert(waiting[i])
				w.accept(score{inf, scoreOf(w.s).excess - before.excess + slack})
			}
		})
		_, lost := t.gather(crew)
		waiting = waiting[size-len(lost):]
		for i, replica := range lost {
			waiting[i] = t.in.Operator(replica).Query
		}
	}
	t.news = t.news[:0]
	return waiting
}

// lineUp returns the queries that lack replicas, having placed what has no choice, and
// sets the style in which to insert them.
func (w *worker) lineUp() (waiting []int32) {
	w.planner.Style = insert.Style{Prices: w.prices, PriceScale: 1, FixedScale: 0.5}
	for q := range w.in.Queries {
		query := &w.in.Queries[q]
		if slices.Contains(w.s.Node[query.Replicas.First:query.Replicas.End], none) {
			waiting = append(waiting, int32(q))
			w.reservePins(query)
		}
	}
	return waiting
}

func (w *worker) shuffled(queries []int32) []int32 {
	w.random.Shuffle(len(queries), func(i, j int) { queries[i], queries[j] = queries[j], queries[i] })
	return queries
}

// byUrgency sorts queries, the least flexible first. Urgencies count as equal if they
// agree in some leading bits, and equals keep their order.
func (w *worker) byUrgency(queries []int32, bits int) []int32 {
	type ranked struct {
		urgency     float64
		turn, query int32
	}
	line := make([]ranked, len(queries))
	for i, q := range queries {
		fraction, exponent := math.Frexp(w.urgency(q))
		line[i] = ranked{math.Ldexp(math.Trunc(math.Ldexp(fraction, bits)), exponent-bits), int32(i), q}
	}
	slices.SortFunc(line, func(a, b ranked) int { return cmp.Or(cmp.Compare(b.urgency, a.urgency), int(a.turn-b.turn)) })
	for i := range line {
		queries[i] = line[i].query
	}
	return queries
}

// queue is the usual order of insertion.
func (w *worker) queue() []int32 {
	const exact = 53
	return w.byUrgency(w.shuffled(w.lineUp()), exact)
}

// insert has the planner place what a query lacks.
func (w *worker) insert(q int32) {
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

// adopt sets every replica. The changes are left for the caller to settle.
func (w *worker) adopt(a instance.Assignment) {
	for replica, node := range a {
		w.s.Set(int32(replica), node)
	}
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
func (w *worker) urgency(q int32) float64 {
	query := &w.in.Queries[q]
	if w.s.Rejectable(q) {
		return -1 / (1 + query.Value/float64(query.Replicas.Len()))
	}
	return 1 / (1 + query.MaxLatency)
}
