// Package flink reads Apache Flink jobs as problems, and puts plans into effect.
//
// A node of the problem is a TaskManager, and a replica is a subtask. Rates are in
// GB a month, so that a link's cost is a price per GB and a plan's cost is money a
// month. Loads are in cores.
//
// A plan is enforced by the Java agent of package agent. Without one, Flink can only
// hold a slot sharing group, and so whole vertices, to the TaskManagers that declare
// an external resource; for that, Options.Groups makes each zone one node.
package flink

import (
	"fmt"
	"strings"
	"time"
)

// job is a job's graph, in whichever dialect it came, and what is known of its work.
type job struct {
	id string
	// name is the query's name.
	name string
	// chosen says that the user asked about this job.
	chosen bool
	// vertices are in topological order, as far as the graph has one.
	vertices []*vertex

	// measured says that the edges have their rates.
	measured bool
	// throughput is the records a second that the sources emit.
	throughput float64
	// remote is the bytes a second that Flink counted between TaskManagers.
	remote float64
	// startTime is how long the slowest subtask took to be deployed and to load its state.
	startTime time.Duration
}

// vertex is a chain of operators; in a StreamGraph, one operator.
type vertex struct {
	id string
	// name is the operator's name in the problem.
	name                        string
	parallelism, maxParallelism int
	// group is the id of its slot sharing group.
	group           string
	inputs, outputs []*edge

	total activity
	// load is the cores that all subtasks use.
	load float64
	// subtasks is nil unless the job was measured while it ran.
	subtasks []measuredSubtask
}

func (v *vertex) isSource() bool { return len(v.inputs) == 0 }

type measuredSubtask struct {
	activity
	host     string // a TaskManager's id
	finished bool
	// part is its share of the vertex's work.
	part float64
	// thread is the share of its time that it would be busy with a core to itself.
	thread float64
}

// The ship strategies that are not shuffles.
const (
	forward   = "FORWARD"
	rescale   = "RESCALE"
	broadcast = "BROADCAST"
	global    = "GLOBAL"
)

type edge struct {
	from, to *vertex
	strategy string  // Flink's ship strategy, such as HASH
	rate     float64 // bytes a second
	inferred bool
}

// newJob builds a job from a plan's nodes.
func newJob(id, name string, nodes []planNode) (*job, error) {
	if len(nodes) == 0 {
		return nil, fmt.Errorf("the plan of job %q has no nodes", name)
	}
	byID, taken := make(map[nodeID]*vertex, len(nodes)), namer{}
	for _, node := range nodes {
		v := &vertex{
			id: string(node.ID), name: taken.unique(operatorEscaper.Replace(node.name())),
			parallelism: node.Parallelism, maxParallelism: node.summary.MaxParallelism, group: node.summary.Group,
		}
		switch {
		case node.ID == "":
			return nil, fmt.Errorf("a node of the plan has no id")
		case byID[node.ID] != nil:
			return nil, fmt.Errorf("two nodes of the plan have the id %s", node.ID)
		case v.parallelism < 1:
			return nil, fmt.Errorf("the parallelism of %q is not decided; set it, or import the job once it runs", v.name)
		case v.parallelism > flinkMaxParallelism:
			return nil, fmt.Errorf("the parallelism of %q is above Flink's limit of %d", v.name, flinkMaxParallelism)
		}
		byID[node.ID] = v
	}
	j := &job{id: id, name: name}
	for _, node := range sortNodes(nodes) {
		v := byID[node.ID]
		j.vertices = append(j.vertices, v)
		for _, input := range node.inputs() {
			from := byID[input.ID]
			if from == nil || from == v {
				return nil, fmt.Errorf("%q reads from %s, which is not another node of the plan", v.name, input.ID)
			}
			e := &edge{from: from, to: v, strategy: strings.ToUpper(input.Strategy)}
			from.outputs = append(from.outputs, e)
			v.inputs = append(v.inputs, e)
		}
	}
	return j, nil
}

const flinkMaxParallelism = 1 << 15

// sortNodes puts every node after its inputs, by Kahn's method. Nodes on or
// behind a cycle come last.
func sortNodes(nodes []planNode) []planNode {
	waiting, readers := make([]int, len(nodes)), map[nodeID][]int{}
	var order []int
	for i, node := range nodes {
		for _, input := range node.inputs() {
			waiting[i]++
			readers[input.ID] = append(readers[input.ID], i)
		}
		if waiting[i] == 0 {
			order = append(order, i)
		}
	}
	var sorted []planNode
	for next := 0; next < len(order); next++ {
		sorted = append(sorted, nodes[order[next]])
		for _, reader := range readers[nodes[order[next]].ID] {
			if waiting[reader]--; waiting[reader] == 0 {
				order = append(order, reader)
			}
		}
	}
	for i, node := range nodes {
		if waiting[i] > 0 {
			sorted = append(sorted, node)
		}
	}
	return sorted
}
