package outer

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/failover"
	"github.com/berth-placement/berth/internal/solve/fluid"
	"github.com/berth-placement/berth/internal/solve/registry"
	"github.com/berth-placement/berth/model"
)

// planner holds what the loops of one answer share.
type planner struct {
	chain   registry.Chain
	options model.Options
	started time.Time
	// problem is the user's without Survive. Under a goal, what the cheapest plan runs has no value in it.
	problem *model.Problem
	// totalValue is that of the user's problem.
	totalValue float64
	// required is the level that every plan must meet.
	required fluid.Level
	losses   []failover.Loss

	groups []group
	// startReplicas is the number of replicas that the stated rates need.
	startReplicas int
	// least has the least parallelism, and recent the choices that were compiled last.
	least  *sizing
	recent []*sizing

	triedToProtect bool
	notes          []string
	// err is the first error of any solve. The loops then wind down, as they do when time is up.
	err error
	// fault is set if a solve's proof contradicted a plan.
	fault error
}

// newPlanner also returns the whole budget, which by default is that of some solves.
func newPlanner(chain registry.Chain, problem *model.Problem, options model.Options, solves int) (*planner, budget, error) {
	p := &planner{
		chain: chain, options: options, started: time.Now(), problem: new(*problem),
		required: atHeadroom(options.RequiredHeadroom()),
		groups:   elasticGroups(problem, options.From),
	}
	p.problem.Survive = nil
	if p.least = p.size(p.leastWidths()); p.err != nil {
		return nil, budget{}, p.err
	}
	p.losses, p.totalValue = failover.Losses(p.least.in, problem.Survive), p.least.in.TotalValue
	_, start := p.needed(p.atStatedRates())
	p.startReplicas = p.replicas(start)
	return p, newBudget(p.started, options, p.startReplicas, solves), p.err
}

// atStatedRates returns the required level, at the stated rates if no headroom is required.
func (p *planner) atStatedRates() fluid.Level {
	return atHeadroom(cmp.Or(p.required.Headroom, 1))
}

// atHeadroom returns the level that the option Headroom would ask for.
func atHeadroom(headroom float64) fluid.Level {
	return fluid.Level{Headroom: headroom, Failover: headroom, Peak: math.Inf(1)}
}

func (p *planner) fail(err error) { p.err = cmp.Or(p.err, err) }

// done reports whether a loop must end.
func (p *planner) done(ctx context.Context, b budget) bool { return p.err != nil || b.over(ctx) }

// candidate is a plan that meets the required level.
type candidate struct {
	*sizing
	assignment instance.Assignment
	// evaluation includes the rent of the standby nodes.
	evaluation *instance.Evaluation
	// protection is nil if there are no losses.
	protection *failover.Protection
	// failover is the headroom that the protection's failovers are known to have.
	failover float64
	notes    []string
}

func (c *candidate) cost() float64 { return c.evaluation.Cost }

func (c *candidate) headroom() float64 { return c.in.Headroom(c.assignment, c.evaluation).Factor }

// beats orders plans by cost, then by the changes to the parallelism in force, by replicas and by moves.
func (c *candidate) beats(other *candidate) bool {
	return other == nil || cmp.Or(compareCosts(c.cost(), other.cost()), c.resized-other.resized,
		c.in.Replicas()-other.in.Replicas(), c.evaluation.Moves-other.evaluation.Moves) < 0
}

// disturbs compares how much two plans change what is in force. Moves that have a cost do not count.
func (c *candidate) disturbs(other *candidate) int {
	if c.resized != other.resized || c.in.Features().Has(instance.MoveCosts) {
		return c.resized - other.resized
	}
	return c.evaluation.Moves - other.evaluation.Moves
}

// task asks a loop for the cheapest plan at a level.
type task struct {
	level fluid.Level
	// warm, if it is not nil, is a plan to start from. warmWillDo says that it meets the level.
	warm       *candidate
	warmWillDo bool
	// anyPlan says that the first plan found will do, and shown that Options.Progress hears of each.
	anyPlan, shown bool
}

// outcome is what a loop has found and proved.
type outcome struct {
	// best is nil if there is no plan. stillest is the plan that disturbs the least.
	best, stillest *candidate
	// bound is -Inf if there is none, and +Inf if no plan exists.
	bound float64
	// causes and notes say why there is no plan.
	causes, notes []string
}

