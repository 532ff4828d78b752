package rounding

import (
	"context"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/bound"
)

// tree is the Lagrangian relaxation of package bound. Its shares are the mix of
// solutions at which the search for prices comes to rest.
type tree struct {
	*bound.Fixing
	in     *instance.Instance
	shares [][]portion // nil until the first solve
}

// firstPasses and laterPasses limit the first solve and each one after it.
const firstPasses, laterPasses = 80, 4

func newTree(ctx context.Context, in *instance.Instance) (*tree, error) {
	if err := checkTree(in); err != nil {
		return nil, err
	}
	fixing, err := bound.NewFixing(ctx, in)
	return &tree{Fixing: fixing, in: in}, err
}

// checkTree refuses the features that the relaxation holds only in a query small
// enough to enumerate.
func checkTree(in *instance.Instance) error {
	for q := range in.Queries {
		query := &in.Queries[q]
		if query.Replicas.Len() <= bound.SmallQuery {
			continue
		}
		var features instance.Features
		if query.HasLatencyLimit() {
			features |= instance.LatencyLimits
		}
		for id := range query.Rules.All() {
			if in.Rules[id].Over() {
				features |= instance.OverRules
			} else {
				features |= instance.GroupRules
			}
		}
		if features != 0 {
			return instance.Errorf(in.Problem, instance.QueryPointer(int32(q)),
				"the tree relaxation does not model %v in a query of over %d replicas, such as %q; try --relaxation chang, or the solver auto",
				features, bound.SmallQuery, query.Name)
		}
	}
	return nil
}

func (t *tree) Solve(ctx context.Context) (bool, error) {
	passes := laterPasses
	if t.shares == nil {
		passes, t.shares = firstPasses, make([][]portion, t.in.Replicas())
	}
	feasible := t.Fixing.Solve(passes)
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if feasible {
		t.readShares()
	}
	return feasible, nil
}

// readShares takes the shares from the mix. A few passes leave some nodes
// overfull; their shares are cut to fit, so that none of them looks settled.
func (t *tree) readShares() {
	in, resources := t.in, len(t.in.Resources)
	load := make([]float64, len(in.Capacity))
	var buffer []bound.Share
	for r := range t.shares {
		buffer, t.shares[r] = t.Fixing.Shares(buffer[:0], int32(r)), t.shares[r][:0]
		for _, share := range buffer {
			t.shares[r] = append(t.shares[r], portion(share))
			if share.Node == instance.None {
				continue
			}
			for k, demand := range in.Operator(int32(r)).Demand {
				load[int(share.Node)*resources+k] += share.Part * demand.On(share.Node)
			}
		}
	}
	fit := slices.Repeat([]float64{1}, len(in.Nodes))
	for cell, amount := range load {
		if !instance.Within(amount, in.Capacity[cell]) {
			fit[cell/resources] = min(fit[cell/resources], in.Capacity[cell]/amount)
		}
	}
	for _, shares := range t.shares {
		for i, share := range shares {
			if share.Node != instance.None {
				shares[i].Part *= fit[share.Node]
			}
		}
	}
}

func (t *tree) Shares(replica int32) []portion { return t.shares[replica] }

func (t *tree) Bound() float64 { return t.Fixing.Bound }
