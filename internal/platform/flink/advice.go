package flink

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/model"
)

// Aims say what makes a plan better than the placement in force.
type Aims struct {
	// Headroom is the room for growth that is worth having: cost is saved only beyond it.
	Headroom float64
	// MinGain is the least share by which headroom must rise to be worth a restart.
	MinGain float64
	// Solve has the limits of each solve.
	Solve model.Options
}

// The default aims. Twice the measured rates covers a day's peak, and the catching up
// after a restart. A smaller gain than a tenth is within the error of a measurement.
const (
	DefaultHeadroom = 2
	DefaultMinGain  = 0.1
)

// Validate returns the first fault in the aims.
func (a Aims) Validate() error {
	if !(a.Headroom >= 1 && a.Headroom <= 1e6) {
		return inputf("the headroom must be 1 or more, as in 1.5 for half as much again")
	}
	if !(a.MinGain >= 0) {
		return inputf("the least gain must be a share from 0 up, as in 0.1 for 10%%")
	}
	return a.Solve.Validate()
}

const (
	// asGood is the share of the present cost within which two plans count as equal.
	asGood = 0.01
	// nearlyAll is the share of the greatest headroom that will do, if it costs less.
	nearlyAll = 0.98
	// atLimit is the headroom below which a job is taken to be held back by its cluster.
	// A TaskManager that is throttled or collects garbage never reads as wholly full.
	atLimit = 1.25
)

// outcome is a placement and its figures.
type outcome struct {
	// of has the problem that the plan is for.
	of   *Import
	plan *model.Plan
}

func (o *outcome) headroom() float64 {
	if o.plan.Headroom == nil {
		return math.Inf(1)
	}
	return *o.plan.Headroom
}

func (o *outcome) cost() float64 { return o.plan.Breakdown.Traffic }

// advice compares the placement in force with others. A plan is nil if none was found.
type advice struct {
	now, fastest *outcome
	// better is nil unless it has more headroom or a lower cost than now, or mends a pin.
	better *outcome
	// floor is the headroom that a cheaper plan has to keep.
	floor float64
	// limited says that the jobs would do more if they could.
	limited    bool
	brokenPins []string
}

func (im *Import) advise(ctx context.Context, aims Aims) (a advice, err error) {
	if a.now, err = im.evaluate(ctx, im.Current.Placement); err != nil {
		return a, err
	}
	now := a.now.headroom()
	a.brokenPins = im.brokenPins()
	a.limited = now < atLimit || slices.ContainsFunc(im.source.jobs, func(j *job) bool { return j.backPressure() > backPressureLimit })
	a.floor = min(now, aims.Headroom)
	if a.fastest, err = im.solve(ctx, aims, im.Problem, 0); err != nil || a.fastest == nil {
		return a, err
	}
	// What a limited job is offered is not known, so no headroom is too much for it.
	reach := a.fastest.headroom()
	if !a.limited {
		reach = min(reach, aims.Headroom)
	}
	gains := reach > now*(1+aims.MinGain)
	if gains || a.brokenPins != nil {
		a.floor = min(reach, nearlyAll*a.fastest.headroom())
	}
	cheapest, err := im.solve(ctx, aims, im.Problem, a.floor)
	if err != nil {
		return a, err
	}
	if a.fastest.headroom() >= a.floor && (cheapest == nil || a.fastest.cost() <= cheapest.cost()) {
		cheapest = a.fastest
	}
	if cheapest != nil && (gains || a.brokenPins != nil || cheapest.cost() < (1-asGood)*a.now.cost()) {
		a.better = cheapest
	}
	return a, nil
}

// brokenPins names the vertices that run outside their pins.
func (im *Import) brokenPins() (broken []string) {
	s := im.source
	for _, j := range s.jobs {
		for _, v := range j.vertices {
			if s.pins[v] != nil && slices.ContainsFunc(s.zonesOf(v), func(zone string) bool { return !slices.Contains(s.pins[v], zone) }) {
				broken = append(broken, j.name+"/"+v.name)
			}
		}
	}
	return broken
}

// solve returns the cheapest plan with a headroom, or with 0 the plan of greatest
// headroom; nil if there is none. problem is the import's, perhaps with more rules.
func (im *Import) solve(ctx context.Context, aims Aims, problem *model.Problem, headroom float64) (*outcome, error) {
	options := aims.Solve
	if options.Headroom = headroom; headroom == 0 {
		options.Goal = model.ThroughputGoal
	}
	switch {
	case im.source.options.Groups:
		problem = collapse(problem)
	case im.source.resized == nil:
		options.From, options.MinSaving = im.Current, new(0.0)
	}
	found, err := berth.Place(ctx, problem, options)
	if err != nil || !found.Status.Usable() {
		return nil, err
	}
	placement := found.Placement
	if im.source.options.Groups {
		placement = expand(im.Problem, placement)
	}
	o, err := im.evaluate(ctx, placement)
	if err == nil {
		o.plan.Solver, o.plan.Seconds = found.Solver, found.Seconds
	}
	return o, err
}

// evaluate costs a placement. Too little headroom is no violation in it.
func (im *Import) evaluate(ctx context.Context, placement map[string]string) (*outcome, error) {
	plan, err := berth.Check(ctx, im.Problem, &model.Plan{Placement: placement}, model.Options{Goal: model.ThroughputGoal})
	return &outcome{im, plan}, err
}

// crossing returns the rate between the places of a placement, whether they are
// zones or TaskManagers. Operators that it does not place are left out.
func crossing(ctx context.Context, problem *model.Problem, placement map[string]string) (float64, error) {
	p := problem.Clone()
	p.Nodes, p.Network = nil, nil // without a network, any two nodes cost 1
	for _, place := range slices.Compact(slices.Sorted(maps.Values(placement))) {
		p.Nodes = append(p.Nodes, model.Node{Name: place})
	}
	for i := range p.Queries {
		q := &p.Queries[i]
		absent := func(operator string) bool { return isEndpoint(operator) && placement[q.Name+"/"+operator] == "" }
		q.Rules = nil
		q.Streams = slices.DeleteFunc(q.Streams, func(s model.Stream) bool { return absent(s.From) || absent(s.To) })
		q.Operators = slices.DeleteFunc(q.Operators, func(o model.Operator) bool { return absent(o.Name) })
		for k := range q.Operators {
			o := &q.Operators[k]
			o.Pin, o.Nodes, o.Require, o.Demand, o.Load, o.MaxLoad = "", nil, nil, nil, nil, nil
		}
	}
	checked, err := berth.Check(ctx, p, &model.Plan{Placement: placement}, model.Options{})
	if err != nil {
		return 0, err
	}
	return checked.Breakdown.Traffic, nil
}
