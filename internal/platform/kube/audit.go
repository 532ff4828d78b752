package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-placement/berth/model"
)

// Audit is what a cluster's traffic between zones costs in a month, and what it could cost.
type Audit struct {
	Version int `json:"version"`
	// GB is all the traffic that is known, whether or not it crosses zones.
	GB  float64 `json:"gb"`
	Now Bill    `json:"now"`
	// Best is SingleZone if the settings allow that, and otherwise MultiZone.
	Best Bill `json:"best"`
	// MultiZone is the best found that draws no workload which spans zones into one.
	MultiZone  Bill `json:"multi_zone"`
	SingleZone Bill `json:"single_zone"`
	// CloseRouting is set if it would save anything.
	CloseRouting *CloseRouting `json:"close_routing,omitzero"`
	// Flows has the dearest first.
	Flows []AuditedFlow `json:"flows"`
	// Moves lead from Now to Best.
	Moves     []ZoneMove  `json:"moves"`
	Unmatched []Unmatched `json:"unmatched"`
	Warnings  []string    `json:"warnings,omitempty"`

	// By NAMESPACE/NAME, assumed has the node taken for each pod that has none yet, and
	// hosts the best node of each pod that may move.
	assumed, hosts map[string]string
}

// Bill is traffic between zones and its cost.
type Bill struct {
	Cost        float64 `json:"cost"`
	CrossZoneGB float64 `json:"cross_zone_gb"`
}

func (b *Bill) add(other Bill) {
	b.Cost += other.Cost
	b.CrossZoneGB += other.CrossZoneGB
}

// CloseRouting is what the placement in force would cost if Services had trafficDistribution set.
type CloseRouting struct {
	Cost        float64  `json:"cost"`
	CrossZoneGB float64  `json:"cross_zone_gb"`
	Services    []string `json:"services"`
	// BeatsMoves says that this costs less than Best.
	BeatsMoves bool `json:"beats_moves"`
}

// AuditedFlow is the traffic between two workloads or endpoints.
type AuditedFlow struct {
	From string  `json:"from"`
	To   string  `json:"to"`
	GB   float64 `json:"gb"`
	Now  Bill    `json:"now"`
	Best Bill    `json:"best"`
}

// ZoneMove is a change in the number of a workload's pods in each zone.
type ZoneMove struct {
	Workload string         `json:"workload"`
	From     map[string]int `json:"from"`
	To       map[string]int `json:"to"`
}

// NewAudit costs the traffic between zones, and looks for zones in which it costs less. It
// proposes only what a pod template can ask for: a workload spread evenly over some zones.
func NewAudit(ctx context.Context, s *Snapshot, settings Settings) (*Audit, error) {
	c, err := newWholeCluster(s)
	if err != nil {
		return nil, err
	}
	a := &Audit{Version: model.Version, Flows: []AuditedFlow{}, Moves: []ZoneMove{}, assumed: map[string]string{}, hosts: map[string]string{}}
	a.Warnings = append(slices.Clone(s.Warnings), c.assumeHosts()...)
	for _, p := range where(c.pods, func(p *pod) bool { return p.assumed }) {
		a.assumed[p.String()] = p.host.Name
	}
	flows, unmatched, err := c.flows(settings)
	if err != nil {
		return nil, err
	}
	flows, leftOut := c.withoutFaults(flows)
	a.Unmatched = append([]Unmatched{}, unmatched...)
	a.Warnings = slices.Concat(a.Warnings, leftOut, c.trafficWarnings(flows, unmatched, settings))
	if len(flows) == 0 {
		return nil, &model.InputError{Cause: strings.Join(append([]string{noTraffic}, a.Warnings...), "\n")}
	}
	if c.zones[noZone] {
		a.Warnings = append(a.Warnings, fmt.Sprintf("nodes without the label %s are taken to be one zone, %s", zoneLabels[0], noZone))
	}
	z, err := newZoning(c, flows, settings)
	if err != nil {
		return nil, err
	}
	for _, f := range z.flows {
		now := z.bill(f, f.routedClose())
		a.GB += z.volume(f)
		a.Now.add(now)
		a.Flows = append(a.Flows, AuditedFlow{From: f.from.String(), To: f.to.String(), GB: z.volume(f), Now: now})
	}
	a.CloseRouting = z.closeRouting()

	if err := z.improve(ctx, false); err != nil {
		return nil, err
	}
	a.MultiZone = z.total()
	if !settings.SingleZone {
		a.record(z)
	}
	if err := z.improve(ctx, true); err != nil {
		return nil, err
	}
	a.SingleZone = z.total()
	if settings.SingleZone {
		a.record(z)
	}
	if a.CloseRouting != nil {
		a.CloseRouting.BeatsMoves = a.CloseRouting.Cost < a.Best.Cost
	}
	slices.SortStableFunc(a.Flows, func(a, b AuditedFlow) int {
		return cmp.Or(cmp.Compare(b.Now.Cost, a.Now.Cost), cmp.Compare(b.GB, a.GB))
	})
	return a, nil
}

