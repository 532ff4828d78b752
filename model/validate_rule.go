package model

import (
	"fmt"
	"strings"

	"github.com/berth-placement/berth/internal/pointer"
)

func (v *validator) checkRule(at pointer.Pointer, rule *Rule, query *Query, operators names) {
	kind, members := v.checkRuleShape(at, rule, operators)
	if kind != "over" || v.err != nil {
		return
	}
	for i, name := range members {
		if n := query.Operators[operators[name]].Replicas(); n != 1 {
			v.fail(at.Item("over", i), "over takes operators of parallelism 1, but %q has %d", name, n)
		}
	}
	if count(rule.Must != "", rule.Utility != "", rule.Cost != "", rule.Table != nil) != 1 {
		v.fail(at, "an over rule needs exactly one of must, utility, cost and table")
	}
	if rule.Penalty != nil && rule.Must == "" {
		v.fail(at.Key("penalty"), "an over rule takes a penalty only with must")
	}
	v.checkTable(at, rule)
}

func (v *validator) checkTable(at pointer.Pointer, rule *Rule) {
	checkAmount(v, at, "otherwise", &rule.Otherwise, anySign)
	rows := make(names, len(rule.Table))
	for i := 0; i < len(rule.Table) && v.err == nil; i++ {
		row, rowAt := &rule.Table[i], at.Item("table", i)
		if len(row.At) != len(rule.Over) {
			v.fail(rowAt, "the rule is over %d operators, but this row has %d nodes", len(rule.Over), len(row.At))
		}
		for j, node := range row.At {
			if node != Dropped {
				v.refer(v.nodes, "node", string(node), item(rowAt, "at", j))
			}
		}
		checkAmount(v, rowAt, "utility", &row.Utility, anySign)
		checkAmount(v, rowAt, "cost", &row.Cost, anySign)
		key := fmt.Sprintf("%q", row.At)
		if first, taken := rows[key]; taken {
			v.fail(rowAt, "duplicate table row %s%s", key, v.firstAt(at.Item("table", first)))
		}
		rows[key] = i
	}
}

// checkSharedRules checks the rules that hold across queries.
func (v *validator) checkSharedRules() {
	if len(v.problem.Rules) == 0 {
		return
	}
	operators := names{}
	for _, query := range v.problem.Queries {
		for i := range query.Operators {
			operators[query.Name+"/"+query.Operators[i].Name] = i
		}
	}
	for i := 0; i < len(v.problem.Rules) && v.err == nil; i++ {
		rule, at := &v.problem.Rules[i], pointer.Root.Item("rules", i)
		if rule.Over != nil || rule.Penalty != nil {
			v.fail(at, "a rule across queries must be a hard apart, together or spread")
		}
		v.checkRuleShape(at, rule, operators)
	}
}

// checkRuleShape returns the field that names a rule's operators, and those.
func (v *validator) checkRuleShape(at pointer.Pointer, rule *Rule, operators names) (kind string, members []string) {
	var kinds []string
	for _, list := range []struct {
		kind    string
		members []string
	}{{"apart", rule.Apart}, {"together", rule.Together}, {"spread", rule.Spread}, {"over", rule.Over}} {
		if len(list.members) > 0 {
			kind, members, kinds = list.kind, list.members, append(kinds, list.kind)
		}
	}
	switch {
	case len(kinds) == 0:
		v.fail(at, "a rule needs operators under one of apart, together, spread and over")
	case len(kinds) > 1:
		v.fail(at, "a rule is of one kind, but this one has %s", strings.Join(kinds, " and "))
	}
	seen := make(map[string]bool, len(members))
	for i, name := range members {
		v.refer(operators, "operator", name, item(at, kind, i))
		if seen[name] {
			v.fail(at.Item(kind, i), "the rule names operator %q twice", name)
		}
		seen[name] = true
	}
	for _, option := range []struct {
		key          string
		set, allowed bool
	}{
		{"by", rule.By != "", kind != "over"},
		{"max_skew", rule.MaxSkew != nil, kind == "spread"},
		{"must", rule.Must != "", kind == "over"},
		{"utility", rule.Utility != "", kind == "over"},
		{"cost", rule.Cost != "", kind == "over"},
		{"table", rule.Table != nil, kind == "over"},
	} {
		if option.set && !option.allowed {
			v.fail(at.Key(option.key), "%s does not apply to %s", option.key, kind)
		}
	}
	if rule.Otherwise != 0 && rule.Table == nil {
		v.fail(at.Key("otherwise"), "otherwise needs a table")
	}
	if rule.MaxSkew != nil && *rule.MaxSkew < 0 {
		v.fail(at.Key("max_skew"), "max_skew must not be negative, but is %d", *rule.MaxSkew)
	}
	checkAmount(v, at, "penalty", rule.Penalty, nonNegative)
	return kind, members
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
