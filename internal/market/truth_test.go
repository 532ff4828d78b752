package market

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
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

// findGain tries 20 misreports in each of many markets, and describes the first
// that profits under a rule for payments. It also counts the positive rebates.
func findGain(t *testing.T, market model.MarketOptions, payment func(model.Account) float64) (found string, rebates int) {
	options := model.Options{Market: market}
	for seed := range testkit.Count(60) {
		c := smallMarket(t, seed)
		truth, l := c.Instance(t), liar{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
		for _, node := range truth.Nodes {
			l.nodes = append(l.nodes, node.Name)
		}
		gain := func(plan *model.Plan, tenant int32) float64 {
			if err := checkBooks(plan); err != nil {
				t.Fatalf("seed %d: %v\n%v", seed, err, c)
			}
			account := plan.Tenants[truth.Tenants[tenant]]
			return trueValue(t, truth, plan, tenant) - payment(account) + account.Rebate
		}
		honest := mustClear(t, truth, options, nil)
		for _, account := range honest.Tenants {
			if account.Rebate > 0 {
				rebates++
			}
		}
		for try := range 20 {
			tenant := int32(try % len(truth.Tenants))
			lie := l.lie(c, truth.Tenants[tenant])
			if got, fair := gain(mustClear(t, lie, options, nil), tenant), gain(honest, tenant); got > fair+slack {
				return fmt.Sprintf("seed %d: %s gains %v, not %v, in\n%v\nby reporting\n%v",
					seed, truth.Tenants[tenant], got, fair, c, testkit.Case{Problem: lie.Problem}), rebates
			}
		}
	}
	return "", rebates
}

func TestNoTenantGainsByMisreporting(t *testing.T) {
	for _, market := range []model.MarketOptions{{}, {Cells: 3}, {Cells: 2, Redistribute: true}} {
		found, rebates := findGain(t, market, func(a model.Account) float64 { return a.Payment })
		if t.Logf("%+v: %d positive rebates", market, rebates); found != "" || market.Redistribute != (rebates > 0) {
			t.Errorf("%+v: %d positive rebates; %s", market, rebates, found)
		}
	}
}

func TestTheSameTestCatchesPayAsBid(t *testing.T) {
	if found, _ := findGain(t, model.MarketOptions{}, func(a model.Account) float64 { return a.Value }); found == "" {
		t.Error("no misreport paid off")
	}
}

func TestCellsShareOutEveryCapacity(t *testing.T) {
	for seed := range testkit.Count(100) {
		nodes, cells := smallMarket(t, seed).Problem.Nodes, 2+seed%9
		for i, node := range nodes {
			for resource, capacity := range node.Capacity {
				var sum model.Quantity
				for cell := range cells {
					sum += shareNodes(nodes, cell, cells)[i].Capacity[resource]
				}
				if !testkit.Close(float64(sum), float64(capacity)) {
					t.Fatalf("seed %d: %d cells have %v of %s's %v %s", seed, cells, sum, node.Name, capacity, resource)
				}
			}
		}
	}
}
