package testkit

import (
	"iter"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// BruteForce returns the cheapest feasible assignment and its cost; nil and +Inf
// if there is none.
func BruteForce(in *instance.Instance) (best instance.Assignment, cost float64) {
	cost = math.Inf(1)
	for a := range Assignments(in) {
		if e := in.Evaluate(a); e.Feasible() && e.Cost < cost {
			best, cost = slices.Clone(a), e.Cost
		}
	}
	return best, cost
}

// Assignments yields, in one reused slice, every assignment in which each
// operator either runs whole on nodes that it may use, or may not and does not.
func Assignments(in *instance.Instance) iter.Seq[instance.Assignment] {
	return func(yield func(instance.Assignment) bool) {
		a := in.Empty()
		var extend func(replica int32) bool
		extend = func(replica int32) bool {
			if int(replica) == len(a) {
				return yield(a)
			}
			op := in.Operator(replica)
			if replica == op.Replicas.First && (op.Optional || in.Queries[op.Query].Optional) {
				for r := range op.Replicas.All() {
					a[r] = instance.None
				}
				if !extend(op.Replicas.End) {
					return false
				}
			}
			for _, a[replica] = range op.Domain.Nodes {
				if !extend(replica + 1) {
					return false
				}
			}
			return true
		}
		extend(0)
	}
}

// Close reports whether two costs are equal but for rounding.
func Close(a, b float64) bool {
	return a == b || math.Abs(a-b) <= 1e-7*max(1, min(math.Abs(a), math.Abs(b)))
}
