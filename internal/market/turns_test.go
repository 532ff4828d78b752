package market

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func each(seed int) model.Options {
	return model.Options{Seed: uint64(seed), Effort: 20, Market: model.MarketOptions{Cells: model.EachTenant}}
}

func parse(t *testing.T, text string) *instance.Instance {
	t.Helper()
	p, err := format.Parse("market.yaml", []byte(text))
	return compile(t, p, err)
}

// contested has tenants for too few places, with sharing and rent, so that prices are learned.
func contested(seed, tenants int) testkit.Case {
	r := rand.New(rand.NewPCG(uint64(seed), 2))
	amount := func(n int) model.Quantity { return model.Quantity(r.IntN(4*n)) / 4 }
	p := &model.Problem{}
	for i := range 2 {
		p.Nodes = append(p.Nodes, model.Node{
			Name: fmt.Sprint("n", i), FixedCost: amount(3), Price: map[string]model.Quantity{"cpu": amount(1)},
			Capacity: map[string]model.Quantity{"cpu": model.Quantity(tenants/2 - r.IntN(2))},
		})
	}
	for i := range tenants {
		op := model.Operator{Name: "o", Share: []string{"", "", "k"}[r.IntN(3)], Demand: map[string]model.Figure{"cpu": {Value: model.Quantity(1 + r.IntN(2))}}}
		p.Queries = append(p.Queries, model.Query{Name: fmt.Sprint("t", i), Value: new(2 + amount(20)), Operators: []model.Operator{op}})
	}
	return testkit.Case{Problem: p}
}

func TestCellsOfOneTenantRunNoDeficit(t *testing.T) {
	priced := 0
	for seed := range testkit.Count(100) {
		for _, c := range []testkit.Case{smallMarket(t, seed), contested(seed, 7)} {
			in, options := c.Instance(t), each(seed)
			options.Market.Redistribute = seed%2 == 0
			plan := mustClear(t, in, options, "")
			best, _ := bruteForce(in)
			if err := checkBooks(plan); err != nil || *plan.Surplus < 0 || plan.Cells.Count != len(in.Tenants) || *plan.Cells.WelfareBound < best-slack {
				t.Fatalf("seed %d: %v, with the surplus %v and %+v; the best welfare is %v\n%v", seed, err, *plan.Surplus, plan.Cells, best, c)
			}
			if most := in.TotalValue - boundByPools(t.Context(), in); most < best-slack {
				t.Fatalf("seed %d: the bound by pools is %v, and the best welfare %v\n%v", seed, most, best, c)
			}
			priced += len(plan.Cells.Prices)
		}
	}
	if priced == 0 {
		t.Error("no price was ever learned")
	}
}

func TestEachTenantPaysTheRentThatItAdds(t *testing.T) {
	in := parse(t, `
nodes: [{name: a, capacity: {cpu: 16}, fixed_cost: 18}, {name: b, capacity: {cpu: 16}, fixed_cost: 18}]
queries:
  - {name: t1, value: 50, operators: [{name: o, demand: {cpu: 6}}]}
  - {name: t2, value: 50, operators: [{name: o, demand: {cpu: 6}}]}
  - {name: t3, value: 50, operators: [{name: o, demand: {cpu: 6}}]}
  - {name: t4, value: 50, operators: [{name: o, demand: {cpu: 6}}]}`)
	if whole := mustClear(t, in, model.Options{}, ""); *whole.Surplus != -36 {
		t.Errorf("the whole market's surplus is %v", *whole.Surplus)
	}
	plan := mustClear(t, in, each(0), "")
	for name, a := range plan.Tenants {
		if want := float64(18 * (a.Cell % 2)); a.Payment != want || *plan.Surplus != 0 || plan.Welfare != 164 {
			t.Errorf("%s has %+v, want a payment of %v; the surplus is %v", name, a, want, *plan.Surplus)
		}
	}
}

