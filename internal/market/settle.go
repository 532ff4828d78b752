package market

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/model"
)

// Outcome is a cell's plan and payments.
type Outcome struct {
	// Nodes is an assignment of the cell's instance.
	Nodes    instance.Assignment
	Accounts map[string]model.Account
	// Stats is nil if a tenant chose alone.
	Stats *model.Stats
	// Solvers name the methods that found the optima.
	Solvers []string
}

// FromAgents returns the outcome that M-DPOP has found for a cell.
func (c *Cell) FromAgents(l *mdpop.Layout, found *mdpop.Outcome, work mdpop.Stats) (*Outcome, error) {
	amount := cmp.Or(l.Announcement.Scale, factor.Millionths).Amount
	o := &Outcome{Accounts: map[string]model.Account{}, Stats: l.Stats(work), Solvers: []string{"dpop"}}
	for _, a := range found.Accounts {
		account := model.Account{Value: amount(a.Value), Payment: amount(a.Payment), ForHosting: amount(a.ForHosting)}
		for other, gain := range a.ForOthers {
			addGain(&account, other, amount(gain))
		}
		o.Accounts[a.Tenant] = account
	}
	var err error
	o.Nodes, err = c.Instance.Assignment(&model.Plan{Placement: found.Placement})
	return o, err
}

// addGain notes what another tenant would gain without an account's.
func addGain(a *model.Account, other string, gain float64) {
	if a.ForOthers == nil {
		a.ForOthers = map[string]float64{}
	}
	a.ForOthers[other] = gain
}

// tidier returns a function that rounds away the error of sums in floating point, among amounts of
// up to some magnitude. It keeps thirteen digits of that, and millionths in any case.
func tidier(magnitude float64) func(float64) float64 {
	scale := float64(factor.Millionths)
	if magnitude > 0 {
		scale = max(scale, float64(factor.ScaleFor(magnitude, 1e13)))
	}
	return func(amount float64) float64 { return math.Round(amount*scale)/scale + 0 } // + 0 turns -0 into 0
}

// Settlement is what a market adds to a plan, in the fields of the same names.
type Settlement struct {
	Tenants map[string]model.Account `json:"tenants"`
	Hosting float64                  `json:"hosting"`
	Surplus float64                  `json:"surplus"`
	Cells   *model.Cells             `json:"cells,omitzero"`
	Stats   *model.Stats             `json:"stats,omitzero"`
}

// AddTo sets the accounts of a plan.
func (s *Settlement) AddTo(plan *model.Plan) {
	plan.Tenants, plan.Cells, plan.Stats = s.Tenants, s.Cells, s.Stats
	plan.Hosting, plan.Surplus = new(s.Hosting), new(s.Surplus)
}

// Nodes returns the assignment of the whole market so far.
func (t *Turns) Nodes() instance.Assignment { return t.usage.nodes }

// Hosting returns each node's costs so far.
func (t *Turns) Hosting() []float64 { return t.usage.hosting }

// Settle returns the accounts once every cell has had its turn. With Redistribute, each cell's
// surplus is divided equally among the tenants of later cells, whose bids cannot change it.
func (t *Turns) Settle() Settlement {
	s := Settlement{Tenants: map[string]model.Account{}}
	later, rebate, turnover := len(t.in.Tenants), 0.0, 0.0
	for i, cell := range t.closed {
		surplus := -cell.hosting
		for _, tenant := range t.cells[i] {
			name := t.in.Tenants[tenant]
			account := cell.Accounts[name]
			account.Rebate = tidier(rebate)(rebate)
			s.Tenants[name] = account
			surplus += account.Payment
		}
		turnover += cell.hosting + math.Abs(surplus)
		surplus = tidier(cell.hosting + math.Abs(surplus))(surplus)
		later -= len(t.cells[i])
		if t.options.Redistribute && later > 0 && surplus > 0 {
			rebate += surplus / float64(later)
		} else {
			s.Surplus += surplus
		}
		s.Hosting += cell.hosting
		s.Stats = addStats(s.Stats, cell.Stats)
	}
	s.Hosting, s.Surplus = tidier(turnover)(s.Hosting), tidier(turnover)(s.Surplus)
	if t.split() {
		s.Cells = t.describeCells()
	}
	return s
}

func (t *Turns) describeCells() *model.Cells {
	cells := &model.Cells{Count: len(t.cells), Prices: map[string]float64{}}
	for i, cell := range t.closed {
		for _, tenant := range t.cells[i] {
			cells.Regret += cell.Accounts[t.in.Tenants[tenant]].Regret
		}
	}
	for index, paid := range t.usage.paid {
		if paid > 0 {
			cells.Prices[t.resourceName(index)] = roundPrice(paid / t.usage.bought[index])
		}
	}
	return cells
}

// solvers lists the methods that cleared the cells. A tenant that chose alone counts as auto.
func (t *Turns) solvers() string {
	var names []string
	for _, cell := range t.closed {
		names = append(names, cell.Solvers...)
		if cell.Solvers == nil {
			names = append(names, "auto")
		}
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(slices.Compact(names), ","), "dpop")
}

// addStats returns the figures of two separate problems taken as one. Either may be nil.
func addStats(a, b *model.Stats) *model.Stats {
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
