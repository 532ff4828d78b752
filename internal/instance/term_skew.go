package instance

import (
	"maps"
	"slices"
)

// SkewTerm is the skew_penalty of a spread. With c(g) running replicas in each of the
// rule's Counted groups, it costs
//
//	SkewPenalty × Σ over pairs {g, h} of max(0, |c(g) - c(h)| - MaxSkew).
//
// The rule itself stays among Instance.Rules, as a soft one whose Penalty may be 0.
type SkewTerm struct {
	Rule *Rule
	in   *Instance
}

func (in *Instance) addSkewTerms() {
	for i := range in.Rules {
		if rule := &in.Rules[i]; rule.SkewPenalty > 0 {
			in.addTerm(&SkewTerm{Rule: rule, in: in})
		}
	}
}

// Feature implements Term.
func (t *SkewTerm) Feature() Features { return SkewPenalties }

// Operators implements Term.
func (t *SkewTerm) Operators() []int32 { return t.Rule.Operators }

// Evaluate implements Term.
func (t *SkewTerm) Evaluate(a Assignment, to Effects) {
	counts := map[int32]int{}
	for _, op := range t.Rule.Operators {
		for replica := range t.in.Operators[op].Replicas.All() {
			if node := a[replica]; node != None && t.Rule.Group[node] != None {
				counts[t.Rule.Group[node]]++
			}
		}
	}
	// Each group is paired with those of lower counts, the empty ones among them.
	sorted := slices.Sorted(maps.Values(counts))
	empty := max(0, len(t.Rule.Counted)-len(sorted))
	units, lower, lowerSum := 0, 0, 0
	for _, count := range sorted {
		reach := max(0, count-t.Rule.MaxSkew)
		for ; lower < len(sorted) && sorted[lower] < reach; lower++ {
			lowerSum += sorted[lower]
		}
		units += (empty+lower)*reach - lowerSum
	}
	to.Penalize(t.Rule.SkewPenalty * float64(units))
}

// NewTracker implements Term.
func (t *SkewTerm) NewTracker() Tracker {
	return &skewTracker{rule: t.Rule, counts: map[int32]int{}, above: []int{0}}
}

// skewTracker takes constant time for a change.
type skewTracker struct {
	rule   *Rule
	counts map[int32]int // by group
	// above[c] is the number of groups with more than c replicas.
	above []int
}

func (t *skewTracker) Account(_ Assignment, _, node, sign int32, to Effects) {
	group := t.rule.Group[node]
	if sign < 0 {
		t.counts[group]--
		t.above[t.counts[group]]--
	}
	// One more replica in a group of count c widens its gap to the other groups of at most
	// c - MaxSkew, and narrows that to the groups of more than c + MaxSkew.
	count, skew := t.counts[group], t.rule.MaxSkew
	units := -t.groupsAbove(count + min(skew, len(t.above)))
	if count >= skew {
		units += len(t.rule.Counted) - t.groupsAbove(count-skew)
	}
	if skew == 0 {
		units-- // the group itself
	}
	to.Penalize(t.rule.SkewPenalty * float64(int(sign)*units))
	if sign > 0 {
		if count == len(t.above) {
			t.above = append(t.above, 0)
		}
		t.above[count]++
		t.counts[group]++
	}
}

func (t *skewTracker) groupsAbove(count int) int {
	if count >= len(t.above) {
		return 0
	}
	return t.above[count]
}

func (t *skewTracker) Clone() Tracker {
	return &skewTracker{rule: t.rule, counts: maps.Clone(t.counts), above: slices.Clone(t.above)}
}
