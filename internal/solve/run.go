// Package solve holds what all placement methods share: the run that they read
// their task from and report to.
package solve

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// Method is a solver. It starts from run.Best, and reports through run.Offer and
// run.Raise. When ctx ends it offers what it has and returns nil: running out of
// time, or finding no plan, is not an error.
//
// Without a deadline its work is bounded by run.Options.Effort, and its result
// must not depend on run.Options.Threads. Offers can end ctx, so a method makes
// them in a fixed order, between its parallel rounds.
type Method func(ctx context.Context, run *Run) error

// rounding is the relative difference in cost that is put down to the order of a sum.
const rounding = 1e-13

// Run is one solve. A copy shares the best plan and bound with the original, so
// that a method can hand another a part of its time or threads.
type Run struct {
	Instance *instance.Instance
	// Options has its defaults filled in: Threads and Effort are positive.
	Options model.Options
	// Deadline is when the run's context ends; zero if Effort bounds the run.
	Deadline time.Time
	*board
}

// board holds the best results so far. It is safe for concurrent use.
type board struct {
	started time.Time
	cancel  context.CancelFunc
	settled atomic.Bool

	mutex       sync.Mutex
	best        instance.Assignment
	found       bool
	moves       int
	cost, bound float64
	nearest     []model.Violation
	prices      []float64
	stats       *model.Stats
}

// Start begins a run. The context ends at Options.Time, when the run is settled,
// or when the caller, as it must, calls Stop.
func Start(ctx context.Context, in *instance.Instance, options model.Options) (context.Context, *Run) {
	if options.Threads <= 0 {
		options.Threads = runtime.GOMAXPROCS(0)
	}
	if options.Effort <= 0 {
		options.Effort = DefaultEffort(in.Replicas())
	}
	run := &Run{Instance: in, Options: options, board: &board{started: time.Now(), cost: math.Inf(1), bound: math.Inf(-1)}}
	if options.Time > 0 {
		run.Deadline = run.started.Add(options.Time)
		ctx, run.cancel = context.WithDeadline(ctx, run.Deadline)
	} else {
		ctx, run.cancel = context.WithCancel(ctx)
	}
	return ctx, run
}

// DefaultEffort grows with the square of a small problem's replicas, rests at
// under a second of one core, and is linear for large ones.
func DefaultEffort(replicas int) int {
	return max(20, min(replicas*replicas/90, 600), replicas/48)
}

// Stop ends the run's context.
func (r *Run) Stop() { r.cancel() }

// Timed reports whether the deadline, not Effort, bounds the run.
func (r *Run) Timed() bool { return !r.Deadline.IsZero() }

// Elapsed returns the time since Start.
func (r *Run) Elapsed() time.Duration { return time.Since(r.started) }

// Part returns a run with a share, from 0 to 1, of the time or effort left, and
// its context. The caller must call the function that releases it.
func (r *Run) Part(ctx context.Context, share float64) (context.Context, *Run, context.CancelFunc) {
	part := *r
	part.Options.Effort = max(1, int(share*float64(r.Options.Effort)))
	if !r.Timed() {
		return ctx, &part, func() {}
	}
	part.Deadline = time.Now().Add(time.Duration(share * float64(time.Until(r.Deadline))))
	ctx, cancel := context.WithDeadline(ctx, part.Deadline)
	return ctx, &part, cancel
}

// Offer evaluates an assignment, and keeps a copy if it is feasible and the
// cheapest so far, or as cheap with fewer moves, which it reports. Of an infeasible
// one it may keep the violations, to explain a failure. It takes time linear in the
// instance.
func (r *Run) Offer(a instance.Assignment) bool {
	e := r.Instance.Evaluate(a)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !e.Feasible() {
		if r.nearest == nil || len(e.Violations) < len(r.nearest) {
			r.nearest = e.Violations
		}
		return false
	}
	if tie := r.found && math.Abs(e.Cost-r.cost) <= rounding*math.Abs(r.cost); tie && e.Moves >= r.moves || !tie && e.Cost > r.cost {
		return false
	}
	r.best, r.cost, r.moves, r.found = slices.Clone(a), e.Cost, e.Moves, true
	r.publish()
	return true
}

// Raise records a proved lower bound on the cost of every feasible plan. +Inf
// says that there is no such plan; the best cost, that the best plan is optimal.
func (r *Run) Raise(bound float64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if bound > r.bound {
		r.bound = bound
		r.publish()
	}
}

func (r *Run) publish() {
	if math.IsInf(r.bound, 1) || r.found && Gap(r.cost, r.bound) <= max(r.Options.Gap, instance.Tolerance) {
		r.settled.Store(true)
		r.cancel()
	}
	if r.Options.Progress != nil {
		r.Options.Progress(model.Progress{Elapsed: r.Elapsed(), Cost: r.cost, Bound: min(r.bound, r.cost)})
	}
}

// Best returns the cheapest feasible assignment, which the caller must not
// change, and its cost; nil and +Inf if there is none.
func (r *Run) Best() (instance.Assignment, float64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.best, r.cost
}

// Bound returns the best lower bound; -Inf if there is none.
func (r *Run) Bound() float64 {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.bound
}

// Settled reports whether nothing is left to do: the gap is closed or within
// Options.Gap, or the problem is proved infeasible.
func (r *Run) Settled() bool { return r.settled.Load() }

// SetPrices records what a unit of each capacity is estimated to be worth,
// indexed like Instance.Capacity. The caller must not change them afterwards.
func (r *Run) SetPrices(prices []float64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.prices = prices
}

// SetStats records the figures of a run of DPOP, for the plan.
func (r *Run) SetStats(stats model.Stats) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.stats = &stats
}

// Prices returns the last prices set, or nil.
func (r *Run) Prices() []float64 {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.prices
}

// Gap returns (cost - bound) over the larger of their magnitudes; +Inf if there
// is no bound. Figures that differ by rounding around zero have no gap.
func Gap(cost, bound float64) float64 {
	const zero = 1e-12
	switch {
	case cost-bound <= zero:
		return 0
	case math.IsInf(bound, -1) || math.IsInf(cost, 1):
		return math.Inf(1)
	}
	return (cost - bound) / max(math.Abs(cost), math.Abs(bound))
}
