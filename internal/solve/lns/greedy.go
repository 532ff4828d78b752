package lns

import (
	"context"
	"slices"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/lns/greedy"
	"github.com/berth-placement/berth/internal/solve/state"
)

// singleWorker returns a worker for a first plan, which is not worth several copies of the state.
func singleWorker(run *solve.Run) *worker {
	s := &search{run: run, in: run.Instance}
	s.addWorkers(1)
	return s.allWorkers[0]
}

func (w *worker) initState() {
	w.tables = state.NewTables(w.in)
	w.s = state.New(w.tables)
}

// Greedy gives a run a rough plan as soon as it can, through Run.OfferFallback, unless ctx ends first
// or the limits are hard to meet.
func Greedy(ctx context.Context, run *solve.Run) {
	w := singleWorker(run)
	w.initState()
	greedy.PlaceTrees(w.s)
	w.s.Forget()
	if w.infeasible() || slices.Contains(w.s.Node, none) {
		w.buildIndexes()
		w.initPlanner()
		w.firstFit(ctx)
	}
	if !w.infeasible() {
		run.OfferFallback(w.s.Node)
	}
}

// firstFit places the queries greedily, and calls the planner only where that fails. It
// gives up once that is as slow as planning them all.
func (w *worker) firstFit(ctx context.Context) {
	packer, budget := greedy.NewFirstFit(w.s, w.neighbours), 5*workPerEffort+300*int64(w.in.Replicas())
	w.planner.Done = ctx.Done()
	// Few classes of urgency make few sweeps through memory.
	for i, q := range w.byUrgency(w.unplacedQueries(), 1) {
		if w.s.Work > budget || i%64 == 0 && ctx.Err() != nil {
			return
		}
		if !packer.Place(q) && !w.s.Rejectable(q) {
			w.insert(q)
		}
		w.s.Forget()
	}
	w.restoreFeasibility(ctx, 2*workPerEffort)
}

func (w *worker) infeasible() bool { return scoreOf(w.s).excess > 0 }

// restoreFeasibility works on broken limits until none is left, or until some work, the patience, has not
// lowered the excess by a tenth.
func (w *worker) restoreFeasibility(ctx context.Context, patience int64) {
	least, since := inf, w.s.Work
	for w.infeasible() && w.s.Work-since < patience && ctx.Err() == nil {
		if excess := scoreOf(w.s).excess; excess < 0.9*least {
			least, since = excess, w.s.Work
		}
		w.try(violationStep)
	}
}
