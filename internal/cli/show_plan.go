package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	line += settlementSummary(plan)
	if plan.Solver != "" {
		line += fmt.Sprintf(" (%s, %.2f s)", plan.Solver, plan.Seconds)
	}
	return line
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
	table(placementRows(problem, plan), "OPERATOR", "NODE", "SITE")

	var violations, causes [][]string
	for _, v := range plan.Violations {
		violations = append(violations, []string{string(v.Kind), v.Subject, number(v.Limit), number(v.Actual)})
	}
	for _, cause := range plan.Causes {
		causes = append(causes, []string{cause})
	}
	table(moveRows(plan), "MOVED", "FROM", "TO", "FORCED")
	table(idleRows(plan), "NOT RUNNING", "AS")
	table(accountRows(plan), "TENANT", "VALUE", "PAYMENT", "REBATE", "GAIN")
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

// placementRows lists the running replicas in the problem's order.
func placementRows(problem *model.Problem, plan *model.Plan) [][]string {
	sites := make(map[string]string, len(problem.Nodes))
	for _, node := range problem.Nodes {
		sites[node.Name] = node.Site
	}
	var rows [][]string
	for _, query := range problem.Queries {
		for _, operator := range query.Operators {
			for i := range operator.Replicas() {
				name := query.ReplicaName(&operator, i)
				if node, ok := plan.Placement[name]; ok {
					rows = append(rows, []string{name, node, cmp.Or(sites[node], node)})
				}
			}
		}
	}
	return rows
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
func accountRows(plan *model.Plan) (rows [][]string) {
	for _, tenant := range slices.Sorted(maps.Keys(plan.Tenants)) {
		a := plan.Tenants[tenant]
		rows = append(rows, []string{tenant, number(a.Value), number(a.Payment), number(a.Rebate), number(a.Value - a.Payment + a.Rebate)})
	}
	return rows
}

// settlementSummary is a market's part of a plan's headline.
func settlementSummary(plan *model.Plan) string {
	if plan.Hosting == nil || plan.Surplus == nil {
		return ""
	}
	summary := "; welfare " + number(plan.Welfare)
	if cells := plan.Cells; cells != nil && cells.Share != nil {
		summary += fmt.Sprintf(" in %d cells, %s of the bound", cells.Count, percent(*cells.Share))
	}
	return summary + fmt.Sprintf(", hosting %s, surplus %s", number(*plan.Hosting), number(*plan.Surplus))
}
