// Package search is the default solver: an anytime heuristic that picks an engine
// by the structure of the instance.
package search

import (
	"context"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/search/gap"
	"github.com/berth-placement/berth/internal/solve/search/general"
	"github.com/berth-placement/berth/internal/solve/search/gqap"
	"github.com/berth-placement/berth/internal/solve/search/multilevel"
	"github.com/berth-placement/berth/internal/solve/search/qap"
)

// specialists are tried in order. Each suits only instances that it models whole.
var specialists = []struct {
	suits func(*instance.Instance) bool
	solve solve.Method
}{
	{qap.Suits, qap.Solve},
	{gap.Suits, gap.Solve},
	{gqap.Suits, gqap.Solve},
	{multilevel.Suits, multilevel.Solve},
}

// Solve is a solve.Method.
func Solve(ctx context.Context, run *solve.Run) error {
	for _, engine := range specialists {
		if engine.suits(run.Instance) {
			return engine.solve(ctx, run)
		}
	}
	return general.Solve(ctx, run)
}
