package rounding

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/model"
)

// tree is the Lagrangian relaxation of package bound, with the fractional placement of its
// bundle method.
type tree struct {
	in         *instance.Instance
	relaxation *bound.Relaxation
	ascent     *bound.Ascent
	beforeFix  bound.Checkpoint
	fractions  [][]fraction // nil until the first solve
}

const (
	// firstAscent and laterAscent limit the steps of the first solve and of each one after it.
	firstAscent, laterAscent = 80, 4
	// convergence is the share of the bound below which a step's gain ends a solve.
	convergence = 1e-5
)

func newTree(ctx context.Context, in *instance.Instance) (*tree, error) {
	if err := checkTree(in); err != nil {
		return nil, err
	}
	presolve, err := bound.NewPresolve(ctx, in)
	if err != nil {
		return nil, err
	}
	r := bound.NewFine(ctx, presolve, 1)
	if r == nil {
		return nil, cmp.Or[error](ctx.Err(), &model.InputError{Cause: "the problem has too many replicas, nodes or streams for the tree relaxation"})
	}
	return &tree{in: in, relaxation: r, ascent: r.NewAscent(nil)}, nil
}

// checkTree refuses the limits that the relaxation leaves out at this size.
func checkTree(in *instance.Instance) error {
	const advice = "try --relaxation chang, or the solver auto"
	if len(in.Nodes) > bound.MaxRouted && in.Features().Has(instance.Bandwidths) {
		return &model.InputError{Cause: fmt.Sprintf("the tree relaxation does not model %v among over %d nodes; %s", instance.Bandwidths, bound.MaxRouted, advice)}
	}
	for q, query := range in.Queries {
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
		if features != 0 && query.Replicas.Len() > bound.SmallQuery {
			return instance.Errorf(in.Problem, instance.QueryPointer(int32(q)),
				"the tree relaxation does not model %v in a query of over %d replicas, such as %q; %s", features, bound.SmallQuery, query.Name, advice)
		}
	}
	return nil
}

func (t *tree) Fix(replica, node int32) {
	t.beforeFix = t.ascent.Save()
	t.relaxation.Take(bound.Choice{Replica: replica, Node: node})
}

func (t *tree) Release(int32)                      { t.ascent.Restore(t.beforeFix) }
func (t *tree) Fractions(replica int32) []fraction { return t.fractions[replica] }
func (t *tree) Bound() float64                     { return t.ascent.Bound }

func (t *tree) Solve(ctx context.Context) (bool, error) {
	steps := laterAscent
	if t.fractions == nil {
		steps, t.fractions = firstAscent, make([][]fraction, t.in.Replicas())
	}
	t.relaxation.Propagate()
	t.ascent.Restart()
	for t.ascent.Step(convergence*math.Abs(max(t.Bound(), t.relaxation.Floor))) && steps > 1 {
		steps--
	}
	if math.IsInf(t.Bound(), 1) || ctx.Err() != nil {
		return false, ctx.Err()
	}
	t.readFractions()
	return true, nil
}

// readFractions copies the fractional placement. After a few steps some nodes are still
// overfull, so their fractions are scaled down to fit, and none of them is taken for whole.
func (t *tree) readFractions() {
	in, resources := t.in, len(t.in.Resources)
	load := make([]float64, len(in.Capacity))
	for replica := range int32(len(t.fractions)) {
		t.fractions[replica] = t.ascent.Fractions(t.fractions[replica], replica)
		for _, f := range t.fractions[replica] {
			for k := 0; k < resources && f.Node != instance.None; k++ {
				load[int(f.Node)*resources+k] += f.Part * in.Operator(replica).Demand[k].On(f.Node)
			}
		}
	}
	scale := slices.Repeat([]float64{1}, len(in.Nodes))
	for cell, amount := range load {
		if !instance.Within(amount, in.Capacity[cell]) {
			scale[cell/resources] = min(scale[cell/resources], in.Capacity[cell]/amount)
		}
	}
	for _, fractions := range t.fractions {
		for i, f := range fractions {
			if f.Node != instance.None {
				fractions[i].Part *= scale[f.Node]
			}
		}
	}
}
