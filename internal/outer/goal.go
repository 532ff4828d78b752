package outer

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/solve/fluid"
	"github.com/berth-placement/berth/internal/solve/rebalance"
	"github.com/berth-placement/berth/model"
)

const (
	// precision is the share of a score within which it counts as proved the best. It is well
	// above the tolerance of the limits.
	precision = 1e-6
	// nearEnough is the gap under which a large problem gets no more solves: they could not close it.
	nearEnough = 0.01
	// endless stands for a score without end, in a level that a solve must meet.
	endless = 1e9
)

// goalSearch looks for the plan with the greatest score: its headroom, or 1 over its peak.
//
// A local search raises the score (package rebalance), and the fluid relaxation bounds it. If a gap
// remains, solves ask for any plan with a higher score. Each gives a better plan to search from, a
// proof that lowers the bound, or nothing.
type goalSearch struct {
	*planner
	balance bool
	// base is the level that every plan meets.
	base  fluid.Level
	best  *candidate
	score float64
	// bound is a score that no plan exceeds.
	bound float64
}

func (g *goalSearch) scoreOf(c *candidate) float64 {
	if !g.balance {
		return c.headroom()
	}
	peak, _ := c.in.Peak(c.evaluation)
	return 1 / peak
}

// levelOf returns the level of the plans with at least some score.
func (g *goalSearch) levelOf(score float64) fluid.Level {
	level := g.base
	switch {
	case g.balance:
		level.Peak = 1 / score
	case math.IsInf(score, 1):
		level.Headroom = endless
	default:
		level.Headroom = max(score, level.Headroom)
	}
	return level
}

// solve returns the cheapest plan at the best score found.
func (g *goalSearch) solve(ctx context.Context, b budget) outcome {
	const firstShare, raiseShare = 0.15, 0.6
	first := g.begin(ctx, b, firstShare)
	if first.best == nil {
		return first
	}
	old := g.oldPlan(ctx, b)
	if old != nil {
		g.take(old)
	}
	raise := b.part(raiseShare)
	if !b.fitsSolve(2 * g.best.in.Replicas()) {
		raise = b
	}
	g.raiseScore(ctx, raise, old)
	if old != nil && old != g.best && g.scoreOf(old) >= (1-g.minSaving())*g.score {
		if gain := g.score/g.scoreOf(old) - 1; gain > precision {
			g.notes = append(g.notes, fmt.Sprintf("kept to the old plan's %s: a better one would gain %.2g%%, under the --min-saving of %.4g%%", g.noun(), 100*gain, 100*g.minSaving()))
		}
		g.best, g.score = old, g.scoreOf(old)
	}
	last := outcome{bound: math.Inf(-1)}
	if !b.late(ctx) {
		last = g.cheapest(ctx, b.part(1), task{level: g.levelOf(g.score), warm: g.best, warmWillDo: true, shown: true})
	}
	found := outcome{bound: last.bound}
	for _, c := range []*candidate{last.best, last.stillest, g.best} {
		if c != nil && g.scoreOf(c) >= g.score*(1-precision) {
			found.add(c)
		}
	}
	return found
}

func (g *goalSearch) noun() string {
	if g.balance {
		return "peak"
	}
	return "headroom"
}

// begin finds the cheapest plan, with a share of a budget if that is enough, and makes all that it runs
// mandatory. If no headroom is required, that is the cheapest plan at the stated rates, or failing that at none.
func (g *goalSearch) begin(ctx context.Context, b budget, share float64) outcome {
	g.base = g.atStatedRates()
	optional := g.least.in.Features().Has(instance.OptionalQueries | instance.OptionalOperators)
	var found outcome
	if optional && !b.timed() { // as the goal cost would, so that the same queries run
		own := newBudget(g.started, g.options, g.startReplicas, planSolves)
		found = g.cheapest(ctx, own, task{level: g.base})
	} else {
		found = g.cheapest(ctx, b.part(share), task{level: g.base})
	}
	overloaded := found.best == nil && g.required.Headroom == 0
	if overloaded {
		g.base = g.required
		found = g.cheapest(ctx, b.part(share), task{level: g.base})
	}
	if found.best == nil && !found.impossible() && !g.done(ctx, b) {
		found = g.cheapest(ctx, b.part(1-share), task{level: g.base})
	}
	c := g.choose(found)
	if g.notes = nil; c == nil {
		return found
	}
	if optional {
		c = g.require(c)
	}
	g.take(c)
	if overloaded && len(g.losses) > 0 {
		g.raiseFailovers(ctx, b.part(share))
	}
	if len(g.losses) == 0 {
		g.base = g.required
	}
	return found
}

