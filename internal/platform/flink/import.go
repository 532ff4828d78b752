package flink

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// Options say what an import cannot learn from Flink.
type Options struct {
	// Job chooses a running job by name or id, or names a saved one.
	Job string
	// Window is the time between the two samples of a running job.
	Window time.Duration
	// Zones holds PATTERN=ZONE rules for TaskManagers.
	Zones []string
	// Pins holds VERTEX=ZONE, where VERTEX is a name or a part that only one has.
	Pins []string
	// PinEnds keeps the sources and sinks of a running job in their zones.
	PinEnds bool
	// Price is that of a GB between two zones, unless Network is set.
	Price   float64
	Network *model.Network
}

// Import is a problem read from Flink.
type Import struct {
	Problem *model.Problem
	// Current is where each replica runs; nil for a saved job.
	Current  *model.Plan
	Warnings []string

	estimator *Estimator
}

// Live imports and measures running jobs, and the zones of their cluster.
func Live(ctx context.Context, client *Client, options Options) (*Import, error) {
	jobs, err := client.jobs(ctx, options.Job)
	if err != nil {
		return nil, err
	}
	managers, err := client.taskManagers(ctx)
	if err != nil {
		return nil, err
	}
	if managers, err = each(ctx, managers, func(ctx context.Context, m taskManager) (taskManager, error) {
		return get[taskManager](ctx, client, nil, "taskmanagers", m.ID)
	}); err != nil {
		return nil, err
	}
	im := &Import{Problem: &model.Problem{}, estimator: &Estimator{Client: client, Window: options.Window}}
	for _, j := range jobs {
		im.Problem.Queries = append(im.Problem.Queries, j.query())
	}
	zones, err := im.addCluster(managers, jobs, options)
	if err != nil {
		return nil, err
	}
	im.Warnings = append(im.Warnings, client.schedulerWarnings(ctx)...)
	if err := im.estimator.estimate(ctx, im.Problem, jobs, managers); err != nil {
		return nil, err
	}
	im.Current = &model.Plan{Version: model.Version, Placement: map[string]string{}}
	for replica, host := range im.estimator.Hosts {
		if im.Current.Placement[replica] = zones[host]; zones[host] == "" {
			return nil, fmt.Errorf("%q runs on TaskManager %q, which the cluster did not list; try again", replica, host)
		}
	}
	if options.PinEnds {
		im.pinEnds()
	}
	im.warnOfRates()
	return im, nil
}

// addCluster adds the zones and their network, and narrows where operators may run.
func (im *Import) addCluster(managers []taskManager, jobs []*job, options Options) (zoning, error) {
	zones, warnings, err := assignZones(managers, options.Zones)
	if err != nil {
		return nil, err
	}
	if !(options.Price >= 0) || math.IsInf(options.Price, 0) {
		return nil, inputf("the price must be a number from 0 up")
	}
	p := im.Problem
	p.Nodes, p.Network, im.Warnings = zones.nodes(managers, jobs), options.Network, append(im.Warnings, warnings...)
	if p.Network == nil && len(p.Nodes) > 0 {
		p.Network = &model.Network{Default: &model.Hop{Cost: model.Quantity(options.Price)}}
	}
	for _, pin := range options.Pins {
		if err := im.pin(pin); err != nil {
			return nil, err
		}
	}
	im.limitToSlots()
	return zones, nil
}

// limitToSlots keeps each vertex from the zones that have too few slots for it.
// A job's vertices in a zone share slots, so for one job that is the whole limit.
func (im *Import) limitToSlots() {
	nodes := im.Problem.Nodes
	for _, q := range im.Problem.Queries {
		for i := range q.Operators {
			operator, roomy := &q.Operators[i], []string{}
			for _, node := range nodes {
				if int(node.Capacity[slots]) >= operator.Replicas() {
					roomy = append(roomy, node.Name)
				}
			}
			if len(roomy) < len(nodes) {
				operator.Nodes = roomy
			}
			if len(roomy) == 0 && len(nodes) > 0 {
				im.warnf("no zone has the %d slots that %q needs, and Flink pins only whole vertices", operator.Replicas(), operator.Name)
			}
		}
	}
}

