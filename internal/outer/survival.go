package outer

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/failover"
	"github.com/berth-placement/berth/internal/solve/fluid"
)

// pruneShare is the most of a loop's budget that the search for less standby may take, for one plan.
const pruneShare = 0.1

// replicasPerEffort is the number of replicas and nodes whose evaluation is a unit of effort.
const replicasPerEffort = 3000

// failoversOf returns a sizing's planner of failovers; nil after an error.
func (p *planner) failoversOf(z *sizing, headroom float64) *failover.Planner {
	if z.failovers == nil || z.failoverHeadroom != headroom {
		var err error
		z.failovers, err = failover.New(z.in, p.losses, headroom, p.options.Seed)
		z.failoverHeadroom = headroom
		p.fail(err)
	}
	return z.failovers
}

// protect returns a plan with failovers that have some headroom, and with their standby nodes; or else nil.
func (p *planner) protect(ctx context.Context, b budget, c *candidate, headroom float64, start failover.Protection) (*candidate, failover.Failure) {
	failovers := p.failoversOf(c.sizing, headroom)
	if failovers == nil {
		return nil, failover.Failure{}
	}
	protectCtx, _, release := b.start(ctx)
	defer release()
	if !p.triedToProtect { // a first plan is better late than never
		protectCtx, p.triedToProtect = context.WithoutCancel(ctx), true
	}
	before := failovers.Effort()
	protection, failure := failovers.Protect(protectCtx, c.assignment, start)
	if protection != nil {
		pruneCtx, effort, release := b.part(pruneShare).start(ctx)
		defer release()
		protection = failovers.Prune(pruneCtx, protection, effort)
	}
	b.charge(failovers.Effort() - before)
	p.fail(failovers.Fault())
	return c.with(protection, headroom), failure
}

// with returns a plan with a protection, or nil if that is nil.
func (c *candidate) with(protection *failover.Protection, headroom float64) *candidate {
	if protection == nil {
		return nil
	}
	return &candidate{sizing: c.sizing, assignment: c.assignment, evaluation: protection.Charge(c.evaluation), protection: protection, failover: headroom}
}

// paidNodes lists, in order, the nodes that a plan uses or keeps on standby.
func (c *candidate) paidNodes() (nodes []int32) {
	paid := make([]bool, len(c.in.Nodes))
	for _, node := range c.assignment {
		if node != instance.None {
			paid[node] = true
		}
	}
	if c.protection != nil {
		for _, node := range c.protection.Standby {
			paid[node] = true
		}
	}
	for node := range paid {
		if paid[node] {
			nodes = append(nodes, int32(node))
		}
	}
	return nodes
}

// survivalSearch is the search for the cheapest plan that survives, at one sizing.
type survivalSearch struct {
	*planner
	task
	outcome
	z *sizing
	// nearest is the plan that failed to survive the fewest losses, and failure says how.
	nearest *candidate
	failure failover.Failure
}

// placeSurviving first leaves the losses out, which gives a bound and a plan to protect. The fluid
// relaxation gives another bound, and a fleet that is large enough for each loss. As that fleet must be
// paid for anyway, the next solves take it as free, and so spend no traffic on saving rent.
func (p *planner) placeSurviving(ctx context.Context, b budget, z *sizing, t task) outcome {
	const plainShare, fleetShare, lastShare = 0.3, 0.4, 0.6
	s := &survivalSearch{planner: p, task: t, z: z}
	if t.warmWillDo && slices.Equal(t.warm.widths, z.widths) {
		s.add(t.warm)
	}
	plain := p.solve(ctx, b.part(plainShare), z, t, nil)
	if plain.best == nil && !plain.impossible() && !p.done(ctx, b) {
		plain = p.solve(ctx, b.part(lastShare), z, t, nil)
	}
	if s.bound = plain.bound; plain.best == nil {
		s.merge(plain)
		return s.outcome
	}
	relaxation := p.relax(z, nil)
	bound, fleet := fluidBound(ctx, b, relaxation, t.level)
	s.bound = max(s.bound, bound)
	old := p.oldProtection(z)
	if kept := s.oldPlan(); kept != nil {
		s.offer(ctx, b, kept, old)
	}
	prepaid := nodesOf(fleet, plain.best, old.Standby)
	s.offer(ctx, b, plain.best, failover.Protection{Standby: slices.Concat(prepaid, old.Standby), Moves: old.Moves})
	more := func() bool { return !s.settled(t, &s.outcome) && !p.done(ctx, b) }
	if !s.settled(t, &s.outcome) && s.enumerable() {
		s.enumerate(ctx, b.part(lastShare))
	}
	t.warm = plain.best
	if terms := plain.best.evaluation.Breakdown; more() && len(prepaid) > 0 && !t.anyPlan && terms.Traffic+terms.Penalties > worthBounding*s.bound {
		s.addRentToRest(ctx, b.part(plainShare), relaxation, t)
	}
	for _, share := range []float64{fleetShare, lastShare} {
		if !more() || len(prepaid) == 0 {
			break
		}
		if c := p.solve(ctx, b.part(share), z, t, prepaid).best; c != nil {
			s.offer(ctx, b, c, failover.Protection{Standby: prepaid})
		}
		if s.best != nil {
			t.warm, prepaid = s.best, s.best.paidNodes()
		}
	}
	if s.best == nil && !s.impossible() && !b.late(ctx) {
		s.offer(ctx, b, p.evened(ctx, b, plain.best), failover.Protection{})
	}
	if s.best == nil && !s.impossible() {
		s.shed(ctx, b, plain.best)
	}
	if more() && len(prepaid) == 0 && s.failure.Cause == "" && s.best != nil { // the first solve had only a part of the budget
		t.warm = s.best
		last := p.solve(ctx, b.part(lastShare), z, t, nil)
		s.bound = max(s.bound, last.bound)
		s.offer(ctx, b, last.best, failover.Protection{})
	}
	if more() && (s.best == nil || z.in.Replicas() <= smallReplicas) {
		s.wander(ctx, b.part(1))
	}
	if s.best == nil && s.failure.Cause != "" {
		s.causes = []string{s.failure.Cause}
	}
	return s.outcome
}