// require makes what a plan runs mandatory from now on, and returns the plan in those terms.
func (p *planner) require(c *candidate) *candidate {
	p.problem = lower.Require(p.problem, func(query, operator int) bool {
		return c.assignment.Runs(c.in.Operators[int(c.in.Queries[query].Operators.First)+operator].Replicas)
	})
	p.recent = nil
	p.least = p.size(p.leastWidths())
	required := *c
	required.sizing = p.size(c.widths)
	return &required
}

// raiseFailovers is for a problem that cannot survive at the stated rates. It finds, by bisection,
// the greatest share of them at which it can.
func (g *goalSearch) raiseFailovers(ctx context.Context, b budget) {
	const steps = 7
	for step, high := 0, 1.0; step < steps && !g.done(ctx, b); step++ {
		level := atHeadroom((g.base.Failover + high) / 2)
		if c := g.cheapest(ctx, b.part(1.0/3), task{level: level, warm: g.best, anyPlan: true}).best; c != nil {
			g.base, g.best, g.score = level, c, g.scoreOf(c)
		} else {
			high = level.Failover
		}
	}
	g.notes = append(g.notes, fmt.Sprintf("no plan was found that carries the stated rates after each loss: the failovers carry %s times those", amount.Number(g.base.Failover)))
}

// oldPlan returns the plan in force if it keeps every limit, and otherwise nil.
func (g *goalSearch) oldPlan(ctx context.Context, b budget) *candidate {
	if g.options.From == nil {
		return nil
	}
	widths := g.leastWidths()
	for i, group := range g.groups {
		widths[i] = min(max(group.least, group.inForce), group.most)
	}
	z := g.size(widths)
	c := z.judge(z.in.Home)
	if !c.meets(g.base) {
		return nil
	}
	if len(g.losses) > 0 {
		c, _ = g.protect(ctx, b, c, g.base.Failover, g.oldProtection(z))
	}
	return c
}

// take keeps a plan, which may be nil, if its score is the best so far.
func (g *goalSearch) take(c *candidate) bool {
	if c == nil {
		return false
	}
	score := g.scoreOf(c)
	if g.best != nil && score <= g.score*(1+instance.Tolerance) {
		return false
	}
	g.best, g.score = c, score
	g.show(c, math.Inf(-1))
	return true
}

// within reports whether a score is proved within some share of the best.
func (g *goalSearch) within(score, share float64) bool {
	return score >= g.bound*(1-max(share, 2*precision)) || g.bound <= precision
}

// raiseScore improves the best plan and the bound, until they meet. It starts from the old plan, if that is not nil.
func (g *goalSearch) raiseScore(ctx context.Context, b budget, old *candidate) {
	const searchShare = 0.7
	relaxation := g.relax(g.least, g.widest())
	g.bound = math.Inf(1)
	g.lowerBound(precision/1000, relaxation.Possible)
	enough := g.options.Gap
	if g.best.in.Replicas() > smallReplicas {
		enough = max(enough, nearEnough)
	}
	open := func() bool { return !g.within(g.score, enough) && !g.done(ctx, b) }
	if old != nil {
		g.search(ctx, b.part(searchShare), old)
	}
	if old == nil || open() {
		g.search(ctx, b.part(searchShare), g.best)
	}
	g.widen(ctx, b, open)
	if open() {
		boundCtx, _, release := b.part(boundShare).start(ctx)
		g.lowerBound(nearEnough/10, func(level fluid.Level) bool { return relaxation.Feasible(boundCtx, level) })
		b.charge(relaxation.Effort())
		release()
	}
	g.probe(ctx, b, open, max(enough, precision))
}

// lowerBound finds by bisection, to some share, the least score whose level fails a test.
func (g *goalSearch) lowerBound(share float64, passes func(fluid.Level) bool) {
	const huge = 1e15
	low := g.score
	if top := min(g.bound*(1-share), huge); top <= low || passes(g.levelOf(top)) {
		return
	}
	for g.bound = min(g.bound, huge); low < g.bound*(1-share) && g.bound > precision/2; {
		if middle := between(low, g.bound); passes(g.levelOf(middle)) {
			low = middle
		} else {
			g.bound = middle
		}
	}
}

