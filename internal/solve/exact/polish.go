package exact

import (
	"context"
	"math/rand/v2"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
)

// Polish improves the run's best plan, on one thread, by solving regions of it
// exactly with the rest held in place. It ends when the run's effort or time is
// used or, to leave time to others, when that has not paid for a while.
func Polish(ctx context.Context, run *solve.Run, presolve *bound.Presolve) {
	const regionWork, patience = 120 * bound.WorkPerEffort, 600 * bound.WorkPerEffort
	t := newProver(ctx, run).newTree(run, presolve)
	if t == nil {
		return
	}
	in, random, size := run.Instance, run.Random(0), 40.0
	for gained := 0; (!run.Timed() || t.r.Work() < 2*gained+patience) && !t.stopped(); {
		best, cost := run.Best()
		if best == nil {
			return
		}
		t.aside(func() {
			for replica, free := range region(in, best, random, int(size)) {
				if !free {
					t.r.Take(bound.Choice{Replica: int32(replica), Node: best[replica]})
				}
			}
			if !t.exploreFor(regionWork) {
				size = max(size/1.15, 8)
				return
			}
			if int(size) >= in.Replicas() {
				t.conclude()
			}
			size *= 1.1
		})
		if _, now := run.Best(); now < cost {
			gained = t.r.Work()
		}
	}
}

// region marks some replicas: those nearest a random one by streams, and then those
// nearest another that shares a node with them, or failing that any other.
func region(in *instance.Instance, plan instance.Assignment, random *rand.Rand, size int) []bool {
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
			if seed := int32(random.IntN(len(plan))); used[plan[seed]] || next == 0 || try > 50 {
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
