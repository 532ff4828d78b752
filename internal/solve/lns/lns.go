// Package lns searches any instance by ruin and recreate: it takes out a few
// related replicas, has package replan put them back, and accepts the result as
// annealing would.
//
// A team of workers improves one assignment. In each round every worker tries
// moves on its own copy; the first then replays the others' accepted moves where
// they still hold, and all copy its result. Rounds are measured in counted work, so
// the outcome does not depend on how many threads run them.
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
	// soloReplicas is the size below which moves collide too often for teamwork, and
	// each worker searches alone.
	soloReplicas = 120
)

// search is what all workers share.
type search struct {
	run    *solve.Run
	in     *instance.Instance
	tables *state.Tables
	atlas  *insert.NeighbourIndex
	index  index
	prices []float64
	teams  []*team
	all    []*worker
}

// Solve is a solve.Method.
func Solve(ctx context.Context, run *solve.Run) error { return Improve(ctx, run, nil) }

// Improve is Solve from an assignment, which may be incomplete and break limits. If
// it is nil, the search starts from the run's best plan, or else the old one.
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
	s.together(func() { s.tables = state.NewTables(in) }, s.presolve)
	s.hire(s.headcount())
	s.each(func(w *worker) { w.s = state.New(s.tables); w.equip() })
	if s.prices == nil && !start.Runs(instance.Span{End: int32(len(start))}) {
		s.findPrices(ctx)
	}
	parallel.For(run.Options.Threads, len(s.teams), func(_, i int) { s.teams[i].begin(ctx, start) })
	s.offer()
	if ctx.Err() == nil {
		s.each((*worker).join)
		s.rounds(ctx)
		s.offer()
	}
	return nil
}

// presolve prepares what moves look up.
func (s *search) presolve() { s.atlas, s.index = insert.NewNeighbourIndex(s.in), newIndex(s.in) }

// together runs some tasks on the run's threads.
func (s *search) together(tasks ...func()) {
	parallel.For(s.run.Options.Threads, len(tasks), func(_, i int) { tasks[i]() })
}

// each runs a task for every worker, on the run's threads.
func (s *search) each(task func(*worker)) {
	parallel.For(s.run.Options.Threads, len(s.all), func(_, i int) { task(s.all[i]) })
}

// headcount is a worker for each thread of a timed run. Otherwise it depends on the
// instance alone.
func (s *search) headcount() int {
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

func (s *search) hire(workers int) {
	for i := range workers {
		if i == 0 || s.in.Replicas() < soloReplicas {
			s.teams = append(s.teams, &team{search: s})
		}
		t, w := s.teams[len(s.teams)-1], &worker{search: s, random: s.run.Random(uint64(i))}
		w.team, t.workers, s.all = t, append(t.workers, w), append(s.all, w)
	}
}

// budget returns the work that all workers have left in a run, or a guess at it.
func (s *search) budget(run *solve.Run) float64 {
	if run.Timed() {
		return float64(len(s.all)) * float64(max(1, time.Until(run.Deadline).Milliseconds())) * workPerEffort
	}
	return float64(run.Options.Effort) * workPerEffort
}

func (s *search) rounds(ctx context.Context) {
	// Offering takes a pass over the instance, which must stay a small share of the work.
	offerWork := max(10*workPerEffort, 1500*int64(s.in.Replicas()))
	budget, started := s.budget(s.run), time.Now()
	for spent, offered, progress := int64(0), int64(0), 0.0; progress < 1 && ctx.Err() == nil; {
		if prices := s.run.Prices(); prices != nil {
			s.prices = prices
		}
		for _, t := range s.teams {
			t.prepare(ctx, progress, budget/float64(len(s.teams)))
		}
		parallel.Interleave(s.run.Options.Threads, len(s.all), func(_, i int, pause func()) { s.all[i].round(ctx, pause) })
		for _, t := range s.teams {
			spent += t.merge()
		}
		if _, cost := s.run.Best(); spent-offered > offerWork || cost == inf && s.teams[0].best.excess == 0 && spent-offered > offerWork/16 {
			s.offer()
			offered = spent
		}
		if progress = float64(spent) / budget; s.run.Timed() {
			progress = float64(time.Since(started)) / float64(s.run.Deadline.Sub(started))
		}
	}
}

func (s *search) offer() {
	for _, t := range s.teams {
		if t.best.fresh {
			s.run.Offer(t.best.nodes)
			t.best.fresh = false
		}
	}
}
