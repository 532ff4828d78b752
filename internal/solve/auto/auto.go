// Package auto is the default solver: the search for a good plan, together with a
// proof of how good it is. The instance's shape decides the steps (shape.go).
package auto

import (
	"context"
	"errors"
	"slices"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/columns"
	"github.com/berth-placement/berth/internal/solve/exact"
	"github.com/berth-placement/berth/internal/solve/search"
)

// boundShare is the most that the bound may take. Like every step, it stops sooner
// when it stalls.
const boundShare = 0.3

// Solve is a solve.Method.
func Solve(ctx context.Context, run *solve.Run) error {
	if !run.Timed() && !bound.Affordable(run.Instance, run.Options.Effort) {
		return search.Solve(ctx, run)
	}
	presolveCtx, _, release := run.Part(ctx, boundShare)
	presolve, err := bound.NewPresolve(presolveCtx, run.Instance)
	release()
	if err != nil { // an expression is too large to bound, but not to search
		return search.Solve(ctx, run)
	}
	run.Raise(presolve.Floor)
	p := newPlanner(presolve)
	switch shapeOf(run) {
	case provable:
		return p.prove(ctx, run, step{branchShare(run), p.branch})
	case smallQueries:
		return p.pack(ctx, run)
	case largeTrees:
		return p.refine(ctx, run)
	default:
		return p.prove(ctx, run)
	}
}

// planner holds the methods that need a presolve.
type planner struct{ bound, columns, dive, polish, branch solve.Method }

func newPlanner(presolve *bound.Presolve) planner {
	using := func(do func(context.Context, *solve.Run, *bound.Presolve)) solve.Method {
		return func(ctx context.Context, run *solve.Run) error {
			do(ctx, run, presolve)
			return nil
		}
	}
	return planner{
		bound: using(bound.Prove), columns: using(columns.Solve), dive: using(exact.Dive), polish: using(exact.Polish),
		branch: func(ctx context.Context, run *solve.Run) error { return exact.Branch(ctx, run, presolve) },
	}
}

// prove runs the search and the bound, and then any steps that finish the proof.
// In turn, the bound comes first, so that the search has its prices and stops when
// it meets it.
func (p planner) prove(ctx context.Context, run *solve.Run, finish ...step) error {
	first := step{boundShare, p.bound}
	if run.Timed() && run.Options.Threads > 1 {
		return besideSearch(ctx, run, append([]step{first}, finish...))
	}
	if run.Timed() {
		first.share /= 2
	}
	steps := []step{first}
	if len(finish) > 0 {
		steps = append(append(steps, step{0.5, searchByEffort}), finish...)
	}
	if len(finish) == 0 || run.Timed() {
		steps = append(steps, step{1, search.Solve})
	}
	return take(ctx, run, steps...)
}

// pack gives most of the work to columns, for as long as they do better than a short
// search, and what is left to the search.
func (p planner) pack(ctx context.Context, run *solve.Run) error {
	const trial, columnsShare, afterWin, afterLoss = 0.05, 0.9, 0.05, 0.6
	if err := take(ctx, run, step{boundShare, p.bound}, step{trial, searchByEffort}); err != nil {
		return err
	}
	_, before := run.Best()
	if err := take(ctx, run, step{columnsShare, p.columns}); err != nil {
		return err
	}
	last := step{afterLoss, search.Solve}
	if _, after := run.Best(); run.Timed() {
		last.share = 1
	} else if after < before {
		last.share = afterWin
	}
	return take(ctx, run, last)
}

// refine follows a short search with methods that take a thread each: dives and
// polishing look for plans, and branching lifts the bound.
func (p planner) refine(ctx context.Context, run *solve.Run) error {
	if run.Timed() {
		return p.refineInTime(ctx, run)
	}
	// Polishing is slower for its effort than branching, and the two should end together.
	const searchShare, diveShare, polishShare, liftShare = 0.25, 0.35, 0.15, 0.2
	dive := step{diveShare, p.dive}
	return take(ctx, run, step{boundShare, p.bound}, step{searchShare, search.Solve},
		step{1, apart([]step{dive, {polishShare, p.polish}}, []step{dive, {liftShare, p.branch}})})
}

// refineInTime has each thread take the methods in turn, with a longer search each time.
func (p planner) refineInTime(ctx context.Context, run *solve.Run) error {
	const diveShare, polishShare = 0.9, 0.5
	threads, effort := run.Options.Threads, run.Instance.Replicas()/4
	if err := take(ctx, run, step{boundShare, p.bound}, searchFor(effort)); err != nil {
		return err
	}
	errs := make([]error, threads)
	parallel.For(threads, threads, func(_, i int) {
		lane := *run
		lane.Options = laneOptions(run, i)
		for turn := 0; errs[i] == nil && ctx.Err() == nil && effortLeft(&lane) > 0; turn++ {
			steps := []step{{diveShare, p.dive}, {polishShare, p.polish}, searchFor(effort << min(3+turn, 10))}
			switch {
			case turn == 0 && i == 0:
				steps = slices.Insert(steps, 1, step{min(0.6, 0.3*float64(threads)), p.branch})
			case turn == 0 && i == 1: // a dive that the deadline cuts short leaves nothing
				steps = slices.Insert(steps, 0, searchFor(2*effort))
			}
			errs[i] = take(ctx, &lane, steps...)
			lane.Options.Seed++
		}
	})
	return errors.Join(errs...)
}
