package instance

import "strings"

// Features is a set of the parts of the model that an instance uses, beyond
// nodes with capacity, operators with costs and demands, and streams. A method
// compares it with its Support, so that it ignores nothing.
type Features uint64

// The features of the core.
const (
	Restrictions      Features = 1 << iota // some operator may not use every node
	Parallelism                            // some operator has several replicas
	Prices                                 // some resource has a price
	FixedCosts                             // some node has a fixed cost
	Sharing                                // some replicas share a key
	LatencyLimits                          // some query has a max_latency
	Bandwidths                             // some link has a bandwidth
	MissingRoutes                          // some nodes cannot exchange a stream
	OptionalQueries                        // some query may be rejected
	OptionalOperators                      // some operator may be dropped
	GroupRules                             // apart, together or spread
	OverRules                              // must, utility, cost or table
	MoveCosts                              // some replica pays to leave its Home
	MoveLimit                              // MaxMoves can bind

	// These never reach a method: package lower or an outer loop deals with them first.

	RequiredHeadroom   // MinHeadroom is not 1
	HotReplicas        // some replica's load is over its max_load
	ElasticParallelism // some operator has a max_parallelism
	Survival           // the plan must survive losses

	// The rest are terms.

	Weights        // some operator's replicas have unequal parts
	SkewPenalties  // some spread has a skew_penalty
	SelfStreams    // some operator has a stream to itself
	RescaleStreams // some stream is rescale
	NearestStreams // some stream is nearest
	LocalStreams   // some stream is local
	noFeature
)

const (
	// Core is the features that are compiled to the tables of an Instance. The set is closed:
	// any other feature is lowered onto it, solved by a loop around it, or is a term.
	Core = RequiredHeadroom - 1
	// Terms add costs and limits that only the evaluator and package state compute. They take
	// none away, so a method that leaves them out relaxes them.
	Terms = noFeature - Weights
)

// featureNames are in the order of the constants.
var featureNames = [...]string{
	"pin, nodes or require", "parallelism", "price", "fixed_cost", "share", "max_latency", "bandwidth",
	"sites without a route", "a query's value", "an operator's value", "apart, together or spread rules",
	"over rules", "move_cost", "--max-moves",
	"--headroom", "a load over its max_load", "max_parallelism", "survive",
	"weights", "skew_penalty", "a stream to itself", "partitioning rescale", "partitioning nearest", "partitioning local",
}

// Has reports whether any of some features is in the set.
func (f Features) Has(some Features) bool { return f&some != 0 }

// String lists the features in the words of a problem file.
func (f Features) String() string {
	var names []string
	for i, name := range featureNames {
		if f.Has(1 << i) {
			names = append(names, name)
		}
	}
	return strings.Join(names, "; ")
}

// Features scans the instance for the features that it uses.
func (in *Instance) Features() (f Features) {
	add := func(feature Features, used bool) {
		if used {
			f |= feature
		}
	}
	streams := len(in.Streams)+len(in.StreamTerms) > 0
	add(Sharing, len(in.Shares) > 0)
	add(Bandwidths, in.Network.Limited && streams)
	add(MissingRoutes, in.Network.Split && streams)
	add(RequiredHeadroom, in.MinHeadroom != 1)
	add(ElasticParallelism, in.elastic)
	add(Survival, len(in.Problem.Survive) > 0)
	for _, price := range in.Price {
		add(Prices, price > 0)
	}
	for _, node := range in.Nodes {
		add(FixedCosts, node.FixedCost > 0)
	}
	for i := range in.Queries {
		add(LatencyLimits, in.Queries[i].HasLatencyLimit())
		add(OptionalQueries, in.Queries[i].Optional)
	}
	for i := range in.Operators {
		op := &in.Operators[i]
		add(Restrictions, len(op.Domain.Nodes) < len(in.Nodes))
		add(Parallelism, op.Replicas.Len() > 1)
		add(OptionalOperators, op.Optional)
		if op.Growth != nil {
			_, resource := in.HotReplica(op)
			add(HotReplicas, resource != None)
			add(Weights, op.Weighted())
		}
	}
	for i := range in.Rules {
		add(OverRules, in.Rules[i].Over())
		add(GroupRules, !in.Rules[i].Over())
	}
	for _, term := range in.Terms {
		f |= term.Feature()
	}
	housed := 0
	for replica, home := range in.Home {
		if home != None {
			housed++
			add(MoveCosts, in.Operator(int32(replica)).MoveCost > 0)
		}
	}
	add(MoveLimit, housed > in.MaxMoves)
	return f
}
