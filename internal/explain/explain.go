// Package explain says why a plan is as it is, or why there is none, in the user's names.
//
// What the plan alone shows, such as its costs and the limits that bind, is read from one
// evaluation. Each "what if" is answered by solving a changed copy of the problem.
package explain

import (
	"cmp"
	"context"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/outer"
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

// Answer holds the parts that the question called for.
type Answer struct {
	Version int          `json:"version"`
	Status  model.Status `json:"status"`
	Cost    float64      `json:"cost"`

	Costs      *Costs            `json:"costs,omitzero"`
	Limits     []Limit           `json:"limits,omitempty"`
	Growth     *Growth           `json:"growth,omitzero"`
	Hot        []HotReplica      `json:"hot,omitempty"`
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

// subject is the plan that a question is about.
type subject struct {
	*Examination
	// Problem is that of the examination, and Options are for solving changed copies of it.
	Problem *model.Problem
	Options model.Options
}

// Explain answers a question about a problem. Faults in any of them are *model.InputError.
func Explain(ctx context.Context, problem *model.Problem, q Question, options model.Options) (*Answer, error) {
	if q.Operator != "" && len(q.Without) > 0 {
		return nil, &model.InputError{Cause: "ask about an operator or about a loss, not both at once"}
	}
	if q.Plan == nil || q.Plan.Status == model.Infeasible || q.Plan.Status == model.Unknown {
		in, err := instance.Prepare(problem, options)
		if err != nil {
			return nil, err
		}
		if err := checkNames(in, q); err != nil {
			return nil, err
		}
		if q.Plan, err = outer.Place(ctx, problem, options); err != nil {
			return nil, err
		}
		if !q.Plan.Status.Usable() {
			return explainFailure(ctx, in, q.Plan, options)
		}
	}
	if err := problem.Validate(); err != nil {
		return nil, err
	}
	if len(q.Without) == 0 { // a loss may name any node
		problem = trimCatalogue(problem, q.Plan, options.From)
	}
	x, err := Examine(problem, q.Plan, options)
	if err != nil {
		return nil, err
	}
	return newSubject(x, options).answer(ctx, q)
}

// checkNames finds a mistyped name before any time is spent on solving.
func checkNames(in *instance.Instance, q Question) (err error) {
	if q.Operator == "" {
		_, _, err = findLost(in, q.Without)
	} else if !lower.Elastic(in.Problem) { // or else its replicas are not known yet
		_, err = findReplicas(in, q.Operator)
	}
	return err
}

// newSubject settles the options of the changed problems: each is solved for the least cost,
// at the headroom that is required or, where none is, at what the plan has up to 1.
func newSubject(x *Examination, options model.Options) *subject {
	const leastHeadroom = 1e-9 // since 0 stands for 1
	if options.RequiredHeadroom() == 0 && x.Checked.Headroom != nil {
		options.Headroom = min(1, max(leastHeadroom, *x.Checked.Headroom))
	}
	options.Goal, options.From, options.Progress = model.CostGoal, x.From, nil
	options.Scale = 0 // the instance's problem is scaled already
	return &subject{Examination: x, Problem: x.In.Problem, Options: options}
}

func (s *subject) answer(ctx context.Context, q Question) (answer *Answer, err error) {
	answer = &Answer{Version: model.Version, Status: s.Checked.Status, Cost: s.Checked.Cost, Violations: s.Checked.Violations}
	switch {
	case q.Operator != "":
		answer.Replicas, err = s.replicas(ctx, q.Operator)
	case len(q.Without) > 0:
		answer.Loss, err = s.loss(ctx, q.Without)
	default:
		err = s.whole(ctx, answer)
	}
	if err = cmp.Or(err, s.In.Fault()); err != nil {
		return nil, err
	}
	return answer, nil
}

func (s *subject) whole(ctx context.Context, answer *Answer) (err error) {
	answer.Costs, answer.Limits, answer.Hot = s.costs(), s.limits(ctx), s.HotReplicas()
	answer.Payments, answer.StalePayments = s.payments()
	if s.Checked.Headroom != nil {
		answer.Growth = &Growth{Headroom: *s.Checked.Headroom, Breaks: s.Breaks()}
		if answer.Growth.Gains, err = s.gains(ctx); err != nil {
			return err
		}
	}
	answer.Rejections, err = s.rejections(ctx, s.rejected())
	return err
}

func explainFailure(ctx context.Context, in *instance.Instance, failed *model.Plan, options model.Options) (*Answer, error) {
	conflict, err := findConflict(ctx, in, options)
	if err != nil {
		return nil, err
	}
	answer := &Answer{Version: model.Version, Status: failed.Status, Conflict: conflict}
	if conflict != nil {
		answer.Status = model.Infeasible
	}
	if conflict == nil || len(conflict.Requirements) > briefConflict {
		answer.Causes = failed.Causes
	}
	answer.Hot = hotReplicas(in, in.MinHeadroom/sameFactor, func(id int32) bool {
		op := &in.Operators[id]
		return !op.Optional && !in.Queries[op.Query].Optional && in.OperatorSpec(id).MaxParallelism == 0
	})
	return answer, nil
}

// descending sorts items by a figure, keeping the problem's order among equals.
func descending[T any](items []T, figure func(*T) float64) {
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(figure(&b), figure(&a)) })
}
