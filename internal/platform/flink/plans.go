package flink

import (
	"slices"

	"github.com/berth-placement/berth/internal/platform/flink/agent"
	"github.com/berth-placement/berth/model"
)

// Handover lists the files that were written for the agent.
type Handover struct {
	Version int          `json:"version"`
	Plans   []HandedPlan `json:"plans"`
}

// HandedPlan is one job's file.
type HandedPlan struct {
	Job      string `json:"job"`
	File     string `json:"file"`
	Subtasks int    `json:"subtasks"`
}

// WritePlans gives the agent a file for each job that a valid plan runs, or for the one
// named. Each node of the problem must be named after a TaskManager's id.
func WritePlans(folder string, problem *model.Problem, plan *model.Plan, only string) (*Handover, error) {
	if folder == "" {
		return nil, inputf("--plans needs the folder that the agent reads")
	}
	if slices.ContainsFunc(problem.Nodes, func(n model.Node) bool { return n.Labels[labelRole] == roleZone }) {
		return nil, inputf("the problem's nodes are zones, and the agent needs TaskManagers; import it without --groups")
	}
	var plans []*agent.Plan
	for _, q := range problem.Queries {
		if only != "" && only != flinkName(q.Name) || slices.Contains(plan.Rejected, q.Name) {
			continue
		}
		if slices.ContainsFunc(problem.Queries, func(other model.Query) bool {
			return other.Name != q.Name && flinkName(other.Name) == flinkName(q.Name)
		}) {
			return nil, inputf("several jobs are named %q, and would share a file; rename them, or use 'berth flink steer', which knows their ids", flinkName(q.Name))
		}
		p, err := agentPlan(&q, plan)
		if err != nil {
			return nil, err
		}
		plans = append(plans, p)
	}
	if len(plans) == 0 && only != "" {
		return nil, inputf("the plan has no job named %q", only)
	}
	handover := &Handover{Version: model.Version}
	for _, p := range plans {
		path, err := p.Write(folder, p.Job)
		if err != nil {
			return nil, err
		}
		handed := HandedPlan{Job: p.Job, File: path}
		for _, v := range p.Vertices {
			handed.Subtasks += len(v.TaskManagers)
		}
		handover.Plans = append(handover.Plans, handed)
	}
	return handover, nil
}

// agentPlan returns a query's part of a plan, at the parallelism that the plan chose.
func agentPlan(q *model.Query, plan *model.Plan) (*agent.Plan, error) {
	operators := slices.DeleteFunc(slices.Clone(q.Operators), func(o model.Operator) bool { return isEndpoint(o.Name) })
	slices.SortStableFunc(operators, func(a, b model.Operator) int { return repeatOf(a.Name) - repeatOf(b.Name) })
	var vertices []agent.Vertex
	for _, operator := range operators {
		if chosen, ok := plan.Parallelism[q.Name+"/"+operator.Name]; ok {
			operator.Parallelism = chosen
		}
		v := agent.Vertex{Name: flinkName(operator.Name)}
		for i := range operator.Replicas() {
			node, ok := plan.Placement[q.ReplicaName(&operator, i)]
			if !ok {
				return nil, inputf("the plan leaves out %q, and Flink runs every subtask", q.ReplicaName(&operator, i))
			}
			v.TaskManagers = append(v.TaskManagers, node)
		}
		vertices = append(vertices, v)
	}
	return agent.NewPlan(flinkName(q.Name), vertices), nil
}
