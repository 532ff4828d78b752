package generate

import (
	"cmp"
	"fmt"
	"math"

	"github.com/berth-placement/berth/model"
)

const (
	maxEdgeOperators = 2_000_000
	// meanQuerySize is about how many replicas the average query has.
	meanQuerySize = 9
)

// EdgeOptions describe a problem of edge, region and cloud tiers.
type EdgeOptions struct {
	// Operators is the exact number of replicas. If it is 0, Queries is the
	// exact number of queries.
	Operators, Queries int
	// Tenants own the queries in turn; each query is its own tenant if 0.
	Tenants int
	// Valued is the share of queries that have a value, and so may be rejected.
	Valued float64
	// Load is how full the planted placement leaves each site's fullest node.
	Load float64
	// Bandwidth limits each edge site's uplink, to the same Load.
	Bandwidth bool
	Seed      uint64
}

// DefaultEdge holds the defaults of every option but the size.
var DefaultEdge = EdgeOptions{Valued: 0.1, Load: 0.85}

// Edge returns a problem of sensor queries over three tiers, and a planted
// placement. Capacities and latency limits are cut to fit that placement, which
// therefore runs every query within every limit if Load is at most 1. It is
// drawn without regard to cost.
func Edge(options EdgeOptions) (*model.Problem, *model.Plan, error) {
	size := cmp.Or(options.Operators, options.Queries*meanQuerySize)
	if err := cmp.Or(
		checkRange("the number of queries", options.Queries, 0, maxEdgeOperators/meanQuerySize),
		checkRange("the number of operators", size, 1, maxEdgeOperators),
		checkRange("the number of tenants", options.Tenants, 0, maxEdgeOperators),
		checkRange("the share of valued queries", options.Valued, 0, 1),
		checkRange("the load", options.Load, 0.01, 10),
	); err != nil {
		return nil, nil, err
	}
	r := newRandom(options.Seed)
	c := newCluster(r, size)
	problem := &model.Problem{Version: model.Version}
	planted := &model.Plan{Version: model.Version, Placement: make(map[string]string, size)}

	left := cmp.Or(options.Operators, math.MaxInt)
	for i := 0; left > 0 && (options.Operators > 0 || i < options.Queries); i++ {
		q := drawQuery(r, c, i, left)
		left -= q.replicas
		q.plant(planted.Placement)
		if worth := r.amount(0.8, 3); r.Float64() < options.Valued {
			q.Value = new(model.Quantity(math.Ceil(q.cost * worth)))
		}
		if options.Tenants > 0 {
			q.Tenant = fmt.Sprint("tenant-", i%options.Tenants)
		}
		problem.Queries = append(problem.Queries, q.Query)
	}
	problem.Nodes, problem.Network = c.nodes(options.Load), c.network(options)
	return problem, planted, nil
}
