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
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/model"
)

// central clears a cell by solving each economy whole. With reuse, it solves apart the tenants that
// cannot meet, and does not solve again without a tenant of which nothing runs.
type central struct {
	cell    *Cell
	options model.Options
	// provers are tried in order. If there are none, DPOP solves each economy.
	provers []prover
}

// economy is the optimum for some tenants.
type economy struct {
	queries   []model.Query
	placement map[string]string
	tenants   []string
	// values gives each tenant that runs something its share of welfare.
	values  map[string]float64
	hosting float64
	// magnitude is the sum of the amounts that went into those.
	magnitude float64
	stats     *model.Stats
	solver    string
}

func (c central) clear(ctx context.Context) (*Outcome, error) {
	groups := [][]model.Query{c.cell.Instance.Problem.Queries}
	if !c.options.Market.NoReuse {
		groups = independent(c.cell.Priced)
	}
	mains := make([]*economy, len(groups))
	if err := c.parallel(ctx, len(groups), func(ctx context.Context, c central, g int) (err error) {
		mains[g], err = c.solve(ctx, groups[g], nil)
		return err
	}); err != nil {
		return nil, err
	}
	o, placement := &Outcome{Accounts: map[string]model.Account{}}, map[string]string{}
	var payers []string
	mainOf := map[string]*economy{}
	for _, main := range mains {
		maps.Copy(placement, main.placement)
		o.Stats = addStats(o.Stats, main.stats)
		o.Solvers = append(o.Solvers, main.solver)
		for _, tenant := range main.tenants {
			o.Accounts[tenant], mainOf[tenant] = model.Account{}, main
			if _, runs := main.values[tenant]; runs || c.options.Market.NoReuse {
				payers = append(payers, tenant)
			}
		}
	}
	o.Stats.Reused = float64(len(o.Accounts)-len(payers)) / float64(len(o.Accounts))
	accounts := make([]model.Account, len(payers))
	err := c.parallel(ctx, len(payers), func(ctx context.Context, c central, i int) (err error) {
		accounts[i], err = c.charge(ctx, mainOf[payers[i]], payers[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, tenant := range payers {
		o.Accounts[tenant] = accounts[i]
	}
	o.Nodes, err = c.cell.Instance.Assignment(&model.Plan{Placement: placement})
	return o, err
}

// parallel calls do for each task with a share of the threads and memory, and stops at the first error.
func (c central) parallel(ctx context.Context, tasks int, do func(ctx context.Context, c central, task int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	workers, share := max(min(c.options.Threads, tasks), 1), c
	share.options.Threads /= workers
	share.options.Memory = max(c.options.Memory/int64(workers), 1)
	needsAll := make([]bool, tasks)
	parallel.For(workers, tasks, func(_, task int) {
		if ctx.Err() != nil {
			return
		}
		err := do(ctx, share, task)
		if large, ok := errors.AsType[*dcop.TooLargeError](err); ok && workers > 1 && large.Work == 0 && large.Memory <= float64(c.options.Memory) {
			needsAll[task] = true
		} else if err != nil {
			cancel(err)
		}
	})
	// What needs more than a share of the memory runs alone.
	for task, again := range needsAll {
		if again && ctx.Err() == nil {
			if err := do(ctx, c, task); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

// charge solves the economy without a tenant, and returns the tenant's account.
func (c central) charge(ctx context.Context, main *economy, tenant string) (model.Account, error) {
	others := slices.DeleteFunc(slices.Clone(main.queries), func(q model.Query) bool { return q.TenantName() == tenant })
	without, err := c.solve(ctx, others, main)
	if err != nil {
		return model.Account{}, err
	}
	magnitude := main.magnitude + without.magnitude
	tidy := tidier(magnitude)
	account, forOthers := model.Account{Value: tidy(main.values[tenant])}, 0.0
	for _, other := range without.tenants {
		if gain := tidy(without.values[other] - main.values[other]); gain != 0 {
			addGain(&account, other, gain)
			forOthers += gain
		}
	}
	// Optima that hold to a tolerance can leave the sum just outside the range that true ones give.
	const tolerance = 1e-8
	sum := forOthers + main.hosting - without.hosting
	account.Payment = max(min(tidy(sum), account.Value), 0)
	if math.Abs(account.Payment-sum) > tolerance*magnitude {
		return account, fmt.Errorf("no payments, as the solver's optima with and without tenant %q contradict each other; try another --solver", tenant)
	}
	account.ForHosting = tidy(account.Payment - forOthers)
	return account, nil
}

// subset compiles some of an instance's queries, with what some rules across queries say of them.
func subset(in *instance.Instance, queries []model.Query, rules []model.Rule) (*instance.Instance, error) {
	part, err := in.Subset(queries, mdpop.RulesAmong(rules, queries))
	if err == nil {
		part.Problem.Source = nil // its lines go by the numbers of the whole
	}
	return part, err
}

// solve returns the optimum for some of the cell's queries. main is nil, or the optimum of those and others.
func (c central) solve(ctx context.Context, queries []model.Query, main *economy) (*economy, error) {
	e := &economy{queries: queries}
	if len(queries) == 0 {
		return e, nil
	}
	in := c.cell.Priced
	if whole := c.cell.Instance; len(queries) < len(whole.Queries) {
		part, err := subset(whole, queries, whole.Problem.Rules)
		if err != nil {
			return nil, err
		}
		in = c.cell.Supply.Apply(part)
	}
	var a instance.Assignment
	err := errCoarse
	if c.provers != nil {
		a, err = c.prove(ctx, in, main, e)
	}
	if errors.Is(err, errCoarse) {
		if a, err = c.eliminate(ctx, in, e); tooLarge(err) && c.provers != nil {
			err = errCoarse
		}
	}
	if err = cmp.Or(in.Fault(), err); err != nil {
		return nil, err
	}
	e.account(in, a)
	return e, nil
}

var errCoarse error = &model.InputError{Cause: "no payments, as the market is too wide for dpop, and its amounts are too far apart, " +
	"or too small, for an exact proof by another solver; use --cells each"}

// leastValue returns the least that a tenant has at stake, among those that state a value.
func leastValue(in *instance.Instance) float64 {
	values, least := make([]float64, len(in.Tenants)), math.Inf(1)
	for i := range in.Operators {
		values[in.Queries[in.Operators[i].Query].Tenant] += in.Operators[i].Value
	}
	for q := range in.Queries {
		values[in.Queries[q].Tenant] += in.Queries[q].Value
	}
	for _, value := range values {
		if value > 0 {
			least = min(least, value)
		}
	}
	return least
}

// tooCoarse reports whether a proof's tolerance, which one huge bid can stretch, could hide a tenant's bid.
func tooCoarse(in *instance.Instance, cost float64) bool {
	// A proof holds to a share of the cost, a smaller one of all values, and a least difference.
	const ofValues, leastDifference = 1e-11, 1e-12
	tolerance, least := max(instance.Tolerance*math.Abs(cost), ofValues*in.TotalValue, leastDifference), leastValue(in)
	// It may be a hundredth of the least value; and above 0.001, a millionth.
	return tolerance > min(least/100, max(least/1e6, 0.001))
}

// marginalEffort is how much more effort a marginal economy may take than the main one. By then the
// market is known to be within reach.
const marginalEffort = 2

// prove runs the provers until one has proved an optimum.
func (c central) prove(ctx context.Context, in *instance.Instance, main, e *economy) (instance.Assignment, error) {
	if tooCoarse(in, 0) {
		return nil, errCoarse
	}
	runCtx, run := solve.Start(ctx, in, model.Options{Threads: c.options.Threads, Seed: c.options.Seed})
	defer run.Stop()
	start, provers := in.Empty(), c.provers
	effort := cmp.Or(c.options.Effort, max(proofEffort, int(c.options.Time.Milliseconds())/len(provers)))
	if main != nil {
		for replica := range start {
			if node, ok := in.NodeIndex(main.placement[in.ReplicaName(int32(replica))]); ok && !c.options.Market.NoReuse {
				start[replica] = node
			}
		}
		// The one that proved the main economy goes first.
		first := max(slices.IndexFunc(provers, func(p prover) bool { return p.name == main.solver }), 0)
		provers, effort = slices.Concat(provers[first:], provers[:first]), effort*marginalEffort
	}
	run.Offer(start)
	for _, p := range provers {
		if err := cmp.Or(p.prove(runCtx, run, effort), ctx.Err()); err != nil {
			return nil, err
		}
		if best, cost := run.Best(); run.Settled() && tooCoarse(in, cost) {
			return nil, errCoarse
		} else if run.Settled() {
			e.solver, e.stats = p.name, sizeOf(in)
			return best, nil
		}
	}
	return nil, errTooWide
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

// eliminate runs DPOP on the whole encoding, in any exact variant.
func (c central) eliminate(ctx context.Context, in *instance.Instance, e *economy) (instance.Assignment, error) {
	if err := mdpop.Support.Refuse("a market by DPOP", in); err != nil {
		return nil, err
	}
	f, err := factor.Encode(ctx, in, factor.Options{Encoding: c.options.Encoding, Memory: c.options.Memory})
	if err != nil {
		return nil, err
	}
	if err := f.Rounding.Check(leastValue(in)); err != nil {
		return nil, err
	}
	options := dcop.OptionsOf(c.options)
	options.Order.Given = f.Order
	r, err := dcop.Solve(ctx, f.Problem, options)
	if err != nil {
		return nil, err
	}
	e.solver, e.stats = "dpop", new(r.Stats.Report(r.Variant))
	return f.Assignment(r.Assignment), nil
}

// account divides the welfare of an assignment among the tenants and the cluster.
func (e *economy) account(in *instance.Instance, a instance.Assignment) {
	evaluation := in.Evaluate(a)
	e.placement, e.tenants, e.values = in.EvaluatedPlan(a, evaluation).Placement, in.Tenants, map[string]float64{}
	e.hosting = evaluation.Breakdown.Prices + evaluation.Breakdown.Fixed
	e.magnitude = e.hosting - evaluation.Breakdown.Utilities
	for q := range in.Queries {
		query := &in.Queries[q]
		if a.Runs(query.Replicas) {
			worth := query.Value
			for op := range query.Operators.All() {
				worth += in.Operators[op].Value
			}
			e.values[in.Tenants[query.Tenant]] += worth - evaluation.QueryCost[q]
			e.magnitude += worth + math.Abs(evaluation.QueryCost[q])
		}
	}
}