func (im *Import) pin(pin string) error {
	part, zone, ok := cutLast(pin, "=")
	if !ok {
		return inputf("--pin takes VERTEX=ZONE, not %q", pin)
	}
	var zones []string
	for _, node := range im.Problem.Nodes {
		zones = append(zones, node.Name)
	}
	if len(zones) > 0 && !slices.Contains(zones, zone) {
		return inputf("--pin %s: unknown zone %q; the zones are %s", pin, zone, listed(zones))
	}
	var all []string
	exact, partial := map[string]*model.Operator{}, map[string]*model.Operator{}
	for _, q := range im.Problem.Queries {
		for i := range q.Operators {
			operator := &q.Operators[i]
			name := q.Name + "/" + operator.Name
			all = append(all, name)
			if part == name || part == operator.Name || slices.Contains(members(flinkName(operator.Name)), part) {
				exact[name] = operator
			}
			if strings.Contains(strings.ToLower(operator.Name), strings.ToLower(part)) {
				partial[name] = operator
			}
		}
	}
	if len(exact) == 0 {
		exact = partial
	}
	names := slices.Sorted(maps.Keys(exact))
	switch {
	case len(names) == 0:
		return inputf("--pin %s: no vertex has %q in its name%s; there are %s", pin, part, suggest.Hint(part, slices.Values(all)), listed(all))
	case len(names) > 1:
		return inputf("--pin %s: %q could be any of %s", pin, part, listed(names))
	}
	operator := exact[names[0]]
	if pinned := operator.Require[labelZone]; pinned != nil && pinned[0] != zone {
		return inputf("--pin %s: %q is pinned to %q already; a chain runs in one zone, so break it with startNewChain()", pin, names[0], pinned[0])
	}
	operator.Require = map[string]model.Values{labelZone: {zone}}
	return nil
}

// pinEnds holds each source and sink that has no pin to the zones where it runs.
func (im *Import) pinEnds() {
	for _, q := range im.Problem.Queries {
		for i := range q.Operators {
			if operator := &q.Operators[i]; operator.Require == nil && isEnd(&q, operator.Name) {
				zones := placesOf(im.Current.Placement, &q, operator)
				operator.Require = map[string]model.Values{labelZone: zones}
				if len(zones) > 1 {
					im.warnf("%q runs in %s, and may go to any of them; choose one with --pin", operator.Name, listed(zones))
				}
			}
		}
	}
}

// placesOf returns the distinct places of an operator's replicas, in order.
func placesOf(placement map[string]string, q *model.Query, operator *model.Operator) (places []string) {
	for i := range operator.Replicas() {
		if place, ok := placement[q.ReplicaName(operator, i)]; ok {
			places = append(places, place)
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

func (im *Import) warnOfRates() {
	for _, q := range im.Problem.Queries {
		inferred, total := 0, model.Quantity(0)
		for _, s := range q.Streams {
			if total += s.Rate; s.Inferred {
				inferred++
			}
		}
		switch {
		case len(q.Streams) == 0:
			im.warnf("job %q has no traffic between vertices; Flink counts none inside a chain, so break it with startNewChain() where it may be cut", q.Name)
		case total == 0:
			im.warnf("job %q sent nothing while it was measured; try a longer --window", q.Name)
		case inferred > 0:
			im.warnf("job %q: %d of %d rates are inferred, because Flink does not count a vertex's inputs apart", q.Name, inferred, len(q.Streams))
		}
	}
}

func (im *Import) warnf(format string, args ...any) {
	im.Warnings = append(im.Warnings, fmt.Sprintf(format, args...))
}
