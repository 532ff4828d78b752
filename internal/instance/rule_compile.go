package instance

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

func ruleMembers(spec *model.Rule) (RuleKind, []string) {
	switch {
	case len(spec.Apart) > 0:
		return Apart, spec.Apart
	case len(spec.Together) > 0:
		return Together, spec.Together
	case len(spec.Spread) > 0:
		return Spread, spec.Spread
	case spec.Must != "":
		return Must, spec.Over
	case spec.Table != nil:
		return Table, spec.Over
	}
	return Utility, spec.Over
}

// addRules compiles the rules of each query, and then those across queries.
func (c *compiler) addRules() error {
	for q := range c.Queries {
		spec := &c.Problem.Queries[q]
		if len(spec.Rules) > 0 {
			indexOperators(&c.members, spec)
		}
		for i := range spec.Rules {
			if err := c.addRule(int32(q), c.Queries[q].Operators.First, &spec.Rules[i]); err != nil {
				return err
			}
		}
	}
	if len(c.Problem.Rules) == 0 {
		return nil
	}
	c.members.Reset(len(c.Operators))
	for op := range int32(len(c.Operators)) {
		c.members.Add(c.OperatorName(op))
	}
	for i := range c.Problem.Rules {
		if err := c.addRule(None, 0, &c.Problem.Rules[i]); err != nil {
			return err
		}
	}
	return nil
}

// addRule compiles a rule of query q, whose operators start at first.
func (c *compiler) addRule(q, first int32, spec *model.Rule) error {
	kind, members := ruleMembers(spec)
	c.Rules = append(c.Rules, Rule{Kind: kind, Query: q, Penalty: valueOr(spec.Penalty, math.Inf(1)), index: int32(len(c.Rules)), spec: spec})
	rule := &c.Rules[len(c.Rules)-1]
	rule.Operators = make([]int32, len(members))
	for i, name := range members {
		rule.Operators[i] = first + c.members.Find(name)
	}
	switch kind {
	case Table:
		c.addTable(rule)
		return nil
	case Must, Utility:
		return c.addExpression(rule)
	default:
		return c.addGroups(rule)
	}
}

func (c *compiler) addTable(rule *Rule) {
	rule.Otherwise = -float64(rule.spec.Otherwise)
	rule.rowIndex = make(map[string]float64, len(rule.spec.Table))
	for _, spec := range rule.spec.Table {
		row := Row{At: slices.Repeat([]int32{None}, len(spec.At)), Cost: float64(spec.Cost - spec.Utility)}
		for i, node := range spec.At {
			if node != model.Dropped {
				row.At[i] = c.nodeIndex.Find(string(node))
			}
		}
		rule.Rows, rule.rowIndex[string(appendKey(nil, row.At))] = append(rule.Rows, row), row.Cost
	}
}

func (c *compiler) addExpression(rule *Rule) (err error) {
	key, source := "must", rule.spec.Must
	if rule.spec.Utility != "" {
		key, source = "utility", rule.spec.Utility
	} else if rule.spec.Cost != "" {
		key, source = "cost", rule.spec.Cost
	}
	rule.expression, err = c.expressions.compile(string(source), rule.spec.Over, rule.Kind == Must)
	if err != nil {
		return Errorf(c.Problem, c.RulePointer(rule.index).Key(key), "%s: %v", key, err)
	}
	if rule.expression.usesLatency && c.latencyUser == "" {
		c.latencyUser = fmt.Sprintf("a rule of query %q", c.Queries[rule.Query].Name)
	}
	return nil
}

// grouping numbers the nodes by one label. Rules with that label share it.
type grouping struct {
	group  []int32
	groups int
	// reach holds the groups of each domain whose nodes all have the label.
	reach map[*Domain][]int32
}

func (c *compiler) groupingBy(label string) grouping {
	g, known := c.groupings[label]
	if known {
		return g
	}
	g = grouping{group: c.domains.all.Nodes, groups: len(c.Nodes), reach: map[*Domain][]int32{}}
	if label != "" {
		var values names.Index
		g.group = slices.Repeat([]int32{None}, len(c.Nodes))
		for node := range g.group {
			if value, ok := c.Problem.Nodes[node].Label(label); ok {
				g.group[node], _ = values.Add(value)
			}
		}
		g.groups = len(values.List())
	}
	c.groupings[label] = g
	return g
}

func (c *compiler) addGroups(rule *Rule) error {
	g := c.groupingBy(rule.spec.By)
	rule.Group, rule.Groups, rule.MaxSkew = g.group, g.groups, 1
	if rule.spec.MaxSkew != nil {
		rule.MaxSkew = *rule.spec.MaxSkew
	}
	if rule.spec.SkewPenalty != nil {
		rule.SkewPenalty, rule.Penalty = float64(*rule.spec.SkewPenalty), valueOr(rule.spec.Penalty, 0)
	}
	seen := map[*Domain]bool{}
	for _, op := range rule.Operators {
		domain := c.Operators[op].Domain
		if _, checked := g.reach[domain]; !checked {
			groups := make([]int32, len(domain.Nodes))
			for i, node := range domain.Nodes {
				if groups[i] = g.group[node]; groups[i] == None {
					return Errorf(c.Problem, c.RulePointer(rule.index).Key("by"), "node %q, which operator %q may use, has no label %q%s",
						c.Nodes[node].Name, c.OperatorName(op), rule.spec.By, suggest.Hint(rule.spec.By, maps.Keys(c.Problem.Nodes[node].Labels)))
				}
			}
			g.reach[domain] = distinct(groups)
		}
		if rule.Kind != Spread || seen[domain] {
			continue
		}
		if seen[domain] = true; len(seen) == 1 {
			rule.Counted = g.reach[domain]
		} else {
			rule.Counted = distinct(slices.Concat(rule.Counted, g.reach[domain]))
		}
	}
	return nil
}

// distinct sorts items, and drops those that repeat.
func distinct[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}
