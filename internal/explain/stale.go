package explain

import (
	"fmt"
	"math"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// rounding is the unit to which a market rounds each term, and the relative error
// that a sum may have.
const rounding = 1e-6

// Stale says how the plan's own figures differ from those of its placement evaluated afresh;
// it is "" if they agree. If they differ, the placement, the problem or the options have changed,
// and what only the solver knew, such as a bound or payments, no longer belongs to the plan.
// A change that shows in none of the figures, such as a node added, goes unnoticed.
func (x *Examination) Stale() string {
	differs := func(a, b, terms float64) bool { return math.Abs(a-b) > rounding*(terms+math.Abs(a)) }
	plan, checked := x.Given, x.Checked
	switch {
	case checked.Status == model.Violated:
		return "the plan breaks a limit"
	case !movesLeadToPlacement(plan):
		return "the plan's moves do not lead to its placement"
	case differs(checked.Cost, plan.Cost, 1):
		return fmt.Sprintf("the plan costs %s, not %s as it says", amount.Number(checked.Cost), amount.Number(plan.Cost))
	case differs(checked.Welfare, plan.Welfare, 1):
		return fmt.Sprintf("the plan's welfare is %s, not %s as it says", amount.Number(checked.Welfare), amount.Number(plan.Welfare))
	case plan.Headroom != nil && checked.Headroom != nil && differs(*checked.Headroom, *plan.Headroom, 0):
		return fmt.Sprintf("the plan's headroom is %s, not %s as it says", amount.Number(*checked.Headroom), amount.Number(*plan.Headroom))
	case plan.Tenants == nil:
		return ""
	case len(plan.Tenants) > len(x.In.Tenants):
		return "the plan has an account for a tenant that is gone"
	}
	values, terms := tenantValues(x.In, x.At, x.Evaluation)
	for t, tenant := range x.In.Tenants {
		account, ok := plan.Tenants[tenant]
		if !ok {
			return fmt.Sprintf("the plan has no account for the tenant %s", tenant)
		}
		if differs(values[t], account.Value, terms[t]) {
			return fmt.Sprintf("the plan is worth %s to %s, not %s as it says", amount.Number(values[t]), tenant, amount.Number(account.Value))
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
