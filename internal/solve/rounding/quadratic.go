package rounding

import (
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// quadratic minimises the true objective, f(x) = c·x + x·Qx/2, over the polytope
// by the Frank-Wolfe method with exact line search. Q is not convex, so it finds
// a stationary point and proves no bound.
type quadratic struct {
	*polytope
	x, vertex []float64 // by column
	// qx and qVertex are Q times those.
	qx, qVertex []float64
}

const (
	// firstSteps and laterSteps limit the first solve and each one after it.
	firstSteps, laterSteps = 60, 4
	// stationary is the relative gain below which a step is not worth taking.
	stationary = 1e-5
)

func newQuadratic(ctx context.Context, in *instance.Instance) (*quadratic, error) {
	p, err := newPolytope(ctx, in)
	if err != nil {
		return nil, err
	}
	n := len(p.replicaOf)
	return &quadratic{polytope: p, vertex: make([]float64, n), qx: make([]float64, n), qVertex: make([]float64, n)}, nil
}

func (q *quadratic) Bound() float64 { return math.Inf(-1) }

func (q *quadratic) Solve(ctx context.Context) (bool, error) {
	steps := laterSteps
	if q.x == nil {
		steps = firstSteps
	}
	// The last point may break the fixings, so the first step goes all the way.
	if feasible, err := q.findVertex(ctx); !feasible {
		return false, err
	}
	q.x = append(q.x[:0], q.vertex...)
	copy(q.qx, q.qVertex)
	for range steps - 1 {
		if feasible, err := q.findVertex(ctx); !feasible {
			return false, err
		}
		if !q.step() {
			break
		}
	}
	q.readFractions(slices.All(q.x))
	return true, nil
}

// findVertex minimises the gradient at x over the polytope.
func (q *quadratic) findVertex(ctx context.Context) (bool, error) {
	for j, replica := range q.replicaOf {
		if replica != instance.None {
			q.solver.SetCost(j, q.program.Columns[j].Cost+q.qx[j])
		}
	}
	if feasible, err := solved(q.solver.Solve(ctx)); !feasible {
		return false, err
	}
	for j := range q.vertex {
		q.vertex[j] = q.solver.Value(j)
	}
	q.readFractions(slices.All(q.vertex))
	for replica, c := range q.program.Choices {
		for k, node := range c.Nodes {
			q.qVertex[c.First+k] = q.trafficOn(int32(replica), node)
		}
	}
	return true, nil
}

// step moves x to the best point on the way to the vertex, and reports whether
// that was worth it.
func (q *quadratic) step() bool {
	var slope, curvature, size float64
	for j, x := range q.x {
		direction, gradient := q.vertex[j]-x, q.program.Columns[j].Cost+q.qx[j]
		slope += direction * gradient
		curvature += direction * (q.qVertex[j] - q.qx[j])
		size += math.Abs(x * gradient)
	}
	if slope >= -stationary*size {
		return false
	}
	length := 1.0
	if curvature > -slope {
		length = -slope / curvature
	}
	for j := range q.x {
		q.x[j] += length * (q.vertex[j] - q.x[j])
		q.qx[j] += length * (q.qVertex[j] - q.qx[j])
	}
	return true
}
