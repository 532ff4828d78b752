// Package flink reads Apache Flink jobs as problems, and puts plans into effect.
//
// Flink can hold a slot sharing group, and so every subtask of its vertices, to
// the TaskManagers that declare an external resource. It cannot place one
// subtask. A node of the problem is therefore a zone, and a rule keeps each
// vertex whole. Rates are in GB a month, so that a link's cost is a price per GB
// and a plan's cost is money a month.
package flink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-placement/berth/model"
)

// secondsPerMonth is that of 730 hours, the month by which clouds bill.
const secondsPerMonth = 730 * 3600

// monthly turns bytes a second into GB a month.
func monthly(bytesPerSecond float64) float64 { return bytesPerSecond * secondsPerMonth / 1e9 }

// The resources of an imported problem.
const (
	cpu   = "cpu"
	slots = "slots"
)

// job is a job's graph, in whichever dialect it came.
type job struct {
	id string
	// name is the query's name.
	name string
	// vertices are in topological order, as far as the graph has one.
	vertices []*vertex
	edges    []edge
}

// vertex is a chain of operators; in a StreamGraph, one operator.
type vertex struct {
	id string
	// name is the operator's name in the problem.
	name        string
	parallelism int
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
	strategy string // Flink's ship strategy, such as HASH
}

// partitioning returns the nearest of the model's. It is exact for every
// strategy once both vertices are whole in a zone.
func (e edge) partitioning() model.Partitioning {
	switch strategy := strings.ToUpper(e.strategy); {
	case strategy == broadcast:
		return model.Broadcast
	case (strategy == forward || strategy == rescale) && e.from.parallelism == e.to.parallelism:
		return model.Forward
	}
	return ""
}

// newJob builds a job from a plan's nodes. names gives Flink's name for a
// vertex, by id, where the plan is not the best source of it.
func newJob(id, name string, nodes []planNode, names map[string]string) (*job, error) {
	if len(nodes) == 0 {
		return nil, fmt.Errorf("the plan of job %q has no nodes", name)
	}
	byID := make(map[nodeID]*vertex, len(nodes))
	for _, node := range nodes {
		v := &vertex{id: string(node.ID), name: names[string(node.ID)], parallelism: node.Parallelism}
		if v.name == "" {
			v.name = node.name()
		}
		switch {
		case node.ID == "":
			return nil, fmt.Errorf("a node of the plan has no id")
		case byID[node.ID] != nil:
			return nil, fmt.Errorf("two nodes of the plan have the id %s", node.ID)
		case v.parallelism < 1:
			return nil, fmt.Errorf("the parallelism of %q is not decided; set it, or import the job once it runs", v.name)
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
			j.edges = append(j.edges, edge{from, v, input.Strategy})
		}
	}
	taken := namer{}
	for _, v := range j.vertices {
		v.name = taken.unique(operatorEscaper.Replace(v.name))
	}
	return j, nil
}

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

// query returns the job with a stand-in rate of 1 on every stream.
func (j *job) query() model.Query {
	q := model.Query{Name: j.name}
	for _, v := range j.vertices {
		operator := model.Operator{Name: v.name}
		if v.parallelism > 1 {
			operator.Parallelism = v.parallelism
			q.Rules = append(q.Rules, model.Rule{Together: []string{v.name}, By: "site"})
		}
		q.Operators = append(q.Operators, operator)
	}
	for _, e := range j.edges {
		q.Streams = append(q.Streams, model.Stream{From: e.from.name, To: e.to.name, Rate: 1, Partitioning: e.partitioning(), Inferred: true})
	}
	return q
}

// isEnd reports whether an operator is a source or a sink.
func isEnd(q *model.Query, operator string) bool {
	return !slices.ContainsFunc(q.Streams, func(s model.Stream) bool { return s.To == operator }) ||
		!slices.ContainsFunc(q.Streams, func(s model.Stream) bool { return s.From == operator })
}
