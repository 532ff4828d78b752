// Package explain says why a plan is as it is, or why there is none, in the user's names.
package explain

import (
	"cmp"
	"context"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// Question is what to explain. With neither Operator nor Without, it is the whole plan.
type Question struct {
	// Plan is found by solving the problem if it is nil.
	Plan *model.Plan
	// Operator is "query/operator", with "#index" for one replica.
	Operator string
	// Without names nodes and sites that are lost.
	Without []string
}

// Engine is the library's Place and Check, which some answers call on changed problems.
type Engine struct {
	Place func(context.Context, *model.Problem, model.Options) (*model.Plan, error)
	Check func(context.Context, *model.Problem, *model.Plan, model.Options) (*model.Plan, error)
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
	Engine
	Question
	Problem *model.Problem
	Options model.Options
	in      *instance.Instance
	at      instance.Assignment
	*instance.Evaluation
}

// Explain answers a question about a problem, compiled under the options. Faults in the
// question are *model.InputError.
func Explain(ctx context.Context, engine Engine, in *instance.Instance, q Question, options model.Options) (answer *Answer, err error) {
	if q.Operator != "" && len(q.Without) > 0 {
		return nil, &model.InputError{Cause: "ask about an operator or about a loss, not both at once"}
	}
	s := &subject{Engine: engine, Question: q, Problem: in.Problem, Options: options, in: in}
	if err := s.checkNames(); err != nil {
		return nil, err
	}
	if q.Plan == nil || q.Plan.Status == model.Infeasible || q.Plan.Status == model.Unknown {
		if s.Plan, err = s.Place(ctx, s.Problem, options); err != nil {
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
	answer = &Answer{Version: model.Version, Status: model.Feasible, Cost: s.Cost, Violations: s.Violations}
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
