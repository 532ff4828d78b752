package multilevel

import "time"

// A job is one sequential strand of work. Its random numbers and its count of work depend only on the
// seed and on its place in the tree of jobs, so results do not depend on the number of threads.
type job struct {
	*crew
	batch *batch // of which it is a task; nil for the first job
	width int    // how many tasks at a time it should plan for
	seed  uint64
	work  int64 // in steps of about one visit to an arc
	look  int64 // the count of work at which it next reads the clock
}

// stopped reads the clock itself, since a timer fires up to 10 ms late while all processors are busy.
func (j *job) stopped() bool {
	if j.work >= j.look {
		j.look = j.work + workPerMillisecond/8
		if !j.deadline.IsZero() && time.Until(j.deadline) <= 0 {
			j.stop.Store(true)
		}
	}
	return j.stop.Load()
}

// each runs task(0..count-1), each as a job of its own, on as many threads as are or become idle.
func (j *job) each(count int, task func(j *job, i int)) {
	jobs := make([]struct {
		job
		_ [64]byte // keeps the threads' counters on separate cache lines
	}, count)
	for i := range jobs {
		jobs[i].job = job{crew: j.crew, width: (j.width + count - 1) / count, seed: j.random()}
	}
	j.runAll(j.batch, count, func(b *batch, i int) {
		jobs[i].batch = b
		task(&jobs[i].job, i)
	})
	for i := range jobs {
		j.work += jobs[i].work
	}
}

// leastTask is the least work that repays waking another thread.
const leastTask = 25_000

// tasksFor is the number of tasks into which some work should be split.
func (j *job) tasksFor(work int64) int { return int(max(min(int64(j.width), work/leastTask), 1)) }

// share is the part of some work that falls to a piece of a graph. It is positive.
func share(work int64, part, whole *graph) int64 {
	return 1 + int64(float64(work)*float64(part.extent())/float64(whole.extent()))
}

// setupWork is what allocating for a problem counts as, however small it is.
const setupWork = 500
