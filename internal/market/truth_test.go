package market

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/demand"
	"github.com/berth-placement/berth/internal/market/supply"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// liar changes what a tenant reports.
type liar struct {
	*rand.Rand
	nodes []string
}

func (l liar) amount(x model.Quantity) model.Quantity {
	return []model.Quantity{0, x / 2, x * 0.9, x + 0.25, x + model.Quantity(l.IntN(40))}[l.IntN(5)]
}

func (l liar) misreport(q *model.Query) {
	op := &q.Operators[l.IntN(len(q.Operators))]
	switch l.IntN(7) {
	case 0, 1:
		q.Value = new(l.amount(*q.Value))
	case 2:
		op.Cost = model.Figure{ByNode: map[string]model.Quantity{model.OtherNodes: l.amount(2), l.nodes[l.IntN(len(l.nodes))]: l.amount(9) - 9}}
		op.MoveCost = l.amount(op.MoveCost)
	case 3:
		op.Pin, op.Require = "", nil
		op.Nodes = slices.DeleteFunc(slices.Clone(l.nodes), func(string) bool { return l.IntN(3) == 0 })
	case 4:
		q.MaxLatency = []*model.Millis{nil, new(model.Millis(l.IntN(15)))}[l.IntN(2)]
	case 5:
		op.Value = []*model.Quantity{nil, new(l.amount(4))}[l.IntN(2)]
	default:
		if q.Rules = q.Rules[:l.IntN(len(q.Rules)+1)]; op.Replicas() == 1 {
			row := model.Row{At: []model.Location{model.Location(l.nodes[l.IntN(len(l.nodes))])}, Utility: l.amount(8) - 4}
			q.Rules = append(q.Rules, model.Rule{Over: []string{op.Name}, Table: []model.Row{row}})
		}
	}
}

// lie returns the market with one tenant's queries misreported.
func (l liar) lie(c testkit.Case, tenant string) *instance.Instance {
	for {
		p := c.Problem.Clone()
		for i := range p.Queries {
			for more := p.Queries[i].TenantName() == tenant; more; more = l.IntN(3) == 0 {
				l.misreport(&p.Queries[i])
			}
		}
		// A latency limit on a cycle is no valid lie.
		if in, err := instance.Compile(p); err == nil {
			return in.Replacing(c.From, nil)
		}
	}
}

// trueValue returns what a plan is worth to a tenant; -Inf if it breaks one of
// the tenant's true limits.
func trueValue(t *testing.T, truth *instance.Instance, plan *model.Plan, tenant int32) (value float64) {
	a, err := truth.Assignment(plan)
	if err != nil {
		t.Fatal(err)
	}
	e := truth.Evaluate(a)
	if !e.Feasible() {
		return math.Inf(-1)
	}
	for q, query := range truth.Queries {
		if query.Tenant == tenant {
			value += query.Value - e.QueryCost[q]
			for op := range query.Operators.All() {
				value += truth.Operators[op].Value
			}
		}
	}
	return value
}

// mechanism returns the placement and the accounts of a market.
type mechanism func(in *instance.Instance, seed int) *model.Plan

// inTurn is the market without its bound. before, if set, may tamper with it.
func inTurn(t *testing.T, market model.MarketOptions, before func(*Turns)) mechanism {
	return func(in *instance.Instance, seed int) *model.Plan {
		options := model.Options{Market: market, Seed: uint64(seed), Threads: 1}
		turns := NewTurns(in, options)
		if before != nil {
			before(turns)
		}
		if err := takeTurns(t.Context(), turns, options); err != nil {
			t.Fatalf("%+v: %v\n%v", market, err, testkit.Case{Problem: in.Problem})
		}
		plan, err := Finish(in, turns.Nodes(), turns.Settle(), math.Inf(-1))
		if err = cmp.Or(err, checkBooks(plan)); err != nil {
			t.Fatalf("%+v: %v\n%v", market, err, testkit.Case{Problem: in.Problem})
		}
		return plan
	}
}

// findGain tries 20 misreports in each of some markets, and describes the first that profits. It also
// counts the positive rebates.
func findGain(t *testing.T, markets int, clears mechanism) (found string, rebates int) {
	for seed := range markets {
		c := smallMarket(t, seed/2)
		if seed%2 == 1 {
			c = contested(seed, 6)
		}
		if seed%8 == 7 { // a later period, in which some tenants hold room
			c.From = clears(c.Instance(t), seed+1)
		}
		truth, l := c.Instance(t), liar{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
		for _, node := range truth.Nodes {
			l.nodes = append(l.nodes, node.Name)
		}
		gain := func(plan *model.Plan, tenant int32) float64 {
			account := plan.Tenants[truth.Tenants[tenant]]
			return trueValue(t, truth, plan, tenant) - account.Payment + account.Rebate
		}
		honest := clears(truth, seed)
		for _, account := range honest.Tenants {
			if account.Rebate > 0 {
				rebates++
			}
		}
		for try := range 20 {
			tenant := int32(try % len(truth.Tenants))
			lie := l.lie(c, truth.Tenants[tenant])
			if got, fair := gain(clears(lie, seed), tenant), gain(honest, tenant); got > fair+slack {
				return fmt.Sprintf("seed %d: %s gains %v, not %v, in\n%v\nby reporting\n%v",
					seed, truth.Tenants[tenant], got, fair, c, testkit.Case{Problem: lie.Problem}), rebates
			}
		}
	}
	return "", rebates
}

// BERTH_CASES=720 tries over 100,000 misreports.
func TestNoTenantGainsByMisreporting(t *testing.T) {
	for _, market := range []model.MarketOptions{
		{}, {Cells: 2, Redistribute: true}, {Cells: 3}, {Cells: 4, Redistribute: true}, {Cells: 5},
		{Cells: model.EachTenant}, {Cells: model.EachTenant, Redistribute: true},
	} {
		found, rebates := findGain(t, testkit.Count(24), inTurn(t, market, nil))
		if found != "" || market.Redistribute != (rebates > 0) {
			t.Errorf("%+v: %d positive rebates; %s", market, rebates, found)
		}
	}
}

func TestTheSameTestCatchesPayAsBid(t *testing.T) {
	payAsBid := func(in *instance.Instance, seed int) *model.Plan {
		plan := inTurn(t, model.MarketOptions{}, nil)(in, seed)
		for name, account := range plan.Tenants {
			plan.Tenants[name] = model.Account{Payment: account.Value}
		}
		return plan
	}
	if found, _ := findGain(t, 24, payAsBid); found == "" {
		t.Error("no misreport paid off")
	}
}

func TestTheSameTestCatchesPricesThatPeekAtLaterBids(t *testing.T) {
	peek := func(turns *Turns) {
		in, nothing := turns.in, make([]float64, len(turns.in.Capacity))
		for q := range in.Queries {
			menus, err := demand.Menus(t.Context(), in, in.Problem.Queries[q:q+1], &supply.Supply{Taken: nothing, Price: nothing, Pool: turns.learner.pool})
			if err != nil {
				t.Fatal(err)
			}
			turns.learner.observe([]int32{int32(q)}, menus)
		}
	}
	if found, _ := findGain(t, 24, inTurn(t, model.MarketOptions{Cells: model.EachTenant}, peek)); found == "" {
		t.Error("no misreport paid off")
	}
}
