// Package counts solves clusters of many equal nodes and wide operators. It searches and bounds on
// counts, where other methods would try every way to name the same plan: how many replicas of each
// operator are in a pool or on a node, and how many nodes of each kind are rented. Package aggregate
// states the problem so, and package relax proves the bound.
//
// The search repeats three steps. Simulated annealing distributes the replicas over the pools, where
// a pool costs the rent of the nodes that cover its load. Each pool is then packed, largest replica
// first. Last the packing is improved: nodes are closed or traded for cheaper ones, and a weighted
// local search repairs the overload; where costs tell nodes apart, the same annealing runs on nodes.
// Replicas get their names only when a plan is offered.
package counts

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
	"github.com/berth-placement/berth/internal/solve/counts/relax"
	"github.com/berth-placement/berth/internal/solve/symmetry"
)

// Solve is a solve.Method. It does nothing to an instance that has no model in counts, such as one
// that aggregate.Support does not admit.
func Solve(ctx context.Context, run *solve.Run) error {
	if m := aggregate.New(run.Instance); m != nil {
		solveModel(ctx, run, m)
	}
	return nil
}

// How the work is shared.
const (
	// untimedWorkers is fixed, so that a result does not depend on the number of threads.
	untimedWorkers = 2
	// rootShare is the most that the first prices may take.
	rootShare = 0.15
	// roundGrowth is how many times longer each round is than the last. Workers share their best between rounds.
	roundGrowth = 4
	// firstRound is the work of the first round for each replica: a few packings.
	firstRound = 10_000
	// proverShare is the part of the first worker's round that the bound takes while it is rising,
	// and idleProverShare while it is not.
	proverShare, idleProverShare = 0.8, 0.2
)

// team is the workers and the prover of one run.
type team struct {
	run     *solve.Run
	problem *problem
	workers []*worker
	prover  *relax.Prover
	// offered is the score of the last plan offered between rounds.
	offered score
	rising  bool
}

func solveModel(ctx context.Context, run *solve.Run, m *aggregate.Model) {
	c, workers := clock{ctx: ctx}, untimedWorkers
	end := int64(run.Options.Effort) * int64(time.Millisecond) / untimedWorkers
	if run.Timed() {
		c.started, workers = time.Now(), run.Options.Threads
		end = int64(run.Deadline.Sub(c.started))
	}
	t := &team{run: run, workers: make([]*worker, workers), offered: worst, rising: true}
	var start []share
	parallel.Both(run.Options.Threads > 1, func() { t.problem = newProblem(m) }, func() {
		t.prover = relax.New(m)
		run.Raise(t.prover.Bound())
		for _, s := range t.prover.Start(t.stopAt(&c, int64(rootShare*float64(end)))) {
			start = append(start, share{s.Operator, s.Pool, s.Replicas})
		}
	})
	if run.Raise(t.prover.Bound()); ctx.Err() != nil || run.Settled() {
		return
	}
	random := run.Random(0)
	seed := random.Uint64()
	parallel.For(run.Options.Threads, workers, func(_, i int) {
		t.workers[i] = newWorker(t.problem, c, seed, uint64(i), start)
		if t.problem.fewMoves || i%2 == 0 && t.problem.hasHomes {
			t.workers[i].start = t.problem.fromHomes(start)
		}
	})
	if best, _ := run.Best(); best != nil {
		w := t.workers[0]
		w.packer.restore(t.problem.sharesOf(best))
		w.adopt(w.packer.save(nil))
	}
	for _, until := range roundEnds(c.read(), end, firstRound*int64(m.In.Replicas())) {
		if t.round(until); ctx.Err() != nil || run.Settled() {
			return
		}
	}
}

// roundEnds returns when each round ends. The last is most of the time, and the first at least some length.
func roundEnds(now, end, shortest int64) (ends []int64) {
	for length := max(end-now, 0); len(ends) == 0 || length >= shortest; length /= roundGrowth {
		ends = append(ends, now+length)
	}
	slices.Reverse(ends)
	return ends
}

// stopAt returns a test of whether the prover, whose work goes on a clock, has reached some time.
func (t *team) stopAt(c *clock, until int64) func() bool {
	counted := t.prover.Work()
	return func() bool {
		c.work += t.prover.Work() - counted
		counted = t.prover.Work()
		return c.now() >= until
	}
}

func (t *team) round(until int64) {
	run := t.run
	_, cost := run.Best()
	bound := run.Bound()
	parallel.For(run.Options.Threads, len(t.workers), func(_, i int) {
		w := t.workers[i]
		w.enough = bound + max(run.Options.Gap, instance.Tolerance/2)*math.Abs(bound)
		if run.Timed() { // nothing need be in a fixed order
			w.improved = func() { t.offer(w.best) }
		}
		if i == 0 && !t.prover.Done() && (len(t.workers) > 1 || w.best.shares != nil) {
			t.prove(w, cost, until)
		}
		w.work(until)
	})
	best := t.workers[0].best
	for _, w := range t.workers {
		if w.best.beats(best.score) {
			best = w.best
		}
	}
	if !run.Timed() && best.beats(t.offered) {
		t.offered = best.score
		t.offer(best)
	}
	run.Raise(t.prover.Bound())
	parallel.For(run.Options.Threads, len(t.workers), func(_, i int) {
		if w := t.workers[i]; best.beats(w.best.score) && w.clock.read() < never {
			w.adopt(best)
		}
	})
}

// prove gives the prover a part of a worker's round. cost is that of the best plan.
func (t *team) prove(w *worker, cost float64, until int64) {
	// worthwhile is the share of the gap that a round must close for the next to get as much.
	const worthwhile = 0.05
	part, before := idleProverShare, t.prover.Bound()
	if t.rising {
		part = proverShare
	}
	if len(t.workers) == 1 {
		part /= 2
	}
	w.clock.read()
	t.prover.Advance(cost, t.stopAt(&w.clock, w.clock.part(part, until)))
	bound := t.prover.Bound()
	t.rising = math.IsInf(cost, 1) || bound-before > worthwhile*(cost-before)
	w.enough = max(w.enough, bound+instance.Tolerance/2*math.Abs(bound))
	if t.run.Timed() {
		t.run.Raise(bound)
	}
}

// offer offers even a plan that seems to break a limit: the evaluator may find otherwise, or else
// can say what is in the way.
func (t *team) offer(best plan) {
	a := t.problem.deal(best.shares)
	if t.problem.hasHomes {
		a = symmetry.Match(t.problem.In, a)
	}
	t.run.Offer(a)
}

// fromHomes returns counts by pool in which the replicas that have a home are there, and the others as given.
func (p *problem) fromHomes(given []share) (shares []share) {
	left := make([]int32, len(p.Operators))
	for i, s := range given {
		if i == 0 || given[i-1].op != s.op {
			left[s.op] = p.Operators[s.op].Replicas
			for _, home := range p.poolHomes[s.op] {
				if p.Operators[s.op].Allows(home.At) {
					shares = append(shares, share{s.op, home.At, home.Replicas})
					left[s.op] -= home.Replicas
				}
			}
		}
		if s.replicas = min(s.replicas, left[s.op]); s.replicas > 0 {
			shares = append(shares, s)
			left[s.op] -= s.replicas
		}
	}
	return shares
}
