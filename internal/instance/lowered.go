package instance

import (
	"slices"

	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/model"
)

// Lowered is an instance as the methods see it: one with the same nodes, costs and feasible
// plans as its Original, but with no required headroom, no max_load, and few or no weights.
type Lowered struct {
	*Instance
	Original *Instance
	// From is the old plan, in the names of the lowered replicas; nil if they are the Original's.
	From *model.Plan
	// origin gives each replica's number in the Original; nil if it is the same.
	origin []int32
}

// splittable is what lower.SplitWeights knows of. Another term might not cost the same for the
// pieces of an operator as for the whole, so beside one, weights stay a term too.
var splittable = Support{Exact: Core | RequiredHeadroom | HotReplicas | ElasticParallelism | Survival |
	Weights | SkewPenalties | SelfStreams | RescaleStreams | NearestStreams | LocalStreams}

// Lower returns the instance in the form that the most methods support.
func (in *Instance) Lower() (*Lowered, error) {
	lowered, p, features := &Lowered{Instance: in, Original: in}, in.Problem, in.Features()
	if !features.Has(RequiredHeadroom | HotReplicas | Weights) {
		return lowered, nil
	}
	p = lower.Headroom(p, in.MinHeadroom, func(query, operator int) bool {
		_, resource := in.HotReplica(&in.Operators[int(in.Queries[query].Operators.First)+operator])
		return resource != None
	})
	if splittable.Models(in) {
		p, lowered.origin = lower.SplitWeights(p)
	}
	core, err := PrepareValid(p, model.Options{})
	if err != nil {
		return nil, err
	}
	core.fault = in.fault
	if in.from != nil {
		lowered.From = &model.Plan{Placement: core.placement(lowered.Project(in.Home))}
	}
	lowered.Instance = core.Replacing(lowered.From, &in.MaxMoves)
	if features.Has(Bandwidths) {
		// The rules' expressions keep the network of core, with the stated bandwidths.
		lowered.Network = new(*core.Network)
		lowered.Network.Links = slices.Clone(core.Network.Links)
		for i := range lowered.Network.Links {
			if link := &lowered.Network.Links[i]; in.MinHeadroom > 0 {
				link.Bandwidth /= in.MinHeadroom
			} else {
				link.Bandwidth = unlimited
			}
		}
	}
	return lowered, nil
}

// Lift turns an assignment of the lowered instance into one of the Original.
func (l *Lowered) Lift(a Assignment) Assignment {
	if l.origin == nil || a == nil {
		return a
	}
	lifted := make(Assignment, len(a))
	for replica, node := range a {
		lifted[l.origin[replica]] = node
	}
	return lifted
}

// Project is the inverse of Lift.
func (l *Lowered) Project(a Assignment) Assignment {
	if l.origin == nil || a == nil {
		return a
	}
	projected := make(Assignment, len(a))
	for replica := range projected {
		projected[replica] = a[l.origin[replica]]
	}
	return projected
}
