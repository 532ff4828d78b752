package aggregate

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// OwnNode is the group of a pool in which each node has a value of the label to itself.
const OwnNode int32 = -1

// Rule is an apart, a together or a spread.
type Rule struct {
	Kind      instance.RuleKind
	Operators []int32
	// Replicas is the number that the operators have in all.
	Replicas int32
	*Grouping
	// Counted is the number of groups that a spread compares, and MaxSkew how far they may differ.
	Counted, MaxSkew int32
	// Penalty is paid once if the rule is broken; +Inf if it is hard. SkewPenalty is paid for each
	// unit by which each pair of groups is too far apart.
	Penalty, SkewPenalty float64
	// ByNode says that some pool of the operators has several groups.
	ByNode bool
}

// Grouping numbers the values of a label. Rules by one label share it.
type Grouping struct {
	// Group gives each pool's group, from 0 up to Groups, or OwnNode.
	Group  []int32
	Groups int
}

// Hard reports whether breaking the rule makes a plan infeasible.
func (r *Rule) Hard() bool { return math.IsInf(r.Penalty, 1) }

// Range returns the fewest and the most replicas that one group holds if the rule is kept and
// all of its operators run.
func (r *Rule) Range() (fewest, most int32) {
	switch total, groups := int64(r.Replicas), int64(max(1, r.Counted)); r.Kind {
	case instance.Apart:
		return 0, 1
	case instance.Spread:
		slack := (groups - 1) * int64(r.MaxSkew)
		return int32(max(0, total-slack+groups-1) / groups), int32(min(total, (total+slack)/groups))
	default:
		return 0, r.Replicas
	}
}

func (m *Model) addRules() {
	groupings := map[*int32]*Grouping{}
	for i := range m.In.Rules {
		m.addRule(&m.In.Rules[i], groupings)
	}
}

func (m *Model) addRule(given *instance.Rule, groupings map[*int32]*Grouping) {
	grouping := groupings[&given.Group[0]]
	if grouping == nil {
		grouping = m.newGrouping(given)
		groupings[&given.Group[0]] = grouping
	}
	rule := Rule{
		Kind: given.Kind, Operators: given.Operators, Grouping: grouping, Counted: int32(len(given.Counted)),
		MaxSkew: int32(min(given.MaxSkew, m.In.Replicas())), Penalty: given.Penalty, SkewPenalty: given.SkewPenalty,
	}
	for _, op := range rule.Operators {
		o := &m.Operators[op]
		o.Rules = append(o.Rules, int32(len(m.Rules)))
		rule.Replicas += o.Replicas
		rule.ByNode = rule.ByNode || slices.ContainsFunc(o.Pools, func(pool int32) bool { return rule.Group[pool] == OwnNode })
	}
	m.Rules = append(m.Rules, rule)
}

func (m *Model) newGrouping(rule *instance.Rule) *Grouping {
	size := make([]int32, rule.Groups)
	for _, group := range rule.Group {
		if group != instance.None {
			size[group]++
		}
	}
	var values []int32
	g := &Grouping{}
	for _, pool := range m.Pools {
		value := rule.Group[pool.Node]
		if value != instance.None && size[value] == 1 && pool.Nodes > 1 {
			g.Group = append(g.Group, OwnNode)
			continue
		}
		if !slices.Contains(values, value) {
			values = append(values, value)
		}
		g.Group = append(g.Group, int32(slices.Index(values, value)))
	}
	g.Groups = len(values)
	return g
}
