package berth

import (
	program "github.com/berth-placement/berth/internal/lp/highs"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/auto"
	"github.com/berth-placement/berth/internal/solve/exact"
	"github.com/berth-placement/berth/internal/solve/highs"
)

// builtIn holds the methods that a market may use.
var builtIn = map[string]struct{ solve solve.Method }{"auto": {auto.Solve}, "exact": {exact.Solve}, "highs": {highs.Solve}}

func findHiGHS() error {
	_, err := program.Find()
	return err
}
