package berth

import (
	"context"

	"github.com/berth-placement/berth/internal/outer"
	"github.com/berth-placement/berth/model"
)

// Frontier lists the least cost that it finds at each headroom, from Options.Headroom, or 1, up
// to the greatest. Options.Time bounds the whole. If ctx ends first, it returns the points so far,
// and no error. There are no points if no plan was found. The problem is not changed.
func Frontier(ctx context.Context, problem *model.Problem, options model.Options) (*model.Frontier, error) {
	problem, err := estimate(ctx, problem, options)
	if err != nil {
		return nil, err
	}
	return outer.Frontier(ctx, problem, options)
}
