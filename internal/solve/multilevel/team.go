package multilevel

import (
	"math/bits"
	"slices"

	"github.com/berth-placement/berth/internal/parallel"
)

// teamBins is the fewest bins that are worth refining apart from the rest.
const teamBins = 8

// owns reports whether the refiner may move vertices into and out of bin b.
func (r *refiner) owns(b int32) bool { return r.team == nil || r.team[b] == r.own }

// teamsFor is the number of teams that should share some work.
func (r *refiner) teamsFor(work int64) int {
	return max(min(r.tasksFor(work), int(r.bins())/teamBins), 1)
}

// sampleBorders estimates the borders that some vertices lie on from a few for each bin.
func (r *refiner) sampleBorders(vertices []int32) [][]border {
	const perBin = 24
	stride := len(vertices)/(perBin*int(r.bins())) + 1
	sample := make([]int32, 0, len(vertices)/stride+1)
	for i := 0; i < len(vertices); i += stride {
		sample = append(sample, vertices[i])
	}
	return r.borders(r.byBin(sample))
}

// teams gives each bin one of count teams at random. The teams have equally many of the bins with a border,
// and keep most of the costly borders to themselves.
func (r *refiner) teams(borders [][]border, count int) []int32 {
	g, team := r.newGrouper(borders), make([]int32, r.bins())
	busy := slices.DeleteFunc(upTo(r.bins()), func(b int32) bool { return len(borders[b]) == 0 })
	r.shuffle(busy)
	taken := 0
	for _, seed := range busy {
		if !g.taken[seed] {
			t := min(taken*count/len(busy), count-1) // grow may take bins that a sample left without a border
			for _, b := range g.grow(seed, max(((t+1)*len(busy)+count-1)/count-taken, 1)) {
				team[b] = int32(t)
				taken++
			}
		}
	}
	return team
}

// apart runs a task for each of count teams at the same time, on a worker that moves vertices among that
// team's bins only. A worker sees the other teams' vertices where they were at the start. The workers share
// the sums by vertex, because a move changes those of its two bins alone.
func (r *refiner) apart(team []int32, count int, task func(worker *refiner)) {
	for len(r.workers) < count {
		r.workers = append(r.workers, &refiner{
			ties: r.ties, locked: r.locked, rigid: r.rigid, limit: r.limit, own: int32(len(r.workers)),
			part: make([]int32, 0, len(r.ties)), queues: [2]heap{{place: r.queues[0].place}},
			linkSlot: parallel.Scratch[int32](int(r.bins())),
			links:    make([]link, 0, 16), // spare capacity, to keep the workers on separate cache lines
		})
	}
	r.each(count, func(j *job, i int) {
		w := r.workers[i]
		w.job, w.problem, w.team, w.pass = j, r.problem, team, r.pass
		w.part, w.used, w.edge = append(w.part[:0], r.part...), append(w.used[:0], r.used...), append(w.edge[:0], r.edge...)
		for at, word := range r.edge {
			for ; word != 0; word &= word - 1 {
				if v := int32(at<<6 + bits.TrailingZeros64(word)); !w.owns(w.part[v]) {
					w.edge.remove(v)
				}
			}
		}
		task(w)
	})
	for v, b := range r.part {
		r.part[v] = r.workers[team[b]].part[v]
	}
	for at := range r.used {
		r.used[at] = r.workers[team[at/r.resources]].used[at]
	}
	clear(r.edge)
	for _, w := range r.workers[:count] {
		r.pass = max(r.pass, w.pass)
		for at, word := range w.edge {
			r.edge[at] |= word
		}
	}
	r.work += int64(r.order()) / 2
}

// onSeam reports whether v has a neighbour that is another worker's.
func (r *refiner) onSeam(v int32) bool {
	return slices.ContainsFunc(r.arcsOf(v), func(e arc) bool { return !r.owns(r.part[e.to]) })
}
