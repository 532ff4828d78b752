package model

import (
	"fmt"
	"strings"

	"github.com/berth-placement/berth/internal/names"
)

func (v *validator) checkRule(rule *Rule, query *Query) {
	if kind := v.checkRuleShape(rule); kind != "over" || v.err != nil {
		return
	}
	each(v, "over", rule.Over, func(name *string) {
		if op := &query.Operators[v.operators.Find(*name)]; op.Replicas() != 1 {
			v.fail(here, "over takes operators of parallelism 1, but %q has %d", *name, op.Replicas())
		} else if op.MaxParallelism > 1 {
			v.fail(here, "over takes operators of parallelism 1, but %q has a max_parallelism of %d", *name, op.MaxParallelism)
		}
	})
	if count(rule.Must != "", rule.Utility != "", rule.Cost != "", rule.Table != nil) != 1 {
		v.fail(here, "an over rule needs exactly one of must, utility, cost and table")
	}
	if rule.Penalty != nil && rule.Must == "" {
		v.fail(here.Key("penalty"), "an over rule takes a penalty only with must")
	}
	v.checkTable(rule)
}

func (v *validator) checkTable(rule *Rule) {
	checkAmount(v, "otherwise", &rule.Otherwise, anySign)
	var rows names.Index
	each(v, "table", rule.Table, func(row *Row) {
		if len(row.At) != len(rule.Over) {
			v.fail(here, "the rule is over %d operators, but this row has %d nodes", len(rule.Over), len(row.At))
		}
		each(v, "at", row.At, func(node *Location) {
			if *node != Dropped {
				v.referNode(string(*node), "")
			}
		})
		checkAmount(v, "utility", &row.Utility, anySign)
		checkAmount(v, "cost", &row.Cost, anySign)
		key := fmt.Sprintf("%q", row.At)
		if first, added := rows.Add(key); !added {
			v.fail(here, "duplicate table row %s%s", key, v.firstAt(int(first)))
		}
	})
}

// checkSharedRules checks the rules that hold across queries.
func (v *validator) checkSharedRules() {
	if len(v.problem.Rules) == 0 {
		return
	}
	v.operators.Reset(0)
	for _, query := range v.problem.Queries {
		for i := range query.Operators {
			v.operators.Add(query.Name + "/" + query.Operators[i].Name)
		}
	}
	each(v, "rules", v.problem.Rules, func(rule *Rule) {
		if rule.Over != nil || rule.Penalty != nil || rule.SkewPenalty != nil {
			v.fail(here, "a rule across queries must be a hard apart, together or spread")
		}
		v.checkRuleShape(rule)
	})
}

// checkRuleShape returns the field that names a rule's operators.
func (v *validator) checkRuleShape(rule *Rule) (kind string) {
	var members []string
	kinds := make([]string, 0, 4)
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
		v.fail(here, "a rule needs operators under one of apart, together, spread and over")
	case len(kinds) > 1:
		v.fail(here, "a rule is of one kind, but this one has %s", strings.Join(kinds, " and "))
	}
	v.members.Reset(len(members))
	each(v, kind, members, func(name *string) {
		v.refer(&v.operators, "operator", *name, "")
		if _, added := v.members.Add(*name); !added {
			v.fail(here, "the rule names operator %q twice", *name)
		}
	})
	for _, option := range []struct {
		key          string
		set, allowed bool
	}{
		{"by", rule.By != "", kind != "over"},
		{"max_skew", rule.MaxSkew != nil, kind == "spread"},
		{"skew_penalty", rule.SkewPenalty != nil, kind == "spread"},
		{"must", rule.Must != "", kind == "over"},
		{"utility", rule.Utility != "", kind == "over"},
		{"cost", rule.Cost != "", kind == "over"},
		{"table", rule.Table != nil, kind == "over"},
	} {
		if option.set && !option.allowed {
			v.fail(here.Key(option.key), "%s does not apply to %s", option.key, kind)
		}
	}
	if rule.Otherwise != 0 && rule.Table == nil {
		v.fail(here.Key("otherwise"), "otherwise needs a table")
	}
	if rule.MaxSkew != nil && *rule.MaxSkew < 0 {
		v.fail(here.Key("max_skew"), "max_skew must not be negative, but is %d", *rule.MaxSkew)
	}
	checkAmount(v, "penalty", rule.Penalty, nonNegative)
	checkAmount(v, "skew_penalty", rule.SkewPenalty, nonNegative)
	return kind
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
