package multilevel

import (
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
	"github.com/berth-placement/berth/internal/solve/multilevel/refine"
)

// An engine drives the search of one problem until its job's deadline or through an amount of work.
type engine struct {
	*job.Job
	graph.Problem
	budget int64                // of work, if there is no deadline
	grace  time.Duration        // how long it may go on after it was stopped, to make a first solution fit
	report func(graph.Solution) // hears of better solutions, and always of the last

	best       graph.Solution
	unreported bool  // whether best is
	reportDue  int64 // the count of work from which a better solution is reported at once
	// since and workSince mark where the measurement of speed begins.
	since     time.Time
	workSince int64
}

// consider keeps s if it is the best so far.
func (e *engine) consider(s graph.Solution) {
	if e.best.Part == nil || s.Better(e.best.Score) {
		e.best, e.unreported = s, true
	}
	if e.Work >= e.reportDue {
		e.flush()
	}
}

// flush reports the best solution. That takes one thread as long as several passes, so reports grow rarer
// as the search goes on.
func (e *engine) flush() {
	if e.unreported && e.best.Excess <= graph.Tolerance {
		e.report(e.best)
		e.Work += e.PassWork()
		e.unreported, e.reportDue = false, e.Work+min(e.Work, 1000*e.PassWork())
	}
}

// left is the work that remains or, with a deadline, an estimate of it.
func (e *engine) left() int64 {
	switch {
	case e.Stopped():
		return 0
	case e.Deadline.IsZero():
		return e.budget - e.Work
	}
	speed := float64(e.Work-e.workSince+job.WorkPerMillisecond) / float64(time.Since(e.since)+time.Millisecond)
	return int64(min(speed*float64(time.Until(e.Deadline)), 1<<60))
}

// run improves on the given starts, and on a first pass of its own. It always finds one solution, though that
// may not fit. The work is then spent in epochs, each much longer than all before it, so that there is a
// good plan at any time and most of the work still goes into one long cooling.
func (e *engine) run(starts [][]int32) {
	defer e.flush()
	e.since, e.workSince = time.Now(), e.Work
	if e.Bins() == 1 || e.Order() == 0 {
		e.consider(e.Evaluate(e.FirstBins()))
		return
	}
	for _, part := range starts {
		e.consider(graph.Evaluate(e.Job, e.Problem, refineFinest(e.Job, e.Problem, part, refine.Options{})))
	}
	if e.best.Part == nil || e.best.Excess > 0 || e.left() > 0 {
		e.consider(e.firstPass())
	}
	if e.best.Excess > graph.Tolerance && e.Stopped() {
		e.consider(e.rebalanceLate(e.best.Part))
	}
	if e.best.Excess > graph.Tolerance {
		e.consider(e.Evaluate(refine.Pack(e.Problem, e.best.Part)))
	}
	const (
		growth = 6  // an epoch's work over that of all before it
		final  = 5  // an epoch that would take one in so many of the work left takes it all
		spare  = 12 // the last epoch but one takes one in so many, which leaves most to the last
	)
	for last := false; !last && e.left() > 0; {
		length, left := growth*e.Work, e.left()
		if last = length > left/final; last {
			length = left
		} else if length > left/(growth*final) {
			length = left / spare
		}
		e.epoch(length, last)
	}
}

// epoch looks for a better solution from nothing, then improves the best one region by region.
func (e *engine) epoch(length int64, last bool) {
	end := e.Work + length
	const regionsPay = 300 // passes over the graph, before which rebuilding gains more than regions do
	work := max(length/2, min(length/8*7, regionsPay*e.PassWork()))
	if work > 2*constructPasses*e.PassWork() {
		e.since, e.workSince = time.Now(), e.Work
		e.consider(rebuild(e.Job, e.Problem, e.best, work))
	}
	if e.left() < 2*e.PassWork() {
		return
	}
	m := newImprover(e.Job, e.Problem, slices.Clone(e.best.Part))
	improved := false
	for more := true; more; {
		improved = m.round(min(length/12, e.left()/2)) || improved
		if more = e.left() > 0 && (last || e.Work < end); improved && (!more || e.Work >= e.reportDue) {
			e.consider(graph.Evaluate(e.Job, e.Problem, slices.Clone(m.Part)))
			improved = false
		}
	}
}