// worthBounding is the share of a bound from which traffic and penalties get a solve of their own.
const worthBounding = 0.01

// addRentToRest raises the bound to the least rent that survives, plus the least that any plan costs
// apart from its rent. The latter sees the traffic that rules force, which the relaxation does not.
func (s *survivalSearch) addRentToRest(ctx context.Context, b budget, relaxation *fluid.Relaxation, t task) {
	rentCtx, _, release := b.part(boundShare).start(ctx)
	rent := relaxation.LeastRent(rentCtx, t.level)
	release()
	all := make([]int32, len(s.z.in.Nodes))
	for node := range all {
		all[node] = int32(node)
	}
	if rest := s.solve(ctx, b, s.z, t, all).bound; !math.IsInf(rest, -1) {
		s.bound = max(s.bound, rent+rest)
	}
}

// offer protects a plan, which may be nil, and keeps it if it is the best. It returns the protected plan, or the failure.
func (s *survivalSearch) offer(ctx context.Context, b budget, c *candidate, start failover.Protection) (*candidate, failover.Failure) {
	if c == nil {
		return nil, failover.Failure{}
	}
	protected, failure := s.protect(ctx, b, c, s.level.Failover, start)
	if failure.Cause != "" && (s.nearest == nil || failure.Losses < s.failure.Losses) {
		s.nearest, s.failure = c, failure
	}
	if s.add(protected) && s.shown {
		s.show(s.best, s.bound)
	}
	return protected, failure
}

// oldPlan returns the placement in force if it meets the level, and otherwise nil.
func (s *survivalSearch) oldPlan() *candidate {
	if s.options.From == nil {
		return nil
	}
	if c := s.z.judge(s.z.in.Home); c.meets(s.level) {
		return c
	}
	return nil
}

// oldProtection returns what is left of the standby nodes and the failovers in force.
func (p *planner) oldProtection(z *sizing) failover.Protection {
	if p.options.From == nil {
		return failover.Protection{}
	}
	old, _ := failover.Read(z.in, p.losses, p.options.From, z.in.Empty()) // it may name what is gone
	return old
}

// nodesOf names the nodes of a fleet. It prefers those that a plan uses, and then those on standby.
// The rest go to the sites in proportion to the plan's replicas, since rules and traffic put them there.
func nodesOf(fleet fluid.Fleet, c *candidate, standby []int32) (nodes []int32) {
	siteOf := c.in.Network.SiteOf
	worth, hosted := make([]int, len(c.in.Nodes)), make([]float64, len(c.in.Network.Sites))
	for _, node := range standby {
		worth[node] = 1
	}
	for _, node := range c.assignment {
		if node != instance.None {
			worth[node] += 2
			hosted[siteOf[node]]++
		}
	}
	// quotient is that of the Sainte-Laguë method of apportionment.
	quotient := make([]float64, len(c.in.Nodes))
	for _, order := range fleet {
		ranked := slices.SortedStableFunc(slices.Values(order.Nodes), func(a, b int32) int { return worth[b] - worth[a] })
		before := map[int32]float64{}
		for _, node := range ranked {
			quotient[node] = hosted[siteOf[node]] / (2*before[siteOf[node]] + 1)
			before[siteOf[node]]++
		}
		slices.SortStableFunc(ranked, func(a, b int32) int { return cmp.Or(worth[b]-worth[a], cmp.Compare(quotient[b], quotient[a])) })
		nodes = append(nodes, ranked[:order.Count]...)
	}
	return nodes
}
