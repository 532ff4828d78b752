package explain

import (
	"fmt"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// rounding is the unit to which a market rounds each term, and the relative error
// that a sum may have.
const rounding = 1e-6

// Stale says how a plan's own figures differ from those of its placement, at, evaluated
// afresh; it is "" if they agree. If they differ, the placement or the problem has changed,
// and what only the solver knew, such as a bound or payments, no longer belongs to the plan.
// A change that shows in none of the figures, such as a node added, goes unnoticed.
func Stale(in *instance.Instance, at instance.Assignment, e *instance.Evaluation, plan *model.Plan) string {
	differs := func(a, b, terms float64) bool { return math.Abs(a-b) > rounding*(terms+math.Abs(a)) }
	undone := func(m model.Move) bool { return plan.Placement[m.Operator] != m.To }
	switch welfare := in.TotalValue - e.Cost; {
	case !e.Feasible():
		return "the plan breaks a limit"
	case differs(e.Cost, plan.Cost, 1) && e.Breakdown.Moves == 0 && !differs(e.Cost, plan.Cost-plan.Breakdown.Moves, 1):
		return "the plan's cost includes moves, which count only against the plan that it moved from"
	case differs(e.Cost, plan.Cost, 1):
		return fmt.Sprintf("the plan costs %.9g, not %.9g as it says", e.Cost, plan.Cost)
	case differs(welfare, plan.Welfare, 1):
		return fmt.Sprintf("the plan's welfare is %.9g, not %.9g as it says", welfare, plan.Welfare)
	case slices.ContainsFunc(plan.Moves, undone) || slices.ContainsFunc(plan.ForcedMoves, undone):
		return "the plan's moves do not lead to its placement"
	case plan.Tenants == nil:
		return ""
	case len(plan.Tenants) > len(in.Tenants):
		return "the plan has an account for a tenant that is gone"
	}
	values, terms := tenantValues(in, at, e)
	for t, tenant := range in.Tenants {
		account, ok := plan.Tenants[tenant]
		if !ok {
			return fmt.Sprintf("the plan has no account for the tenant %s", tenant)
		}
		if differs(values[t], account.Value, terms[t]) {
			return fmt.Sprintf("the plan is worth %.9g to %s, not %.9g as it says", values[t], tenant, account.Value)
		}
	}
	return ""
}

// tenantValues returns each tenant's share of welfare, and about how many terms at most
// a market rounds to get it: one for each pair of a query's replicas, and for each rule.
func tenantValues(in *instance.Instance, at instance.Assignment, e *instance.Evaluation) (values, terms []float64) {
	values, terms = make([]float64, len(in.Tenants)), make([]float64, len(in.Tenants))
	for q := range in.Queries {
		query := &in.Queries[q]
		if !at.Runs(query.Replicas) {
			continue
		}
		values[query.Tenant] += query.Value - e.QueryCost[q]
		for op := range query.Operators.All() {
			values[query.Tenant] += in.Operators[op].Value
		}
		replicas := float64(query.Replicas.Len() + 1)
		terms[query.Tenant] += replicas*replicas + float64(len(in.Problem.Queries[q].Rules))
	}
	return values, terms
}
