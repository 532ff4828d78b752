package report

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/explain"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// view is the page's data. Sites, nodes, links and operators are referred to by index.
type view struct {
	// Plan has only the plan's totals and accounts.
	Plan       *model.Plan     `json:"plan"`
	Goal       model.Goal      `json:"goal"`
	Notes      []string        `json:"notes"`
	Violations []violationView `json:"violations"`
	// StalePayments says why a market's payments are left out, if they are.
	StalePayments string `json:"stalePayments"`

	Resources []string    `json:"resources"`
	Sites     []string    `json:"sites"`
	Nodes     []nodeView  `json:"nodes"`
	Links     []linkView  `json:"links"`
	Queries   []queryView `json:"queries"`

	Before   *beforeView           `json:"before"`
	Growth   []explain.Break       `json:"growth"`
	Hot      []string              `json:"hot"`
	Frontier []model.FrontierPoint `json:"frontier"`
	Losses   []lossView            `json:"losses"`
	// MoreLosses counts those that are left out.
	MoreLosses int `json:"moreLosses"`
}

type violationView struct {
	Kind    model.ViolationKind `json:"kind"`
	Subject string              `json:"subject"`
	Text    string              `json:"text"`
}

// nodeView has its figures by resource. Was is the load before, if that is known, and a
// Capacity is nil where there is no limit.
type nodeView struct {
	Name      string     `json:"name"`
	Site      int32      `json:"site"`
	FixedCost float64    `json:"fixedCost"`
	Load      []float64  `json:"load"`
	Was       []float64  `json:"was,omitempty"`
	Capacity  []*float64 `json:"capacity"`
}

type linkView struct {
	explain.Traffic
	Bandwidth *float64 `json:"bandwidth"`
}

type queryView struct {
	Name       string         `json:"name"`
	Tenant     string         `json:"tenant"`
	Optional   bool           `json:"optional"`
	Cost       float64        `json:"cost"`
	Latency    *float64       `json:"latency"`
	MaxLatency *float64       `json:"maxLatency"`
	Operators  []operatorView `json:"operators"`
	Streams    []streamView   `json:"streams"`
	Traffic    []linkUse      `json:"traffic"`
	// Path lists the operators on the longest path, if the query has one.
	Path []int32 `json:"path"`
}

type operatorView struct {
	Name     string `json:"name"`
	Replicas int    `json:"replicas"`
	Optional bool   `json:"optional,omitzero"`
	// Chosen says that berth chose the number of replicas.
	Chosen bool `json:"chosen,omitzero"`
	// Places pairs each node that it uses with its number of replicas there.
	Places [][2]int32 `json:"places"`
}

type streamView struct {
	From         int32              `json:"from"`
	To           int32              `json:"to"`
	Rate         float64            `json:"rate"`
	Partitioning model.Partitioning `json:"partitioning,omitzero"`
}

type linkUse struct {
	Link int     `json:"link"`
	Rate float64 `json:"rate"`
	Cost float64 `json:"cost"`
}

func newView(p Page) (*view, error) {
	x, err := explain.Examine(p.Problem, p.Plan, p.Options)
	if err != nil {
		return nil, err
	}
	in := x.In
	v := &view{Goal: p.Options.Goal, Resources: in.Resources, Sites: in.Network.Sites, Growth: x.Breaks()}
	v.addPlan(x)
	for _, hot := range x.HotReplicas() {
		v.Hot = append(v.Hot, fmt.Sprintf("Wherever it runs, %s holds the headroom to %.4g×: %s.", hot.Name, hot.Headroom, hot.Why))
	}
	if p.Frontier != nil {
		v.Frontier = p.Frontier.Points
	}
	for i, node := range in.Nodes {
		n := nodeView{Name: node.Name, Site: in.Network.SiteOf[i], FixedCost: node.FixedCost, Load: ofNode(in, x.Evaluation.Load, i)}
		for _, capacity := range ofNode(in, in.Capacity, i) {
			n.Capacity = append(n.Capacity, finite(capacity))
		}
		v.Nodes = append(v.Nodes, n)
	}
	v.addQueries(x)
	v.addLosses(x)
	v.addBefore(p, x)
	return v, in.Fault()
}

// ofNode returns a node's part of a table that is indexed like Instance.Capacity.
func ofNode(in *instance.Instance, table []float64, node int) []float64 {
	return table[node*len(in.Resources):][:len(in.Resources)]
}

// totals returns a plan without its long lists.
func totals(plan *model.Plan) *model.Plan {
	brief := *plan
	brief.Placement, brief.Parallelism, brief.Failover = nil, nil, nil
	brief.Rejected, brief.Dropped, brief.Violations, brief.Moves, brief.ForcedMoves = nil, nil, nil, nil, nil
	return &brief
}

