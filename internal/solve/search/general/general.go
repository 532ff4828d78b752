// Package general searches any instance by ruin and recreate: it takes out a few
// related replicas, has package replan put them back, and accepts the result as
// annealing would.
//
// A team of workers improves one assignment. In each round every worker tries
// moves on its own copy; the first then replays the others' accepted moves where
// they still hold, and all copy its result. Rounds are measured in counted work, so
// the outcome does not depend on how many threads run them.
package general

import (
	"context"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/search/replan"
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
	atlas  *replan.Atlas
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
	if best, _ := run.Best(); start == nil {
		if start = best; start == nil {
			start = in.Home
		}
	}
	s := &search{run: run, in: in, tables: state.NewTables(in), atlas: replan.NewAtlas(in), index: newIndex(in), prices: run.Prices()}
	s.hire()
	solve.Parallel(run.Options.Threads, len(s.all), func(_, i int) { s.all[i].equip() })
	if s.prices == nil && !start.Runs(instance.Span{End: int32(len(start))}) {
		s.findPrices(ctx)
	}
	solve.Parallel(run.Options.Threads, len(s.teams), func(_, i int) { s.teams[i].begin(ctx, start) })
	s.offer()
	if ctx.Err() == nil {
		solve.Parallel(run.Options.Threads, len(s.all), func(_, i int) { s.all[i].join() })
		s.rounds(ctx)
		s.offer()
	}
	return nil
}

// hire takes a worker for each thread of a timed run. Otherwise their number
// depends on the instance alone.
func (s *search) hire() {
	replicas, workers := s.in.Replicas(), s.run.Options.Threads
	switch {
	case s.run.Timed():
	case replicas < 2_000:
		workers = 2
	case replicas < 200_000:
		workers = 4
	default:
		workers = 8
	}
	for i := range workers {
		if i == 0 || replicas < soloReplicas {
			s.teams = append(s.teams, &team{search: s})
		}
		t, w := s.teams[len(s.teams)-1], &worker{search: s, random: s.run.Random(uint64(i))}
		w.team, t.workers, s.all = t, append(t.workers, w), append(s.all, w)
	}
}

func (s *search) rounds(ctx context.Context) {
	// Offering takes a pass over the instance, which must stay a small share of the work.
	offerWork := max(10*workPerEffort, 1500*int64(s.in.Replicas()))
	budget, started := float64(s.run.Options.Effort)*workPerEffort, time.Now()
	if s.run.Timed() {
		budget = float64(len(s.all)) * float64(s.run.Deadline.Sub(started).Milliseconds()) * workPerEffort
	}
	for spent, offered, progress := int64(0), int64(0), 0.0; progress < 1 && ctx.Err() == nil; {
		if prices := s.run.Prices(); prices != nil {
			s.prices = prices
		}
		for _, t := range s.teams {
			t.prepare(ctx, progress, budget/float64(len(s.teams)))
		}
		solve.Parallel(s.run.Options.Threads, len(s.all), func(_, i int) { s.all[i].round(ctx) })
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
