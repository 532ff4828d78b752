package rounding

import (
	"context"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/model"
)

// relaxer holds a problem in which a replica may be split over nodes. Throughout,
// the node instance.None stands for not running.
type relaxer interface {
	// Fix puts a replica wholly on a node, and Release undoes that.
	Fix(replica, node int32)
	Release(replica int32)
	// Solve optimises from the last solution, and reports false if the fixed
	// replicas leave none.
	Solve(ctx context.Context) (bool, error)
	// Shares returns where the last solution puts a replica. The slice is good
	// until the next Solve.
	Shares(replica int32) []portion
	// Bound returns a lower bound on every plan that agrees with the fixings of
	// the last solution, or -Inf.
	Bound() float64
}

// portion is the part of a replica, above 0 and up to 1, that is on one node.
type portion struct {
	Node int32
	Part float64
}

// negligible is the part of a replica that counts as none.
const negligible = 1e-7

func newRelaxation(ctx context.Context, run *solve.Run) (relaxer, error) {
	switch run.Options.Relaxation {
	case model.QuadraticRelaxation:
		return newQuadratic(ctx, run.Instance)
	case model.TreeRelaxation:
		return newTree(ctx, run.Instance)
	default:
		return newChang(ctx, run.Instance)
	}
}
