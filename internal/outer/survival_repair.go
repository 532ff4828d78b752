package outer

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/failover"
)

// optionalPart is a query or an operator that a plan need not run.
type optionalPart struct {
	replicas instance.Span
	// worth is its value for the share of the cluster that it takes.
	worth float64
}

// optionalParts lists those that a plan runs, from the most worth to the least.
func optionalParts(c *candidate) (parts []optionalPart) {
	in := c.in
	totals := make([]float64, len(in.Resources))
	for cell, capacity := range in.Capacity {
		totals[cell%len(totals)] += capacity
	}
	add := func(replicas instance.Span, value float64) {
		size := 0.0
		for replica := range replicas.All() {
			for r, total := range totals {
				if node := c.assignment[replica]; node != instance.None && total > 0 {
					size += in.Operator(replica).DemandOf(replica, r, node) / total
				}
			}
		}
		if c.assignment.Runs(replicas) {
			parts = append(parts, optionalPart{replicas, value / size})
		}
	}
	for q := range in.Queries {
		query, value := &in.Queries[q], in.Queries[q].Value
		for id := range query.Operators.All() {
			op := &in.Operators[id]
			if value += op.Value; op.Optional && !query.Optional {
				add(op.Replicas, op.Value)
			}
		}
		if query.Optional {
			add(query.Replicas, value)
		}
	}
	slices.SortStableFunc(parts, func(a, b optionalPart) int { return cmp.Compare(b.worth, a.worth) })
	return parts
}

// shed makes room for the failovers of a plan that does not survive. It finds by bisection how many
// of its optional parts can stay, and then takes back each of the others that still survives.
func (s *survivalSearch) shed(ctx context.Context, b budget, full *candidate) {
	parts := optionalParts(full)
	survives := func(left []optionalPart) bool {
		a := slices.Clone(full.assignment)
		for _, part := range left {
			for replica := range part.replicas.All() {
				a[replica] = instance.None
			}
		}
		c := s.z.judge(a)
		if !c.meets(s.level) {
			return false
		}
		protected, _ := s.offer(ctx, b, c, failover.Protection{})
		return protected != nil
	}
	if len(parts) == 0 || !survives(parts) {
		return
	}
	kept := 0
	for tooMany := len(parts); kept+1 < tooMany && !b.late(ctx) && !s.anyPlan; {
		if middle := (kept + tooMany) / 2; survives(parts[middle:]) {
			kept = middle
		} else {
			tooMany = middle
		}
	}
	left, b := parts[kept:], b.part(0.5)
	for i := 1; i < len(left) && !s.done(ctx, b) && !s.anyPlan; i++ {
		if fewer := slices.Concat(left[:i], left[i+1:]); survives(fewer) {
			left = fewer
			i--
		}
	}
}

// wander is a random walk over placements, which takes any step that fails no more losses and costs
// no more. It is for the problems in which a placement can rule out a failover, by a latency limit,
// a rule, or replicas that hold the room that others need.
func (s *survivalSearch) wander(ctx context.Context, b budget) {
	const stepsPerReplica = 60 // that gain nothing, before it gives up
	current, failure := s.nearest, s.failure
	if s.best != nil {
		current, failure = s.best, failover.Failure{}
	}
	if current == nil {
		return
	}
	random, replicas := rand.New(rand.NewPCG(s.options.Seed, 0x77616c6b)), s.z.in.Replicas()
	evaluated := 0
	for stalled := 0; stalled < stepsPerReplica*replicas && !s.done(ctx, b) && !s.settled(s.task, &s.outcome); stalled++ {
		evaluated += replicas + len(s.z.in.Nodes)
		b.charge(evaluated / replicasPerEffort)
		evaluated %= replicasPerEffort
		next := s.z.judge(neighbour(random, current, failure.Involved))
		if !next.meets(s.level) || failure.Losses == 0 && next.cost() > current.cost() {
			continue
		}
		var start failover.Protection
		if current.protection != nil {
			start.Standby = current.paidNodes()
		}
		switch protected, nextFailure := s.offer(ctx, b, next, start); {
		case protected == nil && nextFailure.Losses <= failure.Losses:
			if nextFailure.Losses < failure.Losses {
				stalled = 0
			}
			current, failure = next, nextFailure
		case protected != nil && (failure.Losses > 0 || compareCosts(protected.cost(), current.cost()) <= 0):
			if failure.Losses > 0 || compareCosts(protected.cost(), current.cost()) < 0 {
				stalled = 0
			}
			current, failure = protected, nextFailure
		}
	}
}

// neighbour returns a plan's assignment with a random change, most often to one of some replicas:
// it moves, or swaps with another, or takes its query or its node's other replicas along.
func neighbour(random *rand.Rand, c *candidate, involved []int32) instance.Assignment {
	const (
		move = iota
		swap
		wholeNode
		wholeQuery
		stop
		kinds
	)
	in, a := c.in, slices.Clone(c.assignment)
	replica, kind := int32(random.IntN(len(a))), random.IntN(kinds)
	if len(involved) > 0 && random.IntN(4) > 0 {
		replica = involved[random.IntN(len(involved))]
	}
	op := in.Operator(replica)
	if a[replica] == instance.None {
		return a
	}
	from, to := a[replica], op.Domain.Nodes[random.IntN(len(op.Domain.Nodes))]
	a[replica] = to
	for i, start := 0, random.IntN(len(a)); i < len(a); i++ {
		other := int32((start + i) % len(a))
		switch peer, node := in.Operator(other), c.assignment[other]; {
		case kind == stop && (op.Optional && peer == op || !op.Optional && in.Queries[op.Query].Optional && peer.Query == op.Query):
			a[other] = instance.None
		case kind == swap && node == to && peer.Domain.Has(from):
			a[other] = from
			return a
		case (kind == wholeNode && node == from || kind == wholeQuery && peer.Query == op.Query && node != instance.None) && peer.Domain.Has(to):
			a[other] = to
		}
	}
	return a
}
