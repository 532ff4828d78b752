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

// build inserts some queries in turn. Its changes are left for the caller to commit. It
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

// buildInParallel has several workers insert a long queue, a batch at a time. It returns what is left for
// the primary: the last few queries, or more if ctx ended.
func (p *pool) buildInParallel(ctx context.Context, waiting []int32) []int32 {
	const (
		longQueue = 500  // queries; fewer do not repay copying the state
		batches   = 100  // few enough to repay each fork, many enough that workers see each other's load
		slack     = 1e-4 // of excess, for rounding
	)
	// Each builder must copy what the others place, which pays only with a core to itself.
	workers := p.workers[:min(2, len(p.workers))]
	if p.run.Timed() {
		workers = p.workers
	}
	if len(workers) == 1 || len(waiting) < longQueue {
		return waiting
	}
	p.best.commit(p.primary().s)
	for _, w := range workers {
		w.copyPrimary()
		w.planner.Style, w.planner.Done = p.primary().planner.Style, ctx.Done()
	}
	for size := len(workers) * min(128, max(8, len(waiting)/batches/len(workers))); len(waiting) >= size && ctx.Err() == nil; {
		parallel.For(p.run.Options.Threads, len(workers), func(_, rank int) {
			w := workers[rank]
			w.applyUpdates()
			for i := rank; i < size; i += len(workers) {
				before := scoreOf(w.s)
				w.insert(waiting[i])
				w.accept(score{inf, scoreOf(w.s).excess - before.excess + slack})
			}
		})
		_, lost := p.replayLogs(workers)
		waiting = waiting[size-len(lost):]
		for i, replica := range lost {
			waiting[i] = p.in.Operator(replica).Query
		}
	}
	p.updates = p.updates[:0]
	return waiting
}

// unplacedQueries returns the queries that lack replicas, having placed what has no choice, and
// sets the style in which to insert them.
func (w *worker) unplacedQueries() (waiting []int32) {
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

// insertionOrder is the usual order of insertion.
func (w *worker) insertionOrder() []int32 {
	const exact = 53 // the bits of a float64
	return w.byUrgency(w.shuffled(w.unplacedQueries()), exact)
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

// setAll sets every replica. The changes are left for the caller to commit.
func (w *worker) setAll(a instance.Assignment) {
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
