package solve

import (
	"fmt"
	"math"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// Plan returns the run's result so far.
func (r *Run) Plan() *model.Plan {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var plan *model.Plan
	result := r.result()
	bound := min(r.bound, result.cost)
	if result.exists() {
		plan = r.Instance.EvaluatedPlan(result.nodes, result.evaluation)
	} else {
		plan = &model.Plan{
			Version: model.Version, Status: model.Unknown,
			Placement: map[string]string{}, Rejected: []string{}, Violations: []model.Violation{},
			Causes: describe(r.nearest),
		}
	}
	switch gap := Gap(result.cost, bound); {
	case math.IsInf(bound, 1):
		plan.Status = model.Infeasible
	case math.IsInf(bound, -1):
	case !result.exists():
		plan.Bound = &bound
	case gap <= instance.Tolerance:
		plan.Status, plan.Bound, plan.Gap = model.Optimal, new(plan.Cost), new(0.0)
	default:
		plan.Bound, plan.Gap = &bound, &gap
	}
	plan.Seconds, plan.Stats = r.Elapsed().Seconds(), r.stats
	return plan
}

// describe puts the first violations of the nearest attempt into words.
func describe(violations []model.Violation) (causes []string) {
	const shown = 5
	for i, v := range violations {
		if i == shown {
			return append(causes, fmt.Sprintf("and %d more limits", len(violations)-shown))
		}
		causes = append(causes, "in the nearest attempt, "+instance.Describe(v))
	}
	return causes
}
