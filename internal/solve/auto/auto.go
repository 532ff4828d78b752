// Package auto is the default solver. It combines a search for a good plan with a proof of how
// good that is, and stops as soon as the two meet.
//
// The instance's shape (shape.go) decides which methods run, and their shares of the effort or
// time. Without a deadline they run in a fixed order, so the result does not depend on threads.
package auto

import (
	"context"
	"errors"
	"slices"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/columns"
	"github.com/berth-placement/berth/internal/solve/counts"
	"github.com/berth-placement/berth/internal/solve/exact"
	"github.com/berth-placement/berth/internal/solve/search"
)

// Support is that of the search, which takes any instance that the other methods refuse.
var Support = search.Support

const (
	// boundShare is the most that the bound may take. Like every step, it stops sooner if it stalls.
	boundShare = 0.3
	// patientEffort is about half a second, which nobody minds waiting for a better plan. The
	// default effort of a small instance is less, so a second pass takes the rest if a gap remains.
	patientEffort = 450
	// lastResortEffort is the longest of the passes, each twice the last, that look for a first plan.
	lastResortEffort = 2400
)

// Solve is a solve.Method.
func Solve(ctx context.Context, run *solve.Run) error {
	if !run.Timed() && !bound.Affordable(run.Instance, run.Options.Effort) {
		return search.Solve(ctx, run)
	}
	presolveCtx, _, release := run.Part(ctx, boundShare)
	presolve, err := bound.NewPresolve(presolveCtx, run.Instance)
	release()
	if err != nil { // the instance cannot be bounded, but can be searched
		return search.Solve(ctx, run)
	}
	run.Raise(presolve.Simple)
	m := newMethods(presolve)
	pass := *run
	again := func(effort int) error {
		pass.Options.Effort = effort
		pass.Options.Seed++
		return m.solve(ctx, &pass)
	}
	err = m.solve(ctx, run)
	if err == nil && deservesSecondPass(run) && !over(ctx, run) {
		err = again(patientEffort - run.Options.Effort)
	}
	// With no plan and no proof that there is none, a user would rather wait a few seconds than be told to.
	for effort := 2 * max(patientEffort, run.Options.Effort); run.Unprompted && effort <= lastResortEffort; effort *= 2 {
		if err != nil || run.Feasible() || run.Settled() || ctx.Err() != nil {
			break
		}
		err = again(effort)
	}
	return err
}

// deservesSecondPass reports whether a small instance has had its default effort, and well under patientEffort.
func deservesSecondPass(run *solve.Run) bool {
	replicas, effort := run.Instance.Replicas(), run.Options.Effort
	byDefault := run.Unprompted || !run.Timed() && run.Options.Gap > 0 && effort == solve.DefaultEffort(replicas)
	return byDefault && replicas <= smallReplicas && 2*effort <= patientEffort
}

// methods are those that need a presolve.
type methods struct{ bound, columns, dive, polish, branch solve.Method }

func newMethods(presolve *bound.Presolve) methods {
	using := func(do func(context.Context, *solve.Run, *bound.Presolve)) solve.Method {
		return func(ctx context.Context, run *solve.Run) error {
			do(ctx, run, presolve)
			return nil
		}
	}
	return methods{
		bound: using(bound.Prove), columns: using(columns.Solve), dive: using(exact.Dive), polish: using(exact.Polish),
		branch: func(ctx context.Context, run *solve.Run) error { return exact.Branch(ctx, run, presolve) },
	}
}

// solve lets package counts go first, if the instance has equal nodes or wide operators.
func (m methods) solve(ctx context.Context, run *solve.Run) error {
	share, rest := countsShares(run)
	if share > 0 {
		if err := runSteps(ctx, run, step{share, counts.Solve}); err != nil {
			return err
		}
	}
	if best, _ := run.Best(); best == nil || run.Timed() {
		rest = 1
	}
	return runSteps(ctx, run, step{rest, m.solveByShape})
}

