package multilevel

import (
	"slices"
	"time"
)

// workPerMillisecond turns effort into counted work.
const workPerMillisecond = 90_000

// An engine drives the search of one problem until its crew's deadline or through an amount of work.
type engine struct {
	*job
	problem
	budget int64          // of work, if there is no deadline
	grace  time.Duration  // how long it may go on after it was stopped, to make a first solution fit
	report func(solution) // hears of better solutions, and always of the last

	best       solution
	unreported bool  // whether best is
	reportDue  int64 // the count of work from which a better solution is reported at once
	// since and workSince mark where the measurement of speed begins.
	since     time.Time
	workSince int64
}

// consider keeps s if it is the best so far.
func (e *engine) consider(s solution) {
	if e.best.part == nil || s.better(e.best.score) {
		e.best, e.unreported = s, true
	}
	if e.work >= e.reportDue {
		e.flush()
	}
}

// flush reports the best solution. That takes one thread as long as several passes, so reports grow rarer
// as the search goes on.
func (e *engine) flush() {
	if e.unreported && e.best.excess <= tolerance {
		e.report(e.best)
		e.work += e.extent()
		e.unreported, e.reportDue = false, e.work+min(e.work, 1000*e.extent())
	}
}

// left is the work that remains or, with a deadline, an estimate of it.
func (e *engine) left() int64 {
	switch {
	case e.stopped():
		return 0
	case e.deadline.IsZero():
		return e.budget - e.work
	}
	speed := float64(e.work-e.workSince+workPerMillisecond) / float64(time.Since(e.since)+time.Millisecond)
	return int64(min(speed*float64(time.Until(e.deadline)), 1<<60))
}

// run improves on the given starts, and on a draft of its own. It always finds one solution, though that
// may not fit. The work is then spent in epochs, each much longer than all before it, so that there is a
// good plan at any time and most of the work still goes into one long cooling.
func (e *engine) run(starts [][]int32) {
	defer e.flush()
	e.since, e.workSince = time.Now(), e.work
	if e.bins() == 1 || e.order() == 0 {
		e.consider(e.evaluate(e.anywhere()))
		return
	}
	for _, part := range starts {
		e.consider(e.score(e.problem, e.polish(e.problem, part, recipe{})))
	}
	if e.best.part == nil || e.best.excess > 0 || e.left() > 0 {
		e.consider(e.firstPass())
	}
	if e.best.excess > tolerance && e.stopped() {
		e.consider(e.settle(e.best.part))
	}
	if e.best.excess > tolerance {
		e.consider(e.evaluate(e.pack(e.best.part)))
	}
	for last := false; !last && e.left() > 0; {
		length, left := 6*e.work, e.left()
		if last = length > left/5; last {
			length = left
		} else if length > left/30 {
			length = left / 12
		}
		e.epoch(length, last)
	}
}

// epoch looks for a better solution from nothing, then improves the best one region by region.
func (e *engine) epoch(length int64, last bool) {
	end := e.work + length
	work := max(length/2, min(length/8*7, 300*e.extent())) // regions pay only later
	if work > 2*passWork*e.extent() {
		e.since, e.workSince = time.Now(), e.work
		e.consider(e.rebuild(e.problem, e.best, work))
	}
	if e.left() < 2*e.extent() {
		return
	}
	m := e.newImprover(e.problem, slices.Clone(e.best.part))
	improved := false
	for more := true; more; {
		improved = m.round(min(length/12, e.left()/2)) || improved
		if more = e.left() > 0 && (last || e.work < end); improved && (!more || e.work >= e.reportDue) {
			e.consider(e.score(e.problem, slices.Clone(m.part)))
			improved = false
		}
	}
}
