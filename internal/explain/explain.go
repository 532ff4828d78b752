// Package explain says why a plan is as it is, or why there is none, in the user's names.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// Question is what to explain. With neither Operator nor Without, it is the whole plan.
type Question struct {
	Problem *model.Problem
	// Plan is found by solving the problem if it is nil.
	Plan *model.Plan
	// Operator is "query/operator", with "#index" for one replica.
	Operator string
	// Without names nodes and sites that are lost.
	Without []string
	// Options give the old plan, and bound each solve that the answer needs.
	Options model.Options
}

// Answer holds the parts that the question called for.
type Answer struct {
	Version int          `json:"version"`
	Status  model.Status `json:"status"`
	Cost    float64      `json:"cost"`

	Costs      *Costs            `json:"costs,omitzero"`
	Limits     []Limit           `json:"limits,omitempty"`
	Violations []model.Violation `json:"violations,omitempty"`
	Rejections []Rejection       `json:"rejections,omitempty"`
	Payments   []Payment         `json:"payments,omitempty"`
	// StalePayments says why a market's payments are left out, if they are.
	StalePayments string `json:"stale_payments,omitempty"`

	Replicas []Replica `json:"replicas,omitempty"`
	Loss     *Loss     `json:"loss,omitzero"`

	Conflict *Conflict `json:"conflict,omitzero"`
	// Causes says what is in the way if there is no plan, and no Conflict or a long one.
	Causes []string `json:"causes,omitempty"`
}

// subject is a plan under examination.
type subject struct {
	Question
	in *instance.Instance
	at instance.Assignment
	*instance.Evaluation
}

// Explain answers a question. Faults in it are *model.InputError.
func Explain(ctx context.Context, q Question) (*Answer, error) {
	if q.Operator != "" && len(q.Without) > 0 {
		return nil, &model.InputError{Cause: "ask about an operator or about a loss, not both at once"}
	}
	in, err := instance.Prepare(q.Problem, q.Options)
	if err != nil {
		return nil, err
	}
	s := &subject{Question: q, in: in}
	if err := s.checkNames(); err != nil {
		return nil, err
	}
	if q.Plan == nil || q.Plan.Status == model.Infeasible || q.Plan.Status == model.Unknown {
		if s.Plan, err = berth.Place(ctx, q.Problem, q.Options); err != nil {
			return nil, err
		}
		if !s.Plan.Status.Usable() {
			return s.explainFailure(ctx)
		}
	}
	if s.at, err = s.in.Assignment(s.Plan); err != nil {
		return nil, err
	}
	s.Evaluation = s.in.Evaluate(s.at)
	answer := &Answer{Version: model.Version, Status: model.Feasible, Cost: s.Cost, Violations: s.Violations}
	if !s.Feasible() {
		answer.Status = model.Violated
	}
	switch {
	case q.Operator != "":
		answer.Replicas, err = s.replicas(ctx)
	case len(q.Without) > 0:
		answer.Loss, err = s.loss(ctx)
	default:
		answer.Costs, answer.Limits = s.costs(), s.limits(ctx)
		answer.Payments, answer.StalePayments = s.payments()
		answer.Rejections, err = s.rejections(ctx, s.rejected())
	}
	if err == nil {
		err = s.in.Fault()
	}
	if err != nil {
		return nil, err
	}
	return answer, nil
}

// checkNames finds a mistyped name before any time is spent on solving.
func (s *subject) checkNames() (err error) {
	if s.Operator != "" {
		_, err = s.findReplicas(s.Operator)
	} else {
		_, _, err = s.findLost()
	}
	return err
}

func (s *subject) explainFailure(ctx context.Context) (*Answer, error) {
	conflict, err := findConflict(ctx, s.in, s.Options)
	if err != nil {
		return nil, err
	}
	answer := &Answer{Version: model.Version, Status: s.Plan.Status, Conflict: conflict}
	if conflict != nil {
		answer.Status = model.Infeasible
	}
	if conflict == nil || len(conflict.Requirements) > briefConflict {
		answer.Causes = s.Plan.Causes
	}
	return answer, nil
}

// descending sorts items by a figure, keeping the problem's order among equals.
func descending[T any](items []T, figure func(*T) float64) {
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(figure(&b), figure(&a)) })
}

func amount(x float64) string { return fmt.Sprintf("%.6g", x) }

// Size words an amount of a resource, with the suffix Gi or Mi if it is a whole
// number of those.
func Size(x float64) string {
	switch {
	case x < 1<<20 || x >= 1<<53:
		return amount(x)
	case math.Mod(x, 1<<30) == 0:
		return fmt.Sprintf("%.0fGi", x/(1<<30))
	case math.Mod(x, 1<<20) == 0:
		return fmt.Sprintf("%.0fMi", x/(1<<20))
	}
	return fmt.Sprintf("%.0f", x)
}
