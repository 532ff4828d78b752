package explain

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// Loss says what happens to a plan when some nodes are lost.
type Loss struct {
	Nodes []string `json:"nodes"`
	// Fits says that a plan was found in which everything that ran still runs.
	Fits bool `json:"fits"`
	// Causes says what is in the way of that.
	Causes []string `json:"causes,omitempty"`
	// Plan has the moves. Unless Fits, it gives up what it must; it is nil if that
	// does not help. Extra is its cost less the present one.
	Plan  *model.Plan `json:"plan,omitzero"`
	Extra float64     `json:"extra"`
}

// loss looks for a plan with only the forced moves, then for one with few more, and
// last for one that rejects or drops what it may.
func (s *subject) loss(ctx context.Context) (*Loss, error) {
	lost, sites, err := s.findLost()
	if err != nil {
		return nil, err
	}
	loss, problem := &Loss{Nodes: slices.Sorted(maps.Keys(lost))}, s.without(lost, sites)
	options := s.Options
	options.From, options.Progress, options.Time = s.Plan, nil, options.Time/3
	forcedOnly := options
	forcedOnly.MaxMoves = new(0)

	strict := s.asRunning(problem)
	plan, err := s.Place(ctx, strict, forcedOnly)
	if err == nil && !plan.Status.Usable() {
		plan, err = s.Place(ctx, strict, options)
	}
	if err != nil {
		return nil, err
	}
	if loss.Fits = plan.Status.Usable(); !loss.Fits {
		if loss.Causes = s.stranded(lost); loss.Causes == nil {
			loss.Causes = plan.Causes
		}
		if plan, err = s.Place(ctx, problem, options); err != nil || !plan.Status.Usable() {
			return loss, err
		}
	}
	if loss.Plan, err = s.Check(ctx, problem, plan, options); err != nil {
		return nil, err
	}
	loss.Extra = loss.Plan.Cost - s.Cost
	return loss, nil
}

// findLost reads each name as a node, or else as a site.
func (s *subject) findLost() (nodes, sites map[string]bool, err error) {
	in, network := s.in, s.in.Network
	nodes, sites = map[string]bool{}, map[string]bool{}
	for _, name := range s.Without {
		if _, ok := in.NodeIndex(name); ok {
			nodes[name] = true
			continue
		}
		if !slices.Contains(network.Sites, name) {
			known := slices.Clone(network.Sites)
			for _, node := range in.Nodes {
				known = append(known, node.Name)
			}
			return nil, nil, &model.InputError{Cause: fmt.Sprintf("unknown node or site %q%s", name, suggest.Hint(name, slices.Values(known)))}
		}
		sites[name] = true
		for node, site := range network.SiteOf {
			if network.Sites[site] == name {
				nodes[in.Nodes[node].Name] = true
			}
		}
	}
	return nodes, sites, nil
}

// without returns the problem after a loss. The nodes stay, so that every name and
// resource is still known, but no operator may use them. A lost site's links are gone.
func (s *subject) without(nodes, sites map[string]bool) *model.Problem {
	const label = "(not lost)"
	p := s.Problem.Clone()
	for i := range p.Nodes {
		p.Nodes[i].Labels = with(p.Nodes[i].Labels, label, fmt.Sprint(!nodes[p.Nodes[i].Name]))
	}
	for _, query := range p.Queries {
		for i := range query.Operators {
			query.Operators[i].Require = with(query.Operators[i].Require, label, model.Values{"true"})
		}
	}
	if p.Network != nil {
		p.Network.Links = slices.DeleteFunc(p.Network.Links, func(l model.Link) bool {
			return sites[l.From] || sites[l.To] || slices.ContainsFunc(l.Between, func(site string) bool { return sites[site] })
		})
	}
	return p
}

func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

// needed reports whether an operator runs, or is one that the plan wrongly leaves out.
func (s *subject) needed(op *instance.Operator) bool {
	query := &s.in.Queries[op.Query]
	return s.at.Runs(op.Replicas) || !op.Optional && (!query.Optional || s.at.Runs(query.Replicas))
}

// asRunning returns a problem in which exactly what is needed must run, and a move
// costs more than it can gain.
func (s *subject) asRunning(problem *model.Problem) *model.Problem {
	p, deterrent := problem.Clone(), model.Quantity(min(1+math.Abs(s.Cost), float64(unlimited)))
	for q, query := range s.in.Queries {
		if p.Queries[q].Value = nil; query.Optional && !s.at.Runs(query.Replicas) {
			p.Queries[q] = barred(p.Queries[q])
			continue
		}
		for i := range p.Queries[q].Operators {
			op := &p.Queries[q].Operators[i]
			if op.MoveCost = max(op.MoveCost, deterrent); s.needed(&s.in.Operators[int(query.Operators.First)+i]) {
				op.Value = nil
			} else {
				op.Nodes = []string{}
			}
		}
	}
	return p
}

// stranded names the first few needed operators that may use only lost nodes.
func (s *subject) stranded(lost map[string]bool) (causes []string) {
	const most = 5
	in := s.in
	for id := int32(0); int(id) < len(in.Operators) && len(causes) < most; id++ {
		op := &in.Operators[id]
		if s.needed(op) && !slices.ContainsFunc(op.Domain.Nodes, func(node int32) bool { return !lost[in.Nodes[node].Name] }) {
			cause := instance.Errorf(in.Problem, in.OperatorPointer(id), "operator %s may use only nodes that are lost", in.OperatorName(id))
			causes = append(causes, cause.Error())
		}
	}
	return causes
}
