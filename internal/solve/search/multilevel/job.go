package multilevel

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// A crew is what all jobs of one solve share.
type crew struct {
	stop    atomic.Bool   // once set, jobs return as soon as they have any complete solution
	helpers chan struct{} // holds a token for each running goroutine beyond the first
}

func newCrew(threads int) *crew {
	return &crew{helpers: make(chan struct{}, max(threads-1, 0))}
}

// A job is one sequential strand of work. Its random numbers and its count of work depend only on the
// seed and on its place in the tree of jobs, so results do not depend on the number of threads.
type job struct {
	*crew
	width int // how many tasks at a time it should plan for
	seed  uint64
	work  int64 // in steps of about one visit to an arc
}

func (j *job) stopped() bool { return j.stop.Load() }

// random is the wyrand generator, which inlines into the sweeps where math/rand does not.
func (j *job) random() uint64 {
	j.seed += 0xa0761d6478bd642f
	hi, lo := bits.Mul64(j.seed, j.seed^0xe7037ed1a0b428db)
	return hi ^ lo
}

func (j *job) below(n int32) int32 { return int32(j.random() >> 32 * uint64(n) >> 32) }

func (j *job) between(lo, hi float64) float64 {
	return lo + (hi-lo)*float64(j.random()>>11)/(1<<53)
}

func (j *job) shuffle(list []int32) {
	for i := int32(len(list)) - 1; i > 0; i-- {
		k := j.below(i + 1)
		list[i], list[k] = list[k], list[i]
	}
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
	var (
		next    atomic.Int64
		running sync.WaitGroup
		drain   func()
	)
	drain = func() {
		for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
			if i+1 < count {
				select {
				case j.helpers <- struct{}{}:
					running.Go(func() { drain(); <-j.helpers })
				default:
				}
			}
			task(&jobs[i].job, i)
		}
	}
	drain()
	running.Wait()
	for i := range jobs {
		j.work += jobs[i].work
	}
}

// share is the part of some work that falls to a piece of a graph. It is positive.
func share(work int64, part, whole *graph) int64 {
	return 1 + int64(float64(work)*float64(part.extent())/float64(whole.extent()))
}

// setupWork is what allocating for a problem counts as, however small it is.
const setupWork = 500
