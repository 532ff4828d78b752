package market

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// slack covers the rounding of each term to 10^-6.
const slack = 1e-4

// cutRefusal returns the features that an error refuses by name.
func cutRefusal(err error) (names string, found bool) {
	_, names, found = strings.Cut(fmt.Sprint(err), "does not support: ")
	return names, found
}

func mustClear(t *testing.T, in *instance.Instance, options model.Options, solver string) *model.Plan {
	t.Helper()
	options.Threads, options.Solver = max(options.Threads, 1), solver
	plan, err := Clear(t.Context(), in, options)
	if err != nil {
		t.Fatalf("%+v: %v\n%v", options, err, testkit.Case{Problem: in.Problem})
	}
	return plan
}

// smallMarket uses the whole model. Every other one is crowded, with a choice of
// share keys, so that tenants have to pay.
func smallMarket(t *testing.T, seed int) testkit.Case {
	c := testkit.Random(seed, testkit.Shape{Nodes: 3, Queries: 6, Replicas: 7, Parallelism: 2, Valued: true})
	if c.MaxMoves = nil; mdpop.Admit(c.Instance(t)) != nil {
		c.Problem.Rules = nil
	}
	for i := range c.Problem.Nodes {
		if seed%2 == 0 {
			c.Problem.Nodes[i].Capacity[model.OperatorsResource] = model.Quantity(1 + (seed/2+i)%4/3)
		}
	}
	return c
}

// bruteForce returns the best welfare, and by how much each tenant raises it.
func bruteForce(in *instance.Instance) (welfare float64, gains map[string]float64) {
	without := make([]float64, len(in.Tenants))
	for a := range testkit.Assignments(in) {
		e := in.Evaluate(a)
		if !e.Feasible() {
			continue
		}
		running := make([]bool, len(in.Tenants))
		for _, q := range in.Queries {
			running[q.Tenant] = running[q.Tenant] || a.Runs(q.Replicas)
		}
		welfare = max(welfare, in.TotalValue-e.Cost)
		for t := range without {
			if !running[t] {
				without[t] = max(without[t], in.TotalValue-e.Cost)
			}
		}
	}
	gains = map[string]float64{}
	for t, name := range in.Tenants {
		gains[name] = welfare - without[t]
	}
	return welfare, gains
}

// checkBooks returns what is wrong with a plan's accounts, taken alone.
func checkBooks(plan *model.Plan) error {
	welfare, surplus := -*plan.Hosting, -*plan.Hosting
	for name, a := range plan.Tenants {
		parts := a.ForHosting
		for _, gain := range a.ForOthers {
			parts += gain
		}
		if a.Payment < 0 || a.Payment > a.Value || a.Rebate < 0 || math.Abs(parts-a.Payment) > slack {
			return fmt.Errorf("tenant %s has the account %+v", name, a)
		}
		welfare, surplus = welfare+a.Value, surplus+a.Payment-a.Rebate
	}
	if math.Abs(welfare-plan.Welfare) > slack || math.Abs(surplus-*plan.Surplus) > slack {
		return fmt.Errorf("the accounts give welfare %v and surplus %v, not %v and %v", welfare, surplus, plan.Welfare, *plan.Surplus)
	}
	return nil
}

func checkGains(plan *model.Plan, welfare float64, gains map[string]float64) error {
	if plan.Status != model.Optimal || math.Abs(plan.Welfare-welfare) > slack || len(plan.Tenants) != len(gains) {
		return fmt.Errorf("%s with welfare %v for %d tenants, want %v for %d", plan.Status, plan.Welfare, len(plan.Tenants), welfare, len(gains))
	}
	for name, gain := range gains {
		if a := plan.Tenants[name]; math.Abs(a.Value-a.Payment-gain) > slack {
			return fmt.Errorf("tenant %s has %+v, want a gain of %v", name, a, gain)
		}
	}
	return checkBooks(plan)
}

