package lns

import (
	"context"
	"slices"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/lns/greedy"
	"github.com/berth-placement/berth/internal/solve/state"
)

// The first plans here come from one worker, and so need no more than one copy of the
// assignment.

func alone(run *solve.Run) *worker {
	s := &search{run: run, in: run.Instance}
	s.hire(1)
	return s.all[0]
}

// Draft gives a run a rough plan as soon as it can, unless ctx ends first or the limits
// are hard to meet.
func Draft(ctx context.Context, run *solve.Run) {
	w := alone(run)
	w.tables = state.NewTables(w.in)
	w.s = state.New(w.tables)
	greedy.PlaceTrees(w.s)
	if w.s.Forget(); w.broken() || slices.Contains(w.s.Node, none) {
		w.presolve()
		w.equip()
		w.follow(ctx)
	}
	if !w.broken() {
		run.Draft(w.s.Node)
	}
}

// follow places the queries greedily, and calls the planner only where that fails. It
// gives up once that is as slow as planning them all.
func (w *worker) follow(ctx context.Context) {
	follower, budget := greedy.NewFollower(w.s, w.atlas), 5*workPerEffort+300*int64(w.in.Replicas())
	w.planner.Done = ctx.Done()
	// Few classes of urgency make few sweeps through memory.
	for i, q := range w.byUrgency(w.lineUp(), 1) {
		if w.s.Work > budget || i%64 == 0 && ctx.Err() != nil {
			return
		}
		if !follower.Place(q) && !w.s.Rejectable(q) {
			w.insert(q)
		}
		w.s.Forget()
	}
	w.mendAll(ctx, 2*workPerEffort)
}

func (w *worker) broken() bool { return scoreOf(w.s).excess > 0 }

// mendAll works on broken limits until none is left, or some work brings no progress.
func (w *worker) mendAll(ctx context.Context, patience int64) {
	least, since := inf, w.s.Work
	for w.broken() && w.s.Work-since < patience && ctx.Err() == nil {
		if excess := scoreOf(w.s).excess; excess < 0.9*least {
			least, since = excess, w.s.Work
		}
		w.try(mendMove)
	}
}
