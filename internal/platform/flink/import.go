package flink

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/berth-placement/berth/model"
)

// Options say what an import cannot learn from Flink.
type Options struct {
	// Job chooses a running job by name or id, or names a saved one.
	Job string
	// Window is the time between the two samples of a running job.
	Window time.Duration
	// Scale multiplies the measured rates and loads; 1 if 0.
	Scale float64
	// Zones holds PATTERN=ZONE rules for TaskManagers, and Cores [PATTERN=]NUMBER rules.
	Zones, Cores []string
	// Pins holds VERTEX=ZONE, where VERTEX is a name or a part that only one has.
	Pins []string
	// PinEnds keeps the sources and sinks of a running job in their zones.
	PinEnds bool
	// Endpoints holds VERTEX=ZONE,..., the zones of the brokers or stores that a vertex uses.
	Endpoints []string
	// Groups asks for a problem whose plans slot sharing groups can enforce.
	Groups bool
	// Price is that of a GB between two zones, unless Network is set.
	Price   float64
	Network *model.Network
}

func (o Options) validate() error {
	switch {
	case !(o.Price >= 0) || math.IsInf(o.Price, 0):
		return inputf("the price must be a number from 0 up")
	case !(o.Scale >= 0) || math.IsInf(o.Scale, 0):
		return inputf("the scale must be above 0, as in 2 for twice the rates")
	}
	return nil
}

func (o Options) scale() float64 { return cmp.Or(o.Scale, 1) }

// Import is a problem read from Flink.
type Import struct {
	Problem *model.Problem
	// Current is where each replica runs; nil for a saved job.
	Current  *model.Plan
	Warnings []string

	source source
}

// Live imports and measures running jobs, and their cluster.
func Live(ctx context.Context, client *Client, options Options) (*Import, error) {
	m, err := client.measure(ctx, options)
	if err != nil {
		return nil, err
	}
	im := source{measurement: m, jobs: m.chosen, zones: m.zones, options: options}.build()
	if options.Groups && m.adaptive {
		im.Warnings = append(im.Warnings, warnAdaptive)
	}
	for _, j := range m.chosen {
		im.warnOf(j)
	}
	return im, nil
}

// warnOf says what makes a job's measured figures doubtful.
func (im *Import) warnOf(j *job) {
	edges, inferred := 0, 0
	for _, v := range j.vertices {
		for _, e := range v.inputs {
			if edges++; e.inferred {
				inferred++
			}
		}
	}
	switch {
	case edges == 0:
		im.warnf("job %q has no traffic between vertices; Flink counts none inside a chain, so break it with startNewChain() where it may be cut", j.name)
	case !slices.ContainsFunc(j.vertices, func(v *vertex) bool { return v.total.read > 0 }):
		im.warnf("job %q sent nothing while it was measured; try a longer --window", j.name)
	case inferred > 0:
		im.warnf("job %q: %d of %d rates are inferred, because Flink does not count a vertex's inputs apart", j.name, inferred, edges)
	}
	if j.backPressure() <= backPressureLimit {
		return
	}
	im.warnf("job %q is under back pressure, %.0f%% of the time at a source: its rates are what it manages, not what it is offered; ask about more with --scale",
		j.name, 100*j.backPressure())
	for _, v := range j.vertices {
		if i := slices.IndexFunc(v.subtasks, func(s measuredSubtask) bool { return s.thread > alwaysBusy && loadOf(v, s) < s.thread/2 }); i >= 0 {
			im.warnf("%q is always busy but uses little CPU: it waits on something outside Flink, or its TaskManager has less than %.3g cores, which --cores can say",
				v.name, im.source.cpu[v.subtasks[i].host].cores)
		}
	}
}

func (im *Import) warnf(format string, args ...any) {
	im.Warnings = append(im.Warnings, fmt.Sprintf(format, args...))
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
