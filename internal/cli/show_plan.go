package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// screenRows is how many rows of a table a terminal gets unasked.
const screenRows = 40

// headline sums a plan up in one line.
func headline(plan *model.Plan) string {
	line := string(plan.Status)
	if hasPlacement(plan) {
		line += ": cost " + number(plan.Cost)
	}
	if plan.Bound != nil && plan.Gap != nil {
		line += fmt.Sprintf(", bound %s, gap %s", number(*plan.Bound), percent(*plan.Gap))
	}
	if len(plan.Rejected) > 0 && hasPlacement(plan) {
		line += fmt.Sprintf(", %d rejected", len(plan.Rejected))
	}
	line += settlementSummary(plan)
	if plan.Solver != "" {
		line += fmt.Sprintf(" (%s, %.2f s)", plan.Solver, plan.Seconds)
	}
	return line
}

// summary is the headline of a usable plan, and the reasons for what it rejects.
func summary(plan *model.Plan) string {
	lines := []string{harmless(headline(plan))}
	for _, cause := range plan.Causes {
		lines = append(lines, "rejected: "+harmless(cause))
	}
	return strings.Join(lines, "\n")
}

func hasPlacement(plan *model.Plan) bool {
	return plan.Status.Usable() || plan.Status == model.Violated
}

// verdict is the error for a plan that is not usable. With reasons, it lists
// the first few.
func verdict(plan *model.Plan, reasons bool) error {
	lines := []string{"no feasible plan was found"}
	switch plan.Status {
	case model.Infeasible:
		lines[0] = "no plan can meet every limit"
	case model.Violated:
		lines[0] = fmt.Sprintf("the plan breaks %d limit(s)", len(plan.Violations))
	}
	if reasons {
		const most = 10
		for _, cause := range plan.Causes[:min(len(plan.Causes), most)] {
			lines = append(lines, harmless(cause))
		}
		for _, v := range plan.Violations[:min(len(plan.Violations), most)] {
			lines = append(lines, harmless(instance.Describe(v)))
		}
	}
	return noPlanError(strings.Join(lines, "\n  "))
}

// showPlan draws a plan. Unless whole, it cuts long tables short.
func showPlan(s *screen, problem *model.Problem, plan *model.Plan, whole bool) {
	table := func(rows [][]string, header ...string) {
		if whole || len(rows) <= screenRows {
			s.table(header, rows)
			return
		}
		s.table(header, rows[:screenRows])
		s.linef("... and %d more; -o FILE saves the plan, --format table shows all of it", len(rows)-screenRows)
	}
	table(placementRows(problem, plan, whole), "OPERATOR", "NODE", "SITE")

	var violations, causes [][]string
	for _, v := range plan.Violations {
		violations = append(violations, []string{string(v.Kind), v.Subject, amount.Text(v.Limit), amount.Text(v.Actual)})
	}
	for _, cause := range plan.Causes {
		causes = append(causes, []string{cause})
	}
	table(moveRows(plan), "MOVED", "FROM", "TO", "FORCED")
	table(idleRows(plan), "NOT RUNNING", "AS")
	table(purchaseRows(problem, plan), "BUY", "NODE", "SITE", "CAPACITY", "EACH", "TOTAL")
	accounts, header := accountRows(plan)
	table(accounts, header...)
	table(termRows(plan.Breakdown), "TERM", "COST")
	table(violations, "VIOLATION", "SUBJECT", "LIMIT", "ACTUAL")
	table(causes, "CAUSE")
	s.gap()
	s.linef("%s", headline(plan))
}

func moveRows(plan *model.Plan) (moves [][]string) {
	for _, m := range plan.Moves {
		moves = append(moves, []string{m.Operator, m.From, m.To, "no"})
	}
	for _, m := range plan.ForcedMoves {
		moves = append(moves, []string{m.Operator, m.From, m.To, "yes"})
	}
	return moves
}

func idleRows(plan *model.Plan) (idle [][]string) {
	for _, name := range plan.Rejected {
		idle = append(idle, []string{name, "rejected"})
	}
	for _, name := range plan.Dropped {
		idle = append(idle, []string{name, "dropped"})
	}
	return idle
}

func termRows(b model.Breakdown) [][]string {
	var rows [][]string
	for _, term := range []struct {
		name string
		cost float64
	}{
		{"operators", b.Operators}, {"traffic", b.Traffic}, {"prices", b.Prices}, {"fixed", b.Fixed},
		{"moves", b.Moves}, {"penalties", b.Penalties}, {"utilities", b.Utilities}, {"lost", b.Lost},
	} {
		if term.cost != 0 {
			rows = append(rows, []string{term.name, number(term.cost)})
		}
	}
	return rows
}

// accountRows lists a market's tenants by name.
func accountRows(plan *model.Plan) (rows [][]string, header []string) {
	header = []string{"TENANT", "VALUE", "PAYMENT", "REBATE", "GAIN"}
	if plan.Cells != nil {
		header = append(header, "CELL", "REGRET")
	}
	for _, tenant := range slices.Sorted(maps.Keys(plan.Tenants)) {
		a := plan.Tenants[tenant]
		row := []string{tenant, number(a.Value), number(a.Payment), number(a.Rebate), number(a.Value - a.Payment + a.Rebate), fmt.Sprint(a.Cell), number(a.Regret)}
		rows = append(rows, row[:len(header)])
	}
	return rows, header
}

// settlementSummary is a market's part of a plan's headline.
func settlementSummary(plan *model.Plan) string {
	if plan.Hosting == nil || plan.Surplus == nil {
		return ""
	}
	text := "; welfare " + number(plan.Welfare)
	if cells := plan.Cells; cells != nil {
		text += fmt.Sprintf(" in %d cells", cells.Count)
		if cells.Share != nil {
			text += ", " + percent(*cells.Share) + " of the bound"
		}
		if cells.Regret > 0 {
			text += ", regret " + number(cells.Regret)
		}
	}
	text += ", hosting " + number(*plan.Hosting)
	if *plan.Surplus < 0 {
		return text + ", deficit " + number(-*plan.Surplus)
	}
	return text + ", surplus " + number(*plan.Surplus)
}
