package flink

import (
	"slices"

	"github.com/berth-placement/berth/model"
)

// The warnings about what slot sharing groups do.
const (
	warnAdaptive = "this cluster uses the adaptive scheduler, which ignores the zones of slot sharing groups without a word; use the agent, or set jobmanager.scheduler: default"
	warnFailover = "pins are hard: while a zone has no TaskManager with room, the job says RUNNING and every vertex waits. " +
		"Keep a spare TaskManager in each zone, and a build without pins to fall back on; or use the agent, which fails open"
)

// keepVerticesWhole holds each vertex to one zone that has the slots for it. A job's
// vertices in a zone share slots, so for one job that is the whole limit.
func (im *Import) keepVerticesWhole() {
	nodes := im.Problem.Nodes
	for i := range im.Problem.Queries {
		q := &im.Problem.Queries[i]
		for k := range q.Operators {
			operator, roomy := &q.Operators[k], []string{}
			if operator.Replicas() > 1 {
				q.Rules = append(q.Rules, model.Rule{Together: []string{operator.Name}, By: "site"})
			}
			for _, node := range nodes {
				if int(node.Capacity[slots]) >= operator.Replicas() {
					roomy = append(roomy, node.Name)
				}
			}
			if len(roomy) < len(nodes) {
				operator.Nodes = roomy
			}
			if len(roomy) == 0 && len(nodes) > 0 {
				im.warnf("no zone has the %d slots that %q needs, and a slot sharing group holds only whole vertices", operator.Replicas(), operator.Name)
			}
		}
	}
}

// collapse makes each vertex one replica, which is all that a group can place. Where
// jobs could run out of slots, a companion operator holds each vertex's: a job's
// companions share them, which the vertices must not do with their cores.
func collapse(problem *model.Problem) *model.Problem {
	p, needed := problem.Clone(), 0
	for _, q := range p.Queries {
		widest := slices.MaxFunc(q.Operators, func(a, b model.Operator) int { return a.Replicas() - b.Replicas() })
		needed += widest.Replicas()
	}
	scarce := len(p.Queries) > 1 && slices.ContainsFunc(p.Nodes, func(n model.Node) bool { return int(n.Capacity[slots]) < needed })
	for i := range p.Queries {
		q := &p.Queries[i]
		q.Rules = slices.DeleteFunc(q.Rules, func(rule model.Rule) bool { return len(rule.Together) == 1 })
		parallelism := map[string]model.Quantity{}
		var companions []model.Operator
		for k := range q.Operators {
			operator := &q.Operators[k]
			parallelism[operator.Name] = model.Quantity(operator.Replicas())
			if scarce && !isEndpoint(operator.Name) {
				name := operator.Name + " ~slots"
				companions = append(companions, model.Operator{Name: name, Share: q.Name, Demand: map[string]model.Figure{slots: {Value: parallelism[operator.Name]}}})
				q.Rules = append(q.Rules, model.Rule{Together: []string{operator.Name, name}})
			}
			operator.Parallelism, operator.Weights, operator.MaxLoad = 1, nil, nil
		}
		q.Operators = append(q.Operators, companions...)
		for k := range q.Streams {
			stream := &q.Streams[k]
			if stream.Partitioning == model.Broadcast {
				stream.Rate *= parallelism[stream.To]
			}
			stream.Partitioning = ""
		}
	}
	return p
}

// expand turns a placement of the collapsed problem into one of every replica.
func expand(problem *model.Problem, collapsed map[string]string) map[string]string {
	placement := map[string]string{}
	for _, q := range problem.Queries {
		for _, operator := range q.Operators {
			for i := range operator.Replicas() {
				placement[q.ReplicaName(&operator, i)] = collapsed[q.Name+"/"+operator.Name]
			}
		}
	}
	return placement
}
