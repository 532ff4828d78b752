package job

import (
	"runtime"
	"sync/atomic"
	"testing"
)

func TestNestedJobsKeepToTheirThreads(t *testing.T) {
	const threads = 3
	var running, done atomic.Int32
	j := New(threads, threads, 0)
	j.Each(5, func(j *Job, _ int) {
		j.Each(7, func(j *Job, _ int) {
			if n := running.Add(1); n > threads {
				t.Errorf("%d tasks run at once", n)
			}
			runtime.Gosched()
			running.Add(-1)
			done.Add(1)
			j.Work++
		})
	})
	if done.Load() != 35 || j.Work != 35 {
		t.Errorf("%d tasks ran, and counted %d", done.Load(), j.Work)
	}
}
