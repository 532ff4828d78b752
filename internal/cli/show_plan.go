package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/model"
)

// screenRows is how many rows of a table a terminal gets unasked.
const screenRows = 40

// showPlan draws a plan. Unless whole, it cuts long tables short.
func showPlan(s *screen, problem *model.Problem, plan *model.Plan, goal model.Goal, whole bool) {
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
	if !plan.Status.Usable() { // the summary has the causes of a usable plan
		for _, cause := range plan.Causes {
			causes = append(causes, []string{cause})
		}
	}
	table(moveRows(plan), "MOVED", "FROM", "TO", "FORCED")
	table(idleRows(plan), "NOT RUNNING", "AS")
	table(failoverRows(plan, whole), "IF LOST", "MOVES", "TO")
	table(purchaseRows(problem, plan), "BUY", "NODE", "SITE", "CAPACITY", "EACH", "TOTAL")
	accounts, header := accountRows(plan)
	table(accounts, header...)
	table(termRows(plan.Breakdown), "TERM", "COST")
	table(violations, "VIOLATION", "SUBJECT", "LIMIT", "ACTUAL")
	table(causes, "CAUSE")
	s.gap()
	for _, line := range summary(plan, goal) {
		s.linef("%s", line)
	}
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
