package dcop

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// share runs tasks 0 to n-1 on up to threads goroutines, each of which calls
// worker once and takes tasks from next until that fails, as it does when ctx ends.
func share(ctx context.Context, n, threads int, worker func(next func() (int, bool))) error {
	var taken atomic.Int64
	next := func() (int, bool) {
		task := int(taken.Add(1)) - 1
		return task, task < n && ctx.Err() == nil
	}
	if threads <= 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	var group sync.WaitGroup
	for range min(threads, n) - 1 {
		group.Go(func() { worker(next) })
	}
	worker(next)
	group.Wait()
	return ctx.Err()
}
