package instance

import (
	"fmt"

	"github.com/berth-placement/berth/model"
)

// Describe puts a violation into words.
func Describe(v model.Violation) string {
	switch v.Kind {
	case model.ViolatesCapacity:
		return fmt.Sprintf("%s has a load of %.10g, over its capacity of %.10g", v.Subject, v.Actual, v.Limit)
	case model.ViolatesBandwidth:
		return fmt.Sprintf("link %s carries %.10g, over its bandwidth of %.10g", v.Subject, v.Actual, v.Limit)
	case model.ViolatesLatency:
		return fmt.Sprintf("query %s takes %.10g ms, over its max_latency of %.10g ms", v.Subject, v.Actual, v.Limit)
	case model.ViolatesRoute:
		return fmt.Sprintf("stream %s joins sites that have no route", v.Subject)
	case model.ViolatesNodes:
		return fmt.Sprintf("%s is on a node that it may not use", v.Subject)
	case model.ViolatesUnplaced:
		return fmt.Sprintf("%s runs %.0f of its %.0f replicas", v.Subject, v.Actual, v.Limit)
	case model.ViolatesMoves:
		return fmt.Sprintf("%.0f replicas move, over the limit of %.0f", v.Actual, v.Limit)
	default:
		return fmt.Sprintf("rule %s is broken", v.Subject)
	}
}
