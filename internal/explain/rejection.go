package explain

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/outer"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/cause"
	"github.com/berth-placement/berth/internal/solve/lns"
	"github.com/berth-placement/berth/model"
)

const (
	// maxTrials is how many rejected queries, the most valuable, are tried unasked.
	maxTrials = 10
	// trialEffort caps the default effort of each trial.
	trialEffort = 200
)

// Rejection says what running a rejected query would take. It compares the plan with
// the best one found in which the query must run and no other rejected one does.
type Rejection struct {
	Query string  `json:"query"`
	Value float64 `json:"value"`
	Why   string  `json:"why"`
	// Extra is how much more that plan costs; nil if there is none, or none was sought.
	Extra *float64 `json:"extra,omitzero"`
	// DisplacedBy lists the queries that would pay for it, by how much.
	DisplacedBy []Rival `json:"displaced_by,omitempty"`
}

// Rival is a query that holds what a rejected one needs.
type Rival struct {
	Query  string  `json:"query"`
	Tenant string  `json:"tenant"`
	Loss   float64 `json:"loss"`
	// Rejected says that it would stop running, not just move.
	Rejected bool `json:"rejected"`
}

// rejected returns the queries that do not run, most valuable first.
func (s *subject) rejected() (queries []int32) {
	for q := range int32(len(s.In.Queries)) {
		if !s.At.Runs(s.In.Queries[q].Replicas) {
			queries = append(queries, q)
		}
	}
	descending(queries, func(q *int32) float64 { return s.Evaluation.QueryCost[*q] })
	return queries
}

func (s *subject) rejections(ctx context.Context, queries []int32) ([]Rejection, error) {
	rejections := make([]Rejection, len(queries))
	for i, q := range queries {
		r := &rejections[i]
		*r = Rejection{Query: s.In.Queries[q].Name, Value: s.Evaluation.QueryCost[q], Why: "not examined; ask about one of its operators"}
		if i < maxTrials && ctx.Err() == nil {
			if err := s.admit(ctx, q, r, min(len(queries), maxTrials)); err != nil {
				return nil, err
			}
		}
	}
	return rejections, nil
}

// admit fills in a rejection, as one of several trials that share the time.
func (s *subject) admit(ctx context.Context, q int32, r *Rejection, trials int) error {
	forced := *s.Problem
	forced.Queries = slices.Clone(forced.Queries)
	forced.Queries[q].Value = nil
	for _, other := range s.rejected() {
		if other != q {
			forced.Queries[other] = barred(forced.Queries[other])
		}
	}
	plan, err := s.repair(ctx, &forced, s.trialOptions(trials))
	if err != nil {
		return err
	}
	if !plan.Status.Usable() {
		r.Why = "no plan was found that runs it"
		if plan.Status == model.Infeasible {
			r.Why = "no plan can run it"
		}
		r.Why = strings.Join(append([]string{r.Why}, plan.Causes[:min(1, len(plan.Causes))]...), ": ")
		return nil
	}
	other, err := Examine(s.Problem, plan, s.Options)
	if err != nil {
		return err
	}
	s.compare(q, other, r)
	return nil
}

// repair solves a variant of the problem, with the same replicas and nodes. It searches from
// the plan, so that what need not change stays, unless failovers must be planned too.
func (s *subject) repair(ctx context.Context, variant *model.Problem, options model.Options) (*model.Plan, error) {
	if len(variant.Survive) > 0 {
		return outer.Place(ctx, variant, options)
	}
	lowered, err := lowerProblem(variant, options)
	if err != nil {
		return nil, err
	}
	if causes := cause.FindLowered(lowered); len(causes) > 0 {
		return &model.Plan{Status: model.Infeasible, Causes: causes}, nil
	}
	ctx, run := solve.Start(ctx, lowered.Instance, options)
	defer run.Stop()
	if err := lns.Improve(ctx, run, lowered.Project(lowered.Original.Replacing(s.Given, nil).Home)); err != nil {
		return nil, err
	}
	return run.Result().Lift(lowered).Plan(), nil
}

func (s *subject) compare(q int32, other *Examination, r *Rejection) {
	in, e := s.In, other.Evaluation
	r.Extra = new(other.Checked.Cost - s.Checked.Cost)
	for i, query := range in.Queries {
		if loss := e.QueryCost[i] - s.Evaluation.QueryCost[i]; int32(i) != q && loss > instance.Tolerance*math.Abs(s.Evaluation.QueryCost[i]) {
			r.DisplacedBy = append(r.DisplacedBy, Rival{query.Name, in.Tenants[query.Tenant], loss, !other.At.Runs(query.Replicas)})
		}
	}
	descending(r.DisplacedBy, func(r *Rival) float64 { return r.Loss })
	switch {
	case *r.Extra < -instance.Tolerance*math.Abs(s.Checked.Cost):
		r.Why = fmt.Sprintf("a plan that runs it saves %s", amount.Number(-*r.Extra))
	case len(r.DisplacedBy) == 0:
		r.Why = fmt.Sprintf("running it would cost %s more than its value", amount.Number(*r.Extra))
	default:
		rivals := r.DisplacedBy[0].Query
		if others := len(r.DisplacedBy) - 1; others > 0 {
			rivals += fmt.Sprintf(" and %d more", others)
		}
		r.Why = fmt.Sprintf("it is displaced by %s; making room would cost %s more than it gains", rivals, amount.Number(*r.Extra))
	}
}
