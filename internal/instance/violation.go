package instance

import (
	"fmt"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/model"
)

// Describe puts a violation into words.
func Describe(v model.Violation) string {
	actual, limit := amount.Text(v.Actual), amount.Text(v.Limit)
	switch v.Kind {
	case model.ViolatesCapacity:
		return fmt.Sprintf("%s has a load of %s, over its capacity of %s", v.Subject, actual, limit)
	case model.ViolatesMaxLoad:
		return fmt.Sprintf("%s has a load of %s, over its max_load of %s", v.Subject, actual, limit)
	case model.ViolatesBandwidth:
		return fmt.Sprintf("link %s carries %s, over its bandwidth of %s", v.Subject, actual, limit)
	case model.ViolatesLatency:
		return fmt.Sprintf("query %s takes %s ms, over its max_latency of %s ms", v.Subject, amount.Number(v.Actual), amount.Number(v.Limit))
	case model.ViolatesRoute:
		return fmt.Sprintf("stream %s joins sites that have no route", v.Subject)
	case model.ViolatesNodes:
		return fmt.Sprintf("%s is on a node that it may not use", v.Subject)
	case model.ViolatesUnplaced:
		return fmt.Sprintf("%s runs %.0f of its %.0f replicas", v.Subject, v.Actual, v.Limit)
	case model.ViolatesMoves:
		return fmt.Sprintf("%.0f replicas move, over the limit of %.0f", v.Actual, v.Limit)
	case model.ViolatesSurvive:
		return "the plan does not survive " + v.Subject
	default:
		return fmt.Sprintf("rule %s is broken", v.Subject)
	}
}
