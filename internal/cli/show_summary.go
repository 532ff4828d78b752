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

func hasPlacement(plan *model.Plan) bool {
	return plan.Status.Usable() || plan.Status == model.Violated
}

// summary is a plan's headline, after a line on each other thing that its reader should know.
func summary(plan *model.Plan, goal model.Goal) []string {
	lines := loadLines(plan, goal)
	var chosen []string
	for _, operator := range slices.Sorted(maps.Keys(plan.Parallelism)) {
		chosen = append(chosen, times(operator, plan.Parallelism[operator]))
	}
	if len(chosen) > 0 {
		lines = append(lines, "parallelism: "+shortList(chosen))
	}
	if len(plan.Standby) > 0 {
		lines = append(lines, "standby: "+shortList(plan.Standby))
	}
	if plan.Status.Usable() {
		if len(plan.Failover) > 0 {
			most := 0
			for _, moved := range plan.Failover {
				most = max(most, len(moved))
			}
			lines = append(lines, fmt.Sprintf("failover: for %s, moving at most %s", countOf(len(plan.Failover), "loss", "losses"), countOf(most, "replica", "replicas")))
		}
		for _, cause := range plan.Causes {
			lines = append(lines, "rejected: "+cause)
		}
	}
	return append(append(lines, noteLines(plan)...), headline(plan))
}

func noteLines(plan *model.Plan) (lines []string) {
	for _, note := range plan.Notes {
		lines = append(lines, "note: "+note)
	}
	return lines
}

// loadLines gives a plan's peak and headroom, and the bound on the one that was its goal.
func loadLines(plan *model.Plan, goal model.Goal) (lines []string) {
	if plan.Peak != nil {
		line := "peak: " + percent(*plan.Peak) + " of a capacity"
		if goal == model.BalanceGoal && plan.GoalBound != nil {
			line += "; no plan has less than " + percent(*plan.GoalBound)
		}
		lines = append(lines, line)
	}
	if plan.Headroom != nil {
		line := "headroom: " + number(*plan.Headroom)
		if *plan.Headroom < 1 {
			line += ", too little for the stated rates"
		}
		if goal == model.ThroughputGoal && plan.GoalBound != nil {
			line += "; no plan has more than " + number(*plan.GoalBound)
		}
		lines = append(lines, line)
	}
	if b := plan.Bottleneck; b != nil {
		lines = append(lines, fmt.Sprintf("bottleneck: %s %s, at %s of %s", b.Kind, b.Subject, quantity(b.Actual), quantity(b.Limit)))
	}
	return lines
}

// quantity shows an amount of a resource as a person would write it.
func quantity(x float64) string {
	if text := amount.Text(x); strings.HasSuffix(text, "i") {
		return text
	}
	return number(x)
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

// verdict is the error for a plan that is not usable. With reasons, it lists
// the first few.
func verdict(plan *model.Plan, reasons bool) error {
	lines := []string{"no feasible plan was found"}
	switch plan.Status {
	case model.Infeasible:
		lines[0] = "no plan can meet every limit"
	case model.Violated:
		lines[0] = "the plan breaks " + countOf(len(plan.Violations), "limit", "limits")
	}
	if reasons {
		const most = 10
		for _, cause := range slices.Concat(plan.Causes[:min(len(plan.Causes), most)], plan.Notes) {
			lines = append(lines, harmless(cause))
		}
		for _, v := range plan.Violations[:min(len(plan.Violations), most)] {
			lines = append(lines, harmless(instance.Describe(v)))
		}
	}
	return noPlanError(strings.Join(lines, "\n  "))
}
