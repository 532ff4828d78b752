package parallel

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Pool runs nested forks and joins on a fixed number of threads. Each call of For makes an inner Pool
// that stands for its tasks, and through which they fork in turn.
//
// A caller may fork a hundred times in a row, each for less than a millisecond, and waking a thread
// takes a tenth of that. So a thread without a task spins for a while before it sleeps. With a plain
// semaphore in its place, partitioning a mesh on two threads takes 5 to 10% longer.
type Pool struct {
	*scheduler
	parent              *Pool
	task                func(inner *Pool, i int)
	count, begun, ended int // guarded by the scheduler's mutex
}

// scheduler is what a Pool shares with its inner ones.
type scheduler struct {
	threads int
	mutex   sync.Mutex
	open    []*Pool // those with tasks that nobody has begun, oldest first
	helpers int     // goroutines beyond the first
	// events counts the forks and joins. It changes under the mutex, and is broadcast.
	events  atomic.Int64
	changed sync.Cond
}

// NewPool returns a pool of a number of threads, the caller's among them. It needs no closing.
func NewPool(threads int) *Pool {
	s := &scheduler{threads: threads}
	s.changed.L = &s.mutex
	return &Pool{scheduler: s}
}

// For runs count tasks on as many threads as are or become idle. While the caller waits for the last
// of them, it helps with the tasks that they fork.
func (p *Pool) For(count int, task func(inner *Pool, i int)) {
	if count <= 1 || p.threads == 1 {
		for i := range count {
			task(p, i)
		}
		return
	}
	inner := &Pool{scheduler: p.scheduler, parent: p, task: task, count: count}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.open = append(p.open, inner)
	p.announce()
	for i := 1; i < count && p.helpers+1 < p.threads; i++ {
		p.helpers++
		go p.help()
	}
	for inner.ended < count {
		if !p.runOne(inner) && !p.spin() {
			p.changed.Wait()
		}
	}
}

// within reports whether p is outer or descends from it. All pools descend from nil.
func (p *Pool) within(outer *Pool) bool {
	for p != outer && p != nil {
		p = p.parent
	}
	return p == outer
}

// help runs tasks until there have been none for a while.
func (s *scheduler) help() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for s.runOne(nil) || s.spin() {
		continue
	}
	s.helpers--
}

// runOne runs a task from within a pool, if there is one. The caller holds the mutex.
func (s *scheduler) runOne(outer *Pool) bool {
	at := slices.IndexFunc(s.open, func(p *Pool) bool { return p.within(outer) })
	if at < 0 {
		return false
	}
	p := s.open[at]
	i := p.begun
	if p.begun++; p.begun == p.count {
		s.open = slices.Delete(s.open, at, at+1)
	}
	s.mutex.Unlock()
	defer func() {
		s.mutex.Lock()
		if p.ended++; p.ended == p.count {
			s.announce()
		}
	}()
	p.task(p, i)
	return true
}

func (s *scheduler) announce() {
	s.events.Add(1)
	s.changed.Broadcast()
}

// spin reports whether there is a fork or a join within a short time. The caller holds the mutex.
func (s *scheduler) spin() bool {
	const patience = 500 * time.Microsecond
	seen := s.events.Load()
	s.mutex.Unlock()
	for began := time.Now(); s.events.Load() == seen && time.Since(began) < patience; {
		runtime.Gosched()
	}
	s.mutex.Lock()
	return s.events.Load() != seen
}
