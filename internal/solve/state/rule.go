package state

import (
	"math"

	"github.com/berth-placement/berth/internal/instance"
)

type ruleGroup struct{ rule, group int32 }

// ruleState summarises the counts of a rule's running replicas by group.
type ruleState struct {
	cost  float64
	stale bool

	total, used int32 // replicas, and groups that hold any
	squares     int64 // the sum of the squared counts
	// groupsWith[c] is how many of a spread's groups hold c replicas.
	groupsWith  []int32
	least, most int32
}

func (s *State) addRules() {
	s.rules = make([]ruleState, len(s.In.Rules))
	for i := range s.rules {
		if rule := &s.In.Rules[i]; rule.Kind == instance.Spread {
			s.rules[i].groupsWith = []int32{int32(len(rule.Counted))}
		}
	}
}

func (s *State) touchRule(rule int32) {
	if !s.rules[rule].stale {
		s.rules[rule].stale, s.staleRules = true, append(s.staleRules, rule)
	}
}

func (s *State) accountRule(i, node, sign int32) {
	s.touchRule(i)
	rule, state := &s.In.Rules[i], &s.rules[i]
	if rule.Over() {
		return
	}
	s.Work += 20
	key := ruleGroup{i, rule.Group[node]}
	before := s.groupCount[key]
	after := before + sign
	if after == 0 {
		delete(s.groupCount, key)
	} else {
		s.groupCount[key] = after
	}
	state.total += sign
	state.squares += int64(sign) * int64(before+after)
	if before == 0 || after == 0 {
		state.used += sign
	}
	if rule.Kind != instance.Spread {
		return
	}
	if int(after) == len(state.groupsWith) {
		state.groupsWith = append(state.groupsWith, 0)
	}
	state.groupsWith[before]--
	state.groupsWith[after]++
	state.least, state.most = min(state.least, after), max(state.most, after)
	if state.groupsWith[state.least] == 0 {
		state.least++
	}
	if state.groupsWith[state.most] == 0 {
		state.most--
	}
}

func (s *State) scoreRule(i int32) {
	rule, state := &s.In.Rules[i], &s.rules[i]
	cost, excess := 0.0, 0.0
	if !rule.Over() {
		if excess = state.breach(rule); excess > 0 && !rule.Hard() {
			cost, excess = rule.Penalty, 0
		}
	} else if s.Runs(rule.Query) {
		s.Work += 20
		if cost = s.In.RuleCost(rule, s.Node); math.IsInf(cost, 1) {
			cost, excess = 0, 1
		}
	}
	s.cost += cost - state.cost
	state.cost, state.stale = cost, false
	s.faults.set(s.firstLimit[BrokenRule]+i, excess)
}

// breach is 0 if a group rule holds, and falls with each step towards that.
func (r *ruleState) breach(rule *instance.Rule) float64 {
	switch {
	case rule.Kind == instance.Apart:
		return float64(r.total - r.used)
	case rule.Kind == instance.Together && r.used > 1:
		return float64(r.total) - float64(r.squares)/float64(r.total)
	case rule.Kind == instance.Spread && int(r.most-r.least) > rule.MaxSkew:
		mean := float64(r.total) / float64(len(rule.Counted))
		return baseExcess + math.Sqrt(max(0, float64(r.squares)-mean*float64(r.total)))
	}
	return 0
}

// AddRuleCosts adds what the rules make of a replica that is not running, given the
// replicas that are. A rule over other operators that are not running adds nothing.
func (s *State) AddRuleCosts(q *InsertionCost, replica int32) {
	op := s.In.OperatorOf[replica]
	for _, i := range s.RulesOf(op) {
		if rule := &s.In.Rules[i]; rule.Over() {
			s.addOverCosts(q, rule, op)
		} else if s.rules[i].total > 0 {
			s.addGroupCosts(q, i)
		}
	}
}

func (s *State) addOverCosts(q *InsertionCost, rule *instance.Rule, op int32) {
	var buffer [8]int32
	nodes, own := buffer[:0], 0
	for i, member := range rule.Operators {
		if member == op {
			own = i
		} else if s.running[member] == 0 {
			return
		}
		nodes = append(nodes, s.Node[s.In.Operators[member].Replicas.First])
	}
	s.Work += 15 * int64(len(q.Nodes))
	for k, node := range q.Nodes {
		if nodes[own] = node; !s.In.Operators[op].Domain.Has(node) {
			continue
		}
		if cost := s.In.OverCost(rule, nodes); math.IsInf(cost, 1) {
			q.Excess[k]++
		} else {
			q.Cost[k] += cost
		}
	}
}

func (s *State) addGroupCosts(q *InsertionCost, i int32) {
	rule, state := &s.In.Rules[i], &s.rules[i]
	if !rule.Hard() && rule.Kind != instance.Spread && state.breach(rule) > 0 {
		return // the penalty is paid already
	}
	s.Work += 5 * int64(len(q.Nodes))
	for k, node := range q.Nodes {
		breach := s.addedBreach(i, node)
		if breach > 0 && rule.Hard() {
			q.Excess[k] += float64(breach)
		} else if breach > 0 {
			q.Cost[k] += rule.Penalty
		}
	}
}

// addedBreach is positive if one more replica on a node works against a group rule.
func (s *State) addedBreach(i, node int32) int {
	rule := &s.In.Rules[i]
	count := s.groupCount[ruleGroup{i, rule.Group[node]}]
	switch rule.Kind {
	case instance.Apart:
		return int(min(count, 1))
	case instance.Together:
		return int(1 - min(count, 1))
	default:
		return int(count+1-s.rules[i].least) - max(rule.MaxSkew, 1)
	}
}

// RulesAllow reports whether the hard apart, together and spread rules of an operator
// let one more of its replicas onto a node.
func (s *State) RulesAllow(op, node int32) bool {
	for _, i := range s.RulesOf(op) {
		if rule := &s.In.Rules[i]; !rule.Over() && rule.Hard() && s.rules[i].total > 0 {
			if s.Work += 5; s.addedBreach(i, node) > 0 {
				return false
			}
		}
	}
	return true
}

// InConflict reports whether moving a replica off a node could help a broken rule.
func (s *State) InConflict(i, node int32) bool {
	rule, state := &s.In.Rules[i], &s.rules[i]
	if s.Work += 8; rule.Over() || node == none {
		return rule.Over()
	}
	count := s.groupCount[ruleGroup{i, rule.Group[node]}]
	switch rule.Kind {
	case instance.Apart:
		return count > 1
	case instance.Together:
		return 2*count <= state.total
	default:
		return count == state.most
	}
}
