package instance

import "strings"

// Features is a set of the parts of the model that an instance uses, beyond
// nodes with capacity, operators with costs and demands, and streams. A method
// compares it with what it supports, so that it ignores nothing.
type Features uint32

// The features.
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
	// Terms are costs that only the evaluator and package state compute. They are never
	// negative, so a method that leaves them out relaxes them.
	Terms
)

// Core is the features that are compiled to the tables of an Instance. The set is closed:
// any other feature is lowered onto it, solved by a loop around it, or is a term.
const Core = Terms - 1

var featureNames = [...]string{
	"pin, nodes or require", "parallelism", "price", "fixed_cost", "share", "max_latency", "bandwidth",
	"sites without a route", "a query's value", "an operator's value", "apart, together or spread rules",
	"over rules", "move_cost", "--max-moves", "terms",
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
	add(Sharing, len(in.Shares) > 0)
	add(Bandwidths, in.Network.Limited && len(in.Streams) > 0)
	add(MissingRoutes, in.Network.Split && len(in.Streams) > 0)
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
	}
	for i := range in.Rules {
		add(OverRules, in.Rules[i].Over())
		add(GroupRules, !in.Rules[i].Over())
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