// add takes a plan, which may be nil, and reports whether it is the best so far.
func (o *outcome) add(c *candidate) bool {
	if c == nil {
		return false
	}
	if o.stillest == nil || cmp.Or(c.disturbs(o.stillest), compareCosts(c.cost(), o.stillest.cost())) < 0 {
		o.stillest = c
	}
	if !c.beats(o.best) {
		return false
	}
	o.best = c
	return true
}

// merge takes the plans of another outcome but not its bound, and reports whether one is the best so far.
func (o *outcome) merge(other outcome) bool {
	if o.causes == nil {
		o.causes, o.notes = other.causes, other.notes
	}
	improved := o.add(other.best)
	return o.add(other.stillest) || improved
}

func (o *outcome) impossible() bool { return o.best == nil && math.IsInf(o.bound, 1) }

// settled reports whether an outcome leaves a task nothing to look for.
func (p *planner) settled(t task, o *outcome) bool {
	return o.impossible() || o.best != nil && (t.anyPlan || solve.Gap(o.best.cost(), o.bound) <= max(p.options.Gap, instance.Tolerance))
}

// show reports a plan, which may be nil, and a bound to Options.Progress.
func (p *planner) show(c *candidate, bound float64) {
	if p.options.Progress != nil && c != nil {
		p.options.Progress(model.Progress{Elapsed: time.Since(p.started), Cost: c.cost(), Bound: min(bound, c.cost())})
	}
}

func (p *planner) minSaving() float64 {
	if p.options.MinSaving == nil {
		return model.DefaultMinSaving
	}
	return *p.options.MinSaving
}

// choose returns an outcome's best plan, or its stillest if the best saves too little.
func (p *planner) choose(o outcome) *candidate {
	if o.best == nil || o.stillest.disturbs(o.best) == 0 {
		return o.best
	}
	saved, whole := o.stillest.cost()-o.best.cost(), math.Abs(o.stillest.cost())
	if saved >= p.minSaving()*whole {
		return o.best
	}
	if compareCosts(o.stillest.cost(), o.best.cost()) > 0 && o.stillest.notes == nil {
		p.notes = append(p.notes, fmt.Sprintf("kept the old plan where it fits: changing more would save %.2g%%, under the --min-saving of %.4g%%",
			100*saved/whole, 100*p.minSaving()))
	}
	return o.stillest
}

// at returns a sizing's instance with the limits of a level, and with some nodes free of rent.
func (p *planner) at(z *sizing, level fluid.Level, prepaid []int32) *instance.Instance {
	in, problem := new(*z.in), z.in.Problem
	if !math.IsInf(level.Peak, 1) {
		problem = lower.Peak(problem, level.Peak, level.Headroom)
	}
	if len(prepaid) > 0 {
		problem = lower.Prepaid(problem, prepaid)
	}
	if problem != z.in.Problem {
		rewritten, err := instance.PrepareValid(problem, model.Options{From: p.options.From, MaxMoves: p.options.MaxMoves})
		p.fail(err)
		in = cmp.Or(rewritten, in)
	}
	in.MinHeadroom = level.Headroom
	return in
}

// solve runs the chain, which leaves losses out. With prepaid nodes, the bound is on the cost without
// their rent. A solver searches for a part of its effort before it tries a proof, so a toy problem
// first gets a short run.
func (p *planner) solve(ctx context.Context, b budget, z *sizing, t task, prepaid []int32) outcome {
	// Starting a solve takes a unit of effort for so many replicas and nodes. One that ends in a
	// proof does not say how much of its effort it left, and is charged a part.
	const perEffort, provedDivisor, toyEffort = 300, 8, 2
	if t.warm != nil && !b.fitsSolve(z.in.Replicas()) {
		return outcome{bound: math.Inf(-1)}
	}
	in, effort := p.at(z, t.level, prepaid), b.effort()
	defer b.charge(1 + (in.Replicas()+len(in.Nodes))/perEffort)
	if in.Replicas() <= toyReplicas && !b.timed() && !b.byDefault {
		if o, proved := p.run(ctx, budget{end: toyEffort, spent: new(0)}, z, in, t, prepaid != nil); proved {
			return o
		}
	}
	if t.warm == nil {
		b = b.forFirstPlan(in.Replicas())
	}
	o, proved := p.run(ctx, b, z, in, t, prepaid != nil)
	if proved {
		effort /= provedDivisor
	}
	b.charge(effort)
	return o
}

