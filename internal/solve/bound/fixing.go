package bound

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// SmallQuery is the most replicas of a query whose latency and rules a Fixing holds.
const SmallQuery = maxEnumerated

// Fixing is a relaxation whose replicas are fixed one by one, as in rounding.
type Fixing struct {
	*Ascent
	fixed   []fixed
	changed bool
}

type fixed struct {
	Choice
	mark int
}

// NewFixing returns a relaxation with nothing fixed. The error is ctx's or a
// *model.InputError. Its solves end early once ctx does.
func NewFixing(ctx context.Context, in *instance.Instance) (*Fixing, error) {
	if len(in.Nodes) > maxOwnZones && in.Features().Has(instance.Bandwidths) {
		return nil, &model.InputError{Cause: fmt.Sprintf(
			"the tree relaxation does not model %v among over %d nodes; try --relaxation chang, or the solver auto", instance.Bandwidths, maxOwnZones)}
	}
	s, err := NewPresolve(ctx, in)
	if err != nil {
		return nil, err
	}
	r := NewFine(ctx, s, 1)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if r == nil {
		return nil, &model.InputError{Cause: "the problem has too many replicas, nodes or streams for the tree relaxation"}
	}
	return &Fixing{Ascent: r.NewAscent(nil)}, nil
}

// Fix puts a replica on a node, or None.
func (f *Fixing) Fix(replica, node int32) {
	c := Choice{Replica: replica, Node: node}
	f.fixed, f.changed = append(f.fixed, fixed{c, f.r.Mark()}), true
	f.r.Take(c)
}

// Release undoes Fix. It is quickest for the replica fixed last.
func (f *Fixing) Release(replica int32) {
	i := slices.IndexFunc(f.fixed, func(x fixed) bool { return x.Replica == replica })
	if i < 0 {
		return
	}
	f.r.Undo(f.fixed[i].mark)
	later := slices.Clone(f.fixed[i+1:])
	f.fixed, f.changed = f.fixed[:i], true
	for _, x := range later {
		f.Fix(x.Replica, x.Node)
	}
}

// Solve takes at least one step and at most some, and reports false if it has
// proved that the fixed replicas leave no plan. Bound and Shares then hold its result.
func (f *Fixing) Solve(steps int) bool {
	before := f.Position()
	if f.changed {
		f.r.Propagate()
		f.Restart()
		f.changed = false
	}
	for f.Step(1e-5*math.Abs(max(f.Bound, f.r.Floor))) && steps > 1 {
		steps--
	}
	if f.Bound == inf {
		f.Resume(before)
		f.Bound = inf
	}
	return f.Bound < inf
}
