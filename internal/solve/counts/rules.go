package counts

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// ruleState holds how far a rule is broken.
type ruleState struct {
	// excess counts the replicas too many in a group, or the pairs of replicas that are not together,
	// or the skew beyond the limit over all pairs of groups.
	excess int64
	total  int32
	counts []int32 // by group
	// histogram says how many of a spread's groups hold each count.
	histogram []frequency
}

type frequency struct{ replicas, groups int32 }

func (l *layout) clearRules() {
	for i := range l.rules {
		s, rule := &l.rules[i], &l.Rules[i]
		if s.counts == nil {
			s.counts = make([]int32, rule.Groups)
		}
		clear(s.counts)
		s.excess, s.total = 0, 0
		if rule.Kind == instance.Spread {
			s.histogram = append(s.histogram[:0], frequency{0, rule.Counted})
		}
	}
}

// members returns how many replicas of a rule's operators are in a bin.
func (l *layout) members(rule *aggregate.Rule, bin int32) (replicas int32) {
	for _, op := range rule.Operators {
		replicas += l.count(op, bin)
	}
	*l.work += int64(5 * len(rule.Operators))
	return replicas
}

// addToRule must be called before the replicas are added to the bin.
func (l *layout) addToRule(id, bin, replicas int32) {
	s, rule, pool := &l.rules[id], &l.Rules[id], l.bins[bin].pool
	var before int32
	groups := int64(1) // in the bin
	if group := rule.Group[pool]; group != aggregate.OwnNode {
		before = s.counts[group]
		s.counts[group] += replicas
	} else if before = l.members(rule, bin); !l.byNode {
		groups = int64(l.Pools[pool].Nodes)
	}
	excess, perReplica, perUnit := s.excess, 1.0, rule.SkewPenalty
	switch {
	case rule.Kind == instance.Together:
		s.excess += int64(replicas) * int64(s.total-before)
		s.total += replicas
		perReplica = float64(rule.Replicas) / 2
	case rule.Kind == instance.Apart || rule.ByNode && !l.byNode:
		// A pool of several groups can be held only to the most that they could hold together.
		var most int32
		most, perUnit = crowding(rule)
		s.excess += max(0, int64(before+replicas)-groups*int64(most)) - max(0, int64(before)-groups*int64(most))
	default:
		s.recount(before, before+replicas, rule.MaxSkew)
		perReplica = float64(rule.Counted)
	}
	const workPerRule = 25
	*l.work += workPerRule
	switch {
	case s.excess == excess:
	case rule.Hard():
		l.charge(float64(excess)/perReplica, float64(s.excess)/perReplica)
	default:
		l.cost += rule.Penalty*float64(min(s.excess, 1)-min(excess, 1)) + perUnit*float64(s.excess-excess)
	}
}

// crowding returns the most replicas that one group should hold, and about what a skew penalty charges for each beyond.
func crowding(rule *aggregate.Rule) (most int32, cost float64) {
	if _, most = rule.Range(); rule.Kind == instance.Spread {
		most = max(most, (rule.Replicas+rule.Counted-1)/max(1, rule.Counted))
	}
	// One too many is too far from about half of the other groups.
	return most, rule.SkewPenalty * float64(max(1, rule.Counted/2))
}

// recount changes the count of one group of a spread.
func (s *ruleState) recount(before, after, maxSkew int32) {
	beyond := func(a, b int32) int64 { return int64(max(0, max(a-b, b-a)-maxSkew)) }
	old, found := 0, false
	for i := range s.histogram {
		f := &s.histogram[i]
		if f.replicas == before {
			f.groups--
			old = i
		}
		s.excess += int64(f.groups) * (beyond(after, f.replicas) - beyond(before, f.replicas))
		if f.replicas == after {
			f.groups++
			found = true
		}
	}
	if s.histogram[old].groups == 0 {
		s.histogram = slices.Delete(s.histogram, old, old+1)
	}
	if !found {
		s.histogram = append(s.histogram, frequency{after, 1})
	}
}
