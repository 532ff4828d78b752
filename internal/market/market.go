// Package market clears a truthful market for a cluster's capacity.
//
// A whole market is cleared by the Vickrey-Clarke-Groves mechanism: it takes the plan of greatest
// welfare, and charges each tenant what its presence costs the others and the cluster. That needs
// exact optima, which M-DPOP's agents find (vcg.go), or a central solver (central.go).
//
// A market too wide for that can be split into cells that take turns (turns.go). Each is a VCG market
// for the room that earlier cells have left, at prices learned from their bids (prices.go). A tenant
// that is alone in its cell simply takes its best choice at those prices (package demand).
package market

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/demand"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/model"
)

// Clear returns the plan with its settlement. It returns an error, and no plan,
// if ctx or options.Time ends before every cell is cleared.
func Clear(ctx context.Context, in *instance.Instance, options model.Options) (*model.Plan, error) {
	if err := cmp.Or(CheckOptions(options), mdpop.Admit(in)); err != nil {
		return nil, err
	}
	options.Progress = nil
	runCtx, run := solve.Start(ctx, in, options)
	defer run.Stop()
	options.Threads = run.Options.Threads
	turns := NewTurns(in, options)
	var err error
	var least float64
	parallel.Both(options.Threads > 1, func() {
		if err = takeTurns(runCtx, turns, options); err != nil {
			err = advise(runCtx, err, options)
			run.Stop()
		}
	}, func() { least = Bound(runCtx, in, options) })
	if err != nil {
		return nil, err
	}
	plan, err := Finish(in, turns.Nodes(), turns.Settle(), least)
	if err == nil {
		plan.Solver, plan.Seconds = turns.solvers(), run.Elapsed().Seconds()
	}
	return plan, err
}

// CheckOptions refuses options that would let a solver stop short of the optimum.
func CheckOptions(options model.Options) error {
	switch {
	case !slices.Contains([]string{"", "auto", "dpop", "exact", "highs"}, options.Solver):
		return &model.InputError{Cause: fmt.Sprintf(
			"payments are truthful only with exact optima, so a market's solver is dpop, exact or highs, not %q; for a large market add --cells each", options.Solver)}
	case options.Variant == model.ApproximateDPOP:
		return &model.InputError{Cause: "a-dpop is not exact, and payments from it would not be truthful; for a large market use --cells each"}
	case options.Goal != "" && options.Goal != model.CostGoal:
		return &model.InputError{Cause: fmt.Sprintf("a market maximises welfare, and does not support: --goal %s", options.Goal)}
	case options.Gap != 0:
		return &model.InputError{Cause: "payments need exact optima, so a market takes no gap"}
	}
	return nil
}

// takeTurns clears every cell.
func takeTurns(ctx context.Context, turns *Turns, options model.Options) error {
	for !turns.Done() {
		cell, err := turns.Next(ctx)
		if err != nil {
			return err
		}
		outcome, err := clearCell(ctx, cell, options)
		if err != nil {
			return err
		}
		menus, err := menusOf(ctx, cell)
		if err != nil {
			return err
		}
		turns.Close(cell, outcome, menus)
	}
	return nil
}

func clearCell(ctx context.Context, cell *Cell, options model.Options) (*Outcome, error) {
	if !cell.Alone {
		return clearByVCG(ctx, cell, options)
	}
	choice, err := demand.Choose(ctx, cell.Priced, cell.Supply, options.Threads)
	if err != nil {
		return nil, err
	}
	return cell.Charge(choice)
}

// menusOf returns the menus of each of a cell's tenants, if its supply asks for them.
func menusOf(ctx context.Context, cell *Cell) (map[string][]demand.Menu, error) {
	if cell.Supply == nil || cell.Supply.Pool == nil {
		return nil, nil
	}
	queries, menus := map[string][]model.Query{}, map[string][]demand.Menu{}
	for _, q := range cell.Instance.Problem.Queries {
		queries[q.TenantName()] = append(queries[q.TenantName()], q)
	}
	for tenant, own := range queries {
		var err error
		if menus[tenant], err = demand.Menus(ctx, cell.Instance, own, cell.Supply); err != nil {
			return nil, err
		}
	}
	return menus, nil
}

// advise adds to an error what might be tried instead.
func advise(ctx context.Context, err error, options model.Options) error {
	cells := ", or --cells each"
	if options.Market.Cells == model.EachTenant {
		cells = ""
	}
	large, tooLarge := errors.AsType[*dcop.TooLargeError](err)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return fmt.Errorf("no payments, as the market was interrupted before it had cleared (%w)", ctx.Err())
	case ctx.Err() != nil:
		return fmt.Errorf("no payments, as the market did not clear in time (%w); try a longer --time%s", ctx.Err(), cells)
	case errors.Is(err, errTooWide):
		return fmt.Errorf("no payments, as %w; use --cells each", err)
	case tooLarge && large.OutOfReach():
		return fmt.Errorf("no payments, as they need exact optima: %w; try --cells each", err)
	case tooLarge:
		return fmt.Errorf("no payments, as they need exact optima: %w; try more --memory or --work%s", err, cells)
	}
	return err
}

// Finish has the one evaluator check a market's placement, and returns its plan. least is the result of Bound.
func Finish(in *instance.Instance, a instance.Assignment, s Settlement, least float64) (*model.Plan, error) {
	e := in.Evaluate(a)
	if !e.Feasible() {
		return nil, cmp.Or(in.Fault(), fmt.Errorf("the market's plan breaks a limit: %v", e.Violations))
	}
	if s.Cells == nil {
		least = e.Cost
	}
	plan := solve.Result{Instance: in, Assignment: a, Evaluation: e, Bound: least}.Plan()
	s.AddTo(plan)
	if s.Cells != nil && plan.Bound != nil {
		most, share := in.TotalValue-*plan.Bound, 1.0
		if most > 0 {
			share = min(plan.Welfare/most, 1)
		}
		s.Cells.WelfareBound, s.Cells.GivenUp, s.Cells.Share = &most, new(most-plan.Welfare), &share
	}
	return plan, in.Fault()
}
