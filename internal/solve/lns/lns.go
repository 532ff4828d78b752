// Package lns improves a placement of any instance by adaptive large neighbourhood search (Shaw, "Using
// constraint programming and local search methods to solve vehicle routing problems", 1998; Ropke and
// Pisinger, "An adaptive large neighborhood search heuristic for the pickup and delivery problem with
// time windows", 2006). It proves nothing.
//
// The objective is the score of package state, which covers the whole model: first the excess, which is 0
// if every limit holds, and then the cost. Terms are in that score, and insertion asks the state for
// their marginal cost, so a new term needs no change here.
//
// One step of the search (worker.try) goes as follows:
//
//  1. A roulette wheel picks a neighbourhood, by what each has lately gained for its work. While a limit
//     is broken, most steps go to that limit instead.
//  2. The neighbourhood frees a few related replicas: some queries, a connected region of a large one, or
//     what some nodes host. Package insert places them again. A few neighbourhoods shift or swap replicas
//     directly.
//  3. The result is kept if it is better, or no worse than the Metropolis rule of simulated annealing
//     allows. A step never turns a feasible placement into an infeasible one.
//
// Insertion alone would give scarce capacity to whichever query came first. So it also pays dual prices for
// capacity: the run's, from the lower bound, or else an estimate (prices.go). Early in a cooling
// cycle, step 3 counts the capacity that a step frees as a gain, at those prices. They are no part of the
// score, by which the best placement is kept.
//
// A small instance has time for many cooling cycles. Each starts afresh or from the best placement.
//
// The workers of a pool improve one placement, in rounds. Each takes steps on its own copy of the state.
// Then the primary worker replays the others' accepted steps where they still apply, and all copy its
// result. Without a deadline, rounds are measured in counted work and the number of workers depends on the
// instance alone, so the result does not depend on the number of threads. On a small instance each worker
// is a pool of its own.
//
// Improve is the search. Greedy and Repair make a first plan, from nothing or from an old plan. In this
// package a move is always a replica that has left its node in the old plan (Instance.Home).
//
// The odds in calls of worker.chance mix variants of a step, so that none is left out on an instance that
// needs it. They have no meaning beyond that.
package lns

import (
	"context"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/lns/insert"
	"github.com/berth-placement/berth/internal/solve/state"
)

const (
	none = instance.None
	// workPerEffort is the counted work in about a millisecond.
	workPerEffort = 120_000
	// sharedReplicas is the size from which workers share a placement. Below it their steps collide too
	// often, and each is a pool of its own.
	sharedReplicas = 120
)

// Support is the whole model, since every step is judged by package state.
var Support = instance.Support{Exact: instance.Core | instance.Terms}

// search is what all workers share.
type search struct {
	run        *solve.Run
	in         *instance.Instance
	tables     *state.Tables
	neighbours *insert.NeighbourIndex
	index      index
	prices     []float64
	pools      []*pool
	allWorkers []*worker
}

// Improve searches from an assignment, which may be incomplete and break limits, and offers its best to
// the run. If start is nil, it starts from the run's best plan, or else the old one.
func Improve(ctx context.Context, run *solve.Run, start instance.Assignment) error {
	in := run.Instance
	if in.Replicas() == 0 {
		run.Offer(in.Empty())
		run.Raise(0)
		return nil
	}
	if ctx.Err() != nil && start == nil && run.Feasible() {
		return nil
	}
	if best, _ := run.Best(); start == nil {
		if start = best; start == nil {
			start = in.Home
		}
	}
	s := &search{run: run, in: in, prices: run.Prices()}
	s.inParallel(func() { s.tables = state.NewTables(in) }, s.buildIndexes)
	s.addWorkers(s.workerCount())
	s.eachWorker(func(w *worker) {
		w.s = state.New(s.tables)
		w.initPlanner()
	})
	if s.prices == nil && !start.Runs(instance.Span{End: int32(len(start))}) {
		s.findPrices(ctx)
	}
	parallel.For(run.Options.Threads, len(s.pools), func(_, i int) { s.pools[i].construct(ctx, start) })
	s.offer()
	if ctx.Err() == nil {
		s.eachWorker((*worker).copyPrimary)
		s.rounds(ctx)
		s.offer()
	}
	return nil
}

// buildIndexes prepares what the neighbourhoods look up.
func (s *search) buildIndexes() {
	s.neighbours, s.index = insert.NewNeighbourIndex(s.in), newIndex(s.in)
}

// inParallel runs some tasks on the run's threads.
func (s *search) inParallel(tasks ...func()) {
	parallel.For(s.run.Options.Threads, len(tasks), func(_, i int) { tasks[i]() })
}

// eachWorker runs a task for every worker, on the run's threads.
func (s *search) eachWorker(task func(*worker)) {
	parallel.For(s.run.Options.Threads, len(s.allWorkers), func(_, i int) { task(s.allWorkers[i]) })
}

// workerCount is a worker for each thread of a timed run. Otherwise it depends on the instance alone, and
// grows with it because steps on a larger one collide less.
func (s *search) workerCount() int {
	switch replicas := s.in.Replicas(); {
	case s.run.Timed():
		return s.run.Options.Threads
	case replicas < 2_000:
		return 2
	case replicas < 200_000:
		return 4
	}
	return 8
}

func (s *search) addWorkers(workers int) {
	for i := range workers {
		if i == 0 || s.in.Replicas() < sharedReplicas {
			s.pools = append(s.pools, &pool{search: s})
		}
		p := s.pools[len(s.pools)-1]
		w := &worker{search: s, pool: p, random: s.run.Random(uint64(i))}
		p.workers, s.allWorkers = append(p.workers, w), append(s.allWorkers, w)
	}
}

// budget returns the work that all workers have left in a run, or a guess at it.
func (s *search) budget(run *solve.Run) float64 {
	if run.Timed() {
		return float64(len(s.allWorkers)) * float64(max(1, time.Until(run.Deadline).Milliseconds())) * workPerEffort
	}
	return float64(run.Options.Effort) * workPerEffort
}

// rounds runs rounds until the run's effort or time is used, and offers the best placement now and then.
func (s *search) rounds(ctx context.Context) {
	// Offering takes a pass over the instance, which must stay a small share of the work.
	offerWork := max(10*workPerEffort, 1500*int64(s.in.Replicas()))
	budget, started := s.budget(s.run), time.Now()
	for spent, offered, progress := int64(0), int64(0), 0.0; progress < 1 && ctx.Err() == nil; {
		if prices := s.run.Prices(); prices != nil {
			s.prices = prices
		}
		for _, p := range s.pools {
			p.beginRound(ctx, progress, budget/float64(len(s.pools)))
		}
		parallel.Interleave(s.run.Options.Threads, len(s.allWorkers), func(_, i int, pause func()) { s.allWorkers[i].round(ctx, pause) })
		for _, p := range s.pools {
			spent += p.endRound()
		}
		if _, cost := s.run.Best(); spent-offered > offerWork || cost == inf && s.pools[0].best.excess == 0 && spent-offered > offerWork/16 {
			s.offer()
			offered = spent
		}
		progress = float64(spent) / budget
		if s.run.Timed() {
			progress = float64(time.Since(started)) / float64(s.run.Deadline.Sub(started))
		}
	}
}

func (s *search) offer() {
	for _, p := range s.pools {
		if p.best.unoffered {
			s.run.Offer(p.best.nodes)
			p.best.unoffered = false
		}
	}
}
