package counts

import (
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// Role is the part that counts should have in solving an instance.
type Role int

// The roles.
const (
	// Unsuited instances have too little that is interchangeable, or no model in counts.
	Unsuited Role = iota
	// Assists means that counts choose the fleet well and give a bound, but that a search over
	// single replicas is likely to improve their plan.
	Assists
	// Leads means that counts deserve most of the work.
	Leads
)

// RoleIn goes by an instance's structure, in linear time.
func RoleIn(in *instance.Instance) Role {
	// An instance has equal nodes from this many to a pool, and is wide from this many replicas to an operator.
	const nodesPerPool, replicasPerOperator = 1.5, 3
	features := in.Features()
	wide := in.Replicas() >= replicasPerOperator*len(in.Operators)
	byShares := features.Has(instance.LocalStreams | instance.NearestStreams | instance.SelfStreams | instance.SkewPenalties)
	// Where traffic between two nodes of a site is paid for, narrow operators make a problem of graph partitioning.
	partitioning := !wide && !byShares && len(in.Streams)+len(in.StreamTerms) > 0 && paysWithinSites(in)
	if partitioning && !features.Has(instance.FixedCosts) {
		return Unsuited
	}
	pools, modelled := aggregate.Pools(in)
	switch equalNodes := float64(len(in.Nodes)) >= nodesPerPool*float64(pools.Count); {
	case !modelled || !equalNodes && !wide:
		return Unsuited
	case partitioning || features.Has(instance.LatencyLimits):
		return Assists
	}
	return Leads
}

func paysWithinSites(in *instance.Instance) bool {
	seen := make([]bool, len(in.Network.Sites))
	for node, clique := range in.Network.CliqueOf {
		if seen[clique] && in.Network.CliqueCost(int32(node)) > 0 {
			return true
		}
		seen[clique] = true
	}
	return false
}