func TestLaterCellsShareOperatorsAndKeepRulesAndBandwidths(t *testing.T) {
	for text, welfare := range map[string]float64{`
nodes: [{name: n, capacity: {cpu: 1}, price: {cpu: 3}}]
queries:
  - {name: a, value: 5, operators: [{name: o, share: k, demand: {cpu: 1}}]}
  - {name: b, value: 5, operators: [{name: o, share: k, demand: {cpu: 1}}]}`: 7, `
nodes: [{name: n}, {name: m}]
rules: [{apart: [a/o, b/o, c/o]}]
queries:
  - {name: a, value: 5, operators: [{name: o}]}
  - {name: b, value: 5, operators: [{name: o}]}
  - {name: c, value: 5, operators: [{name: o}]}`: 10, `
nodes: [{name: n}, {name: m}]
rules: [{together: [a/o, b/o]}]
queries:
  - {name: a, value: 5, operators: [{name: o, cost: {n: 0, m: 1}}]}
  - {name: b, value: 5, operators: [{name: o, cost: {n: 1, m: 0}}]}`: 9, `
nodes: [{name: n}, {name: m}]
network: {links: [{between: [n, m], cost: 0, bandwidth: 3}]}
queries:
  - {name: a, value: 5, operators: [{name: x, pin: n}, {name: y, pin: m}], streams: [{from: x, to: y, rate: 2}]}
  - {name: b, value: 5, operators: [{name: x, pin: n}, {name: y, pin: m}], streams: [{from: x, to: y, rate: 2}]}`: 5,
	} {
		for _, cells := range []int{2, model.EachTenant} {
			options := each(cells)
			options.Market.Cells = cells
			if plan := mustClear(t, parse(t, text), options, ""); plan.Welfare != welfare {
				t.Errorf("%d cells: the welfare is %v, want %v in %s", cells, plan.Welfare, welfare, text)
			}
		}
	}
}

func TestANewOrderMovesNobodyForNothing(t *testing.T) {
	c := contested(1, 30)
	c.Problem.Network = &model.Network{} // so each node is a pool, with prices of its own
	for i := range c.Problem.Nodes {
		c.Problem.Nodes[i].FixedCost, c.Problem.Nodes[i].Price = 0, nil
	}
	for i := range c.Problem.Queries {
		c.Problem.Queries[i].Operators[0].Share = ""
	}
	for seed := range 20 {
		plan := mustClear(t, c.Instance(t), each(seed), "")
		if len(plan.Moves) > 0 {
			t.Errorf("order %d moves %v", seed, plan.Moves)
		}
		c.From = plan
	}
}

func TestHigherBiddersPriceOutATenantThatHoldsRoom(t *testing.T) {
	c := testkit.Case{Problem: parse(t, `
nodes: [{name: gpu, capacity: {operators: 1}}]
queries:
  - {name: old, value: 1, operators: [{name: o}]}
  - {name: a, value: 900, operators: [{name: o}]}
  - {name: b, value: 800, operators: [{name: o}]}
  - {name: c, value: 700, operators: [{name: o}]}`).Problem, From: &model.Plan{Placement: map[string]string{"old/o": "gpu"}}}
	for seed := range 20 {
		c.From = mustClear(t, c.Instance(t), each(seed), "")
	}
	if c.From.Welfare < 700 {
		t.Errorf("after twenty orders the plan is %v", c.From.Placement)
	}
}

func TestNoBidStopsAnothersResult(t *testing.T) {
	c := contested(3, 12)
	for i := range c.Problem.Nodes {
		c.Problem.Nodes[i].Capacity["cpu"] = 1000
	}
	c.Problem.Queries[0].Value = new(model.Quantity(1e15))
	c.Problem.Queries[0].Operators[0] = model.Operator{Name: "o", Demand: map[string]model.Figure{"cpu": {Value: 900}}}
	c.Problem.Queries[1].Value = new(model.Quantity(1e-12))
	for i := 2; i < len(c.Problem.Queries); i++ {
		*c.Problem.Queries[i].Value += 20
	}
	for seed := range 10 {
		if plan := mustClear(t, c.Instance(t), each(seed), ""); len(slices.DeleteFunc(plan.Rejected, func(q string) bool { return q == "t1" })) > 0 {
			t.Errorf("order %d rejects %v at the prices %v", seed, plan.Rejected, plan.Cells.Prices)
		}
	}
}

func TestLearnedPricesKeepMostOfTheWelfare(t *testing.T) {
	for file, least := range map[string]float64{"edge/pipelines-300.json": 0.94, "clusters/tenants-200.json": 0.97} {
		p, err := format.Load(nil, testenv.Data(t, file))
		options := each(0)
		options.Effort = 0
		plan := mustClear(t, compile(t, p, err), options, "")
		if cells := plan.Cells; *cells.Share < least || cells.Regret > plan.Welfare/1000 || len(cells.Prices) == 0 {
			t.Errorf("%s: %v of the bound, with the regret %v", file, *cells.Share, cells.Regret)
		}
	}
}

