// Package exact proves a plan optimal, or a problem infeasible, by branch and
// bound on the relaxation of package bound. The same branching also finds plans for
// large trees (dive.go, polish.go).
package exact

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/search"
	"github.com/berth-placement/berth/model"
)

var inf = math.Inf(1)

// Solve is a solve.Method. It runs to the proof, or until ctx ends, whatever the
// effort. Between stretches of branching it calls the search for better plans, so
// an easy problem never pays for one.
func Solve(ctx context.Context, run *solve.Run) error {
	p := &prover{ctx: ctx, budget: math.MaxInt, improve: search.Solve}
	// A large problem's relaxation may take all the time there is, so a plan comes first.
	const large = 250 // replicas
	if best, _ := run.Best(); best == nil && run.Timed() && run.Instance.Replicas() > large {
		if err := p.search(run, 1, 0); err != nil {
			return err
		}
	}
	presolve, err := bound.NewPresolve(ctx, run.Instance)
	if err != nil {
		return solve.UnlessEnded(ctx, err)
	}
	run.Raise(presolve.Floor)
	return p.prove(run, presolve)
}

// Finish tries for a proof within the run's effort or time, on one thread. It
// leaves the finding of good plans to others.
func Finish(ctx context.Context, run *solve.Run, presolve *bound.Presolve) error {
	return newProver(ctx, run).prove(run, presolve)
}

// newProver returns a prover that keeps to a run's effort.
func newProver(ctx context.Context, run *solve.Run) *prover {
	p := &prover{ctx: ctx, budget: math.MaxInt}
	if !run.Timed() {
		p.budget = min(run.Options.Effort, p.budget/bound.WorkPerEffort) * bound.WorkPerEffort
	}
	return p
}

// prover holds what the trees of one solve share.
type prover struct {
	ctx context.Context
	// budget is the work that is left.
	budget int
	// improve, if set, looks for plans.
	improve solve.Method
}

func (p *prover) prove(run *solve.Run, presolve *bound.Presolve) error {
	if run.Settled() {
		return nil
	}
	if groups := components(run.Instance); len(groups) > 1 {
		if err := p.proveApart(run, presolve, groups); !errors.Is(err, errFault) {
			return err
		}
	}
	t := p.newTree(run, presolve)
	if t == nil {
		return p.tooLarge(run, presolve)
	}
	t.plant()
	return t.finish()
}

// search runs improve with some effort, and within a timed run's deadline.
func (p *prover) search(run *solve.Run, effort int, seed uint64) error {
	part := *run
	part.Deadline, part.Options.Effort, part.Options.Seed = time.Time{}, effort, run.Options.Seed+seed
	return p.improve(p.ctx, &part)
}

// tooLarge gives a problem that cannot be branched on a plan and a bound, if a
// deadline says that those will do.
func (p *prover) tooLarge(run *solve.Run, presolve *bound.Presolve) error {
	switch {
	case p.improve == nil || p.ctx.Err() != nil:
		return nil
	case !run.Timed():
		return &model.InputError{Cause: "the problem has too many replicas, nodes or streams for the solver exact; use auto, or give a time"}
	}
	ctx, part, release := run.Part(p.ctx, 0.25)
	defer release()
	bound.Prove(ctx, part, presolve)
	return p.improve(p.ctx, run)
}
