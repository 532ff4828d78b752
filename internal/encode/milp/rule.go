package milp

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

func (e *encoder) rules() {
	for id := range e.in.Rules {
		if e.stopped() {
			return
		}
		switch rule := &e.in.Rules[id]; rule.Kind {
		case instance.Apart, instance.Together, instance.Spread:
			e.groupRule(rule)
		case instance.Must, instance.Utility:
			e.expression(int32(id))
		case instance.Table:
			e.table(rule)
		}
	}
}

// groupRule writes a rule on the number of replicas in each group. Breaking a
// soft one loosens its rows by as much as they could need.
func (e *encoder) groupRule(rule *instance.Rule) {
	loosened := func(s sum, _ float64) sum { return s }
	if !rule.Hard() {
		broken := e.binary(rule.Penalty, func() string { return fmt.Sprintf("%q is broken", e.in.RuleName(rule)) })
		loosened = func(s sum, by float64) sum { return s.plus(broken, -by) }
	}
	// For each group, the columns of each replica that may be in it.
	members, replicas := map[int32][]sum{}, 0.0
	for _, op := range rule.Operators {
		span := e.in.Operators[op].Replicas
		replicas += float64(span.Len())
		for _, group := range partition(e.Choices[span.First].Nodes, rule.Group) {
			for replica := range span.All() {
				members[group.id] = append(members[group.id], e.count(nil, instance.Span{First: replica, End: replica + 1}, group, 1))
			}
		}
	}
	if rule.SkewPenalty > 0 {
		e.skew(rule, members, replicas)
	}
	groups := slices.Sorted(maps.Keys(members))
	switch rule.Kind {
	case instance.Apart:
		for _, group := range groups {
			if most := len(members[group]); most > 1 {
				e.atMost(loosened(slices.Concat(members[group]...), float64(most-1)), 1)
			}
		}
	case instance.Together:
		var used sum
		for _, group := range groups {
			column := e.continuous(0, 1)
			used = used.plus(column, 1)
			for _, member := range members[group] {
				e.atMost(member.plus(column, -1), 0)
			}
		}
		e.atMost(loosened(used, min(replicas, float64(len(groups)))-1), 1)
	default:
		floor := e.continuous(0, replicas)
		for _, group := range rule.Counted {
			e.atLeast(slices.Concat(members[group]...).plus(floor, -1), 0)
			if most := len(members[group]); most > rule.MaxSkew {
				e.atMost(loosened(slices.Concat(members[group]...).plus(floor, -1), float64(most-rule.MaxSkew)), float64(rule.MaxSkew))
			}
		}
	}
}

// ruleChoices returns the choices of each operator of an over rule.
func (e *encoder) ruleChoices(rule *instance.Rule) []Choices {
	choices := make([]Choices, len(rule.Operators))
	for i, op := range rule.Operators {
		choices[i] = e.Choices[e.in.Operators[op].Replicas.First]
	}
	return choices
}

// conditions returns the distinct columns that are all 1 when a rule's
// operators all run.
func (e *encoder) conditions(rule *instance.Rule) []int {
	var columns []int
	for _, op := range rule.Operators {
		if !slices.Contains(columns, e.Runs[op]) {
			columns = append(columns, e.Runs[op])
		}
	}
	return columns
}

// expression tabulates a rule. Each allowed combination of nodes has a column,
// and those that put an operator on a node add up to that choice.
func (e *encoder) expression(id int32) {
	rule := &e.in.Rules[id]
	choices, tuples := e.ruleChoices(rule), 1.0
	for _, c := range choices {
		tuples *= float64(len(c.Nodes))
	}
	if tuples > maxRuleTuples {
		e.err = instance.Errorf(e.in.Problem, e.in.RulePointer(id),
			"the rule %s has %.0f combinations of nodes, past the limit of %d for a linear program; "+
				"narrow its operators' nodes, or use the solver auto", e.in.RuleName(rule), tuples, maxRuleTuples)
		return
	}
	if !e.withinLimit(tuples*float64(len(choices)), "the tables of "+e.in.RuleName(rule)+" and the rules before it") {
		return
	}
	marginals := make([][]sum, len(choices))
	for i, c := range choices {
		marginals[i] = make([]sum, len(c.Nodes))
	}
	var total sum
	positions, nodes := make([]int, len(choices)), make([]int32, len(choices))
	for tuple := range int(tuples) {
		if tuple%1024 == 0 && e.stopped() {
			return
		}
		for i, c := range choices {
			positions[i], tuple = tuple%len(c.Nodes), tuple/len(c.Nodes)
			nodes[i] = c.Nodes[positions[i]]
		}
		cost := e.in.OverCost(rule, nodes)
		if math.IsInf(cost, 1) {
			continue
		}
		column := e.continuous(cost, 1)
		total = total.plus(column, 1)
		for i, position := range positions {
			marginals[i][position] = marginals[i][position].plus(column, 1)
		}
	}
	least := 0.0
	if conditions := e.conditions(rule); len(conditions) > 1 {
		least = math.Inf(-1)
		for _, column := range conditions {
			total = total.plus(column, -1)
		}
		e.atLeast(total, float64(1-len(conditions)))
	}
	for i, c := range choices {
		for position, marginal := range marginals[i] {
			e.addRow(marginal.plus(c.First+position, -1), least, 0, 1)
		}
	}
}

// table charges Otherwise when all the operators run, and the difference for
// the row that matches. Its size goes with the rows, not the nodes.
func (e *encoder) table(rule *instance.Rule) {
	choices, gains := e.ruleChoices(rule), map[int]sum{}
	var running []sum
	for _, column := range e.conditions(rule) {
		running = append(running, single(column))
	}
	e.product(running, rule.Otherwise)
	for _, row := range rule.Rows {
		cost, possible := row.Cost-rule.Otherwise, true
		var factors []sum
		var placed []int
		for i, node := range row.At {
			if node == instance.None {
				cost = row.Cost
				factors = append(factors, single(e.queryRuns[rule.Query]).plus(e.Runs[rule.Operators[i]], -1))
				continue
			}
			column, ok := choices[i].Column(node)
			factors, placed, possible = append(factors, single(column)), append(placed, column), possible && ok
		}
		if !possible {
			continue
		}
		if column, made := e.product(factors, cost); made && cost < 0 {
			for _, choice := range placed {
				gains[choice] = gains[choice].plus(column, 1)
			}
		}
	}
	// At most one row matches, which tightens the relaxation.
	for _, choice := range slices.Sorted(maps.Keys(gains)) {
		if len(gains[choice]) > 1 {
			e.atMost(gains[choice].plus(choice, -1), 0)
		}
	}
}

// product charges a cost when several sums, each 0 or 1, are all 1. It returns
// the column that stands for that, if it needed one.
func (e *encoder) product(factors []sum, cost float64) (int, bool) {
	if cost == 0 {
		return 0, false
	}
	if len(factors) == 1 {
		for _, t := range factors[0] {
			e.charge(t.Column, cost*t.Value)
		}
		return 0, false
	}
	column := e.continuous(cost, 1)
	if cost < 0 {
		for _, factor := range factors {
			e.atMost(single(column).plusAll(factor, -1), 0)
		}
	} else {
		e.atMost(slices.Concat(factors...).plus(column, -1), float64(len(factors)-1))
	}
	return column, true
}
