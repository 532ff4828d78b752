package market

import (
	"errors"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/demand"
	"github.com/berth-placement/berth/internal/market/supply"
	"github.com/berth-placement/berth/model"
)

// Cell is some tenants whose turn it is.
type Cell struct {
	// Tenants are their names.
	Tenants []string
	// Alone says that the market is split, and the cell has one tenant, which makes a demand.Choice.
	Alone bool
	// Supply is nil if the market is not split.
	Supply *supply.Supply
	// Instance has the cell's queries on the whole cluster, and Priced has them on the supply.
	Instance, Priced *instance.Instance

	// replicas gives each of its replicas' number in the whole market.
	replicas []int32
}

// ErrBadChoice refuses a choice, or a menu, that no honest tenant makes.
var ErrBadChoice = errors.New("a choice that breaks a limit, or whose amounts are out of range")

// Charge returns the outcome of a tenant's choice: it pays the prices of what it takes, and the
// fixed costs that it adds. Its error is ErrBadChoice.
func (c *Cell) Charge(choice demand.Choice) (*Outcome, error) {
	in := c.Priced
	unknown := func(node int32) bool { return node < instance.None || int(node) >= len(in.Nodes) }
	if len(choice.Nodes) != in.Replicas() || slices.ContainsFunc(choice.Nodes, unknown) || choice.Regret < 0 {
		return nil, ErrBadChoice
	}
	e := in.Evaluate(choice.Nodes)
	payment := e.Breakdown.Prices + e.Breakdown.Fixed
	// Which operators may be dropped is the tenant's own affair.
	public := func(v model.Violation) bool { return v.Kind != model.ViolatesUnplaced }
	if slices.ContainsFunc(e.Violations, public) || choice.Value < payment-instance.Tolerance*payment {
		return nil, ErrBadChoice
	}
	tidy := tidier(max(choice.Value, payment))
	account := model.Account{Value: tidy(max(choice.Value, payment)), Payment: tidy(payment), ForHosting: tidy(payment), Regret: choice.Regret}
	return &Outcome{Nodes: choice.Nodes, Accounts: map[string]model.Account{c.Tenants[0]: account}}, nil
}

// CheckMenus returns ErrBadChoice unless a tenant's menus are within their limits.
func (c *Cell) CheckMenus(menus []demand.Menu) error {
	badLoad := func(l demand.Load) bool {
		return l.Index < 0 || l.Index >= len(c.Instance.Capacity) || !(l.Amount > 0) || !instance.Within(l.Amount, c.Instance.Capacity[l.Index])
	}
	badBundle := func(b demand.Bundle) bool {
		return !(b.Welfare > 0) || len(b.Loads) > c.Instance.Replicas()*len(c.Instance.Resources) || slices.ContainsFunc(b.Loads, badLoad)
	}
	badMenu := func(m demand.Menu) bool { return len(m) > demand.MaxBundles || slices.ContainsFunc(m, badBundle) }
	if len(menus) > min(demand.MaxMenus, len(c.Instance.Queries)) || slices.ContainsFunc(menus, badMenu) {
		return ErrBadChoice
	}
	return nil
}
