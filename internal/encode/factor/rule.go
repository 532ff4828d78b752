package factor

import (
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/instance"
)

func (w partWriter) addOverRule(rule *instance.Rule, runs indicator) {
	in, choices := w.in, w.nodes
	var scope []int
	for _, op := range rule.Operators {
		scope = append(scope, w.local[in.Operators[op].Replicas.First])
	}
	// A row in which every operator is dropped counts only if the query runs.
	placed := func(node int32) bool { return node != instance.None }
	indicatorAt := slices.Index(scope, runs.variable)
	if indicatorAt < 0 && slices.ContainsFunc(rule.Rows, func(row instance.Row) bool { return !slices.ContainsFunc(row.At, placed) }) {
		indicatorAt = len(scope)
		scope = append(scope, runs.variable)
	}
	w.add(term{cost: func(b *budget, tuple []int) dcop.Cost {
		if indicatorAt >= 0 && tuple[indicatorAt] == runs.idle {
			return 0
		}
		nodes := make([]int32, len(rule.Operators))
		for i, op := range rule.Operators {
			nodes[i] = choices[op][tuple[i]]
		}
		return b.units(in.OverCost(rule, nodes))
	}}, scope...)
}

func (w partWriter) addGroupRule(rule *instance.Rule) {
	splitGroupRule(w.in, rule, w.nodes, w.units(rule.Penalty), func(t term, replicas ...int32) bool {
		scope := make([]int, len(replicas))
		for i, replica := range replicas {
			scope[i] = w.local[replica]
		}
		return w.add(t, scope...)
	})
}

// splitGroupRule passes add the terms of an apart, together or spread rule, for
// as long as it returns true. A hard apart or together holds pair by pair.
func splitGroupRule(in *instance.Instance, rule *instance.Rule, choices [][]int32, penalty dcop.Cost, add func(term, ...int32) bool) {
	var members []int32
	inseparable := rule.Query != instance.None // all run, or none
	for _, op := range rule.Operators {
		members = slices.AppendSeq(members, in.Operators[op].Replicas.All())
		inseparable = inseparable && (!in.Operators[op].Optional || len(rule.Operators) == 1)
	}
	over := func(replicas ...int32) bool {
		return add(term{penalty: penalty, holds: func(tuple []int) bool {
			groups := make([]int32, 0, 16)
			for i, replica := range replicas {
				if node := choices[in.OperatorOf[replica]][tuple[i]]; node != instance.None {
					groups = append(groups, rule.Group[node])
				}
			}
			actual, limit := rule.MeasureGroups(groups)
			return actual <= limit
		}}, replicas...)
	}
	if !rule.Hard() || rule.Kind == instance.Spread {
		over(members...)
		return
	}
	for i, a := range members {
		before := members[:i]
		if rule.Kind == instance.Together && inseparable {
			before = members[max(i-1, 0):i]
		}
		for _, b := range before {
			if !over(b, a) {
				return
			}
		}
	}
}
