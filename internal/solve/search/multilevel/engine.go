package multilevel

import (
	"slices"
	"time"
)

// workPerMillisecond turns effort into counted work.
const workPerMillisecond = 90_000

// An engine drives the search of one problem until a deadline or through an amount of work.
type engine struct {
	*job
	problem
	deadline time.Time // zero if budget bounds the search
	budget   int64
	report   func(solution) // hears of each better solution

	best solution
	// since and workSince mark where the measurement of speed begins.
	since     time.Time
	workSince int64
}

// consider keeps s if it is the best so far.
func (e *engine) consider(s solution) {
	if e.best.part == nil || s.better(e.best.score) {
		e.best = s
		e.report(s)
		e.work += e.extent()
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
	speed := float64(e.work-e.workSince+1) / float64(time.Since(e.since)+1)
	return int64(min(speed*float64(time.Until(e.deadline)), 1<<60))
}

// run improves on the given starts, and on a draft of its own. It always finds one solution, though that
// may not fit. The work is then spent in epochs, each much longer than all before it, so that there is a
// good plan at any time and most of the work still goes into one long cooling.
func (e *engine) run(starts [][]int32) {
	e.since = time.Now()
	if e.bins() == 1 || e.order() == 0 {
		e.consider(e.evaluate(e.anywhere()))
		return
	}
	for _, part := range starts {
		e.consider(e.score(e.problem, e.polish(e.problem, part, recipe{})))
	}
	if e.best.part == nil || e.best.excess > 0 || e.left() > 0 {
		e.consider(e.draft(e.problem))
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
	e.since, e.workSince = time.Now(), e.work
	if work := length / 2; work > 2*passWork*e.extent() {
		e.consider(e.rebuild(e.problem, e.best, work))
	}
	if e.stopped() {
		return
	}
	m := e.newImprover(e.problem, slices.Clone(e.best.part))
	for e.left() > 0 && (last || e.work < end) {
		if m.round(min(length/12, e.left()/2)) {
			e.consider(e.score(e.problem, slices.Clone(m.part)))
		}
	}
}
