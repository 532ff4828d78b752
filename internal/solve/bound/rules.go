package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// rule is a rule with what the relaxation knows of it.
type rule struct {
	*instance.Rule
	// members are its vertices. They are nil if merging or pooling hides where its replicas
	// are, and it then counts at its least cost.
	members []int32
	// least is the least that it can cost in any plan, and lower in those that are left.
	least, lower float64
	// decided says that each member has one option, so that the cost is known.
	decided bool
}

// pairwise reports whether the rule is a hard Apart or Together, which two members can break
// wherever the others are.
func (r *rule) pairwise() bool { return r.Hard() && r.Kind <= instance.Together }

func (r *Relaxation) addRules() {
	r.rules, r.nodes = make([]rule, len(r.in.Rules)), r.in.Empty()
	for i := range r.rules {
		r.rules[i] = rule{Rule: &r.in.Rules[i], least: r.least[i]}
		rule, replicas := &r.rules[i], 0
		for _, op := range rule.Operators {
			rule.members = slices.AppendSeq(rule.members, r.verticesOf[op].All())
			replicas += r.in.Operators[op].Replicas.Len()
		}
		if !r.unpooled || replicas != len(rule.members) {
			rule.members = nil
		}
		for _, id := range rule.members {
			if v := &r.vertices[id]; rule.Query != none && !slices.Contains(v.rules, int32(i)) {
				v.rules = append(v.rules, int32(i))
			}
		}
	}
}

// propagateRules sets each query's ruleCost, and removes the options that would break a hard rule.
func (r *Relaxation) propagateRules() {
	for i := range r.queries {
		r.queries[i].ruleCost = 0
	}
	for i := range r.rules {
		rule := &r.rules[i]
		if rule.Query == none {
			r.infeasible = r.propagateRule(rule) == inf || r.infeasible
		} else if q := &r.queries[rule.Query]; q.mayRun {
			q.ruleCost += r.propagateRule(rule)
			r.allow(rule.Query, q.ruleCost < inf, true)
		}
	}
}

// propagateRule returns a lower bound on a rule's cost.
func (r *Relaxation) propagateRule(rule *rule) float64 {
	// A rule across queries binds a member only if the member's query is sure to run.
	binds := func(v *vertex) bool { return rule.Query != none || !r.queries[v.query].mayReject }
	free, last := 0, none
	for _, id := range rule.members {
		switch v := &r.vertices[id]; {
		case !r.queries[v.query].mayRun:
		case len(v.options) == 1 && binds(v):
			r.nodes[v.replicas.First] = r.nodeOf[v.options[0].location]
		default:
			free, last = free+1, id
		}
	}
	cost := rule.least
	rule.decided = free == 0 && rule.members != nil
	switch {
	case rule.decided:
		cost = r.in.RuleCost(rule.Rule, r.nodes)
	case rule.members == nil:
	case rule.pairwise():
		cost = r.propagatePairwise(rule)
	case rule.Kind == instance.Spread:
		cost = r.propagateSpread(rule, free)
	case !rule.Over(): // no further member can mend a broken Apart or Together
		cost = r.in.RuleCost(rule.Rule, r.nodes)
	case free == 1 && rule.Hard() && binds(&r.vertices[last]):
		r.keep(last, func(o option) bool {
			r.nodes[r.vertices[last].replicas.First] = r.nodeOf[o.location]
			return r.in.RuleCost(rule.Rule, r.nodes) < inf
		})
	}
	for _, id := range rule.members {
		r.nodes[r.vertices[id].replicas.First] = none
	}
	r.work += 80 + 20*len(rule.members)
	rule.lower = cost
	return cost
}

// propagatePairwise keeps the free members out of, or in, the groups of the members in nodes.
// It returns the rule's cost among the latter.
func (r *Relaxation) propagatePairwise(rule *rule) float64 {
	taken := map[int32]bool{}
	for _, id := range rule.members {
		if node := r.nodes[r.vertices[id].replicas.First]; node != none {
			taken[rule.Group[node]] = true
		}
	}
	if len(taken) == 0 {
		return 0
	}
	for _, id := range rule.members {
		if v := &r.vertices[id]; r.nodes[v.replicas.First] == none && r.queries[v.query].mayRun {
			r.keep(id, func(o option) bool {
				return o.location == r.nowhere || taken[rule.Group[o.location]] == (rule.Kind == instance.Together)
			})
		}
	}
	return r.in.RuleCost(rule.Rule, r.nodes)
}

// propagateSpread returns a Spread's penalty if its free members are too few to bring every group
// within MaxSkew of the fullest. If it is hard, it keeps them out of the groups where that would follow.
func (r *Relaxation) propagateSpread(rule *rule, free int) float64 {
	counts, most := map[int32]int{}, 0
	for _, id := range rule.members {
		if node := r.nodes[r.vertices[id].replicas.First]; node != none {
			counts[rule.Group[node]]++
			most = max(most, counts[rule.Group[node]])
		}
	}
	missing := func(most int) int {
		floor := max(0, most-rule.MaxSkew)
		total := floor * len(rule.Counted)
		for _, count := range counts {
			total -= min(count, floor)
		}
		return total
	}
	needed, neededWithMore := missing(most), missing(most+1)
	if needed > free {
		return rule.Penalty
	}
	for _, id := range rule.members {
		v := &r.vertices[id]
		if q := &r.queries[v.query]; !rule.Hard() || neededWithMore < free || r.nodes[v.replicas.First] != none || !q.mayRun {
			continue
		}
		r.keep(id, func(o option) bool {
			if o.location == r.nowhere {
				return true
			}
			count := counts[rule.Group[o.location]]
			return count < most-rule.MaxSkew || count < most && needed < free || count == most && rule.MaxSkew == 0 && neededWithMore <= free
		})
	}
	return 0
}
