// Package outer answers what takes several solves, each warm from the last: the goals, the
// choice of parallelism, the survival of losses, and the frontier of cost and headroom.
//
// The loops nest. A goal (goal.go) or the frontier (frontier.go) asks for the cheapest plan at
// some level of headroom or peak. That tries choices of parallelism (parallelism.go), each of
// which is placed so that it survives (survival.go), by single solves (planner.go). Every loop
// returns its best plan with a bound that holds for all that it left untried.
package outer

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/cause"
	"github.com/berth-placement/berth/internal/solve/failover"
	"github.com/berth-placement/berth/internal/solve/registry"
	"github.com/berth-placement/berth/model"
)

// Place returns the best plan that the options' solvers find. It ignores options.Estimator.
func Place(ctx context.Context, problem *model.Problem, options model.Options) (*model.Plan, error) {
	chain, err := registry.Choose(options)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(options.Validate(), problem.Validate()); err != nil {
		return nil, err
	}
	problem = lower.TrimCounts(problem, options.From)
	var plan *model.Plan
	if features := loopFeatures(problem, options); len(features) == 0 {
		plan, err = placeOnce(ctx, chain, problem, options)
	} else if err = chain.RefuseLoop(strings.Join(features, "; ")); err == nil {
		plan, err = placeInLoops(ctx, chain, problem, options)
	}
	if err != nil {
		return nil, err
	}
	plan.Solver = chain.String()
	return plan, nil
}

func hasGoal(options model.Options) bool { return options.Goal != "" && options.Goal != model.CostGoal }

// loopFeatures names what takes more than one solve.
func loopFeatures(problem *model.Problem, options model.Options) (features []string) {
	if hasGoal(options) {
		features = append(features, "--goal "+string(options.Goal))
	}
	if lower.Elastic(problem) {
		features = append(features, instance.ElasticParallelism.String())
	}
	if len(problem.Survive) > 0 {
		features = append(features, instance.Survival.String())
	}
	return features
}

// placeOnce is one solve, and then the pass that evens the load.
func placeOnce(ctx context.Context, chain registry.Chain, problem *model.Problem, options model.Options) (*model.Plan, error) {
	in, err := instance.PrepareValid(problem, options)
	if err != nil {
		return nil, err
	}
	started := time.Now()
	whole, evens := newBudget(started, options, in.Replicas(), 1), chain.Loops() && worthEvening(in, options)
	if evens {
		options.Time -= time.Duration(evenTimeShare * float64(options.Time))
	}
	result, err := chain.Solve(ctx, in, options, nil)
	if err != nil {
		return nil, err
	}
	if evens && result.Exists() {
		result.Assignment, result.Evaluation = even(ctx, whole, in, result.Assignment, result.Evaluation, options.Seed)
		result.Elapsed = time.Since(started)
	}
	return result.Plan(), in.Fault()
}

func placeInLoops(ctx context.Context, chain registry.Chain, problem *model.Problem, options model.Options) (*model.Plan, error) {
	p, whole, err := newPlanner(chain, problem, options, planSolves)
	if err != nil {
		return nil, err
	}
	loops := whole
	if whole.timed() {
		loops = whole.part(1 - evenTimeShare)
	}
	var found outcome
	var goal *goalSearch
	if hasGoal(options) {
		goal = &goalSearch{planner: p, balance: options.Goal == model.BalanceGoal}
		found = goal.solve(ctx, loops)
	} else {
		found = p.cheapest(ctx, loops, task{level: p.required, shown: true})
	}
	result := solve.Result{Instance: p.least.in, Bound: found.bound, Causes: found.causes}
	chosen := p.choose(found)
	if chosen != nil {
		if chosen = p.conclude(ctx, whole, chosen, problem); p.err == nil {
			result.Instance, result.Assignment, result.Evaluation = chosen.in, chosen.assignment, chosen.evaluation
			result.Causes = cause.Rejections(chosen.in, chosen.assignment)
			result.Notes = slices.Concat(p.notes, chosen.notes)
		}
	} else {
		result.Notes = found.notes
	}
	if p.err != nil {
		return nil, p.err
	}
	result.Elapsed, result.Fault = time.Since(p.started), p.fault
	plan := result.Plan()
	if chosen != nil && chosen.protection != nil {
		chosen.protection.Write(chosen.in, p.losses, plan)
	}
	if chosen != nil && goal != nil {
		goal.write(chosen, plan)
	}
	return plan, nil
}

// Check evaluates a plan afresh. With a nil plan it validates the problem, and returns nil.
// It verifies the failovers of a placement that keeps every other limit.
func Check(problem *model.Problem, plan *model.Plan, options model.Options) (*model.Plan, error) {
	if plan == nil {
		_, err := instance.Prepare(problem, options)
		return nil, err
	}
	in, assignment, err := instance.ForPlan(problem, plan, options)
	if err != nil {
		return nil, err
	}
	evaluation := in.Evaluate(assignment)
	if len(problem.Survive) == 0 {
		return withoutFault(in.EvaluatedPlan(assignment, evaluation), in.Fault())
	}
	losses := failover.Losses(in, problem.Survive)
	protection, err := failover.Read(in, losses, plan, assignment)
	if err != nil {
		return nil, err
	}
	if evaluation.Feasible() {
		failovers, err := failover.New(in, losses, in.MinHeadroom, options.Seed)
		if err != nil {
			return nil, err
		}
		protection, evaluation.Violations = failovers.Verify(context.Background(), assignment, protection)
		if err := failovers.Fault(); err != nil {
			return nil, err
		}
	}
	checked := in.EvaluatedPlan(assignment, protection.Charge(evaluation))
	protection.Write(in, losses, checked)
	return withoutFault(checked, in.Fault())
}

func withoutFault(plan *model.Plan, fault error) (*model.Plan, error) {
	if fault != nil {
		return nil, fault
	}
	return plan, nil
}
