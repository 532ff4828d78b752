package instance

import (
	"slices"

	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/model"
)

// Growth is the part of an operator that follows the rates.
type Growth struct {
	// Load is the whole operator's, and MaxLoad the most that one replica can take, or +Inf.
	// Both are indexed by resource.
	Load, MaxLoad []float64
	// Parts gives each replica's part of the load and of the streams; nil if they are equal.
	Parts []float64
	// LeastPart of the Load is included in the operator's Demand. Hottest is the index of
	// the replica with the greatest part.
	LeastPart float64
	Hottest   int32

	// partsBefore holds the running sums of Parts, from 0.
	partsBefore []float64
}

// addGrowth compiles an operator's load and weights, if it has any, once its Demand is compiled.
func (in *Instance) addGrowth(op *Operator, spec *model.Operator) {
	if len(spec.Load) == 0 && !lower.Weighted(spec) {
		return
	}
	g := &Growth{LeastPart: 1 / float64(op.Replicas.Len())}
	if lower.Weighted(spec) {
		total := model.Quantity(0)
		for _, weight := range spec.Weights {
			total += weight
		}
		g.partsBefore = []float64{0}
		for i, weight := range spec.Weights {
			g.Parts = append(g.Parts, float64(weight/total))
			g.partsBefore = append(g.partsBefore, g.partsBefore[i]+g.Parts[i])
		}
		g.LeastPart = slices.Min(g.Parts)
		g.Hottest = int32(slices.Index(g.Parts, slices.Max(g.Parts)))
	}
	op.Growth, op.Demand = g, slices.Clone(op.Demand)
	for r, resource := range in.Resources {
		g.Load = append(g.Load, float64(spec.Load[resource]))
		g.MaxLoad = append(g.MaxLoad, unlimited)
		if limit, given := spec.MaxLoad[resource]; given {
			g.MaxLoad[r] = float64(limit)
		}
		op.Demand[r] = op.Demand[r].plus(g.Load[r] * g.LeastPart)
	}
}

// Weighted reports whether the operator's replicas have unequal parts.
func (op *Operator) Weighted() bool { return op.Growth != nil && op.Growth.Parts != nil }

// Part returns a replica's part, from 0 to 1, of its operator's load and streams.
func (in *Instance) Part(replica int32) float64 {
	op := in.Operator(replica)
	if !op.Weighted() {
		return 1 / float64(op.Replicas.Len())
	}
	return op.Growth.Parts[replica-op.Replicas.First]
}

// partOf returns the sum of the parts of some replicas of one operator.
func (in *Instance) partOf(replicas Span) float64 {
	op := in.Operator(replicas.First)
	if !op.Weighted() || replicas.Len() == 1 {
		return in.Part(replicas.First) * float64(replicas.Len())
	}
	return op.Growth.partsBefore[replicas.End-op.Replicas.First] - op.Growth.partsBefore[replicas.First-op.Replicas.First]
}

// DemandOf returns all that one of the operator's replicas takes of a resource on a node.
// It is more than Demand only for the heavier replicas of a weighted operator.
func (op *Operator) DemandOf(replica int32, resource int, node int32) float64 {
	demand := op.Demand[resource].On(node)
	if op.Weighted() {
		g := op.Growth
		demand += g.Load[resource] * (g.Parts[replica-op.Replicas.First] - g.LeastPart)
	}
	return demand
}

// LoadOf returns the part of a replica's use of a resource that grows with the rates.
func (in *Instance) LoadOf(replica int32, resource int) float64 {
	if g := in.Operator(replica).Growth; g != nil {
		return g.Load[resource] * in.Part(replica)
	}
	return 0
}

// HotReplica returns an operator's busiest replica, and a resource of which its load is over
// max_load at the required headroom. The resource is None if there is no such excess.
func (in *Instance) HotReplica(op *Operator) (replica, resource int32) {
	if op.Growth == nil {
		return op.Replicas.First, None
	}
	replica = op.Replicas.First + op.Growth.Hottest
	for r, limit := range op.Growth.MaxLoad {
		if !Within(in.MinHeadroom*in.LoadOf(replica, r), limit) {
			return replica, int32(r)
		}
	}
	return replica, None
}
