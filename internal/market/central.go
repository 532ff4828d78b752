package market

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/model"
)

// economy is the optimum for some tenants.
type economy struct {
	queries   []model.Query
	placement map[string]string
	tenants   []string
	shares    map[string]dcop.Cost // of welfare, by tenant
	running   map[string]bool      // by tenant
	hosting   dcop.Cost
	stats     *model.Stats
}

// runCentrally clears a cell by solving each economy whole. With reuse, it
// solves apart the tenants that cannot meet, and does not solve again without a
// tenant of which nothing runs.
func (c clearer) runCentrally(ctx context.Context, cell *cell) error {
	groups := [][]model.Query{cell.whole.Problem.Queries}
	if !c.options.Market.NoReuse {
		groups = independent(cell.whole)
	}
	mains := make([]*economy, len(groups))
	if err := c.parallel(ctx, len(groups), func(ctx context.Context, c clearer, g int) (err error) {
		mains[g], err = c.solve(ctx, cell, groups[g], nil)
		return err
	}); err != nil {
		return err
	}
	o := &mdpop.Outcome{Placement: map[string]string{}}
	var mainOf []*economy // by account
	var stats *model.Stats
	reused := 0
	for _, main := range mains {
		maps.Copy(o.Placement, main.placement)
		o.Hosting, stats = o.Hosting+main.hosting, AddStats(stats, main.stats)
		for _, tenant := range main.tenants {
			o.Accounts, mainOf = append(o.Accounts, mdpop.Account{Tenant: tenant, Value: main.shares[tenant]}), append(mainOf, main)
			if c.reuses(main, tenant) {
				reused++
			}
		}
	}
	if cell.outcome, cell.stats = o, stats; reused > 0 {
		stats.Reused = float64(reused) / float64(len(o.Accounts))
	}
	return c.parallel(ctx, len(o.Accounts), func(ctx context.Context, c clearer, i int) error {
		return c.charge(ctx, cell, mainOf[i], &o.Accounts[i])
	})
}

// reuses reports whether the main economy serves as the one without a tenant.
func (c clearer) reuses(main *economy, tenant string) bool {
	return !c.options.Market.NoReuse && !main.running[tenant]
}

// roundingUnits is more than rounding moves the terms of one replica.
const roundingUnits = 64

// charge solves the economy without an account's tenant, and sets its payment.
func (c clearer) charge(ctx context.Context, cell *cell, main *economy, account *mdpop.Account) error {
	if c.reuses(main, account.Tenant) {
		return nil
	}
	start := main.placement
	if c.options.Market.NoReuse {
		start = nil
	}
	others := slices.DeleteFunc(slices.Clone(main.queries), func(q model.Query) bool { return q.TenantName() == account.Tenant })
	without, err := c.solve(ctx, cell, others, start)
	if err != nil {
		return err
	}
	for _, other := range without.tenants {
		account.Charge(other, without.shares[other]-main.shares[other])
	}
	// An outside solver minimises the costs before they are rounded, which can
	// leave the sum a few units outside the range that the true optima give.
	sum, scale := account.Payment+main.hosting-without.hosting, main.hosting
	for _, share := range main.shares {
		scale += max(share, -share)
	}
	payment := max(min(sum, account.Value), 0)
	if max(payment-sum, sum-payment) > roundingUnits*dcop.Cost(len(main.placement)+len(without.placement)+1)+scale/1e8 {
		return fmt.Errorf("no payments, as the solver's optima with and without tenant %q contradict each other; try another --solver", account.Tenant)
	}
	account.ForHosting, account.Payment = payment-account.Payment, payment
	return nil
}

// solve returns the optimum for some of a cell's queries. start, if not nil, is a
// feasible placement of those and others.
func (c clearer) solve(ctx context.Context, cell *cell, queries []model.Query, start map[string]string) (*economy, error) {
	e := &economy{queries: queries}
	if len(queries) == 0 {
		return e, nil
	}
	in, err := cell.narrow(queries)
	if err != nil {
		return nil, err
	}
	var a instance.Assignment
	if c.exact != nil {
		a, err = c.prove(ctx, in, start)
		e.stats = sizeOf(in)
	}
	if c.exact == nil || errors.Is(err, errCoarse) {
		a, e.stats, err = c.eliminate(ctx, in)
		if _, large := errors.AsType[*dcop.TooLargeError](err); large && c.exact != nil {
			err = errCoarse
		}
	}
	if err = cmp.Or(in.Fault(), err); err != nil {
		return nil, err
	}
	return e, e.account(in, a, c.scale)
}

