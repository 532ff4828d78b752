package multilevel

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A crew is what all jobs of one solve share: the threads, and the signal to stop.
//
// One pass forks and joins a hundred times, often for less than a millisecond, and waking a thread takes a
// tenth of that. So a thread without a task keeps looking for a while before it sleeps.
type crew struct {
	stop     atomic.Bool // once set, jobs return as soon as they have any complete solution
	deadline time.Time   // when stop is due; zero for never
	threads  int

	mutex   sync.Mutex
	open    []*batch // those with tasks that nobody has begun, oldest first
	helpers int      // goroutines beyond the first
	// news counts the batches that have opened or ended. It changes under the mutex, and is broadcast.
	news    atomic.Int64
	changed sync.Cond
}

// A batch is tasks that may run at the same time. The crew's mutex guards its counts.
type batch struct {
	parent              *batch // one of whose tasks waits for this one
	task                func(b *batch, i int)
	count, begun, ended int
}

func newCrew(threads int) *crew {
	c := &crew{threads: threads}
	c.changed.L = &c.mutex
	return c
}

// within reports whether b is outer or descends from it. All batches descend from nil.
func (b *batch) within(outer *batch) bool {
	for b != outer && b != nil {
		b = b.parent
	}
	return b == outer
}

// runAll runs count tasks on as many threads as are or become idle. While its thread waits for the last of
// them, it helps with the batches that they open.
func (c *crew) runAll(parent *batch, count int, task func(b *batch, i int)) {
	if count <= 1 || c.threads == 1 {
		for i := range count {
			task(parent, i)
		}
		return
	}
	b := &batch{parent: parent, task: task, count: count}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.open = append(c.open, b)
	c.announce()
	for i := 1; i < count && c.helpers+1 < c.threads; i++ {
		c.helpers++
		go c.help()
	}
	for b.ended < count {
		if !c.runOne(b) && !c.watch() {
			c.changed.Wait()
		}
	}
}

// help runs tasks until there have been none for a while.
func (c *crew) help() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for c.runOne(nil) || c.watch() {
		continue
	}
	c.helpers--
}

// runOne runs a task from within a batch, if there is one. The caller holds the mutex.
func (c *crew) runOne(outer *batch) bool {
	at := slices.IndexFunc(c.open, func(b *batch) bool { return b.within(outer) })
	if at < 0 {
		return false
	}
	b := c.open[at]
	i := b.begun
	if b.begun++; b.begun == b.count {
		c.open = slices.Delete(c.open, at, at+1)
	}
	c.mutex.Unlock()
	defer func() {
		c.mutex.Lock()
		if b.ended++; b.ended == b.count {
			c.announce()
		}
	}()
	b.task(b, i)
	return true
}

func (c *crew) announce() {
	c.news.Add(1)
	c.changed.Broadcast()
}

// watch reports whether there is news within a short time. The caller holds the mutex.
func (c *crew) watch() bool {
	const patience = 500 * time.Microsecond
	seen := c.news.Load()
	c.mutex.Unlock()
	for began := time.Now(); c.news.Load() == seen && time.Since(began) < patience; {
		runtime.Gosched()
	}
	c.mutex.Lock()
	return c.news.Load() != seen
}
