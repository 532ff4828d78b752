package lower

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/numbered"
	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/model"
)

func isCounted(node model.Node) bool { return node.Count != nil }

// expandCounts replaces each counted node by its numbered nodes, wherever it is named.
func expandCounts(p *model.Problem) *model.Problem {
	if !slices.ContainsFunc(p.Nodes, isCounted) {
		return p
	}
	var nodes []model.Node
	var emptySites []string
	var origins []int
	members := memberNames{}
	for entry, node := range p.Nodes {
		if node.Count == nil {
			nodes = append(nodes, node)
			origins = append(origins, entry)
			continue
		}
		stem, count := node.Name, *node.Count
		node.Site, node.Count = node.SiteName(), nil
		members[stem] = make([]string, count)
		for i := range count {
			node.Name = numbered.Name(stem, i+1)
			members[stem][i] = node.Name
			nodes = append(nodes, node)
			origins = append(origins, entry)
		}
		if count == 0 {
			emptySites = append(emptySites, node.Site)
		}
	}
	expanded := *editQueries(p, anyOperator(namesNodes), func(_ int, query *model.Query) {
		for i := range query.Operators {
			members.expandOperator(&query.Operators[i])
		}
	})
	expanded.Nodes = nodes
	if p.Source != nil {
		expanded.Source = &listSource{p.Source, map[pointer.Pointer][]int{pointer.Root.Key("nodes"): origins}}
	}
	if p.Network != nil && emptySites != nil { // links may still name them
		expanded.Network = new(*p.Network)
		expanded.Network.Sites = slices.Concat(p.Network.Sites, emptySites)
	}
	return &expanded
}

// namesNodes reports whether an operator has a list of nodes, or a figure by node.
func namesNodes(op *model.Operator) bool {
	for _, figure := range op.Demand {
		if figure.ByNode != nil {
			return true
		}
	}
	return op.Nodes != nil || op.Cost.ByNode != nil || op.Utility.ByNode != nil
}

// memberNames lists the numbered nodes of each counted one.
type memberNames map[string][]string

func (m memberNames) expandOperator(op *model.Operator) {
	op.Nodes = replaceNames(op.Nodes, m)
	op.Cost = m.expandFigure(op.Cost)
	op.Utility = m.expandFigure(op.Utility)
	op.Demand = maps.Clone(op.Demand)
	for resource, figure := range op.Demand {
		op.Demand[resource] = m.expandFigure(figure)
	}
}

// expandFigure gives a counted node's amount to those of its members that have none.
func (m memberNames) expandFigure(figure model.Figure) model.Figure {
	amounts := maps.Clone(figure.ByNode)
	for name, amount := range figure.ByNode {
		members, counted := m[name]
		if counted {
			delete(amounts, name)
		}
		for _, member := range members {
			if _, own := figure.ByNode[member]; !own {
				amounts[member] = amount
			}
		}
	}
	figure.ByNode = amounts
	return figure
}

// TrimCounts lowers each count to what a plan could use, so that a large catalogue costs
// no more than a small one. It keeps every node that the problem or the old plan, which may
// be nil, names, and one more that stays empty, as a spread by node would see it.
func TrimCounts(p *model.Problem, old *model.Plan) *model.Problem {
	if !slices.ContainsFunc(p.Nodes, isCounted) {
		return p
	}
	highest := map[string]int{}
	keep := func(name string) {
		stem, number := numbered.Split(name)
		highest[stem] = max(highest[stem], number)
	}
	replicas := 0
	for _, query := range p.Queries {
		for i := range query.Operators {
			replicas += max(query.Operators[i].Replicas(), query.Operators[i].MaxParallelism)
			visitNodeNames(&query.Operators[i], keep)
		}
		for _, rule := range query.Rules {
			if seesEveryNode(&rule) {
				return p
			}
			for _, row := range rule.Table {
				for _, node := range row.At {
					keep(string(node))
				}
			}
		}
	}
	if old != nil {
		for _, node := range slices.Concat(slices.Collect(maps.Values(old.Placement)), old.Standby) {
			keep(node)
		}
	}
	if len(p.Survive) > 0 {
		replicas *= 2 // a node for each replica, and one to stand by for it
	}
	trimmed := *p
	trimmed.Nodes = slices.Clone(p.Nodes)
	for i, node := range p.Nodes {
		if node.Count != nil {
			trimmed.Nodes[i].Count = new(min(*node.Count, highest[node.Name]+replicas+1))
		}
	}
	return &trimmed
}

// seesEveryNode reports whether a rule may tell equal nodes apart, or pays for empty ones.
func seesEveryNode(rule *model.Rule) bool {
	return rule.SkewPenalty != nil && rule.By == "" || strings.Contains(string(rule.Must+rule.Utility+rule.Cost), "name")
}

func visitNodeNames(op *model.Operator, visit func(string)) {
	visit(op.Pin)
	for _, node := range op.Nodes {
		visit(node)
	}
	for _, figure := range append(slices.Collect(maps.Values(op.Demand)), op.Cost, op.Utility) {
		for node := range figure.ByNode {
			visit(node)
		}
	}
}
