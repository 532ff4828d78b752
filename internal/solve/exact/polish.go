package exact

import (
	"context"
	"math/rand/v2"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
)

// Polish improves the run's best plan, on one thread, by large neighbourhood search: it frees a
// region of replicas, and branches on those with the rest fixed. It ends when the run's effort or
// time is used or, with a deadline, when it has found nothing for as long again as it took to get there.
func Polish(ctx context.Context, run *solve.Run, presolve *bound.Presolve) {
	const regionWork, patience = 120 * bound.WorkPerEffort, 600 * bound.WorkPerEffort
	// A region grows after a search that finished, and shrinks after one that did not.
	const firstSize, leastSize, growth, shrinkage = 40.0, 8, 1.1, 1.15
	t := newProver(ctx, run).newTree(run, presolve)
	if t == nil {
		return
	}
	in, random, size := run.Instance, run.Random(0), firstSize
	for gained := 0; (!run.Timed() || t.r.Work() < 2*gained+patience) && !t.stopped(); {
		best, cost := run.Best()
		if best == nil {
			return
		}
		root := t.ascent.Save()
		for replica, free := range region(in, best, random, int(size)) {
			if !free {
				t.r.Take(bound.Choice{Replica: int32(replica), Node: best[replica]})
			}
		}
		switch {
		case !t.exploreFor(regionWork):
			size = max(size/shrinkage, leastSize)
		case int(size) >= in.Replicas():
			t.conclude()
		default:
			size *= growth
		}
		t.ascent.Restore(root)
		if _, now := run.Best(); now < cost {
			gained = t.r.Work()
		}
	}
}

// region marks some replicas, breadth first along streams from a random one. When the streams
// lead no further it starts again, from a replica that shares a node with the region if it finds one.
func region(in *instance.Instance, plan instance.Assignment, random *rand.Rand, size int) []bool {
	const tries = 50
	free, used := make([]bool, len(plan)), map[int32]bool{}
	var queue []int32
	add := func(replica int32) {
		if !free[replica] && len(queue) < size {
			free[replica], used[plan[replica]], queue = true, true, append(queue, replica)
		}
	}
	size = min(size, len(plan))
	for next := 0; len(queue) < size; next++ {
		for try := 0; next == len(queue); try++ {
			if seed := int32(random.IntN(len(plan))); used[plan[seed]] || next == 0 || try > tries {
				add(seed)
			}
		}
		for _, s := range in.StreamsOf(in.OperatorOf[queue[next]]) {
			for peer := range in.Peers(&in.Streams[s], queue[next]).All() {
				add(peer)
			}
		}
	}
	return free
}
