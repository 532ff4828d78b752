package market

import (
	"cmp"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/model"
)

// settle adds the accounts to a plan. A rebate comes from the surplus of the cell
// before, which no bid in the tenant's own cell can change.
func settle(plan *model.Plan, in *instance.Instance, cells []*cell, redistribute bool) {
	s := &model.Settlement{Tenants: make(map[string]model.Account, len(in.Tenants))}
	var income, hosting dcop.Cost
	for i, cell := range cells {
		var rebate dcop.Cost
		if redistribute && len(cells) > 1 {
			giver := cells[(i+len(cells)-1)%len(cells)]
			rebate = max(giver.surplus(), 0) / dcop.Cost(len(cell.outcome.Accounts))
		}
		for _, a := range cell.outcome.Accounts {
			account := amounts(a)
			if account.Rebate = factor.Amount(rebate); len(cells) > 1 {
				account.Cell = i + 1
			}
			s.Tenants[a.Tenant], income = account, income+a.Payment-rebate
		}
		hosting += cell.outcome.Hosting
		plan.Stats = addStats(plan.Stats, cell.stats)
	}
	if len(cells) > 1 {
		// A node that several cells use has its fixed cost once.
		hosting, _ = factor.Units(plan.Breakdown.Prices + plan.Breakdown.Fixed)
		s.Cells = &model.Cells{Count: len(cells)}
		if plan.Bound != nil {
			most := in.TotalValue - *plan.Bound
			share := 1.0
			if most > 0 {
				share = min(plan.Welfare/most, 1)
			}
			s.Cells.WelfareBound, s.Cells.GivenUp, s.Cells.Share = &most, new(most-plan.Welfare), &share
		}
	}
	s.Hosting, s.Surplus = factor.Amount(hosting), factor.Amount(income-hosting)
	plan.Settlement = s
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

// addStats returns the figures of two separate problems taken as one. Either may be nil.
func addStats(a, b *model.Stats) *model.Stats {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	sum := &model.Stats{
		Variant: a.Variant, Variables: a.Variables + b.Variables, Constraints: a.Constraints + b.Constraints, Width: max(a.Width, b.Width),
		Messages: a.Messages + b.Messages, LargestMessage: max(a.LargestMessage, b.LargestMessage), TotalSize: a.TotalSize + b.TotalSize,
	}
	if a.Variant != b.Variant {
		sum.Variant = model.AutoDPOP
	}
	sum.Reused = (a.Reused*float64(a.Messages) + b.Reused*float64(b.Messages)) / float64(max(sum.Messages, 1))
	return sum
}
