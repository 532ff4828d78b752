package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// rule is a rule with what is known of it.
type rule struct {
	*instance.Rule
	// members is nil if the vertices or places are too coarse to evaluate it.
	members []int32
	least   float64
	// decided says that each member has one option, so that the cost is known.
	decided bool
}

// excludes reports whether some of the members can break the rule for all.
func (r *rule) excludes() bool { return r.Hard() && r.Kind <= instance.Together }

func (r *Relaxation) addRules() {
	r.rules, r.nodes = make([]rule, len(r.in.Rules)), r.in.Empty()
	for i := range r.rules {
		rule, replicas := rule{Rule: &r.in.Rules[i], least: r.least[i]}, 0
		for _, op := range rule.Operators {
			rule.members = slices.AppendSeq(rule.members, r.verticesOf[op].All())
			replicas += r.in.Operators[op].Replicas.Len()
		}
		if !r.single || replicas != len(rule.members) {
			rule.members = nil
		}
		if r.rules[i] = rule; rule.Query == none {
			continue
		}
		for _, id := range rule.members {
			if v := &r.vertices[id]; !slices.Contains(v.rules, int32(i)) {
				v.rules = append(v.rules, int32(i))
			}
		}
	}
}

// applyRules charges the rules that are decided, and removes the options that
// would break a hard one.
func (r *Relaxation) applyRules() {
	for i := range r.queries {
		r.queries[i].constant = 0
	}
	for i := range r.rules {
		rule := &r.rules[i]
		if rule.Query != none && !r.queries[rule.Query].mayRun {
			continue
		}
		free, last := 0, none
		for _, id := range rule.members {
			v := &r.vertices[id]
			switch q := &r.queries[v.query]; {
			case !q.mayRun:
			case len(v.options) == 1 && (rule.Query != none || !q.mayReject):
				r.nodes[v.replicas.First] = r.nodeOf[v.options[0].place]
			default:
				free, last = free+1, id
			}
		}
		cost := rule.least
		switch rule.decided = free == 0 && rule.members != nil; {
		case rule.decided:
			cost = r.in.RuleCost(rule.Rule, r.nodes)
		case rule.members != nil && rule.excludes():
			cost = r.exclude(rule)
		case free == 1 && rule.Hard() && (rule.Query != none || !r.queries[r.vertices[last].query].mayReject):
			r.keep(last, func(o option) bool {
				r.nodes[r.vertices[last].replicas.First] = r.nodeOf[o.place]
				return r.in.RuleCost(rule.Rule, r.nodes) < inf
			})
		}
		for _, id := range rule.members {
			r.nodes[r.vertices[id].replicas.First] = none
		}
		if r.work += 80 + 20*len(rule.members); rule.Query == none {
			r.empty = r.empty || cost == inf
		} else if r.queries[rule.Query].constant += cost; cost == inf {
			r.allow(rule.Query, false, true)
		}
	}
}

// exclude applies a hard Apart or Together, given the members in nodes, and
// returns what those cost.
func (r *Relaxation) exclude(rule *rule) float64 {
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
				return o.place == r.off || taken[rule.Group[o.place]] == (rule.Kind == instance.Together)
			})
		}
	}
	return r.in.RuleCost(rule.Rule, r.nodes)
}
