package report

import (
	"math"

	"github.com/berth-placement/berth/internal/explain"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/model"
)

// view is the page's data. Nodes, sites and operators are referred to by index.
type view struct {
	// Plan lacks its placement, which the queries hold.
	Plan       *model.Plan       `json:"plan"`
	Violations []string          `json:"violations"`
	Resources  []string          `json:"resources"`
	Sites      []string          `json:"sites"`
	Nodes      []nodeView        `json:"nodes"`
	Traffic    []explain.Traffic `json:"traffic"`
	Queries    []queryView       `json:"queries"`
	// StalePayments says why a market's payments are left out, if they are.
	StalePayments string `json:"stalePayments"`
}

type nodeView struct {
	Name string    `json:"name"`
	Site int32     `json:"site"`
	Load []float64 `json:"load"`
	// Capacity is nil where there is no limit.
	Capacity []*float64 `json:"capacity"`
}

type queryView struct {
	Name       string            `json:"name"`
	Tenant     string            `json:"tenant"`
	Cost       float64           `json:"cost"`
	Latency    *float64          `json:"latency"`
	MaxLatency *float64          `json:"maxLatency"`
	Operators  []operatorView    `json:"operators"`
	Streams    []streamView      `json:"streams"`
	Traffic    []explain.Traffic `json:"traffic"`
	// Path lists the operators on the longest path, if the query has one.
	Path []int32 `json:"path"`
}

type operatorView struct {
	Name string `json:"name"`
	// Nodes has each replica's node, or -1.
	Nodes []int32 `json:"nodes"`
}

type streamView struct {
	From int32   `json:"from"`
	To   int32   `json:"to"`
	Rate float64 `json:"rate"`
}

func newView(in *instance.Instance, plan *model.Plan) (*view, error) {
	at, err := in.Assignment(plan)
	if err != nil {
		return nil, err
	}
	e, timer := in.Evaluate(at), in.NewTimer()
	v := &view{
		Plan: in.EvaluatedPlan(at, e), Resources: in.Resources, Sites: in.Network.Sites,
		Traffic: explain.SiteTraffic(in, at, instance.Span{End: int32(len(in.Streams))}),
	}
	v.Plan.Placement, v.Plan.Violations = nil, nil
	if stale := explain.Stale(in, at, e, plan); stale == "" {
		restore(v.Plan, plan)
	} else if plan.Tenants != nil {
		v.StalePayments = stale
	}
	for _, violation := range e.Violations {
		v.Violations = append(v.Violations, instance.Describe(violation))
	}
	for i, node := range in.Nodes {
		first, end := i*len(in.Resources), (i+1)*len(in.Resources)
		n := nodeView{Name: node.Name, Site: in.Network.SiteOf[i], Load: e.Load[first:end]}
		for _, capacity := range in.Capacity[first:end] {
			n.Capacity = append(n.Capacity, finite(capacity))
		}
		v.Nodes = append(v.Nodes, n)
	}
	for q := range in.Queries {
		v.Queries = append(v.Queries, newQueryView(in, &in.Queries[q], at, timer, e.QueryCost[q]))
	}
	return v, in.Fault()
}

// restore adds to a plan just evaluated what only its solver knew.
func restore(checked, given *model.Plan) {
	checked.Solver, checked.Seconds = given.Solver, given.Seconds
	checked.Tenants, checked.Hosting, checked.Surplus, checked.Cells = given.Tenants, given.Hosting, given.Surplus, given.Cells
	if given.Bound != nil {
		checked.Bound, checked.Gap = given.Bound, finite(solve.Gap(checked.Cost, *given.Bound))
	}
	if given.Status == model.Optimal {
		checked.Status = model.Optimal
	}
	if checked.Moves == nil && checked.ForcedMoves == nil {
		checked.Moves, checked.ForcedMoves = given.Moves, given.ForcedMoves
	}
}

func newQueryView(in *instance.Instance, query *instance.Query, at instance.Assignment, timer *instance.Timer, cost float64) queryView {
	first := query.Operators.First
	v := queryView{
		Name: query.Name, Tenant: in.Tenants[query.Tenant], Cost: cost, MaxLatency: finite(query.MaxLatency),
		Traffic: explain.SiteTraffic(in, at, query.Streams),
	}
	for _, op := range in.Operators[first:query.Operators.End] {
		v.Operators = append(v.Operators, operatorView{op.Name, at[op.Replicas.First:op.Replicas.End]})
	}
	for i, s := range in.Streams[query.Streams.First:query.Streams.End] {
		v.Streams = append(v.Streams, streamView{s.From - first, s.To - first, float64(in.Problem.Queries[in.Operators[first].Query].Streams[i].Rate)})
	}
	if query.Order == nil || !in.Network.LatencyKnown {
		return v
	}
	if latency := timer.Latency(query, at); latency > 0 || query.HasLatencyLimit() && at.Runs(query.Replicas) {
		v.Latency = finite(latency)
		for _, replica := range timer.Path() {
			v.Path = append(v.Path, in.OperatorOf[replica]-first)
		}
	}
	return v
}

// finite returns nil for an infinity, which JSON lacks.
func finite(x float64) *float64 {
	if math.IsInf(x, 0) {
		return nil
	}
	return &x
}
