package parallel

import (
	"reflect"
	"sync"
	"sync/atomic"
)

// For calls do for each task from 0 up to tasks, on at most threads
// goroutines, and waits. worker, below threads, tells whose scratch space to use.
func For(threads, tasks int, do func(worker, task int)) {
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

// Interleave is For for a few long tasks of about equal work. A task that calls pause
// hands its thread to one that waits, so all end together even if one core is slower.
// slot, below tasks, tells whose scratch space to use; a lone thread needs only the first.
func Interleave(threads, tasks int, do func(slot, task int, pause func())) {
	if threads == 1 || threads >= tasks {
		For(threads, tasks, func(worker, task int) { do(worker, task, func() {}) })
		return
	}
	running := make(chan struct{}, threads) // those who wait to send are served in order
	For(tasks, tasks, func(worker, task int) {
		running <- struct{}{}
		do(worker, task, func() { <-running; running <- struct{}{} })
		<-running
	})
}

// Scratch returns work space that shares no cache line with another thread's: Go's
// allocator aligns an array whose size is a multiple of a line.
func Scratch[T bool | int32 | float32 | float64](n int) []T {
	const line = 64 // bytes
	perLine := line / int(reflect.TypeFor[T]().Size())
	return make([]T, (n+perLine-1)/perLine*perLine)[:n:n]
}