// run is one run of the chain, on a variant of a sizing's instance. It reports whether that left nothing to look for.
func (p *planner) run(ctx context.Context, b budget, z *sizing, in *instance.Instance, t task, anySaving bool) (_ outcome, proved bool) {
	options := p.options
	b.limit(&options)
	options.Progress = nil
	if t.anyPlan {
		options.Gap = 1
	}
	if t.anyPlan || anySaving {
		options.MinSaving = new(0.0)
	}
	if t.shown && p.options.Progress != nil && len(p.losses) == 0 && len(p.groups) == 0 {
		options.Progress = func(progress model.Progress) {
			progress.Elapsed = time.Since(p.started)
			p.options.Progress(progress)
		}
	}
	result, err := p.chain.Solve(ctx, in, options, z.carry(t.warm))
	if p.fail(err); err != nil {
		return outcome{bound: math.Inf(-1)}, true
	}
	p.fault = cmp.Or(p.fault, result.Fault)
	o := outcome{bound: result.Bound}
	if !result.Exists() {
		o.causes, o.notes = result.Causes, result.Notes
	} else if c := z.judge(result.Assignment); c != nil {
		c.notes = result.Notes
		o.add(c)
	}
	return o, o.impossible() || result.Exists() && solve.Gap(result.Evaluation.Cost, result.Bound) <= max(options.Gap, instance.Tolerance)
}

// judge evaluates an assignment, and returns nil if it breaks a limit.
func (z *sizing) judge(a instance.Assignment) *candidate {
	if e := z.in.Evaluate(a); e.Feasible() {
		return &candidate{sizing: z, assignment: a, evaluation: e}
	}
	return nil
}

// meets reports whether a plan, which may be nil, has the headroom and the peak of a level.
func (c *candidate) meets(level fluid.Level) bool {
	if c == nil {
		return false
	}
	peak, _ := c.in.Peak(c.evaluation)
	return instance.Within(peak, level.Peak) && (level.Headroom <= c.in.MinHeadroom || instance.Within(level.Headroom, c.headroom()))
}

// place finds the cheapest plan with a sizing.
func (p *planner) place(ctx context.Context, b budget, z *sizing, t task) outcome {
	if len(p.losses) > 0 {
		return p.placeSurviving(ctx, b, z, t)
	}
	return p.solve(ctx, b, z, t, nil)
}

// conclude evens the load of the chosen plan, and has the evaluator judge it on the user's problem.
func (p *planner) conclude(ctx context.Context, whole budget, c *candidate, problem *model.Problem) *candidate {
	if worthEvening(c.in, p.options) {
		if evened := p.evened(ctx, whole, c); evened != nil && compareCosts(evened.cost(), c.cost()) <= 0 {
			evened.notes = c.notes
			c = evened
		}
	}
	if c.in.TotalValue == p.totalValue { // so nothing of value was made mandatory
		return c
	}
	p.problem, p.recent = problem, nil
	final := *c
	final.sizing = p.size(c.widths)
	if final.evaluation = final.in.Evaluate(c.assignment); c.protection != nil {
		final.evaluation = c.protection.Charge(final.evaluation)
	}
	return &final
}

// evened returns a plan with its load evened over the nodes that it pays for, and new failovers;
// nil if nothing changes or they are not found.
func (p *planner) evened(ctx context.Context, b budget, c *candidate) *candidate {
	in, e := c.in, c.evaluation
	if c.protection != nil && len(c.protection.Standby) > 0 {
		in = p.at(c.sizing, p.required, c.protection.Standby)
		e = in.Evaluate(c.assignment)
	}
	a, after := even(ctx, b, in, c.assignment, e, p.options.Seed)
	if after == e {
		return nil
	}
	return p.adopt(ctx, b, c, a)
}

// adopt returns a plan that differs from another by its assignment, and the failovers that this
// takes; nil if it breaks a limit.
func (p *planner) adopt(ctx context.Context, b budget, old *candidate, a instance.Assignment) *candidate {
	c := old.judge(a)
	if c == nil || old.protection == nil {
		return c
	}
	start := failover.Protection{Standby: old.paidNodes()}
	c, _ = p.protect(ctx, b, c, old.failover, start)
	return c
}
