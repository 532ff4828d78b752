// Package rounding places operators by iterative rounding. It solves a relaxation in which a
// replica may be split over nodes, fixes the largest fraction that leaves the relaxation feasible,
// and solves it again, until every replica is fixed.
//
// The relaxations differ in how they treat traffic, which is quadratic in the placement. It is
// linearised (chang.go), minimised as it is (quadratic.go), or exact on a spanning forest (tree.go).
package rounding

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/random"
	"github.com/berth-placement/berth/model"
)

// Support is the same for every relaxation. Terms are left out, so the bound holds, but the
// rounding does not weigh them.
var Support = instance.Support{Exact: instance.Core, Relaxed: instance.Terms}

// negligible is the part of a replica that counts as none.
const negligible = 1e-7

type fraction = bound.Fraction

// relaxation is a problem in which a replica may be split over nodes. The node instance.None
// stands for not running.
type relaxation interface {
	// Fix puts a replica wholly on a node. Release undoes the last Fix, which was of that replica.
	Fix(replica, node int32)
	Release(replica int32)
	// Solve optimises from the last solution, and reports false if the fixed replicas leave none.
	Solve(ctx context.Context) (bool, error)
	// Fractions returns where the last solution puts a replica. The next Solve overwrites it.
	Fractions(replica int32) []fraction
	// Bound returns a lower bound on every plan with the replicas fixed as they were, or -Inf.
	Bound() float64
}

// Solve is a solve.Method. It takes the work that the relaxation needs, whatever
// the effort. If ctx ends first, it rounds the last solution all at once.
func Solve(ctx context.Context, run *solve.Run) error {
	var r relaxation
	var err error
	switch run.Options.Relaxation {
	case model.QuadraticRelaxation:
		r, err = newQuadratic(ctx, run.Instance)
	case model.TreeRelaxation:
		r, err = newTree(ctx, run.Instance)
	default:
		r, err = newChang(ctx, run.Instance)
	}
	if solve.UnlessEnded(ctx, err) != nil {
		return err
	}
	return solveWith(ctx, run, r)
}

// solveWith rounds a relaxation, which it does not touch if ctx has ended.
func solveWith(ctx context.Context, run *solve.Run, relaxation relaxation) error {
	r := &rounder{
		Walk: random.NewWalk(run.Instance, run.Random(0)), relaxation: relaxation,
		fixed: make([]bool, run.Instance.Replicas()), free: run.Instance.Replicas(), infeasible: map[[2]int32]bool{},
	}
	if err := solve.UnlessEnded(ctx, r.round(ctx, run)); err != nil || run.Settled() {
		return err
	}
	r.finish()
	work := random.RepairWork(run)
	if ctx.Err() != nil {
		const grace = 20 // units of effort
		ctx, work = context.WithoutCancel(ctx), grace*random.WorkPerEffort
	}
	r.Repair(ctx, work)
	run.Offer(r.Node)
	return nil
}

// rounder holds the fixed replicas in its Walk.
type rounder struct {
	*random.Walk
	relaxation relaxation
	fixed      []bool
	free       int
	// candidates are the fractions of the last solution, largest first.
	candidates []candidate
	// infeasible holds the replicas and nodes that left no solution. Further
	// fixings cannot change that.
	infeasible map[[2]int32]bool
}

type candidate struct {
	replica int32
	fraction
}

// round fixes replicas until none is left, or one has nowhere to go.
func (r *rounder) round(ctx context.Context, run *solve.Run) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	feasible, err := r.relaxation.Solve(ctx)
	if err != nil {
		return err
	}
	if !feasible {
		run.Raise(math.Inf(1))
		return nil
	}
	run.Raise(r.relaxation.Bound())
	for r.free > 0 {
		r.listCandidates()
		progress, err := r.fixLargest(ctx)
		if err == nil && !progress {
			progress, err = r.fixAtRandom(ctx)
		}
		if err != nil || !progress {
			return err
		}
	}
	return nil
}

func (r *rounder) listCandidates() {
	r.candidates = r.candidates[:0]
	for replica, fixed := range r.fixed {
		if !fixed {
			for _, f := range r.relaxation.Fractions(int32(replica)) {
				r.candidates = append(r.candidates, candidate{int32(replica), f})
			}
		}
	}
	slices.SortFunc(r.candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.Part, a.Part), cmp.Compare(a.replica, b.replica), cmp.Compare(a.Node, b.Node))
	})
}

// fixLargest fixes the largest fraction that it can, and reports whether there was
// one. Fixing a whole fraction leaves the solution as it is, so it then goes on.
func (r *rounder) fixLargest(ctx context.Context) (bool, error) {
	for _, c := range r.candidates {
		switch {
		case !r.allowed(c.replica, c.Node):
		case c.Part >= 1-negligible:
			r.relaxation.Fix(c.replica, c.Node)
			r.keep(c.replica, c.Node)
		default:
			if ok, err := r.try(ctx, c.replica, c.Node); ok || err != nil {
				return ok, err
			}
		}
	}
	return r.free == 0, nil
}

// fixAtRandom is the fallback: a random replica goes to a random node that
// leaves the relaxation solvable.
func (r *rounder) fixAtRandom(ctx context.Context) (bool, error) {
	replica := int32(r.Random.IntN(len(r.fixed)))
	for r.fixed[replica] {
		replica = int32(r.Random.IntN(len(r.fixed)))
	}
	op := r.In.Operator(replica)
	nodes := slices.Clone(op.Domain.Nodes)
	r.Random.Shuffle(len(nodes), func(i, k int) { nodes[i], nodes[k] = nodes[k], nodes[i] })
	if op.Optional || r.In.Queries[op.Query].Optional {
		nodes = append(nodes, instance.None)
	}
	for _, node := range nodes {
		if !r.allowed(replica, node) {
			continue
		}
		if ok, err := r.try(ctx, replica, node); ok || err != nil {
			return ok, err
		}
	}
	return false, nil
}

// allowed reports whether a choice passes the checks that need no solve.
func (r *rounder) allowed(replica, node int32) bool {
	return !r.fixed[replica] && !r.infeasible[[2]int32{replica, node}] &&
		(node == instance.None || r.Overload(replica, r.In.Operator(replica), node) == 0)
}

// try fixes a replica if the relaxation then still has a solution.
func (r *rounder) try(ctx context.Context, replica, node int32) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	r.relaxation.Fix(replica, node)
	feasible, err := r.relaxation.Solve(ctx)
	if feasible {
		r.keep(replica, node)
	} else if err == nil {
		r.relaxation.Release(replica)
		r.infeasible[[2]int32{replica, node}] = true
	}
	return feasible, err
}

func (r *rounder) keep(replica, node int32) {
	r.Set(replica, node)
	r.fixed[replica] = true
	r.free--
}

// finish places the replicas that are still free: by their largest fraction that
// has room, or else at random. An operator with a stopped replica stops whole,
// and so does a query with a stopped operator that it needs.
func (r *rounder) finish() {
	for _, c := range r.candidates {
		if r.allowed(c.replica, c.Node) {
			r.keep(c.replica, c.Node)
		}
	}
	for replica, fixed := range r.fixed {
		if !fixed {
			r.Place(int32(replica))
		}
	}
	for id := range r.In.Operators {
		op := &r.In.Operators[id]
		stopped := op.Replicas
		if r.Running(int32(id)) == stopped.Len() || !r.Runs(op.Query) {
			continue
		}
		if !op.Optional {
			stopped = r.In.Queries[op.Query].Replicas
		}
		for replica := range stopped.All() {
			r.Set(replica, instance.None)
		}
	}
}
