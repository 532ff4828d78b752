package explain

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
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
	for q := range int32(len(s.in.Queries)) {
		if !s.at.Runs(s.in.Queries[q].Replicas) {
			queries = append(queries, q)
		}
	}
	descending(queries, func(q *int32) float64 { return s.QueryCost[*q] })
	return queries
}

func (s *subject) rejections(ctx context.Context, queries []int32) ([]Rejection, error) {
	rejections := make([]Rejection, len(queries))
	for i, q := range queries {
		r := &rejections[i]
		*r = Rejection{Query: s.in.Queries[q].Name, Value: s.QueryCost[q], Why: "not examined; ask about one of its operators"}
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
	options := s.Options
	options.Time, options.Progress = options.Time/time.Duration(trials), nil
	options.Effort = cmp.Or(options.Effort, min(solve.DefaultEffort(s.in.Replicas()), trialEffort))
	plan, err := s.repair(ctx, &forced, options)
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
	other, err := s.in.Assignment(plan)
	if err != nil {
		return err
	}
	s.compare(q, other, r)
	return nil
}

// repair solves a variant of the problem, with the same replicas and nodes, starting
// from the plan.
func (s *subject) repair(ctx context.Context, variant *model.Problem, options model.Options) (*model.Plan, error) {
	in, err := instance.Prepare(variant, options)
	if err != nil {
		return nil, err
	}
	ctx, run := solve.Start(ctx, in, options)
	defer run.Stop()
	return cause.Solve(ctx, run, func(ctx context.Context, run *solve.Run) error {
		return lns.Improve(ctx, run, in.Replacing(s.Plan, nil).Home)
	})
}

// barred returns a query that cannot run, and need not.
func barred(query model.Query) model.Query {
	query.Value, query.Operators = new(model.Quantity(0)), slices.Clone(query.Operators)
	for i := range query.Operators {
		query.Operators[i].Nodes = []string{}
	}
	return query
}

func (s *subject) compare(q int32, other instance.Assignment, r *Rejection) {
	in, e := s.in, s.in.Evaluate(other)
	r.Extra = new(e.Cost - s.Cost)
	for i, query := range in.Queries {
		if loss := e.QueryCost[i] - s.QueryCost[i]; int32(i) != q && loss > instance.Tolerance*math.Abs(s.QueryCost[i]) {
			r.DisplacedBy = append(r.DisplacedBy, Rival{query.Name, in.Tenants[query.Tenant], loss, !other.Runs(query.Replicas)})
		}
	}
	descending(r.DisplacedBy, func(r *Rival) float64 { return r.Loss })
	switch {
	case *r.Extra < -instance.Tolerance*math.Abs(s.Cost):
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
