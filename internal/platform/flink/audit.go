package flink

import (
	"context"
	"maps"
	"slices"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/model"
)

// Audit compares the placement in force with the best that Flink can enforce.
type Audit struct {
	Now Bill `json:"now"`
	// Best is nil if no plan was found.
	Best *Bill `json:"best,omitzero"`
	// OneZone is the best plan that keeps each job in one zone; nil if none does.
	OneZone *Bill `json:"one_zone,omitzero"`
	// OneZoneAsGood says that splitting jobs gains nothing. Plan then splits none.
	OneZoneAsGood bool `json:"one_zone_as_good"`
	// Remote checks the model against Flink's own count.
	Remote   Remote      `json:"remote"`
	Vertices []VertexRow `json:"vertices"`
	Warnings []string    `json:"warnings"`

	Plan *model.Plan `json:"-"`
}

// Bill is a month's traffic between zones, and its cost.
type Bill struct {
	GB   float64 `json:"gb_per_month"`
	Cost float64 `json:"cost_per_month"`
}

// Remote is the GB a month between TaskManagers, in one zone or not, as things stand.
type Remote struct {
	Predicted float64 `json:"predicted_gb_per_month"`
	Measured  float64 `json:"measured_gb_per_month"`
}

// VertexRow gives a vertex's zones.
type VertexRow struct {
	Job    string   `json:"job"`
	Vertex string   `json:"vertex"`
	Now    []string `json:"now"`
	Best   string   `json:"best,omitzero"`
	Pinned bool     `json:"pinned,omitzero"`
}

// asGood is the share of the present cost within which two plans count as equal.
const asGood = 0.01

// Audit solves a problem that Live imported.
func (im *Import) Audit(ctx context.Context, options model.Options) (*Audit, error) {
	a := &Audit{Warnings: append([]string{}, im.Warnings...)}
	var err error
	if a.Now, err = bill(ctx, im.Problem, im.Current.Placement); err != nil {
		return nil, err
	}
	a.Remote.Measured = im.estimator.Remote
	if a.Remote.Predicted, err = traffic(ctx, im.Problem.Queries, im.estimator.Hosts); err != nil {
		return nil, err
	}
	if a.Plan, a.Best, err = im.solve(ctx, options, false); err != nil {
		return nil, err
	}
	whole, oneZone, err := im.solve(ctx, options, true)
	if err != nil {
		return nil, err
	}
	if a.OneZone = oneZone; oneZone != nil && (a.Best == nil || oneZone.Cost <= a.Best.Cost+asGood*a.Now.Cost) {
		a.Plan, a.Best, a.OneZoneAsGood = whole, oneZone, true
	}
	pinned := false
	for _, q := range im.Problem.Queries {
		for _, operator := range q.Operators {
			row := VertexRow{Job: q.Name, Vertex: operator.Name, Now: placesOf(im.Current.Placement, &q, &operator), Pinned: operator.Require != nil}
			row.Best = a.Plan.Placement[q.ReplicaName(&operator, 0)]
			a.Vertices, pinned = append(a.Vertices, row), pinned || row.Pinned
		}
	}
	if !pinned {
		a.Warnings = append(a.Warnings, "nothing is pinned, and traffic to brokers and stores is not counted; hold sources and sinks near their data with --pin or --pin-ends")
	}
	a.Warnings = append(a.Warnings, warnFailover)
	return a, nil
}

// solve returns the best plan, and its bill if it is usable.
func (im *Import) solve(ctx context.Context, options model.Options, oneZone bool) (*model.Plan, *Bill, error) {
	found, err := berth.Place(ctx, collapse(im.Problem, oneZone), options)
	if err != nil || !found.Status.Usable() {
		return found, nil, err
	}
	placement := map[string]string{}
	for _, q := range im.Problem.Queries {
		for _, operator := range q.Operators {
			for i := range operator.Replicas() {
				placement[q.ReplicaName(&operator, i)] = found.Placement[q.Name+"/"+operator.Name]
			}
		}
	}
	plan, err := berth.Check(ctx, im.Problem, &model.Plan{Placement: placement}, model.Options{})
	if err != nil {
		return nil, nil, err
	}
	plan.Solver, plan.Seconds = found.Solver, found.Seconds
	b, err := bill(ctx, im.Problem, placement)
	return plan, &b, err
}

// collapse makes each vertex one replica, which is all that Flink can place.
// Where jobs could run out of slots, a companion holds each vertex's: a job's
// companions share them, which the vertices must not do with their cores.
func collapse(problem *model.Problem, oneZone bool) *model.Problem {
	p, needed := problem.Clone(), 0
	for _, q := range p.Queries {
		widest := 0
		for _, operator := range q.Operators {
			widest = max(widest, operator.Replicas())
		}
		needed += widest
	}
	scarce := len(p.Queries) > 1 && slices.ContainsFunc(p.Nodes, func(n model.Node) bool { return int(n.Capacity[slots]) < needed })
	for i := range p.Queries {
		q := &p.Queries[i]
		q.Rules = nil
		parallelism := map[string]model.Quantity{}
		var names []string
		var companions []model.Operator
		for k := range q.Operators {
			operator := &q.Operators[k]
			replicas := model.Quantity(operator.Replicas())
			parallelism[operator.Name], operator.Parallelism, names = replicas, 1, append(names, operator.Name)
			for resource, demand := range operator.Demand {
				operator.Demand[resource] = model.Figure{Value: demand.Value * replicas}
			}
			if scarce {
				name := operator.Name + " ~slots"
				companions = append(companions, model.Operator{Name: name, Share: q.Name, Demand: map[string]model.Figure{slots: {Value: replicas}}})
				q.Rules = append(q.Rules, model.Rule{Together: []string{operator.Name, name}})
			}
		}
		q.Operators = append(q.Operators, companions...)
		for k := range q.Streams {
			if stream := &q.Streams[k]; stream.Partitioning == model.Broadcast {
				stream.Rate *= parallelism[stream.To]
			}
		}
		if oneZone && len(names) > 1 {
			q.Rules = append(q.Rules, model.Rule{Together: names})
		}
	}
	return p
}

func bill(ctx context.Context, problem *model.Problem, placement map[string]string) (b Bill, err error) {
	if b.GB, err = traffic(ctx, problem.Queries, placement); err != nil {
		return b, err
	}
	checked, err := berth.Check(ctx, problem, &model.Plan{Placement: placement}, model.Options{})
	if err != nil {
		return b, err
	}
	b.Cost = checked.Breakdown.Traffic
	return b, nil
}

// traffic returns the rate that crosses between the places of a placement,
// whether they are zones or TaskManagers.
func traffic(ctx context.Context, queries []model.Query, placement map[string]string) (float64, error) {
	p := &model.Problem{} // without a network, any two nodes cost 1
	for _, place := range slices.Compact(slices.Sorted(maps.Values(placement))) {
		p.Nodes = append(p.Nodes, model.Node{Name: place})
	}
	for _, q := range queries {
		bare := model.Query{Name: q.Name, Streams: q.Streams}
		for _, operator := range q.Operators {
			bare.Operators = append(bare.Operators, model.Operator{Name: operator.Name, Parallelism: operator.Parallelism})
		}
		p.Queries = append(p.Queries, bare)
	}
	checked, err := berth.Check(ctx, p, &model.Plan{Placement: placement}, model.Options{})
	if err != nil {
		return 0, err
	}
	return checked.Breakdown.Traffic, nil
}
