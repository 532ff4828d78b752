package instance

import (
	"cmp"

	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/model"
)

// Compile validates a problem and compiles it. Its errors are *model.InputError.
// The problem must not change while the instance is in use.
func Compile(p *model.Problem) (*Instance, error) { return Prepare(p, model.Options{}) }

// Prepare is Compile under options, which it validates too: at their scale and headroom,
// and as a re-placement of the old plan that they give, if any.
func Prepare(p *model.Problem, options model.Options) (*Instance, error) {
	if err := cmp.Or(options.Validate(), p.Validate()); err != nil {
		return nil, err
	}
	return PrepareValid(p, options)
}

// PrepareValid is Prepare for a problem and options that need no validation.
func PrepareValid(p *model.Problem, options model.Options) (*Instance, error) {
	p, err := lower.Expand(p, cmp.Or(options.Scale, 1))
	if err != nil {
		return nil, err
	}
	network, err := compileNetwork(p)
	if err != nil {
		return nil, err
	}
	in := &Instance{Problem: p, Network: network, MinHeadroom: options.RequiredHeadroom()}
	in.addNodes()
	if err := in.addWorkload(); err != nil {
		return nil, err
	}
	if options.From == nil && options.MaxMoves == nil {
		return in, nil
	}
	return in.Replacing(options.From, options.MaxMoves), nil
}

// ForPlan is Prepare at the parallelism that a plan chose. It reads the placement too.
func ForPlan(p *model.Problem, plan *model.Plan, options model.Options) (*Instance, Assignment, error) {
	if err := cmp.Or(options.Validate(), p.Validate()); err != nil {
		return nil, nil, err
	}
	if err := lower.CheckParallelism(p, plan); err != nil {
		return nil, nil, err
	}
	chosen := lower.PlannedParallelism(p, plan)
	in, err := PrepareValid(lower.Parallelism(p, chosen), options)
	if err != nil {
		return nil, nil, err
	}
	in.ChosenParallelism = chosen
	a, err := in.Assignment(plan)
	return in, a, err
}

// Subset compiles other queries, and rules across them, on the instance's cluster, whose
// tables it shares. They must be valid and expanded, as those of Problem are. The old plan
// is kept, with no limit on moves.
func (in *Instance) Subset(queries []model.Query, rules []model.Rule) (*Instance, error) {
	p := *in.Problem
	p.Queries, p.Rules = queries, rules
	subset := &Instance{
		Problem: &p, Network: in.Network, MinHeadroom: in.MinHeadroom,
		Nodes: in.Nodes, Resources: in.Resources, Capacity: in.Capacity, Price: in.Price, nodeIndex: in.nodeIndex,
	}
	if err := subset.addWorkload(); err != nil {
		return nil, err
	}
	if in.from == nil {
		return subset, nil
	}
	return subset.Replacing(&model.Plan{Placement: in.from}, nil), nil
}
