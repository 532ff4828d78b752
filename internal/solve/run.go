// Package solve holds what all placement methods share: the run that they read
// their task from and report to.
package solve

import (
	"cmp"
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

// finishingTime is about the time for each replica that the last offer and the plan take.
const finishingTime = 300 * time.Nanosecond

// Run is one solve. A copy shares the best plan and bound with the original, so
// that a method can hand another a part of its time or threads.
type Run struct {
	Instance *instance.Instance
	// Options has its defaults filled in: Threads and Effort are positive.
	Options model.Options
	// Deadline is when the run's context ends; zero if Effort bounds the run.
	Deadline time.Time
	// Unprompted says that the user named no time, effort or gap.
	Unprompted bool
	*shared
}

// shared holds the best results so far. It is safe for concurrent use.
type shared struct {
	started time.Time
	cancel  context.CancelFunc
	settled atomic.Bool

	mutex          sync.Mutex
	best, fallback incumbent
	bound          float64
	nearest        []model.Violation
	prices         []float64
	stats          *model.Stats
}

// incumbent is a feasible assignment, or stands for none with a cost of +Inf.
type incumbent struct {
	nodes      instance.Assignment
	cost       float64
	evaluation *instance.Evaluation
}

func (a *incumbent) exists() bool { return !math.IsInf(a.cost, 1) }

// beats reports whether a is cheaper than b, or as cheap with fewer moves.
func (a *incumbent) beats(b *incumbent) bool {
	if b.exists() && math.Abs(a.cost-b.cost) <= rounding*math.Abs(b.cost) {
		return a.evaluation.Moves < b.evaluation.Moves
	}
	return a.cost < b.cost
}

// result returns the assignment that the run would end with.
func (b *shared) result() *incumbent {
	if b.fallback.beats(&b.best) {
		return &b.fallback
	}
	return &b.best
}

// Start begins a run. The context ends in time for a plan at Options.Time, when the
// run is settled, or when the caller, as it must, calls Stop.
func Start(ctx context.Context, in *instance.Instance, options model.Options) (context.Context, *Run) {
	unprompted := options.Time == 0 && options.Effort <= 0 && options.Gap == 0
	if options.Threads <= 0 {
		options.Threads = runtime.GOMAXPROCS(0)
	}
	if options.Effort <= 0 {
		options.Effort = DefaultEffort(in.Replicas())
	}
	nothing := incumbent{cost: math.Inf(1)}
	run := &Run{Instance: in, Options: options, Unprompted: unprompted, shared: &shared{started: time.Now(), best: nothing, fallback: nothing, bound: math.Inf(-1)}}
	if options.Time > 0 {
		run.Deadline = run.started.Add(options.Time - min(options.Time/3, finishingTime*time.Duration(in.Replicas())))
		ctx, run.cancel = context.WithDeadline(ctx, run.Deadline)
	} else {
		ctx, run.cancel = context.WithCancel(ctx)
	}
	return ctx, run
}

// DefaultEffort gives a problem of up to a few thousand replicas what brings it near its
// optimum, which is under a second of one core. A larger one gets a few moves for each
// query, so that time is in proportion to size, and a huge one somewhat less.
func DefaultEffort(replicas int) int {
	const (
		least, mostThorough = 20, 600
		// pairsPerEffort suits a small problem, whose neighbourhood grows with its pairs of replicas.
		pairsPerEffort = 90
		// Past about 4,000 replicas a thorough search is out of reach, and its effort fades.
		fading = 2_500_000
		// A large problem gets a unit for every largeReplicas, and past hugeEffort for every hugeReplicas.
		largeReplicas, hugeReplicas, hugeEffort = 48, 100, 5000
	)
	thorough := min(replicas*replicas/pairsPerEffort, mostThorough, fading/max(1, replicas))
	return max(least, thorough, min(replicas/largeReplicas, hugeEffort+replicas/hugeReplicas))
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
func (r *Run) Offer(a instance.Assignment) bool { return r.offer(&r.best, a) }

// OfferFallback is Offer for a rough assignment that no method should build on. Progress and
// Plan fall back on it, but Best does not.
func (r *Run) OfferFallback(a instance.Assignment) bool { return r.offer(&r.fallback, a) }

func (r *Run) offer(current *incumbent, a instance.Assignment) bool {
	e := r.Instance.Evaluate(a)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !e.Feasible() {
		if r.nearest == nil || len(e.Violations) < len(r.nearest) {
			r.nearest = e.Violations
		}
		return false
	}
	candidate := incumbent{cost: e.Cost, evaluation: e}
	if !candidate.beats(current) {
		return false
	}
	candidate.nodes = slices.Clone(a)
	if *current = candidate; current == r.result() {
		r.publish()
	}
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
	best, bound := r.result(), r.bound
	if best.exists() && contradicts(bound, r.Instance, best.evaluation) {
		bound = math.Inf(-1) // Result reports the fault
	}
	if math.IsInf(bound, 1) || best.exists() && provedGap(best.evaluation, bound) <= max(r.Options.Gap, instance.Tolerance) {
		r.settled.Store(true)
		r.cancel()
	}
	if r.Options.Progress != nil {
		r.Options.Progress(model.Progress{Elapsed: r.Elapsed(), Cost: best.cost, Bound: min(bound, best.cost)})
	}
}

// Best returns the cheapest feasible assignment, which the caller must not
// change, and its cost; nil and +Inf if there is none.
func (r *Run) Best() (instance.Assignment, float64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.best.nodes, r.best.cost
}

// Feasible reports whether the run has a plan, if only a fallback.
func (r *Run) Feasible() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.result().exists()
}

// Bound returns the best lower bound as it was raised, even if it is false; -Inf if there is none.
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

// zeroGap is the difference that is put down to rounding around zero.
const zeroGap = 1e-12

// Gap returns (cost - bound) over the larger of their magnitudes; +Inf if there
// is no bound. Figures that differ by rounding around zero have no gap.
func Gap(cost, bound float64) float64 { return gapBeyond(zeroGap, cost, bound) }

// provedGap is Gap for an evaluated plan. Rounding goes by the size of the plan's terms, so
// that no proof is taken for granted where all amounts are tiny.
func provedGap(e *instance.Evaluation, bound float64) float64 {
	b := &e.Breakdown
	size := math.Abs(b.Operators) + math.Abs(b.Utilities) + b.Traffic + b.Prices + b.Fixed + b.Moves + b.Penalties + b.Lost
	return gapBeyond(zeroGap*min(1, cmp.Or(size, 1)), e.Cost, bound)
}

func gapBeyond(rounding, cost, bound float64) float64 {
	switch {
	case cost-bound <= rounding:
		return 0
	case math.IsInf(bound, -1) || math.IsInf(cost, 1):
		return math.Inf(1)
	}
	return (cost - bound) / max(math.Abs(cost), math.Abs(bound))
}
