package kube

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-placement/berth/internal/platform/kube/traffic"
	"github.com/berth-placement/berth/model"
)

// Settings is what berth needs to know besides the cluster.
type Settings struct {
	// Network joins zones, which are its sites. If nil, it is FlatNetwork(1).
	Network *model.Network
	// Move is the cost of moving a pod that does not declare its own.
	Move model.Quantity
	// Traffic is what was measured, or nil.
	Traffic []traffic.Flow
	// SingleZone lets a workload that spans zones be drawn into one.
	SingleZone bool
}

// FlatNetwork has one price for a unit of rate between any two zones, which are 1 ms apart.
// Within a zone traffic is free and takes 0.2 ms.
func FlatNetwork(price model.Quantity) *model.Network {
	return &model.Network{
		WithinSite: &model.Hop{Latency: new(model.Millis(0.2))},
		Default:    &model.Hop{Cost: price, Latency: new(model.Millis(1))},
	}
}

// network declares the sites of all links, as a measured network has more of
// them than a cluster has zones.
func (s Settings) network() *model.Network {
	network := *cmp.Or(s.Network, FlatNetwork(1))
	network.Sites = network.SiteNames()
	return &network
}

// Imported is a cluster in berth's terms.
type Imported struct {
	Problem *model.Problem
	// Current is where the problem's replicas are now.
	Current *model.Plan
	// Warnings says what the problem leaves out or assumes.
	Warnings []string

	replicas map[string]string // the name in plans of each pod, by NAMESPACE/NAME
}

const noTraffic = "found no traffic: give measurements with --prometheus or --traffic, or annotate pods with " + KeyStreams

// Import returns the problem of placing pods afresh: those that have traffic, an annotation
// or no node yet. If nothing has traffic, it is about every workload.
func Import(s *Snapshot, settings Settings) (*Imported, error) {
	c, err := newWholeCluster(s)
	if err != nil {
		return nil, err
	}
	flows, unmatched, err := c.flows(settings)
	if err != nil {
		return nil, err
	}
	warnings := slices.Concat(s.Warnings, c.trafficWarnings(flows, unmatched, settings))
	warn := func(when bool, format string, args ...any) {
		if when {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	pods := c.ofInterest(flows)
	c.relate(pods)
	flows, leftOut := c.withoutFaults(flows)
	warnings = append(warnings, leftOut...)

	var free []*pod
	var pending []string
	for _, p := range pods {
		switch {
		case p.job.fault != nil || p.located() && (p.anchored || hasHostPath(p.Pod) || p.workload.tiedToNodes()):
		case !p.located() && !p.unmade && (refused(p.Pod) || len(p.Spec.SchedulingGates) > 0 && !waits(p.Pod)):
			pending = append(pending, p.String())
		default:
			free = append(free, p)
		}
	}
	b, err := c.build(free, flows, settings, true)
	if err != nil {
		return nil, &model.InputError{Cause: err.Error()}
	}
	if err := b.problem.Validate(); err != nil {
		return nil, err
	}
	closed := len(c.nodes) - len(b.schedulable.nodes)
	warn(len(pending) > 0, "these pods are left out, as the scheduler finds no node for them or another gate holds them: %s", SomeOf(pending))
	warn(len(c.pods) == 0, "there are no pods, so every node counts as empty")
	warn(len(flows) == 0, noTraffic)
	warn(c.zones[noZone], "nodes without the label %s share the site %s", corev1.LabelTopologyZone, noZone)
	warn(closed > 0, "%d of %d nodes are tainted, cordoned or not ready; queries that you add avoid them with require: {%s: \"true\"}",
		closed, len(c.nodes), labelSchedulable)
	imported := &Imported{Problem: b.problem, Current: b.current, Warnings: warnings, replicas: map[string]string{}}
	for p, id := range b.ids {
		imported.replicas[p.String()] = id
	}
	return imported, nil
}

// newWholeCluster is newCluster for a snapshot that a user has put together.
func newWholeCluster(s *Snapshot) (*cluster, error) {
	if len(s.Nodes) == 0 {
		return nil, &model.InputError{Cause: "there are no nodes; pods alone do not describe a cluster (" + saveCommand + ")"}
	}
	return newCluster(s)
}

// ofInterest returns the pods that an import may place.
func (c *cluster) ofInterest(flows []*flow) []*pod {
	talks := talking(flows)
	return where(c.pods, func(p *pod) bool {
		return p.job != nil && (p.job.annotated || talks[p.workload] || p.workload.replicated() && (len(flows) == 0 || !p.located()))
	})
}

// withoutFaults drops the declared flows of the jobs that cannot be placed, and says why.
// A job's declared size counts only while neither an owner nor a running pod shows better.
func (c *cluster) withoutFaults(flows []*flow) (kept []*flow, warnings []string) {
	for _, j := range c.jobs {
		j.fault = cmp.Or(j.fault, j.absent)
		if !j.running && !slices.ContainsFunc(j.pods, func(p *pod) bool { return p.workload.template != nil }) {
			j.fault = cmp.Or(j.fault, j.incomplete())
		}
		if j.fault != nil {
			warnings = append(warnings, fmt.Sprintf("job %s is left out: %v", j.name, j.fault))
		}
	}
	return where(flows, func(f *flow) bool { return f.measured || f.job.fault == nil }), warnings
}