// addPlan takes the plan as it was given, with what only its solver knew, unless that is stale.
func (v *view) addPlan(x *explain.Examination) {
	checked := x.Checked
	v.Plan = totals(checked)
	switch stale := x.Stale(); {
	case stale == "":
		v.Plan, v.Notes = totals(x.Given), slices.Clone(x.Given.Notes)
		v.Plan.Cost, v.Plan.Breakdown, v.Plan.Standby = checked.Cost, checked.Breakdown, checked.Standby
		v.Plan.Peak, v.Plan.Headroom, v.Plan.Bottleneck = checked.Peak, checked.Headroom, checked.Bottleneck
		if !v.Plan.Status.Usable() {
			v.Plan.Status = checked.Status
		}
	case x.Given.Tenants != nil:
		v.StalePayments = stale
	case x.Given.Status.Usable():
		v.Notes = []string{"The plan, the problem or an option has changed since the plan was made: " + stale + ". These figures are today's."}
	}
	if x.In.MinHeadroom > 1 {
		v.Notes = append(v.Notes, "A headroom of "+amount.Number(x.In.MinHeadroom)+" is required. Loads and costs are those of the stated rates.")
	}
	for _, violation := range checked.Violations {
		v.Violations = append(v.Violations, violationView{violation.Kind, violation.Subject, instance.Describe(violation)})
	}
}

// addQueries adds the queries, and the links that they use.
func (v *view) addQueries(x *explain.Examination) {
	in, timer := x.In, x.In.NewTimer()
	linkIndex := map[[2]string]int{}
	for i, traffic := range x.Traffic(instance.Span{End: int32(len(in.Queries))}) {
		linkIndex[[2]string{traffic.From, traffic.To}] = i
		v.Links = append(v.Links, linkView{Traffic: traffic})
	}
	for _, link := range in.Network.Links {
		if i, used := linkIndex[[2]string{v.Sites[link.From], v.Sites[link.To]}]; used {
			v.Links[i].Bandwidth = finite(link.Bandwidth)
		}
	}
	for q := range int32(len(in.Queries)) {
		query := newQueryView(x, q, timer)
		for _, traffic := range x.Traffic(instance.Span{First: q, End: q + 1}) {
			query.Traffic = append(query.Traffic, linkUse{linkIndex[[2]string{traffic.From, traffic.To}], traffic.Rate, traffic.Cost})
		}
		v.Queries = append(v.Queries, query)
	}
}

func newQueryView(x *explain.Examination, q int32, timer *instance.Timer) queryView {
	in, query := x.In, &x.In.Queries[q]
	first := query.Operators.First
	v := queryView{Name: query.Name, Tenant: in.Tenants[query.Tenant], Optional: query.Optional, Cost: x.Evaluation.QueryCost[q], MaxLatency: finite(query.MaxLatency)}
	place := map[string]int32{}
	for id := range query.Operators.All() {
		op := &in.Operators[id]
		place[op.Name] = id - first
		_, chosen := x.Checked.Parallelism[in.OperatorName(id)]
		v.Operators = append(v.Operators, operatorView{op.Name, op.Replicas.Len(), op.Optional, chosen, countByNode(x.At, op.Replicas)})
	}
	for _, s := range in.Problem.Queries[q].Streams {
		v.Streams = append(v.Streams, streamView{place[s.From], place[s.To], float64(s.Rate), s.Partitioning})
	}
	if query.Order == nil || !in.Network.LatencyKnown {
		return v
	}
	if latency := timer.Latency(query, x.At); latency > 0 || query.HasLatencyLimit() && x.At.Runs(query.Replicas) {
		v.Latency = finite(latency)
		for _, replica := range timer.Path() {
			v.Path = append(v.Path, in.OperatorOf[replica]-first)
		}
		v.Path = slices.Compact(v.Path) // a stream to itself repeats an operator
	}
	return v
}

// countByNode returns, in order, each node of some replicas and how many of them run there.
func countByNode(at instance.Assignment, replicas instance.Span) (places [][2]int32) {
	counts := map[int32]int32{}
	for _, node := range at[replicas.First:replicas.End] {
		counts[node]++
	}
	delete(counts, instance.None)
	for _, node := range slices.Sorted(maps.Keys(counts)) {
		places = append(places, [2]int32{node, counts[node]})
	}
	return places
}

// finite returns nil for an infinity, which JSON lacks.
func finite(x float64) *float64 {
	if math.IsInf(x, 0) {
		return nil
	}
	return &x
}
