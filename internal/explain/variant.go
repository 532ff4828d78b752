package explain

import (
	"maps"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/model"
)

// This file makes the changed problems that answers solve.

// trimCatalogue lowers each count to the nodes that some plans, which may be nil, name, and those
// that another plan could use. The short solves of an answer would spend their effort on the rest.
func trimCatalogue(problem *model.Problem, plans ...*model.Plan) *model.Problem {
	var named []string
	for _, plan := range plans {
		if plan == nil {
			continue
		}
		named = slices.AppendSeq(append(named, plan.Standby...), maps.Values(plan.Placement))
		for lost, moves := range plan.Failover {
			named = slices.AppendSeq(append(named, lost), maps.Values(moves))
		}
		for _, move := range slices.Concat(plan.Moves, plan.ForcedMoves) {
			named = append(named, move.From)
		}
	}
	return lower.TrimCounts(problem, &model.Plan{Standby: named})
}

// needed reports whether an operator runs, or is one that the plan wrongly leaves out.
func (s *subject) needed(op *instance.Operator) bool {
	query := &s.In.Queries[op.Query]
	return s.At.Runs(op.Replicas) || !op.Optional && (!query.Optional || s.At.Runs(query.Replicas))
}

// asRunning returns a copy of a problem in which exactly what is needed must run, and every
// move costs moveCost.
func (s *subject) asRunning(problem *model.Problem, moveCost model.Quantity) *model.Problem {
	p := problem.Clone()
	for q, query := range s.In.Queries {
		p.Queries[q].Value = nil
		if query.Optional && !s.At.Runs(query.Replicas) {
			p.Queries[q] = barred(p.Queries[q])
			continue
		}
		for i := range p.Queries[q].Operators {
			op := &p.Queries[q].Operators[i]
			op.MoveCost = moveCost
			if s.needed(&s.In.Operators[int(query.Operators.First)+i]) {
				op.Value = nil
			} else {
				op.Nodes = []string{}
			}
		}
	}
	return p
}

// barred returns a query that cannot run, and need not.
func barred(query model.Query) model.Query {
	query.Value, query.Operators = new(model.Quantity(0)), slices.Clone(query.Operators)
	for i := range query.Operators {
		query.Operators[i].Nodes = []string{}
	}
	return query
}

// onPaidNodes returns a copy of a problem in which the nodes that the plan does not pay for
// have room for no operator.
func (s *subject) onPaidNodes(problem *model.Problem) *model.Problem {
	p := new(*problem)
	p.Nodes = slices.Clone(p.Nodes)
	for node, unpaid := range s.unpaid() {
		if unpaid {
			p.Nodes[node].Capacity = with(p.Nodes[node].Capacity, model.OperatorsResource, 0)
		}
	}
	return p
}

// without returns the problem after a loss, which need survive no other. The nodes stay, so that
// every name and resource is still known, but no operator may use them. A lost site's links are gone.
func (s *subject) without(nodes, sites map[string]bool) *model.Problem {
	const label, value = "(not lost)", "true"
	p := s.Problem.Clone()
	p.Survive = nil
	for i := range p.Nodes {
		if !nodes[p.Nodes[i].Name] {
			p.Nodes[i].Labels = with(p.Nodes[i].Labels, label, value)
		}
	}
	for _, query := range p.Queries {
		for i := range query.Operators {
			query.Operators[i].Require = with(query.Operators[i].Require, label, model.Values{value})
		}
	}
	if p.Network != nil {
		p.Network.Links = slices.DeleteFunc(p.Network.Links, func(l model.Link) bool {
			return sites[l.From] || sites[l.To] || slices.ContainsFunc(l.Between, func(site string) bool { return sites[site] })
		})
	}
	return p
}

// with returns a copy of a map with one more entry.
func with[V any](m map[string]V, key string, value V) map[string]V {
	copied := make(map[string]V, len(m)+1)
	maps.Copy(copied, m)
	copied[key] = value
	return copied
}

// lowerProblem compiles a problem to the form that the methods take.
func lowerProblem(p *model.Problem, options model.Options) (*instance.Lowered, error) {
	in, err := instance.Prepare(p, options)
	if err != nil {
		return nil, err
	}
	return in.Lower()
}