func TestEveryRouteGivesTheGainsOfBruteForce(t *testing.T) {
	paying := 0
	for seed := range testkit.Count(30) {
		c := smallMarket(t, seed)
		in := c.Instance(t)
		welfare, gains := bruteForce(in)
		for _, noReuse := range []bool{false, true} {
			options := model.Options{Market: model.MarketOptions{NoReuse: noReuse}}
			plans := map[string]*model.Plan{"exact": mustClear(t, in, options, "exact")}
			for _, options.Variant = range []model.Variant{model.AutoDPOP, model.PlainDPOP, model.HardDPOP, model.BoundedDPOP, model.OpenDPOP} {
				for _, options.Encoding = range []model.Encoding{model.CliqueEncoding, model.HelpersEncoding, model.CountersEncoding} {
					plans[fmt.Sprint(options.Variant, " by ", options.Encoding)] = mustClear(t, in, options, "")
				}
			}
			for route, plan := range plans {
				if err := checkGains(plan, welfare, gains); err != nil {
					t.Fatalf("seed %d, %s, no reuse %v: %v\n%v", seed, route, noReuse, err, c)
				}
			}
			if *plans["exact"].Surplus+*plans["exact"].Hosting > 0 {
				paying++
			}
		}
	}
	if paying == 0 {
		t.Error("nobody paid anything")
	}
}

func compile(t *testing.T, p *model.Problem, err error) *instance.Instance {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	return testkit.Case{Problem: p}.Instance(t)
}

func reference(t *testing.T, tenants int) (in *instance.Instance, welfare float64, gains map[string]float64) {
	path := testenv.Data(t, fmt.Sprintf("market/tenants-%d.json", tenants))
	var want struct {
		Welfare float64
		Gain    map[string]float64
	}
	data, err := os.ReadFile(strings.TrimSuffix(path, "json") + "expected.json")
	if err = errors.Join(err, json.Unmarshal(data, &want)); err != nil {
		t.Fatal(err)
	}
	p, err := format.Load(nil, path)
	return compile(t, p, err), want.Welfare, want.Gain
}

func TestReferenceMarkets(t *testing.T) {
	for _, tenants := range []int{20, 60, 120, 400} {
		in, welfare, gains := reference(t, tenants)
		plan := mustClear(t, in, model.Options{Threads: 2}, "")
		if err := checkGains(plan, welfare, gains); err != nil || plan.Stats.LargestMessage >= 200_000 {
			t.Errorf("%d tenants: %v, with %+v", tenants, err, plan.Stats)
		}
	}
}

func TestHighsGivesTheSameGains(t *testing.T) {
	testenv.Program(t, "highs")
	in, welfare, gains := reference(t, 20)
	if err := checkGains(mustClear(t, in, model.Options{Threads: 2}, "highs"), welfare, gains); err != nil {
		t.Error(err)
	}
}

func TestLittleMemoryGivesTheSameGainsOrNone(t *testing.T) {
	p, err := generate.Communities(20, 1)
	in := compile(t, p, err)
	want := mustClear(t, in, model.Options{}, "")
	gains := map[string]float64{}
	for name, a := range want.Tenants {
		gains[name] = a.Value - a.Payment
	}
	options := model.Options{Memory: int64(want.Stats.TotalSize * 6), Threads: 2}
	if err := checkGains(mustClear(t, in, options, ""), want.Welfare, gains); err != nil {
		t.Error(err)
	}
	options.Variant = model.PlainDPOP
	plan, err := Clear(t.Context(), in, options)
	if _, large := errors.AsType[*dcop.TooLargeError](err); !large || plan != nil {
		t.Errorf("plain DPOP gave %v, %v", plan, err)
	}
}

func TestThreadsChangeNothing(t *testing.T) {
	p, err := generate.Communities(100, 2)
	in := compile(t, p, err)
	for _, cells := range []int{1, 3, model.EachTenant} {
		market := model.MarketOptions{Cells: cells}
		one, four := mustClear(t, in, model.Options{Effort: 20, Market: market}, ""), mustClear(t, in, model.Options{Effort: 20, Market: market, Threads: 4}, "")
		if one.Seconds = four.Seconds; !reflect.DeepEqual(one, four) {
			t.Errorf("%d cells: the plans differ", cells)
		}
	}
}

