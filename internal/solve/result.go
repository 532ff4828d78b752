package solve

import (
	"fmt"
	"math"
	"time"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// Result is what a solve has found and proved.
type Result struct {
	Instance *instance.Instance
	// Assignment is the best feasible one; it and Evaluation are nil if there is none.
	Assignment instance.Assignment
	Evaluation *instance.Evaluation
	// Bound is -Inf if there is none, and +Inf if no plan exists.
	Bound float64
	// Fault is set if a proof contradicted a feasible plan. That is a bug in berth, and Bound
	// is then -Inf.
	Fault error

	Causes, Notes []string
	Stats         *model.Stats
	Elapsed       time.Duration
}

// Exists reports whether there is a feasible assignment.
func (r Result) Exists() bool { return r.Evaluation != nil }

// Result returns the run's result so far.
func (r *Run) Result() Result {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	best := r.result()
	result := Result{Instance: r.Instance, Assignment: best.nodes, Evaluation: best.evaluation, Bound: r.bound, Stats: r.stats, Elapsed: r.Elapsed()}
	if !best.exists() {
		result.Causes = describe(r.nearest)
	}
	return result.checked()
}

// Plan returns the run's result so far as a plan.
func (r *Run) Plan() *model.Plan { return r.Result().Plan() }

// checked withdraws a bound that the assignment contradicts.
func (r Result) checked() Result {
	switch {
	case !r.Exists() || !contradicts(r.Bound, r.Instance, r.Evaluation):
		return r
	case math.IsInf(r.Bound, 1):
		return r.withFault(fmt.Errorf("a method ruled out every plan, but one costs %s", amount.Number(r.Evaluation.Cost)))
	}
	return r.withFault(fmt.Errorf("a method gave a bound of %s, but a plan costs %s", amount.Number(r.Bound), amount.Number(r.Evaluation.Cost)))
}

func (r Result) withFault(fault error) Result {
	r.Bound, r.Fault = math.Inf(-1), fault
	return r
}

// contradicts reports whether a lower bound is above a feasible cost by more than rounding
// explains. Rounding goes by the size of the terms, which may cancel.
func contradicts(bound float64, in *instance.Instance, e *instance.Evaluation) bool {
	const ofCost, ofTerms = 1e-7, 1e-9
	terms := in.TotalValue + math.Abs(e.Breakdown.Operators) + math.Abs(e.Breakdown.Utilities)
	return bound-e.Cost > ofCost*math.Abs(e.Cost)+ofTerms*terms+zeroGap
}

// Lift evaluates the result of a lowered instance on the original.
func (r Result) Lift(lowered *instance.Lowered) Result {
	if r.Instance = lowered.Original; lowered.Instance == lowered.Original || !r.Exists() {
		return r
	}
	loweredCost := r.Evaluation.Cost
	r.Assignment = lowered.Lift(r.Assignment)
	r.Evaluation = r.Instance.Evaluate(r.Assignment)
	if !r.Evaluation.Feasible() { // only at the very edge of a limit's tolerance
		r.Causes = describe(r.Evaluation.Violations)
		r.Assignment, r.Evaluation = nil, nil
	} else if cost := r.Evaluation.Cost; contradicts(cost+math.Abs(cost-loweredCost), r.Instance, r.Evaluation) {
		return r.withFault(fmt.Errorf("a plan costs %s, but %s once lowered", amount.Number(cost), amount.Number(loweredCost)))
	}
	return r
}

// Plan names the result's assignment, and gives it a status.
func (r Result) Plan() *model.Plan {
	r = r.checked()
	plan := &model.Plan{Version: model.Version, Status: model.Unknown, Placement: map[string]string{}, Rejected: []string{}, Violations: []model.Violation{}}
	gap := math.Inf(1)
	if r.Exists() {
		plan, gap = r.Instance.EvaluatedPlan(r.Assignment, r.Evaluation), provedGap(r.Evaluation, r.Bound)
	}
	switch {
	case math.IsInf(r.Bound, 1):
		plan.Status = model.Infeasible
	case math.IsInf(r.Bound, -1):
	case !r.Exists():
		plan.Bound = &r.Bound
	case gap <= instance.Tolerance:
		plan.Status, plan.Bound, plan.Gap = model.Optimal, new(plan.Cost), new(0.0)
	default:
		plan.Bound, plan.Gap = &r.Bound, &gap
	}
	plan.Seconds, plan.Stats, plan.Causes, plan.Notes = r.Elapsed.Seconds(), r.Stats, r.Causes, r.Notes
	if r.Fault != nil {
		plan.Notes = append(plan.Notes, fmt.Sprintf("%s: %v. The plan is checked and keeps every limit, but has no bound. Please report this", InternalError, r.Fault))
	}
	return plan
}

// InternalError starts the note of a plan whose Result has a Fault.
const InternalError = "internal error"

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