func TestTheDefaultTakesAMethodThatSuits(t *testing.T) {
	for file, welfare := range map[string]float64{"market-5x5.json": 966.8, "market-10x10.json": 1680} {
		p, err := format.Load(nil, "testdata/"+file)
		plan := mustClear(t, compile(t, p, err), model.Options{Threads: 2}, "")
		if err := checkBooks(plan); err != nil || plan.Solver == "dpop" || plan.Status != model.Optimal || !testkit.Close(plan.Welfare, welfare) {
			t.Errorf("%s: %+v, %v", file, plan, err)
		}
	}
	crowded := parse(t, "nodes: [{name: n, count: 1000, capacity: {cpu: 8}}]\nqueries: [{name: q, value: 1, operators: [{name: o, parallelism: 9000, demand: {cpu: 1}}]}]")
	if _, err := Clear(t.Context(), crowded, model.Options{}); !errors.Is(err, errTooWide) {
		t.Errorf("a crowded market gave %v", err)
	}
	// Neither DPOP nor so little effort clears this one, and no bid may choose cells.
	p, _, err := generate.Edge(generate.EdgeOptions{Queries: 40, Valued: 1, Load: 0.8})
	plan, err := Clear(t.Context(), compile(t, p, err), model.Options{Effort: 1})
	if plan != nil || !errors.Is(err, errTooWide) || !strings.HasSuffix(err.Error(), "; use --cells each") {
		t.Errorf("got %v, %v", plan, err)
	}
}

func TestAMarketHonoursOrNamesEachFeature(t *testing.T) {
	cleared, refused := 0, map[string]bool{}
	for seed := range testkit.Count(60) {
		c := testkit.Extended(seed, testkit.Shape{Nodes: 3, Queries: 3, Replicas: 6, Parallelism: 2, Valued: true})
		c.MaxMoves, c.Problem.Rules = nil, nil
		in := c.Instance(t)
		plan, err := Clear(t.Context(), in, model.Options{Threads: 1})
		if name, found := cutRefusal(err); found {
			for feature := range strings.SplitSeq(name, "; ") {
				refused[feature] = true
			}
			continue
		} else if err != nil {
			t.Fatalf("seed %d: %v\n%v", seed, err, c)
		}
		welfare, gains := bruteForce(in)
		if err := checkGains(plan, welfare, gains); err != nil {
			t.Fatalf("seed %d: %v\n%v", seed, err, c)
		}
		if inTurn := mustClear(t, in, each(seed), ""); checkBooks(inTurn) != nil || *inTurn.Surplus < 0 || inTurn.Welfare > welfare+slack {
			t.Fatalf("seed %d: in turn, %+v\n%v", seed, inTurn, c)
		}
		if in.Features().Has(instance.Terms) {
			cleared++
		}
	}
	if cleared == 0 || !refused["weights"] {
		t.Errorf("%d markets with terms cleared, and %v were refused", cleared, slices.Sorted(maps.Keys(refused)))
	}
}

func TestTheHighestBidWinsAtAnyScale(t *testing.T) {
	for _, unit := range []float64{1e-20, 1e-6, 1, 1e13} {
		in := parse(t, fmt.Sprintf(`
nodes: [{name: gpu, capacity: {operators: 1}}]
queries:
  - {name: low, value: %g, operators: [{name: o}]}
  - {name: high, value: %g, operators: [{name: o}]}
  - {name: mid, value: %g, operators: [{name: o}]}`, 0.6*unit, 1.4*unit, 0.9*unit))
		for _, solver := range []string{"", "dpop", "exact"} {
			if plan := mustClear(t, in, model.Options{}, solver); math.Abs(plan.Tenants["high"].Payment/unit-0.9) > 1e-9 || len(plan.Placement) != 1 {
				t.Errorf("in units of %v, by %q: %+v", unit, solver, plan)
			}
		}
		if plan := mustClear(t, in, each(0), ""); len(plan.Placement) != 1 {
			t.Errorf("in units of %v, in turn: %+v", unit, plan)
		}
	}
}