// sizeOf returns the figures of an economy that is solved without DPOP.
func sizeOf(in *instance.Instance) *model.Stats {
	stats := &model.Stats{Variables: in.Replicas(), Constraints: len(in.Rules)}
	for _, capacity := range in.Capacity {
		if !math.IsInf(capacity, 1) {
			stats.Constraints++
		}
	}
	for q := range in.Queries {
		if in.Queries[q].HasLatencyLimit() {
			stats.Constraints++
		}
	}
	return stats
}

// A Method proves to a relative tolerance, so one huge bid could hide all the
// others from it. Within these amounts its optimum is true to about 0.001.
const provableCost, provableValue = 1e6, 1e8

var errCoarse = &model.InputError{Cause: fmt.Sprintf(
	"no payments, as the market is too wide for dpop, and its amounts too large for an exact proof by another solver "+
		"(a cost past %.0e, or values past %.0e in all); divide them by a common factor, or try more --cells", provableCost, provableValue)}

// prove runs the exact method to its proof. It returns errCoarse if that would
// not be fine enough for payments.
func (c clearer) prove(ctx context.Context, in *instance.Instance, start map[string]string) (instance.Assignment, error) {
	if in.TotalValue > provableValue {
		return nil, errCoarse
	}
	options := c.options
	options.Time, options.Effort = 0, 0
	runCtx, run := solve.Start(ctx, in, options)
	defer run.Stop()
	a := in.Empty()
	for replica := range a {
		if node, ok := in.NodeIndex(start[in.ReplicaName(int32(replica))]); ok {
			a[replica] = node
		}
	}
	run.Offer(a)
	if err := cmp.Or(c.exact(runCtx, run), ctx.Err()); err != nil {
		return nil, err
	}
	best, cost := run.Best()
	switch {
	case !run.Settled() || best == nil:
		return nil, errors.New("no payments, as the solver stopped without a proof; try another --solver, or --cells N")
	case math.Abs(cost) > provableCost:
		return nil, errCoarse
	}
	return best, nil
}

// eliminate runs DPOP on the whole encoding, in any exact variant.
func (c clearer) eliminate(ctx context.Context, in *instance.Instance) (instance.Assignment, *model.Stats, error) {
	f, err := factor.Encode(ctx, in, factor.Options{Encoding: c.options.Encoding, Memory: c.options.Memory})
	if err != nil {
		return nil, nil, err
	}
	options := dcop.OptionsOf(c.options)
	options.Order.Given = f.Order
	r, err := dcop.Solve(ctx, f.Problem, options)
	if err != nil {
		return nil, nil, err
	}
	return f.Assignment(r.Assignment), new(r.Stats.Report(r.Variant)), nil
}

// account divides the welfare of an assignment among the tenants and the cluster.
func (e *economy) account(in *instance.Instance, a instance.Assignment, scale factor.Scale) error {
	evaluation, magnitude := in.Evaluate(a), dcop.Cost(0)
	units := func(amount float64) dcop.Cost {
		cost, ok := scale.Units(amount)
		if magnitude = magnitude.Plus(max(cost, -cost)); !ok {
			magnitude = dcop.Forbidden
		}
		return cost
	}
	e.placement, e.tenants, e.shares, e.running = in.EvaluatedPlan(a, evaluation).Placement, in.Tenants, map[string]dcop.Cost{}, map[string]bool{}
	for q := range in.Queries {
		query := &in.Queries[q]
		if !a.Runs(query.Replicas) {
			continue
		}
		tenant, share := in.Tenants[query.Tenant], units(query.Value)-units(evaluation.QueryCost[q])
		for op := range query.Operators.All() {
			share += units(in.Operators[op].Value)
		}
		e.shares[tenant], e.running[tenant] = e.shares[tenant]+share, true
	}
	if e.hosting = units(evaluation.Breakdown.Prices) + units(evaluation.Breakdown.Fixed); magnitude == dcop.Forbidden {
		return factor.ErrOverflow
	}
	return nil
}
