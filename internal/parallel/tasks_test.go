package parallel

import (
	"reflect"
	"runtime"
	"sync/atomic"
	"testing"
)

func TestInterleaveKeepsToItsThreadsAndSlots(t *testing.T) {
	for threads := 1; threads <= 5; threads++ {
		for tasks := range 10 {
			var running atomic.Int32
			done, taken := make([]atomic.Int32, tasks), make([]atomic.Bool, tasks)
			Interleave(threads, tasks, func(slot, task int, pause func()) {
				if taken[slot].Swap(true) || threads == 1 && slot != 0 {
					t.Errorf("%d threads, %d tasks: task %d got slot %d", threads, tasks, task, slot)
				}
				for range 20 {
					if now := int(running.Add(1)); now > threads {
						t.Errorf("%d tasks ran at once on %d threads", now, threads)
					}
					runtime.Gosched()
					running.Add(-1)
					pause()
				}
				done[task].Add(1)
				taken[slot].Store(false)
			})
			for task := range done {
				if times := done[task].Load(); times != 1 {
					t.Errorf("%d threads: task %d of %d ran %d times", threads, task, tasks, times)
				}
			}
		}
	}
}

// No task ends before all have begun, so this hangs unless a pause frees a thread.
func TestAPauseLetsAWaitingTaskRun(t *testing.T) {
	const threads, tasks = 2, 5
	var begun atomic.Int32
	Interleave(threads, tasks, func(_, _ int, pause func()) {
		for begun.Add(1); begun.Load() < tasks; runtime.Gosched() {
			pause()
		}
	})
	if got := begun.Load(); got != tasks {
		t.Errorf("%d of %d tasks began", got, tasks)
	}
}

func TestScratchBeginsOnACacheLine(t *testing.T) {
	var kept [][]int32 // neighbours in memory, as those of several threads are
	for n := 1; n < 3000; n++ {
		kept = append(kept, Scratch[int32](n), Scratch[int32](n))
		for _, space := range kept[len(kept)-2:] {
			if at := reflect.ValueOf(space).Pointer(); len(space) != n || at%64 != 0 {
				t.Fatalf("for %d items: %d at %#x", n, len(space), at)
			}
		}
	}
}