func TestNoPaymentsWithoutAProof(t *testing.T) {
	p, err := generate.Communities(10, 1)
	in := compile(t, p, err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, options := range []model.Options{{}, {Solver: "exact"}, each(0)} {
		if plan, err := Clear(ended, in, options); plan != nil || !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "interrupted") {
			t.Errorf("after ctx ended: %v, %v", plan, err)
		}
	}
	nothing := prover{"idle", func(context.Context, *solve.Run, int) error { return nil }}
	if outcome, err := (central{&Cell{Instance: in, Priced: in}, model.Options{}, []prover{nothing}}).clear(t.Context()); !errors.Is(err, errTooWide) {
		t.Errorf("from a solver that proves nothing: %v, %v", outcome, err)
	}
}

func TestAHugeBidHidesNoOther(t *testing.T) {
	market := func(bid string) *instance.Instance {
		p, err := format.Parse("market.yaml", []byte(`
nodes: [{name: n, capacity: {cpu: 10}}]
queries:
  - {name: a, value: 0.09, operators: [{name: o, demand: {cpu: 6}}]}
  - {name: b, value: 0.07, operators: [{name: o, demand: {cpu: 5}}]}
  - {name: c, value: 0.06, operators: [{name: o, demand: {cpu: 5}}]}
  - {name: d, `+bid+`}
`))
		return compile(t, p, err)
	}
	for bid, own := range map[string]float64{
		"value: 3e10, operators: [{name: o, demand: {cpu: 40}}]":           0,
		"value: 9e7, operators: [{name: o, demand: {cpu: 40}}]":            0,
		"value: 0, operators: [{name: o, demand: {cpu: 0}, utility: 1e9}]": 1e9,
	} {
		plan := mustClear(t, market(bid), model.Options{}, "exact")
		if err := checkGains(plan, own+0.13, map[string]float64{"a": 0, "b": 0.04, "c": 0.04, "d": own}); err != nil {
			t.Errorf("%s: %v", bid, err)
		}
		plan, err := Clear(t.Context(), market(bid), model.Options{Variant: model.PlainDPOP, Work: 1, Solver: "exact"})
		if plan != nil || !errors.Is(err, errCoarse) {
			t.Errorf("%s, too wide for DPOP: %v, %v", bid, plan, err)
		}
	}
}

func TestWorkBoundsEveryVariant(t *testing.T) {
	p, err := generate.Communities(20, 1)
	in := compile(t, p, err)
	for _, variant := range []model.Variant{model.AutoDPOP, model.PlainDPOP, model.HardDPOP, model.BoundedDPOP, model.OpenDPOP} {
		plan, err := Clear(t.Context(), in, model.Options{Variant: variant, Work: 100})
		if large, ok := errors.AsType[*dcop.TooLargeError](err); !ok || large.Work == 0 || plan != nil {
			t.Errorf("%s: error %v", variant, err)
		}
	}
}

func TestACentralSolverGivesStats(t *testing.T) {
	p, err := format.Parse("market.yaml", []byte(`
nodes: [{name: n, capacity: {operators: 2}}]
queries:
  - {name: a, value: 9, max_latency: 5, operators: [{name: x}, {name: y}]}
  - {name: b, value: 4, operators: [{name: x}]}
`))
	in := compile(t, p, err)
	for noReuse, want := range map[bool]model.Stats{false: {Variables: 3, Constraints: 2, Reused: 0.5}, true: {Variables: 3, Constraints: 2}} {
		plan, err := Clear(t.Context(), in, model.Options{Market: model.MarketOptions{NoReuse: noReuse}, Solver: "exact"})
		if err != nil || plan.Solver != "exact" || plan.Stats == nil || *plan.Stats != want {
			t.Errorf("got %+v, %v; want %+v", plan, err, want)
		}
	}
}
