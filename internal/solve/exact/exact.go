// Package exact proves a plan optimal, or a problem infeasible, by depth-first branch and bound
// (Land and Doig, 1960) on the Lagrangian relaxation of package bound.
//
// One branch takes a choice: to pay for a node, or a replica's node, picked by pseudocosts
// (pseudocost.go). The other forbids it, and the same choice among equal nodes and equal replicas,
// which is orbital branching. A branch ends when its bound reaches the best plan's cost, or when
// one plan is left, which the evaluator then costs. So the proof holds whatever the relaxation
// leaves out. Queries that do not affect each other get separate trees (components.go).
//
// Two heuristics use the same tree to find plans for large problems: diving (dive.go) and
// large neighbourhood search (polish.go).
package exact

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/counts"
	"github.com/berth-placement/berth/internal/solve/search"
	"github.com/berth-placement/berth/model"
)

// Support includes terms: the relaxation leaves them out, and each is added once its replicas are fixed.
var Support = instance.Support{Exact: instance.Core | instance.Terms}

var inf = math.Inf(1)

// Solve is a solve.Method. It runs to the proof, or until ctx ends, whatever the effort. It calls
// the search for better plans between stretches of branching, so an easy problem needs none.
func Solve(ctx context.Context, run *solve.Run) error {
	p := &prover{ctx: ctx, budget: math.MaxInt, searches: true}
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
	run.Raise(presolve.Simple)
	return p.prove(run, presolve)
}

// Branch tries for a proof within the run's effort or time, on one thread. It does not call the search.
func Branch(ctx context.Context, run *solve.Run, presolve *bound.Presolve) error {
	return newProver(ctx, run).prove(run, presolve)
}

// prover holds what the trees of one solve share.
type prover struct {
	ctx context.Context
	// budget is the work that is left.
	budget int
	// searches says that it calls the search for plans.
	searches bool
}

// newProver returns a prover that keeps to a run's effort.
func newProver(ctx context.Context, run *solve.Run) *prover {
	return &prover{ctx: ctx, budget: bound.Budget(run)}
}

func (p *prover) prove(run *solve.Run, presolve *bound.Presolve) error {
	if run.Settled() {
		return nil
	}
	if groups := components(run.Instance); len(groups) > 1 {
		if err := p.proveComponents(run, presolve, groups); !errors.Is(err, errFault) {
			return err
		}
	}
	t := p.newTree(run, presolve)
	if t == nil {
		return p.tooLarge(run, presolve)
	}
	t.solveRoot()
	return t.finish()
}

// search calls the search with some effort, after package counts if that suits the instance. The
// prover's context still holds them to any deadline.
func (p *prover) search(run *solve.Run, effort int, seed uint64) error {
	part := *run
	part.Deadline, part.Options.Effort, part.Options.Seed = time.Time{}, effort, run.Options.Seed+seed
	if counts.RoleIn(run.Instance) != counts.Unsuited {
		if err := counts.Solve(p.ctx, &part); err != nil || run.Settled() {
			return err
		}
	}
	return search.Solve(p.ctx, &part)
}

// tooLarge handles a problem that cannot be branched on. With a deadline it gets a plan and a
// bound. Without one the user has asked for a proof, so it is refused.
func (p *prover) tooLarge(run *solve.Run, presolve *bound.Presolve) error {
	const boundShare = 0.25
	switch {
	case !p.searches || p.ctx.Err() != nil:
		return nil
	case !run.Timed():
		return &model.InputError{Cause: "the problem has too many replicas, nodes or streams for the solver exact; use auto, or give a time"}
	}
	ctx, part, release := run.Part(p.ctx, boundShare)
	defer release()
	bound.Prove(ctx, part, presolve)
	return search.Solve(p.ctx, run)
}