func (m methods) solveByShape(ctx context.Context, run *solve.Run) error {
	switch shape := shapeOf(run); {
	case shape == provable:
		return m.boundAndSearch(ctx, run, step{branchShare(run), m.branch})
	case shape == smallQueries:
		return m.solveSmallQueries(ctx, run)
	case shape == largeTrees && run.Timed():
		return m.solveTreesInTime(ctx, run)
	case shape == largeTrees:
		return m.solveTrees(ctx, run)
	}
	return m.boundAndSearch(ctx, run)
}

// boundAndSearch runs the bound and the search, and then any steps that finish the proof. The
// bound comes first, so that the search has its prices and stops on meeting it. With a deadline
// and several threads, the proof runs beside the search.
func (m methods) boundAndSearch(ctx context.Context, run *solve.Run, finish ...step) error {
	const searchShare = 0.5 // ahead of the steps that finish
	steps := []step{{boundShare, m.bound}}
	if run.Timed() && run.Options.Threads > 1 {
		return besideSearch(ctx, run, append(steps, finish...))
	}
	if run.Timed() {
		steps[0].share /= 2
	}
	if len(finish) > 0 {
		steps = append(append(steps, step{searchShare, searchByEffort}), finish...)
	}
	if len(finish) == 0 || run.Timed() {
		steps = append(steps, step{1, search.Solve})
	}
	return runSteps(ctx, run, steps...)
}

// solveSmallQueries gives most of the work to columns, for as long as they do better than a short
// search. The search then gets any time that is left, or an effort that is small if columns won.
func (m methods) solveSmallQueries(ctx context.Context, run *solve.Run) error {
	const trialShare, columnsShare, afterWin, afterLoss = 0.05, 0.9, 0.05, 0.6
	if err := runSteps(ctx, run, step{boundShare, m.bound}, step{trialShare, searchByEffort}); err != nil {
		return err
	}
	_, before := run.Best()
	if err := runSteps(ctx, run, step{columnsShare, m.columns}); err != nil {
		return err
	}
	last := step{afterLoss, search.Solve}
	if _, after := run.Best(); run.Timed() {
		last.share = 1
	} else if after < before {
		last.share = afterWin
	}
	return runSteps(ctx, run, last)
}

// solveTrees follows a short search with methods that take one thread each. Diving and polishing
// look for plans, and branching raises the bound.
func (m methods) solveTrees(ctx context.Context, run *solve.Run) error {
	// Polishing is slower for its effort than branching, and the two should end together.
	const searchShare, diveShare, polishShare, branchShare = 0.25, 0.35, 0.15, 0.2
	dive := step{diveShare, m.dive}
	return runSteps(ctx, run, step{boundShare, m.bound}, step{searchShare, search.Solve},
		step{1, independently([]step{dive, {polishShare, m.polish}}, []step{dive, {branchShare, m.branch}})})
}

// solveTreesInTime has each thread dive, polish and search in turn, with twice as long a search
// each time. The first thread also branches once, for a share of all the threads' time.
func (m methods) solveTreesInTime(ctx context.Context, run *solve.Run) error {
	const diveShare, polishShare, branchShare, mostBranchShare = 0.9, 0.5, 0.3, 0.6
	const firstDoubling, lastDoubling, replicasPerEffort = 3, 10, 4
	threads, effort := run.Options.Threads, run.Instance.Replicas()/replicasPerEffort
	if err := runSteps(ctx, run, step{boundShare, m.bound}, searchFor(effort)); err != nil {
		return err
	}
	errs := make([]error, threads)
	parallel.For(threads, threads, func(_, i int) {
		own := *run
		own.Options = threadOptions(run, i)
		for turn := 0; errs[i] == nil && ctx.Err() == nil && effortLeft(&own) > 0; turn++ {
			steps := []step{{diveShare, m.dive}, {polishShare, m.polish}, searchFor(effort << min(firstDoubling+turn, lastDoubling))}
			switch {
			case turn == 0 && i == 0:
				steps = slices.Insert(steps, 1, step{min(mostBranchShare, branchShare*float64(threads)), m.branch})
			case turn == 0 && i == 1: // a dive that the deadline cuts short leaves no plan
				steps = slices.Insert(steps, 0, searchFor(2*effort))
			}
			errs[i] = runSteps(ctx, &own, steps...)
			own.Options.Seed++
		}
	})
	return errors.Join(errs...)
}
