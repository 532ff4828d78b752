package explain_test

import (
	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/explain"
)

func init() {
	explain.Library = explain.Engine{Place: berth.Place, Check: berth.Check}
	explain.Market = berth.Market
}
