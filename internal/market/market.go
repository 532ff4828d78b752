// Package market clears a VCG market: it finds the plan of greatest welfare, and
// charges each tenant what its presence costs the others and the cluster.
//
// By default the agents of package mdpop do the work, in this process. A market
// too wide for them is solved centrally, economy by economy, or split into cells.
// Every route is exact over a set of plans that no bid changes; when none can
// finish there are no payments.
package market

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/model"
)

// Methods are the solvers that a market calls.
type Methods struct {
	// Exact solves each economy centrally, to a proof. If nil, DPOP does.
	Exact solve.Method
	// Name is Exact's, for the plan.
	Name string
	// AgentsFirst leaves to Exact only the cells that are not easy for DPOP.
	AgentsFirst bool
	// Bound bounds the welfare of a market that is split into cells.
	Bound solve.Method
}

// Clear returns the plan with its settlement. It returns an error, and no plan,
// if ctx or options.Time ends before every economy is solved.
func Clear(ctx context.Context, in *instance.Instance, options model.Options, methods Methods) (*model.Plan, error) {
	if err := cmp.Or(checkExact(options), mdpop.Admit(in)); err != nil {
		return nil, err
	}
	options.Progress = nil
	options.Variant, options.Memory = cmp.Or(options.Variant, model.AutoDPOP), cmp.Or(options.Memory, dcop.DefaultMemory)
	ctx, run := solve.Start(ctx, in, options)
	defer run.Stop()
	cells, err := split(in, options.Market.Cells)
	if err != nil {
		return nil, err
	}
	c := clearer{options: run.Options, exact: methods.Exact, agentsFirst: methods.AgentsFirst}
	c.scale = factor.Millionths
	if in.TotalValue > 0 {
		c.scale = max(c.scale, factor.ScaleFor(in.TotalValue, 1e12))
	}
	for {
		err = c.parallel(ctx, len(cells), func(ctx context.Context, c clearer, i int) error { return c.clearCell(ctx, cells[i]) })
		if !errors.Is(err, factor.ErrOverflow) || c.scale <= factor.Millionths {
			break
		}
		c.scale = max(c.scale/1000, factor.Millionths)
	}
	if err != nil {
		return nil, c.advise(ctx, err)
	}
	if err := adopt(run, cells); err != nil {
		return nil, err
	}
	if _, cost := run.Best(); len(cells) <= 1 {
		run.Raise(cost)
	} else if err := bound(ctx, run, methods.Bound); err != nil {
		return nil, err
	}
	plan := run.Plan()
	plan.Solver = solverName(cells, methods)
	settle(plan, in, cells, options.Market.Redistribute, c.scale)
	return plan, in.Fault()
}

// checkExact refuses options that would let a solver stop short of the optimum.
func checkExact(options model.Options) error {
	switch {
	case options.Variant == model.ApproximateDPOP:
		return &model.InputError{Cause: "a-dpop is not exact, and payments from it would not be truthful; try --variant mb-dpop, --solver exact, --solver highs or --cells N"}
	case options.Gap != 0:
		return &model.InputError{Cause: "payments need exact optima, so a market takes no gap"}
	}
	return nil
}

// clearer clears the market of one cell.
type clearer struct {
	options     model.Options
	exact       solve.Method
	agentsFirst bool
	scale       factor.Scale
}

