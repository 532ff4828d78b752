package state

import "math"

// AllowMissing lets a query run without some of its replicas, as it may after the loss of nodes.
func (s *State) AllowMissing() {
	for q := range s.queries {
		s.queries[q].missing += math.MinInt32 / 2
	}
	s.Invalidate()
}

// AddGroups changes the number of groups that a spread compares. Those that it adds or, with a
// negative number, takes away must hold no replica.
func (s *State) AddGroups(rule int32, groups int) {
	state := &s.rules[rule]
	state.groupsWith[0] += int32(groups)
	state.least = 0
	for state.least < state.most && state.groupsWith[state.least] == 0 {
		state.least++
	}
	s.touchRule(rule)
}

// InGroup returns how many running replicas of an apart, together or spread are in a node's group.
func (s *State) InGroup(rule, node int32) int {
	s.Work += 5
	return int(s.groupCount[ruleGroup{rule, s.In.Rules[rule].Group[node]}])
}