// assumeHosts finds the relations of all pods, and puts those without a node about where the
// scheduler would: each workload evenly over zones and hosts.
func (c *cluster) assumeHosts() (warnings []string) {
	pods := where(c.pods, func(p *pod) bool { return p.workload != nil })
	c.relate(pods)
	assumed, homeless := 0, []string{}
	for _, w := range c.workloads {
		inZone, onHost := map[string]int{}, map[*node]int{}
		count := func(p *pod) {
			inZone[p.host.zone]++
			onHost[p.host]++
			w.zones[p.host.zone] = true
		}
		for _, p := range where(w.pods, (*pod).located) {
			count(p)
		}
		crowding := func(p *pod) func(*node) rank {
			return func(n *node) rank { return rank{float64(inZone[n.zone] + onHost[n]), -copies(p, n.free)} }
		}
		for _, p := range where(w.pods, func(p *pod) bool { return !p.located() }) {
			if refused(p.Pod) || len(c.placeGreedily([]*pod{p}, crowding)) > 0 {
				homeless = append(homeless, p.String())
				continue
			}
			p.assumed = true
			assumed++
			count(p)
		}
	}
	if assumed > 0 {
		warnings = append(warnings, fmt.Sprintf("%d pods have no node yet; the figures for now take them to be spread evenly", assumed))
	}
	if len(homeless) > 0 {
		warnings = append(warnings, "no node can take these pods, so the others of their workloads carry the traffic: "+SomeOf(homeless))
	}
	return warnings
}

// record takes the present hosts as the best.
func (a *Audit) record(z *zoning) {
	a.Best = z.total()
	for i, f := range z.flows {
		a.Flows[i].Best = z.bill(f, f.routedClose())
	}
	for _, m := range z.movers {
		move := ZoneMove{Workload: m.String(), From: map[string]int{}, To: map[string]int{}}
		for i, p := range m.pods {
			a.hosts[p.String()] = p.host.Name
			move.From[m.origins[i].zone]++
			move.To[p.host.zone]++
		}
		if !maps.Equal(move.From, move.To) {
			a.Moves = append(a.Moves, move)
		}
	}
}

// Plan returns the best placement as a plan for the import of the same snapshot and settings.
func (a *Audit) Plan(imported *Imported) *model.Plan {
	return imported.with(a.Before(imported), a.hosts)
}

// Before is like Plan, for the placement that Now costs.
func (a *Audit) Before(imported *Imported) *model.Plan {
	return imported.with(imported.Current, a.assumed)
}

// with returns a copy of a placement in which some pods have other hosts.
func (i *Imported) with(base *model.Plan, hosts map[string]string) *model.Plan {
	plan := &model.Plan{Version: model.Version, Placement: maps.Clone(base.Placement)}
	for name, host := range hosts {
		if id, ok := i.replicas[name]; ok {
			plan.Placement[id] = host
		}
	}
	return plan
}

// closeRouting returns what would be left if Services preferred close endpoints; nil if
// that saves nothing.
func (z *zoning) closeRouting() *CloseRouting {
	var total Bill
	services := map[string]bool{}
	for _, f := range z.flows {
		bill := z.bill(f, f.routedClose())
		if routed := z.bill(f, true); f.measured && len(f.to.workload.services) > 0 && routed.Cost < bill.Cost*(1-negligible) {
			bill = routed
			for _, service := range f.to.workload.services {
				services[service.Namespace+"/"+service.Name] = true
			}
		}
		total.add(bill)
	}
	if len(services) == 0 {
		return nil
	}
	return &CloseRouting{Cost: total.Cost, CrossZoneGB: total.CrossZoneGB, Services: slices.Sorted(maps.Keys(services))}
}
