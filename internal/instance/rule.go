package instance

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/model"
)

// RuleKind says how a rule is evaluated.
type RuleKind uint8

// The kinds of rule. The first three compare the groups of running replicas;
// the others are over operators with one replica.
const (
	Apart RuleKind = iota
	Together
	Spread
	Must    // a condition
	Utility // an expression for a utility or a cost
	Table
)

// Rule relates the nodes of several operators.
type Rule struct {
	Kind RuleKind
	// Query is None for a rule across queries.
	Query     int32
	Operators []int32
	// Penalty is paid once if an Apart, Together, Spread or Must is broken; +Inf
	// if the rule is hard.
	Penalty float64

	// Group numbers, from 0 up to Groups, each node's value of the rule's label;
	// None where a node, which the operators then may not use, lacks the label.
	Group  []int32
	Groups int
	// Counted lists in order the groups over which a Spread's counts may differ
	// by MaxSkew: those of the nodes that its operators may use.
	Counted []int32
	MaxSkew int
	// SkewPenalty, if it is not 0, is the unit of the rule's SkewTerm.
	SkewPenalty float64

	// Rows and Otherwise are a Table's costs.
	Rows      []Row
	Otherwise float64

	index      int32
	spec       *model.Rule
	rowIndex   map[string]float64
	expression *expression
}

// Row is the cost, a utility with the sign turned, of one combination of nodes.
type Row struct {
	At   []int32 // None matches a dropped operator
	Cost float64
}

// Hard reports whether breaking the rule makes a plan infeasible.
func (r *Rule) Hard() bool { return r.Kind <= Must && math.IsInf(r.Penalty, 1) }

// Over reports whether the rule is a Must, a Utility or a Table.
func (r *Rule) Over() bool { return r.Kind >= Must }

// String describes the rule in the user's words, as in "apart [a, b] by zone".
func (r *Rule) String() string {
	kind, members := ruleMembers(r.spec)
	const shown = 8
	if len(members) > shown {
		members = append(members[:shown:shown], fmt.Sprintf("%d more", len(members)-shown))
	}
	text := [...]string{"apart", "together", "spread", "over"}[min(kind, Must)] + " [" + strings.Join(members, ", ") + "]"
	switch {
	case r.spec.By != "":
		text += " by " + r.spec.By
	case r.spec.Must != "":
		text += " must " + string(r.spec.Must)
	}
	return text
}

// RuleName describes a rule, after the name of its query if it has one.
func (in *Instance) RuleName(r *Rule) string {
	if r.Query == None {
		return r.String()
	}
	return in.Queries[r.Query].Name + ": " + r.String()
}

// RuleCost returns what a rule adds to the cost of an assignment: +Inf if it is
// hard and broken. It reads only the rule's own replicas, and so assumes that
// the query runs; a rejected query's rules cost nothing.
func (in *Instance) RuleCost(r *Rule, a Assignment) float64 {
	if r.Over() {
		var buffer [8]int32
		nodes := buffer[:0]
		for _, op := range r.Operators {
			nodes = append(nodes, a[in.Operators[op].Replicas.First])
		}
		return in.OverCost(r, nodes)
	}
	if actual, limit := in.Measure(r, a); actual > limit {
		return r.Penalty
	}
	return 0
}

// OverCost returns the cost of a Must, Utility or Table in a running query, given
// a node or None for each of its operators; +Inf if that is forbidden.
func (in *Instance) OverCost(r *Rule, nodes []int32) float64 {
	var buffer [32]byte
	dropped := slices.Contains(nodes, None)
	if r.Kind == Table {
		if cost, ok := r.rowIndex[string(appendKey(buffer[:0], nodes))]; ok {
			return cost
		}
	}
	switch {
	case dropped:
		return 0
	case r.Kind == Table:
		return r.Otherwise
	case in.fault.Load() != nil:
		return math.Inf(1) // no result will be reported, and failing can be slow
	}
	value, err := r.expression.value(nodes)
	switch {
	case err != nil:
		in.recordFault(r, nodes, err)
		return math.Inf(1)
	case r.Kind == Must && value == 0:
		return r.Penalty
	case r.Kind == Must:
		return 0
	case r.spec.Cost != "":
		return value
	}
	return -value
}

func (in *Instance) recordFault(r *Rule, nodes []int32, err error) {
	if in.fault.Load() != nil {
		return
	}
	places := make([]string, len(nodes))
	for i, node := range nodes {
		places[i] = fmt.Sprintf("%q on %q", in.Operators[r.Operators[i]].Name, in.Nodes[node].Name)
	}
	in.fault.CompareAndSwap(nil, Errorf(in.Problem, in.RulePointer(r.index), "the expression fails with %s: %v", strings.Join(places, " and "), err))
}

// Measure returns, with its limit, the most replicas in one group for Apart,
// the groups in use for Together, and the difference in counts for Spread.
func (in *Instance) Measure(r *Rule, a Assignment) (actual, limit int) {
	var buffer [32]int32
	groups := buffer[:0]
	for _, op := range r.Operators {
		for replica := range in.Operators[op].Replicas.All() {
			if node := a[replica]; node != None && r.Group[node] != None {
				groups = append(groups, r.Group[node])
			}
		}
	}
	return r.MeasureGroups(groups)
}

// MeasureGroups is Measure, given the group of each running replica. It sorts groups.
func (r *Rule) MeasureGroups(groups []int32) (actual, limit int) {
	slices.Sort(groups)
	used, least, most := 0, len(groups), 0
	for first, i := 0, 1; i <= len(groups); i++ {
		if i == len(groups) || groups[i] != groups[first] {
			used, least, most, first = used+1, min(least, i-first), max(most, i-first), i
		}
	}
	switch {
	case r.Kind == Apart:
		return most, 1
	case r.Kind == Together:
		return used, 1
	case used < len(r.Counted):
		return most, r.MaxSkew
	}
	return most - least, r.MaxSkew
}

func appendKey(key []byte, nodes []int32) []byte {
	for _, node := range nodes {
		key = binary.LittleEndian.AppendUint32(key, uint32(node))
	}
	return key
}
