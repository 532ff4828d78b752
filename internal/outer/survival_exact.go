package outer

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// enumerable reports whether there are few enough assignments, and sets of nodes, to try them all.
func (s *survivalSearch) enumerable() bool {
	const mostAssignments, mostNodes = 20_000, 8
	in, count := s.z.in, 1
	for replica := 0; replica < in.Replicas() && count <= mostAssignments; replica++ {
		count *= max(1, len(in.Operator(int32(replica)).Domain.Nodes))
	}
	return count <= mostAssignments && len(in.Nodes) <= mostNodes && in.Replicas() <= smallReplicas
}

// enumerate protects every assignment that could beat the best plan, cheapest first. If it gets
// through them, the best plan is optimal, or there is none.
func (s *survivalSearch) enumerate(ctx context.Context, b budget) {
	const mostEffort, mostTried = 300, 60_000 // it gets these whatever effort is left, as nothing else gives a proof
	var all []*candidate
	tried := 0
	for a := range assignments(s.z.in) {
		if tried++; tried > mostTried || tried%256 == 0 && b.late(ctx) {
			return
		}
		if c := s.z.judge(a); c.meets(s.level) && (s.best == nil || c.cost() < s.best.cost()) {
			c.assignment = slices.Clone(a)
			all = append(all, c)
		}
	}
	slices.SortStableFunc(all, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.cost(), b.cost()), a.evaluation.Moves-b.evaluation.Moves)
	})
	failovers := s.failoversOf(s.z, s.level.Failover)
	if failovers == nil {
		return
	}
	least, before := math.Inf(1), failovers.Effort()
	defer func() { b.charge(failovers.Effort() - before + tried*s.z.in.Replicas()/replicasPerEffort) }()
	for _, c := range all {
		if s.best != nil {
			least = s.best.cost()
		}
		if s.bound = max(s.bound, min(least, c.cost())); s.settled(s.task, &s.outcome) || failovers.Effort() > before+mostEffort || b.late(ctx) {
			return
		}
		s.add(c.with(failovers.Cheapest(c.assignment, least-c.cost()), s.level.Failover))
	}
	if s.bound = math.Inf(1); s.best != nil {
		s.bound = s.best.cost()
	}
}

// assignments yields, in one reused slice, each way to run every operator whole or, if it may, not at all.
func assignments(in *instance.Instance) iter.Seq[instance.Assignment] {
	return func(yield func(instance.Assignment) bool) {
		a := in.Empty()
		var extend func(replica int32) bool
		extend = func(replica int32) bool {
			if int(replica) == len(a) {
				return yield(a)
			}
			op := in.Operator(replica)
			for _, a[replica] = range op.Domain.Nodes {
				if !extend(replica + 1) {
					return false
				}
			}
			a[replica] = instance.None
			return replica > op.Replicas.First || !op.Optional && !in.Queries[op.Query].Optional || extend(op.Replicas.End)
		}
		extend(0)
	}
}
