package market

import (
	"cmp"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/model"
)

// Settlement is what a market adds to a plan, in the fields of the same names.
type Settlement struct {
	Tenants map[string]model.Account `json:"tenants"`
	Hosting float64                  `json:"hosting"`
	Surplus float64                  `json:"surplus"`
	Cells   *model.Cells             `json:"cells,omitzero"`
}

// AddTo sets the accounts of a plan that has been evaluated. There a node that
// several cells use has its fixed cost once.
func (s *Settlement) AddTo(plan *model.Plan) {
	plan.Tenants, plan.Hosting, plan.Surplus, plan.Cells = s.Tenants, new(s.Hosting), new(s.Surplus), s.Cells
	if s.Cells != nil {
		hosting, _ := factor.Units(plan.Breakdown.Prices + plan.Breakdown.Fixed)
		income, _ := factor.Units(s.Surplus + s.Hosting)
		plan.Hosting, plan.Surplus = new(factor.Amount(hosting)), new(factor.Amount(income-hosting))
	}
}

// Settle returns the accounts of a market's cells, and the rebate of each tenant
// in each cell. A rebate comes from the surplus of the cell before, which no bid
// in the tenant's own cell can change.
func Settle(cells []*mdpop.Outcome, redistribute bool) (s *Settlement, rebates []dcop.Cost) {
	s, rebates = &Settlement{Tenants: map[string]model.Account{}}, make([]dcop.Cost, len(cells))
	var income, hosting dcop.Cost
	for i, cell := range cells {
		if redistribute && len(cells) > 1 && len(cell.Accounts) > 0 {
			giver := cells[(i+len(cells)-1)%len(cells)]
			rebates[i] = max(surplus(giver), 0) / dcop.Cost(len(cell.Accounts))
		}
		for _, a := range cell.Accounts {
			account := amounts(a)
			if account.Rebate = factor.Amount(rebates[i]); len(cells) > 1 {
				account.Cell = i + 1
			}
			s.Tenants[a.Tenant], income = account, income+a.Payment-rebates[i]
		}
		hosting += cell.Hosting
	}
	if len(cells) > 1 {
		s.Cells = &model.Cells{Count: len(cells)}
	}
	s.Hosting, s.Surplus = factor.Amount(hosting), factor.Amount(income-hosting)
	return s, rebates
}

func surplus(cell *mdpop.Outcome) dcop.Cost {
	surplus := -cell.Hosting
	for _, a := range cell.Accounts {
		surplus += a.Payment
	}
	return surplus
}

// settle adds the accounts to a plan.
func settle(plan *model.Plan, in *instance.Instance, cells []*cell, redistribute bool) {
	outcomes := make([]*mdpop.Outcome, len(cells))
	for i, cell := range cells {
		outcomes[i], plan.Stats = cell.outcome, AddStats(plan.Stats, cell.stats)
	}
	s, _ := Settle(outcomes, redistribute)
	if s.AddTo(plan); s.Cells != nil && plan.Bound != nil {
		most := in.TotalValue - *plan.Bound
		share := 1.0
		if most > 0 {
			share = min(plan.Welfare/most, 1)
		}
		s.Cells.WelfareBound, s.Cells.GivenUp, s.Cells.Share = &most, new(most-plan.Welfare), &share
	}
}

func amounts(a mdpop.Account) model.Account {
	account := model.Account{Value: factor.Amount(a.Value), Payment: factor.Amount(a.Payment), ForHosting: factor.Amount(a.ForHosting)}
	if len(a.ForOthers) > 0 {
		account.ForOthers = make(map[string]float64, len(a.ForOthers))
	}
	for other, gain := range a.ForOthers {
		account.ForOthers[other] = factor.Amount(gain)
	}
	return account
}

// AddStats returns the figures of two separate problems taken as one. Either may be nil.
func AddStats(a, b *model.Stats) *model.Stats {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	sum := &model.Stats{
		Variant: cmp.Or(a.Variant, b.Variant), Variables: a.Variables + b.Variables, Constraints: a.Constraints + b.Constraints, Width: max(a.Width, b.Width),
		Messages: a.Messages + b.Messages, LargestMessage: max(a.LargestMessage, b.LargestMessage), TotalSize: a.TotalSize + b.TotalSize,
	}
	if a.Variant != b.Variant && a.Variant != "" && b.Variant != "" {
		sum.Variant = model.AutoDPOP
	}
	weight := func(s *model.Stats) float64 { return float64(cmp.Or(s.Messages, s.Variables)) }
	sum.Reused = (a.Reused*weight(a) + b.Reused*weight(b)) / max(weight(a)+weight(b), 1)
	return sum
}
