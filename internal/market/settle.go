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

	scale factor.Scale
}

// AddTo sets the accounts of a plan that has been evaluated. There a node that
// several cells use has its fixed cost once.
func (s *Settlement) AddTo(plan *model.Plan) {
	plan.Tenants, plan.Hosting, plan.Surplus, plan.Cells = s.Tenants, new(s.Hosting), new(s.Surplus), s.Cells
	if s.Cells != nil {
		s.scale = cmp.Or(s.scale, factor.Millionths)
		hosting, _ := s.scale.Units(plan.Breakdown.Prices + plan.Breakdown.Fixed)
		income, _ := s.scale.Units(s.Surplus + s.Hosting)
		plan.Hosting, plan.Surplus = new(s.scale.Amount(hosting)), new(s.scale.Amount(income-hosting))
	}
}

// Settle returns the accounts of a market's cells. A rebate comes from the surplus of the cell before, which no bid
// in the tenant's own cell can change.
func Settle(cells []*mdpop.Outcome, redistribute bool, scale factor.Scale) *Settlement {
	s, rebates := &Settlement{scale: scale, Tenants: map[string]model.Account{}}, make([]dcop.Cost, len(cells))
	var income, hosting dcop.Cost
	for i, cell := range cells {
		if redistribute && len(cells) > 1 && len(cell.Accounts) > 0 {
			giver := cells[(i+len(cells)-1)%len(cells)]
			rebates[i] = max(surplus(giver), 0) / dcop.Cost(len(cell.Accounts))
		}
		for _, a := range cell.Accounts {
			account := s.amounts(a)
			if account.Rebate = s.scale.Amount(rebates[i]); len(cells) > 1 {
				account.Cell = i + 1
			}
			s.Tenants[a.Tenant], income = account, income+a.Payment-rebates[i]
		}
		hosting += cell.Hosting
	}
	if len(cells) > 1 {
		s.Cells = &model.Cells{Count: len(cells)}
	}
	s.Hosting, s.Surplus = s.scale.Amount(hosting), s.scale.Amount(income-hosting)
	return s
}

func surplus(cell *mdpop.Outcome) dcop.Cost {
	surplus := -cell.Hosting
	for _, a := range cell.Accounts {
		surplus += a.Payment
	}
	return surplus
}

// settle adds the accounts to a plan.
func settle(plan *model.Plan, in *instance.Instance, cells []*cell, redistribute bool, scale factor.Scale) {
	outcomes := make([]*mdpop.Outcome, len(cells))
	for i, cell := range cells {
		outcomes[i], plan.Stats = cell.outcome, AddStats(plan.Stats, cell.stats)
	}
	s := Settle(outcomes, redistribute, scale)
	if s.AddTo(plan); s.Cells != nil && plan.Bound != nil {
		most := in.TotalValue - *plan.Bound
		share := 1.0
		if most > 0 {
			share = min(plan.Welfare/most, 1)
		}
		s.Cells.WelfareBound, s.Cells.GivenUp, s.Cells.Share = &most, new(most-plan.Welfare), &share
	}
}

func (s *Settlement) amounts(a mdpop.Account) model.Account {
	account := model.Account{Value: s.scale.Amount(a.Value), Payment: s.scale.Amount(a.Payment), ForHosting: s.scale.Amount(a.ForHosting)}
	if len(a.ForOthers) > 0 {
		account.ForOthers = make(map[string]float64, len(a.ForOthers))
	}
	for other, gain := range a.ForOthers {
		account.ForOthers[other] = s.scale.Amount(gain)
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
