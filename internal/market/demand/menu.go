package demand

import (
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/supply"
	"github.com/berth-placement/berth/internal/solve"
	heuristic "github.com/berth-placement/berth/internal/solve/search"
	"github.com/berth-placement/berth/model"
)

// Menu is a query's bid as the market learns from it: some plans, of which it would take one.
type Menu []Bundle

// Bundle is one plan for a query.
type Bundle struct {
	// Welfare is its value, less all costs but the learned prices.
	Welfare float64 `json:"welfare"`
	Loads   []Load  `json:"loads"`
}

// Load is an amount of one resource of one node.
type Load struct {
	// Index is as in Instance.Capacity.
	Index  int     `json:"index"`
	Amount float64 `json:"amount"`
}

const (
	// MaxMenus is the most queries of one tenant that have a menu.
	MaxMenus = 64
	// MaxBundles is the most bundles in a menu.
	MaxBundles = 10
	// surchargeGrowth makes the first surcharge an eighth of the welfare. Smaller ones find plans that
	// differ too little to show where demand goes when a pool is dear.
	surchargeGrowth = 1.35
	// bundleWork is the search's work for one bundle: a millisecond at most.
	bundleWork = 100_000
)

// Menus returns a menu for each of a tenant's queries, or nil if the supply asks for none. in has those
// queries, and the supply has not been applied to it.
func Menus(ctx context.Context, in *instance.Instance, queries []model.Query, s *supply.Supply) (menus []Menu, err error) {
	// A menu may want room that is held for others. That raises its price, until they give it up.
	if s.Held != nil {
		s = new(*s)
		s.Taken = slices.Clone(s.Taken)
		for i, held := range s.Held {
			s.Taken[i] -= held
		}
	}
	for q := 0; s.Pool != nil && q < min(len(queries), MaxMenus); q++ {
		query, err := in.Subset(queries[q:q+1], nil)
		if err != nil {
			return nil, err
		}
		menus = append(menus, menuOf(ctx, s.Apply(query), s))
	}
	return menus, ctx.Err()
}

// menuOf traces a query's demand curve. It starts with its best plans at no learned price and at
// the present ones. Then it raises, by ever more, the price of the pools that the last plan uses.
func menuOf(ctx context.Context, in *instance.Instance, s *supply.Supply) (menu Menu) {
	nodes, resources := len(in.Nodes), len(in.Resources)
	priced := len(s.Price) / nodes // a supply may add a resource of its own
	free := *in
	free.Price = slices.Clone(in.Price)
	for i, price := range s.Price {
		free.Price[i/priced*resources+i%priced] -= price
	}
	// add puts a plan on the menu, unless it is there or not worth having.
	add := func(a instance.Assignment) (e *instance.Evaluation) {
		e = free.Evaluate(a)
		bundle := Bundle{Welfare: in.TotalValue - e.Cost}
		for i, amount := range e.Load {
			if amount > 0 && !math.IsInf(in.Capacity[i], 1) {
				bundle.Loads = append(bundle.Loads, Load{i/resources*priced + i%resources, amount})
			}
		}
		if bundle.Welfare > 0 && !slices.ContainsFunc(menu, func(b Bundle) bool { return slices.Equal(b.Loads, bundle.Loads) }) {
			menu = append(menu, bundle)
		}
		return e
	}
	first := quickPlan(ctx, &free, in.TotalValue)
	if first == nil {
		return nil
	}
	welfare := in.TotalValue - add(first).Cost
	raised := *in
	raised.Price = slices.Clone(in.Price)
	for step := 1; step < MaxBundles; step++ {
		a := quickPlan(ctx, &raised, math.Inf(1))
		if a == nil {
			break
		}
		load := add(a).Load
		// The plan's surcharge is a share of the query's welfare that grows, step by step, to the whole.
		surcharge := welfare * math.Pow(surchargeGrowth, float64(step+2-MaxBundles))
		total, used := make([]float64, resources), map[int32]bool{}
		for i, amount := range load {
			if amount > 0 && !math.IsInf(in.Capacity[i], 1) {
				total[i%resources] += amount
				used[s.Pool[i/resources]] = true
			}
		}
		for node, pool := range s.Pool {
			for r := 0; used[pool] && r < resources; r++ {
				if total[r] > 0 {
					raised.Price[node*resources+r] += surcharge / total[r] / float64(priced)
				}
			}
		}
	}
	return menu
}

// quickPlan returns a good plan that runs an instance's one query, or nil.
func quickPlan(ctx context.Context, in *instance.Instance, cutoff float64) instance.Assignment {
	if in.Replicas() <= maxSearched {
		a, _ := bestPlan(in, nil, cutoff, bundleWork)
		return a
	}
	ctx, run := solve.Start(ctx, in, model.Options{Effort: 1, Threads: 1})
	defer run.Stop()
	if heuristic.Solve(ctx, run) != nil {
		return nil // a menu only informs prices
	}
	if a, _ := run.Best(); a != nil && a.Runs(in.Queries[0].Replicas) {
		return a
	}
	return nil
}
