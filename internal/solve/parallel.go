package solve

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// Parallel calls do for each task from 0 up to tasks, on at most threads
// goroutines, and waits. worker, below threads, tells whose scratch space to use.
func Parallel(threads, tasks int, do func(worker, task int)) {
	var next atomic.Int64
	work := func(worker int) {
		for task := int(next.Add(1)) - 1; task < tasks; task = int(next.Add(1)) - 1 {
			do(worker, task)
		}
	}
	var group sync.WaitGroup
	for worker := 1; worker < min(threads, tasks); worker++ {
		group.Go(func() { work(worker) })
	}
	work(0)
	group.Wait()
}

// Random returns one of the independent generators that the run's seed gives.
func (r *Run) Random(stream uint64) *rand.Rand {
	const golden = 0x9e3779b97f4a7c15 // spreads neighbouring numbers over all bits
	return rand.New(rand.NewPCG((r.Options.Seed+1)*golden, (stream+1)*golden))
}