// parallel calls do for each task with a share of the clearer's threads and
// memory, and stops at the first error.
func (c clearer) parallel(ctx context.Context, tasks int, do func(ctx context.Context, c clearer, task int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	workers, share := max(min(c.options.Threads, tasks), 1), c
	share.options.Threads /= workers
	share.options.Memory = max(c.options.Memory/int64(workers), 1)
	crowded := make([]bool, tasks)
	parallel.For(workers, tasks, func(_, task int) {
		if ctx.Err() != nil {
			return
		}
		err := do(ctx, share, task)
		if large, ok := errors.AsType[*dcop.TooLargeError](err); ok && workers > 1 && large.Work == 0 && large.Memory <= float64(c.options.Memory) {
			crowded[task] = true
		} else if err != nil {
			cancel(err)
		}
	})
	// What needs more than a share of the memory runs alone.
	for task, again := range crowded {
		if again && ctx.Err() == nil {
			if err := do(ctx, c, task); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

// easyWork is the most cells of joins, in one economy, for which DPOP is tried
// before another exact method.
const easyWork = 1e7

// clearCell takes the first route that fits. Every route gives the same gains, so
// a bid wins nothing by causing a change of route.
func (c clearer) clearCell(ctx context.Context, cell *cell) error {
	if c.exact != nil && !c.agentsFirst || c.exact == nil && c.options.Variant == model.BoundedDPOP {
		return c.runCentrally(ctx, cell)
	}
	if c.agentsFirst {
		c.options.Work = easyWork
	}
	err := c.runAgents(ctx, cell)
	large, ok := errors.AsType[*dcop.TooLargeError](err)
	if ok && (c.agentsFirst || c.options.Variant == model.AutoDPOP && large.Memory < factor.Hopeless) {
		return c.runCentrally(ctx, cell)
	}
	return err
}

// solverName lists the solvers that ran.
func solverName(cells []*cell, methods Methods) string {
	byDPOP := func(c *cell) bool { return c.stats != nil && c.stats.Variant != "" }
	switch {
	case methods.Exact == nil:
		return "dpop"
	case !slices.ContainsFunc(cells, byDPOP):
		return methods.Name
	case slices.ContainsFunc(cells, func(c *cell) bool { return !byDPOP(c) }):
		return "dpop," + methods.Name
	}
	return "dpop"
}

// runAgents clears a cell with an agent for each tenant and node.
func (c clearer) runAgents(ctx context.Context, cell *cell) error {
	bids, err := mdpop.Bids(ctx, cell.whole, factor.Options{Memory: c.options.Memory, Scale: c.scale})
	if err != nil {
		return err
	}
	announcement := mdpop.Announcement{
		Cluster: cell.cluster, Scale: c.scale, Encoding: c.options.Encoding, Sparse: c.options.Variant == model.HardDPOP,
		NoReuse: c.options.Market.NoReuse, Memory: c.options.Memory, Work: c.options.Work,
	}
	for _, bid := range bids {
		announcement.Declarations = append(announcement.Declarations, bid.Declaration)
	}
	layout, err := mdpop.NewLayout(ctx, announcement)
	if err != nil {
		return err
	}
	outcome, work, err := mdpop.Run(ctx, layout, bids, c.options.Threads)
	if err != nil {
		return err
	}
	cell.outcome, cell.stats = outcome, layout.Stats(work)
	return nil
}

// advise adds to an error what might be tried instead.
func (c clearer) advise(ctx context.Context, err error) error {
	cells := "--cells N"
	if c.options.Market.Cells > 1 {
		cells = "more --cells"
	}
	if large, ok := errors.AsType[*dcop.TooLargeError](err); ok && large.OutOfReach() {
		return fmt.Errorf("no payments, as they need exact optima: %w; try --solver highs, --solver exact or %s", err, cells)
	} else if ok {
		return fmt.Errorf("no payments, as they need exact optima: %w; try --solver highs, --solver exact, %s, or more --memory or --work", err, cells)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return fmt.Errorf("no payments, as the market was interrupted before every economy was solved (%w); another --solver, or %s, may be faster", ctx.Err(), cells)
	}
	if ctx.Err() != nil {
		return fmt.Errorf("no payments, as not every economy was solved exactly in time (%w); try a longer --time, another --solver, or %s", ctx.Err(), cells)
	}
	return err
}

// adopt has the one evaluator check the cells' placements, taken together.
func adopt(run *solve.Run, cells []*cell) error {
	placement := map[string]string{}
	for _, cell := range cells {
		maps.Copy(placement, cell.outcome.Placement)
	}
	a, err := run.Instance.Assignment(&model.Plan{Placement: placement})
	if err == nil && !run.Offer(a) {
		return fmt.Errorf("the market's plan breaks a limit: %v", run.Plan().Causes)
	}
	return err
}

// bound raises the run's bound by a solve of the whole market, whose plan is not used.
func bound(ctx context.Context, run *solve.Run, method solve.Method) error {
	options := run.Options
	options.Time = 0
	ctx, free := solve.Start(ctx, run.Instance, options)
	defer free.Stop()
	best, _ := run.Best()
	free.Offer(best)
	if err := method(ctx, free); err != nil {
		return err
	}
	run.Raise(free.Bound())
	return nil
}
