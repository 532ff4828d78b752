package flink

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/berth-placement/berth/model"
)

// Enforcement is what holds jobs to a plan.
type Enforcement struct {
	Version      int            `json:"version"`
	TaskManagers []ZoneSettings `json:"taskmanagers"`
	Jobs         []JobGroups    `json:"jobs"`
	Warnings     []string       `json:"warnings"`
}

// ZoneSettings go into the configuration of every TaskManager in a zone.
type ZoneSettings struct {
	Zone     string            `json:"zone"`
	Settings map[string]string `json:"settings"`
}

// JobGroups holds a job's slot sharing groups, one for each zone that it uses.
type JobGroups struct {
	Job    string  `json:"job"`
	Groups []Group `json:"groups"`
}

// Group is a slot sharing group. It is named after the resource that it asks for.
type Group struct {
	Name  string `json:"name"`
	Zone  string `json:"zone"`
	Slots int    `json:"slots"`
	Slot  Slot   `json:"slot"`
	// Operators are named as Flink names them.
	Operators []string `json:"operators"`
}

// Slot is the size of a slot. Flink accepts no external resource without one.
type Slot struct {
	CPU     float64 `json:"cpu"`
	Heap    int     `json:"heap_mb"`
	OffHeap int     `json:"off_heap_mb"`
	Managed int     `json:"managed_mb"`
}

// zoneAmount is how much of its zone's resource a TaskManager declares. A slot
// takes 1, so it never runs out.
const zoneAmount = "1000"

// Export returns the settings and groups that enforce a plan that is valid for the
// problem. A field of slot that is 0 comes from the labels that an import gave the zone.
func Export(problem *model.Problem, plan *model.Plan, slot Slot) (*Enforcement, error) {
	if len(plan.Placement) == 0 {
		return nil, inputf("the plan places nothing")
	}
	zones, placement := map[string][]*model.Node{}, zonePlacement(problem, plan)
	for i := range problem.Nodes {
		node := &problem.Nodes[i]
		if !isEndpoint(node.Name) {
			zones[zoneOfNode(node)] = append(zones[zoneOfNode(node)], node)
		}
	}
	e := &Enforcement{Version: model.Version, Warnings: []string{
		"the adaptive scheduler ignores pins without a word; run with jobmanager.scheduler: default", warnFailover,
	}}
	used := map[string]int{}
	for _, q := range problem.Queries {
		groups, err := groupsOf(&q, placement)
		if err != nil {
			return nil, err
		}
		for i := range groups {
			group := &groups[i]
			used[group.Zone] += group.Slots
			if group.Slot, err = slot.filledFrom(zones[group.Zone][0]); err != nil {
				return nil, err
			}
		}
		if len(groups) > 0 {
			e.Jobs = append(e.Jobs, JobGroups{flinkName(q.Name), groups})
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(zones)) {
		have, limited := 0, false
		for _, node := range zones[zone] {
			count, ok := node.Capacity[slots]
			have, limited = have+int(count), limited || ok
		}
		if limited && used[zone] > have && slot == (Slot{}) {
			return nil, inputf("the plan needs %d slots in zone %q, which has %d; take the plan from 'berth flink audit --groups', or ask for smaller slots", used[zone], zone, have)
		}
		resource := resourceOf(zone)
		e.TaskManagers = append(e.TaskManagers, ZoneSettings{zone, map[string]string{
			"external-resources": resource, "external-resource." + resource + ".amount": zoneAmount,
		}})
	}
	return e, nil
}

// zonePlacement maps each replica to a zone. A node that the problem lacks, or
// any node if the problem is nil, is taken to be a zone.
func zonePlacement(problem *model.Problem, plan *model.Plan) map[string]string {
	zones := map[string]string{}
	if problem != nil {
		for i := range problem.Nodes {
			zones[problem.Nodes[i].Name] = zoneOfNode(&problem.Nodes[i])
		}
	}
	placement := make(map[string]string, len(plan.Placement))
	for replica, node := range plan.Placement {
		placement[replica] = cmp.Or(zones[node], node)
	}
	return placement
}

func groupsOf(q *model.Query, placement map[string]string) ([]Group, error) {
	byZone, zoneOfMember := map[string]Group{}, map[string]string{}
	for _, operator := range q.Operators {
		zones := placesOf(placement, q, &operator)
		if len(zones) == 0 || isEndpoint(operator.Name) {
			continue
		}
		if len(zones) > 1 {
			return nil, inputf("the plan spreads %q over the zones %s, but a slot sharing group holds only whole vertices; export for the agent with --plans, or audit or import with --groups", operator.Name, listed(zones))
		}
		group := byZone[zones[0]]
		group.Name, group.Zone, group.Slots = resourceOf(zones[0]), zones[0], max(group.Slots, operator.Replicas())
		for _, member := range members(flinkName(operator.Name)) {
			if other, seen := zoneOfMember[member]; !seen {
				zoneOfMember[member], group.Operators = group.Zone, append(group.Operators, member)
			} else if other != group.Zone {
				return nil, inputf("job %q has operators named %q in the zones %q and %q; tell them apart with name() and import it again", q.Name, member, other, group.Zone)
			}
		}
		byZone[group.Zone] = group
	}
	return slices.SortedFunc(maps.Values(byZone), func(a, b Group) int { return cmp.Compare(a.Zone, b.Zone) }), nil
}

func (s Slot) filledFrom(node *model.Node) (Slot, error) {
	label := func(key string) float64 {
		value, _ := strconv.ParseFloat(node.Labels[key], 64) // 0 if absent
		return value
	}
	s = Slot{
		CPU: cmp.Or(s.CPU, label(labelCPU)), Heap: cmp.Or(s.Heap, int(label(labelHeap))),
		OffHeap: cmp.Or(s.OffHeap, int(label(labelOffHeap))), Managed: cmp.Or(s.Managed, int(label(labelManaged))),
	}
	if !(s.CPU > 0) || math.IsInf(s.CPU, 0) || s.Heap <= 0 || min(s.OffHeap, s.Managed) < 0 || max(s.Heap, s.OffHeap, s.Managed) > math.MaxInt32 {
		return s, inputf("Flink needs the size of a slot in zone %q: give --slot-cpu and --slot-heap, both above 0", zoneOfNode(node))
	}
	return s, nil
}
