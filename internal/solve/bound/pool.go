package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/parallel"
)

const (
	// batchOptions is about the least that is worth handing to another thread.
	batchOptions = 1000
	// An evaluation has about maxBatches tasks at most, for at most maxWorkers threads.
	maxBatches, maxWorkers = 64, 8
)

// pool shares an evaluation among threads. A task is a batch of queries or, in a query that is
// a large part of the whole, one subtree. The tasks depend on the instance alone, so results
// and counted work are the same on any number of threads.
type pool struct {
	threads int
	// batches are ranges of queries. They leave out those in large, which have subtrees.
	batches []instance.Span
	large   []int32
	// workers has one entry for each thread, and subtreeWorkers one for each subtree.
	workers, subtreeWorkers []*Relaxation
}

func (r *Relaxation) addPool(threads int) {
	p, inBatch := &r.pool, 0
	p.threads, p.workers = min(threads, maxWorkers), []*Relaxation{r}
	for i := range int32(len(r.queries)) {
		q, options := &r.queries[i], 0
		for id := range q.vertices.All() {
			options += len(r.vertices[id].options)
		}
		if q.algorithm != byEnumeration && options > 10*batchOptions && 4*options > r.optionCount {
			r.divide(q)
			p.large, inBatch = append(p.large, i), 0
			continue
		}
		if inBatch == 0 {
			p.batches = append(p.batches, instance.Span{First: i})
		}
		p.batches[len(p.batches)-1].End = i + 1
		inBatch += 1 + options
		if inBatch > max(batchOptions, r.optionCount/maxBatches) {
			inBatch = 0
		}
	}
}

// divide cuts a query's forest into subtrees, the largest first, and the top that joins them.
// A subtree has at most 1/maxWorkers of the vertices, and at least 1/maxBatches.
func (r *Relaxation) divide(q *query) {
	sizes := make([]int32, len(q.order))
	for rank, id := range slices.Backward(q.order) {
		sizes[rank]++
		if parent := r.vertices[id].parent; parent != none {
			sizes[r.vertices[parent].rank] += sizes[rank]
		}
	}
	for rank := int32(0); int(rank) < len(q.order); rank++ {
		if size := int(sizes[rank]); size*maxWorkers <= len(q.order) && size*maxBatches >= len(q.order) {
			q.subtrees = append(q.subtrees, instance.Span{First: rank, End: rank + sizes[rank]})
			rank += sizes[rank] - 1
		} else {
			q.top = append(q.top, q.order[rank])
		}
	}
	slices.SortStableFunc(q.subtrees, func(a, b instance.Span) int { return b.Len() - a.Len() })
}

// newWorker returns a worker with the scratch space that min-plus products need.
func (s *shared) newWorker() *Relaxation {
	return &Relaxation{shared: s, position: parallel.Scratch[int32](len(s.nodeOf)), byClass: parallel.Scratch[float64](2 * s.classes)}
}

// allocate gives a worker the scratch space for solving one query at a time.
func (r *Relaxation) allocate(values, messages, enumerated int) {
	scratch := parallel.Scratch[float64]
	r.values, r.messages, r.spare = scratch(values), scratch(messages), scratch(len(r.nodeOf))
	r.enumerator = enumerator{
		Relaxation: r, trial: make([]int32, len(r.vertices)), estimates: scratch(enumerated * len(r.nodeOf)),
		used: scratch(len(r.nodeOf) * r.resources), saved: scratch(enumerated * r.resources), heads: scratch(enumerated), tails: scratch(enumerated),
	}
}

// collect takes over the work and the trails of some workers. The order of the trails does not
// matter, since they are about different queries.
func (r *Relaxation) collect(workers []*Relaxation) {
	for _, w := range workers {
		r.work, r.ended, r.trail = r.work+w.work, r.ended || w.ended, append(r.trail, w.trail...)
		w.work, w.checked, w.trail = 0, w.checked-w.work, nil
	}
}

// eachQuery calls do for every query, with a worker that no other call is using. Once do
// returns false, or the context ends, it may skip the rest.
func (r *Relaxation) eachQuery(do func(worker *Relaxation, id int32) bool) {
	p := &r.pool
	for _, id := range p.large {
		do(r, id)
	}
	for len(p.workers) < min(p.threads, len(p.batches)) {
		worker := r.newWorker()
		worker.allocate(len(r.values), len(r.messages), len(r.enumerator.heads))
		p.workers = append(p.workers, worker)
	}
	parallel.For(p.threads, len(p.batches), func(thread, i int) {
		for id := range p.batches[i].All() {
			if worker := p.workers[thread]; worker.interrupted() || !do(worker, id) {
				return
			}
		}
	})
	r.collect(p.workers[1:])
}

// eachSubtree calls do with the vertices of every subtree of a query, and reports whether all
// calls succeeded. The workers write to r's values and messages, but keep their own labels.
func (r *Relaxation) eachSubtree(q *query, do func(worker *Relaxation, vertices []int32) bool) bool {
	p := &r.pool
	for len(p.subtreeWorkers) < len(q.subtrees) {
		p.subtreeWorkers = append(p.subtreeWorkers, r.newWorker())
	}
	var failed [maxBatches]bool
	parallel.For(p.threads, len(q.subtrees), func(_, i int) {
		w := p.subtreeWorkers[i]
		w.values, w.messages, w.pieces.inside = r.values, r.messages, r.pieces.inside
		failed[i] = !do(w, q.order[q.subtrees[i].First:q.subtrees[i].End])
	})
	r.collect(p.subtreeWorkers)
	return !slices.Contains(failed[:], true)
}
