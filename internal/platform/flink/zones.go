package flink

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/model"
)

// zoning gives the zone of each TaskManager, by id.
type zoning map[string]string

// assignZones takes a TaskManager's zone from the first PATTERN=ZONE of rules
// that matches its id or host, or else from the zone resource that it declares.
// One with neither is a zone of its own.
func assignZones(managers []taskManager, rules []string) (zones zoning, warnings []string, err error) {
	zones = zoning{}
	for _, rule := range rules {
		pattern, zone, ok := cutLast(rule, "=")
		if _, err := path.Match(pattern, ""); !ok || err != nil {
			return nil, nil, inputf("--zone takes PATTERN=ZONE, such as '10.0.1.*=a', not %q", rule)
		}
		used := false
		for _, m := range managers {
			if m.matches(pattern) {
				if used = true; zones[m.ID] == "" {
					zones[m.ID] = zone
				}
			}
		}
		if !used {
			warnings = append(warnings, fmt.Sprintf("--zone %q matches no TaskManager's id or host", rule))
		}
	}
	var unknown []string
	for _, m := range managers {
		switch declared := m.declaredZones(); {
		case zones[m.ID] != "":
		case len(declared) > 1:
			return nil, nil, inputf("TaskManager %q declares the zones %s; choose one with --zone", m.ID, listed(declared))
		case len(declared) == 1:
			zones[m.ID] = declared[0]
		default:
			zones[m.ID], unknown = m.ID, append(unknown, m.ID)
		}
	}
	if len(unknown) > 0 {
		warnings = append(warnings, "no zone is known for "+listed(unknown)+", so each counts as a zone of its own; name zones with --zone PATTERN=ZONE")
	}
	return zones, warnings, nil
}

// cutLast splits text at the last separator, into two parts that are not empty.
func cutLast(text, separator string) (before, after string, ok bool) {
	i := strings.LastIndex(text, separator)
	if i <= 0 || i+len(separator) == len(text) {
		return "", "", false
	}
	return text[:i], text[i+len(separator):], true
}

// listed quotes the first few names.
func listed(names []string) string {
	const most = 8
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

func (m taskManager) matches(pattern string) bool {
	byID, _ := path.Match(pattern, m.ID)
	address, err := url.Parse(m.Path)
	if byID || err != nil {
		return byID
	}
	byHost, _ := path.Match(pattern, address.Hostname())
	return byHost
}

func (m taskManager) declaredZones() (zones []string) {
	for _, resource := range slices.Sorted(maps.Keys(m.Total.External)) {
		if zone, ok := zoneOfResource(resource); ok && m.Total.External[resource] > 0 {
			zones = append(zones, zone)
		}
	}
	return zones
}

// The labels of a zone's node, which carry to the export the size of the
// smallest default slot among its TaskManagers, in cores and MiB.
const (
	labelZone    = "zone"
	labelCPU     = "flink-slot-cpu"
	labelHeap    = "flink-slot-heap"
	labelOffHeap = "flink-slot-off-heap"
	labelManaged = "flink-slot-managed"
)

// nodes returns one for each zone, with the cores and slots that jobs other than
// the given ones leave.
func (z zoning) nodes(managers []taskManager, jobs []*job) []model.Node {
	byZone := map[string][]taskManager{}
	for _, m := range managers {
		byZone[z[m.ID]] = append(byZone[z[m.ID]], m)
	}
	var nodes []model.Node
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		node := model.Node{Name: zone, Labels: map[string]string{labelZone: zone}, Capacity: map[string]model.Quantity{}}
		slot := map[string]float64{}
		for _, m := range byZone[zone] {
			share, count := m.freeShare(jobs), float64(max(m.Slots, 1))
			node.Capacity[cpu] += model.Quantity(share * m.Total.CPU)
			node.Capacity[slots] += model.Quantity(math.Floor(share*float64(m.Slots) + 1e-6))
			for label, size := range map[string]float64{
				labelCPU: math.Floor(1000*m.Total.CPU/count) / 1000, labelHeap: math.Floor(float64(m.Total.Heap) / count),
				labelOffHeap: math.Floor(float64(m.Total.OffHeap) / count), labelManaged: math.Floor(float64(m.Total.Managed) / count),
			} {
				if least, ok := slot[label]; !ok || size < least {
					slot[label], node.Labels[label] = size, strconv.FormatFloat(size, 'f', -1, 64)
				}
			}
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// freeShare returns how much of the TaskManager other jobs leave, by its scarcest resource.
func (m taskManager) freeShare(ours []*job) float64 {
	var cores, heap, managed float64
	for _, slot := range m.Allocated {
		if !slices.ContainsFunc(ours, func(j *job) bool { return j.id == slot.Job }) {
			cores += slot.Resource.CPU / max(m.Total.CPU, 1e-9)
			heap += float64(slot.Resource.Heap) / float64(max(m.Total.Heap, 1))
			managed += float64(slot.Resource.Managed) / float64(max(m.Total.Managed, 1))
		}
	}
	return max(0, 1-max(cores, heap, managed))
}

// zoneOfNode returns a node's label "zone", or else its site.
func zoneOfNode(node *model.Node) string {
	if zone := node.Labels[labelZone]; zone != "" {
		return zone
	}
	return node.SiteName()
}
