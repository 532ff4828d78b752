// Package job gives the multilevel engine a tree of parallel tasks with reproducible results. A task's
// random numbers and its count of work depend only on the seed and on its place in the tree, never on
// the thread that runs it.
package job

import (
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/berth-placement/berth/internal/parallel"
)

// A Job is one sequential strand of work.
type Job struct {
	*cancellation
	pool  *parallel.Pool
	Width int // how many tasks at a time it should plan for
	seed  uint64
	Work  int64 // in steps of about one visit to an arc
	look  int64 // the count of work at which it next reads the clock
}

// cancellation is shared by a job and all that it forks.
type cancellation struct {
	done     atomic.Bool
	Deadline time.Time // zero for none
}

// New returns the root of a tree of jobs. Its results depend on width and seed, but not on threads.
func New(threads, width int, seed uint64) *Job {
	return &Job{cancellation: &cancellation{}, pool: parallel.NewPool(threads), Width: width, seed: seed}
}

// Stop asks all jobs of the tree to return as soon as they have any complete solution.
func (j *Job) Stop() { j.done.Store(true) }

// Stopped reports whether Stop was called or the deadline has passed. It reads the clock itself, since
// a timer fires up to 10 ms late while all processors are busy.
func (j *Job) Stopped() bool {
	if j.Work >= j.look {
		j.look = j.Work + WorkPerMillisecond/8
		if !j.Deadline.IsZero() && time.Until(j.Deadline) <= 0 {
			j.Stop()
		}
	}
	return j.done.Load()
}

// Each runs task(0..count-1), each as a job of its own, and adds their work to j's.
func (j *Job) Each(count int, task func(j *Job, i int)) {
	jobs := make([]struct {
		Job
		_ [64]byte // keeps the threads' counters on separate cache lines
	}, count)
	for i := range jobs {
		jobs[i].Job = Job{cancellation: j.cancellation, Width: (j.Width + count - 1) / count, seed: j.Random()}
	}
	j.pool.For(count, func(inner *parallel.Pool, i int) {
		jobs[i].pool = inner
		task(&jobs[i].Job, i)
	})
	for i := range jobs {
		j.Work += jobs[i].Work
	}
}

// WorkPerMillisecond turns effort into counted work.
const WorkPerMillisecond = 90_000

// LeastTask is the least work that repays waking another thread.
const LeastTask = 25_000

// TasksFor is the number of tasks into which some work should be split.
func (j *Job) TasksFor(work int64) int { return int(max(min(int64(j.Width), work/LeastTask), 1)) }

// SetupWork is what allocating for a problem counts as, however small it is.
const SetupWork = 500

// A Block is the vertices from first up to end.
type Block struct{ First, End int32 }

// EachBlock cuts n vertices into count blocks, which share no word of a bitset, and runs a task for each.
func (j *Job) EachBlock(n int32, count int, task func(j *Job, i int, b Block)) {
	if count == 1 {
		task(j, 0, Block{0, n})
		return
	}
	edge := func(i int) int32 { return min(n, int32(int64(n)*int64(i)/int64(count)+63)&^63) }
	j.Each(count, func(j *Job, i int) { task(j, i, Block{edge(i), edge(i + 1)}) })
}

// Random returns the next number of the wyrand generator, which inlines into hot loops where math/rand
// does not.
func (j *Job) Random() uint64 {
	j.seed += 0xa0761d6478bd642f
	hi, lo := bits.Mul64(j.seed, j.seed^0xe7037ed1a0b428db)
	return hi ^ lo
}

// Below returns a random number from 0 up to n.
func (j *Job) Below(n int32) int32 { return int32(j.Random() >> 32 * uint64(n) >> 32) }

// Between returns a random number from lo up to hi.
func (j *Job) Between(lo, hi float64) float64 {
	return lo + (hi-lo)*float64(j.Random()>>11)/(1<<53)
}

// Shuffle puts a list in random order.
func (j *Job) Shuffle(list []int32) {
	for i := int32(len(list)) - 1; i > 0; i-- {
		k := j.Below(i + 1)
		list[i], list[k] = list[k], list[i]
	}
}
