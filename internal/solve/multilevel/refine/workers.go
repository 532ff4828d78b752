package refine

import (
	"math/bits"
	"slices"

	"github.com/berth-placement/berth/internal/heap"
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

// BinsPerWorker is the fewest bins that are worth refining apart from the rest.
const BinsPerWorker = 8

// owns reports whether the refiner may move vertices into and out of bin b.
func (r *Refiner) owns(b int32) bool { return r.owner == nil || r.owner[b] == r.self }

// workersFor is the number of workers that should share some work.
func (r *Refiner) workersFor(work int64) int {
	return max(min(r.TasksFor(work), int(r.Bins())/BinsPerWorker), 1)
}

// sampleBorders estimates the borders that some vertices lie on from a few for each bin.
func (r *Refiner) sampleBorders(vertices []int32) [][]border {
	const perBin = 24
	stride := len(vertices)/(perBin*int(r.Bins())) + 1
	sample := make([]int32, 0, len(vertices)/stride+1)
	for i := 0; i < len(vertices); i += stride {
		sample = append(sample, vertices[i])
	}
	return r.borders(r.byBin(sample))
}

// assignBins gives each bin to one of count workers at random. The workers get equally many of the bins
// with a border, and most of the costly borders lie between bins of one worker.
func (r *Refiner) assignBins(borders [][]border, count int) []int32 {
	g, owner := r.newGrouper(borders), make([]int32, r.Bins())
	busy := slices.DeleteFunc(graph.UpTo(r.Bins()), func(b int32) bool { return len(borders[b]) == 0 })
	r.Shuffle(busy)
	taken := 0
	for _, seed := range busy {
		if !g.taken[seed] {
			t := min(taken*count/len(busy), count-1) // grow may take bins that a sample left without a border
			for _, b := range g.grow(seed, max(((t+1)*len(busy)+count-1)/count-taken, 1)) {
				owner[b] = int32(t)
				taken++
			}
		}
	}
	return owner
}

// inParallel runs a task on each of count workers, which move vertices among their own bins only. A worker
// sees the others' vertices where they were at the start. The workers share the degrees, because a move
// changes those of the vertices in its two bins alone.
func (r *Refiner) inParallel(owner []int32, count int, task func(worker *Refiner)) {
	for len(r.workers) < count {
		r.workers = append(r.workers, &Refiner{
			degrees: r.degrees, locked: r.locked, multiConstraint: r.multiConstraint, limit: r.limit, self: int32(len(r.workers)),
			Part: make([]int32, 0, len(r.degrees)), queues: [2]heap.Indexed{r.queues[0].Sibling()},
			linkSlot: parallel.Scratch[int32](int(r.Bins())),
			links:    make([]link, 0, 16), // spare capacity, to keep the workers on separate cache lines
		})
	}
	r.Each(count, func(j *job.Job, i int) {
		w := r.workers[i]
		w.Job, w.Problem, w.owner, w.pass = j, r.Problem, owner, r.pass
		w.Part, w.used, w.onBoundary = append(w.Part[:0], r.Part...), append(w.used[:0], r.used...), append(w.onBoundary[:0], r.onBoundary...)
		for at, word := range r.onBoundary {
			for ; word != 0; word &= word - 1 {
				if v := int32(at<<6 + bits.TrailingZeros64(word)); !w.owns(w.Part[v]) {
					w.onBoundary.Remove(v)
				}
			}
		}
		task(w)
	})
	for v, b := range r.Part {
		r.Part[v] = r.workers[owner[b]].Part[v]
	}
	for at := range r.used {
		r.used[at] = r.workers[owner[at/r.Resources]].used[at]
	}
	clear(r.onBoundary)
	for _, w := range r.workers[:count] {
		r.pass = max(r.pass, w.pass)
		for at, word := range w.onBoundary {
			r.onBoundary[at] |= word
		}
	}
	r.Work += int64(r.Order()) / 2
}

// bordersOtherWorker reports whether v has a neighbour that is another worker's.
func (r *Refiner) bordersOtherWorker(v int32) bool {
	return slices.ContainsFunc(r.ArcsOf(v), func(e graph.Arc) bool { return !r.owns(r.Part[e.To]) })
}
