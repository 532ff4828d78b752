package flink

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/berth-placement/berth/model"
)

// The labels of a node. Those of the slot carry to the export the size of the
// smallest default slot there, in cores and MiB.
const (
	labelZone    = "zone"
	labelRole    = "role"
	labelCPU     = "flink-slot-cpu"
	labelHeap    = "flink-slot-heap"
	labelOffHeap = "flink-slot-off-heap"
	labelManaged = "flink-slot-managed"
)

// What a node stands for.
const (
	roleTaskManager = "taskmanager"
	roleZone        = "zone"
	roleEndpoint    = "endpoint"
)

func (s source) role() string {
	if s.options.Groups {
		return roleZone
	}
	return roleTaskManager
}

// nodes returns the TaskManagers, or their zones, with the cores and slots that other jobs leave.
func (s source) nodes() []model.Node {
	byNode := map[string][]taskManager{}
	for _, m := range s.managers {
		byNode[s.nodeOf(m.ID)] = append(byNode[s.nodeOf(m.ID)], m)
	}
	cores := s.coresLeft()
	var nodes []model.Node
	for _, name := range slices.Sorted(maps.Keys(byNode)) {
		zone := s.zones[byNode[name][0].ID]
		node := model.Node{Name: name, Site: zone, Labels: map[string]string{labelZone: zone, labelRole: s.role()}}
		nodeCores, nodeSlots, slot := 0.0, 0, map[string]float64{}
		for _, m := range byNode[name] {
			nodeCores += cores[m.ID]
			nodeSlots += m.slotsLeft(s.jobs)
			for label, size := range m.slotSize() {
				if least, ok := slot[label]; !ok || size < least {
					slot[label] = size
					node.Labels[label] = strconv.FormatFloat(size, 'f', -1, 64)
				}
			}
		}
		// Cores are rounded up, so that the placement in force still fits.
		node.Capacity = map[string]model.Quantity{cpu: model.Quantity(math.Ceil(1000*nodeCores) / 1000), slots: model.Quantity(nodeSlots)}
		nodes = append(nodes, node)
	}
	return nodes
}

// coresLeft returns, by TaskManager, what its own upkeep and the other jobs do not use.
func (s source) coresLeft() map[string]float64 {
	var others []*vertex
	for _, j := range s.measurement.jobs {
		if !slices.Contains(s.jobs, j) {
			others = append(others, j.vertices...)
		}
	}
	taken, left := sumByHost(others, loadOf), map[string]float64{}
	for _, m := range s.managers {
		left[m.ID] = m.declaredCores()
		if p := s.cpu[m.ID]; p != nil {
			left[m.ID] = max(0, p.cores-p.used+p.byJobs-taken[m.ID])
		}
	}
	return left
}

// slotSize returns the size of a default slot, by label.
func (m taskManager) slotSize() map[string]float64 {
	count := float64(max(m.Slots, 1))
	return map[string]float64{
		labelCPU:     math.Floor(1000*m.Total.CPU/count) / 1000,
		labelHeap:    math.Floor(float64(m.Total.Heap) / count),
		labelOffHeap: math.Floor(float64(m.Total.OffHeap) / count),
		labelManaged: math.Floor(float64(m.Total.Managed) / count),
	}
}

func (slot allocatedSlot) isOf(jobs []*job) bool {
	return slices.ContainsFunc(jobs, func(j *job) bool { return j.id == slot.Job })
}

func (m taskManager) slotsHeldBy(jobs []*job) (held int) {
	for _, slot := range m.Allocated {
		if slot.isOf(jobs) {
			held++
		}
	}
	return held
}

// slotsLeft returns the default slots that other jobs leave, by the scarcest resource.
func (m taskManager) slotsLeft(ours []*job) int {
	var cores, heap, managed float64 // shares taken
	for _, slot := range m.Allocated {
		if !slot.isOf(ours) {
			cores += slot.Resource.CPU / max(m.Total.CPU, 1e-9)
			heap += float64(slot.Resource.Heap) / float64(max(m.Total.Heap, 1))
			managed += float64(slot.Resource.Managed) / float64(max(m.Total.Managed, 1))
		}
	}
	const rounding = 0.01 // of a slot: Flink reports whole MiB
	return int(max(0, 1-max(cores, heap, managed))*float64(m.Slots) + rounding)
}

// slotGroup is a slot sharing group of a job. On a TaskManager it takes as many
// slots as any one of its vertices has subtasks there.
type slotGroup struct {
	job *job
	id  string
}

// allotSlots returns the slots that each group may use, by TaskManager: those that
// it has, and a share of the free ones. So no job's plan waits for another's move.
func (s source) allotSlots() map[slotGroup]map[string]int {
	allotted := map[slotGroup]map[string]int{}
	var groups []slotGroup
	for _, j := range s.jobs {
		for _, v := range j.vertices {
			group := slotGroup{j, v.group}
			if allotted[group] == nil {
				allotted[group], groups = map[string]int{}, append(groups, group)
			}
			for host, count := range sumByHost([]*vertex{v}, func(*vertex, measuredSubtask) float64 { return 1 }) {
				allotted[group][host] = max(allotted[group][host], int(count))
			}
		}
	}
	// A saved job holds no slots, so groups that are short of their widest vertex come first.
	lacking := map[slotGroup]int{}
	for _, j := range s.jobs {
		for _, v := range j.vertices {
			group := slotGroup{j, v.group}
			lacking[group] = max(lacking[group], v.parallelism-total(allotted[group]))
		}
	}
	turn := 0
	for _, m := range s.managers {
		free := m.slotsLeft(s.jobs)
		for _, group := range groups {
			free -= allotted[group][m.ID]
		}
		for ; free > 0 && len(groups) > 0; free-- {
			next := slices.IndexFunc(groups, func(group slotGroup) bool { return lacking[group] > 0 })
			if next < 0 {
				next = turn % len(groups)
				turn++
			}
			allotted[groups[next]][m.ID]++
			lacking[groups[next]]--
		}
	}
	return allotted
}

func total(counts map[string]int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

// limitToSlots keeps each vertex within its group's slots on each TaskManager. Vertices
// share slots, so each that could exceed them gets a resource of its own.
func (im *Import) limitToSlots() {
	s, nodes, resources := im.source, im.Problem.Nodes, 0
	allotted := s.allotSlots()
	for i, j := range s.jobs {
		for k, v := range j.vertices {
			mine := allotted[slotGroup{j, v.group}]
			if !slices.ContainsFunc(nodes, func(node model.Node) bool { return mine[node.Name] < s.parallelism(v) }) {
				continue
			}
			resources++
			resource := fmt.Sprintf("%s-%d", slots, resources)
			im.Problem.Queries[i].Operators[k].Demand = map[string]model.Figure{resource: {Value: 1}}
			for _, node := range nodes {
				node.Capacity[resource] = model.Quantity(mine[node.Name])
			}
		}
	}
}

// zoneOfNode returns a node's label "zone", or else its site.
func zoneOfNode(node *model.Node) string {
	if zone := node.Labels[labelZone]; zone != "" {
		return zone
	}
	return node.SiteName()
}