// between returns a score that halves the range between two others, as a ratio if it can.
func between(low, high float64) float64 {
	const stride = 8
	switch {
	case math.IsInf(high, 1):
		return min(max(stride*low, 1), endless)
	case low == 0:
		return high / stride
	}
	return math.Sqrt(low) * math.Sqrt(high)
}

// search runs the local search from a plan.
func (g *goalSearch) search(ctx context.Context, b budget, c *candidate) {
	if g.take(c); !g.within(g.scoreOf(c), g.options.Gap) {
		aim := rebalance.Aim{Peak: g.balance, Enough: g.bound * (1 - max(g.options.Gap, precision/100))}
		if g.balance {
			aim.Enough = 1 / aim.Enough
		}
		if next := g.rebalanced(ctx, b, c, aim); next.meets(g.base) {
			g.take(next)
		}
	}
}

// rebalanced returns a plan after the local search for an aim; nil if it then breaks a limit.
func (p *planner) rebalanced(ctx context.Context, b budget, c *candidate, aim rebalance.Aim) *candidate {
	in := c.in
	if c.protection != nil && len(c.protection.Standby) > 0 {
		in = p.at(c.sizing, p.required, c.protection.Standby)
	}
	const searchShare = 0.7 // which leaves time for the failovers
	searchCtx, effort, release := b.part(searchShare).start(ctx)
	defer release()
	a, spent := rebalance.MinMax(searchCtx, rebalance.Task{Instance: in, Assignment: c.assignment, Evaluation: c.evaluation, Effort: effort, Seed: p.options.Seed}, aim)
	b.charge(spent)
	return p.adopt(ctx, b, c, a)
}

// widen searches from the parallelism that the bound would need, and then from smaller and smaller replicas.
func (g *goalSearch) widen(ctx context.Context, b budget, open func() bool) {
	const steps, share = 4, 0.15
	if len(g.groups) == 0 {
		return
	}
	level := g.levelOf(g.bound * (1 - precision))
	_, widths := g.needed(level)
	for step := 0; step < steps && widths != nil && open(); step++ {
		if !slices.Equal(widths, g.best.widths) {
			c := g.place(ctx, b.part(share), g.size(widths), task{level: g.base, warm: g.best, anyPlan: true}).best
			if c == nil {
				return
			}
			g.search(ctx, b.part(2*share), c)
		}
		widths = g.finer(widths, level)
	}
}

// probe asks solves for any plan with a higher score: in turn a step higher, which ends the search
// if it is proved impossible, and halfway to the bound, which makes the search short. Once a step
// fails without a proof, the rest only try to lower the bound.
func (g *goalSearch) probe(ctx context.Context, b budget, open func() bool, step float64) {
	const share = 0.2
	probes, failures := 60, 4
	if g.best.in.Replicas() > smallReplicas {
		probes, failures = 8, 2
	}
	// No plan was found at ceiling. failed is the greatest score that is not proved impossible, if a step has failed.
	ceiling, failed := g.bound, 0.0
	for i := 0; i < probes && failures > 0 && open(); i++ {
		target, halfway := max(g.score*(1+step), precision), i%2 == 1
		switch {
		case failed > 0:
			target = between(failed, g.bound)
		case halfway:
			target = max(target, between(g.score, ceiling))
		}
		found := g.cheapest(ctx, b.part(share), task{level: g.levelOf(target), warm: g.best, anyPlan: true})
		switch {
		case g.take(found.best):
			g.search(ctx, b.part(share), g.best)
			if failed = 0; g.score >= ceiling {
				ceiling = g.bound
			}
		case found.impossible():
			g.bound, ceiling = min(g.bound, target), min(ceiling, target)
		case halfway && failed == 0:
			ceiling = target
			failures--
		default:
			failed = target
			failures--
		}
	}
}

// write gives a plan its goal's bound. A plan is optimal only if both its score and its cost are proved.
func (g *goalSearch) write(c *candidate, plan *model.Plan) {
	score, value, bound := g.scoreOf(c), plan.Headroom, g.bound
	if g.balance {
		value, bound = plan.Peak, 1/g.bound
	}
	switch {
	case g.within(score, 0) && value != nil:
		plan.GoalBound = new(*value)
	case g.within(score, 0):
	case plan.Status == model.Optimal:
		plan.Status = model.Feasible
		fallthrough
	default:
		if !math.IsInf(bound, 1) {
			plan.GoalBound = &bound
		}
	}
}
