package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/explain"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// beforeView compares the plan with the placement before it.
type beforeView struct {
	// Plan has the old placement's totals; nil if they are not known.
	Plan    *model.Plan `json:"plan"`
	Changes []change    `json:"changes"`
	// MovesOnly says that the old placement is known only from the plan's own moves.
	MovesOnly bool     `json:"movesOnly"`
	Notes     []string `json:"notes"`
}

// change is some replicas of one operator that leave a node, come to one, or both. Name is
// the operator's, or the replica's if there is only one.
type change struct {
	Kind     changeKind `json:"kind"`
	Name     string     `json:"name"`
	From     string     `json:"from"`
	To       string     `json:"to"`
	Replicas int        `json:"replicas"`
}

type changeKind string

// The kinds of change, as the page words them.
const (
	stops    changeKind = "stops"
	starts   changeKind = "starts"
	mustMove changeKind = "must move"
	moves    changeKind = "moves"
)

// changeSet counts changes by kind, operator and nodes.
type changeSet map[change]change

func (s changeSet) add(kind changeKind, replica, from, to string) {
	operator, _, _ := strings.Cut(replica, "#")
	key := change{Kind: kind, Name: operator, From: from, To: to}
	counted := key
	if counted.Replicas = s[key].Replicas + 1; counted.Replicas == 1 {
		counted.Name = replica
	}
	s[key] = counted
}

// sorted lists first what is most disruptive.
func (s changeSet) sorted() []change {
	order := []changeKind{stops, starts, mustMove, moves}
	return slices.SortedFunc(maps.Values(s), func(a, b change) int {
		return cmp.Or(slices.Index(order, a.Kind)-slices.Index(order, b.Kind), b.Replicas-a.Replicas,
			strings.Compare(a.Name, b.Name), strings.Compare(a.From, b.From), strings.Compare(a.To, b.To))
	})
}

// nodeIn returns a replica's node in a plan, or "". The first replica is the same one whether
// or not its operator's parallelism gives it a "#0".
func nodeIn(plan *model.Plan, replica string) string {
	if node, placed := plan.Placement[replica]; placed {
		return node
	}
	if operator, first := strings.CutSuffix(replica, "#0"); first {
		return plan.Placement[operator]
	}
	return plan.Placement[replica+"#0"]
}

func changesFrom(old, checked *model.Plan) []change {
	changes := changeSet{}
	for replica, node := range old.Placement {
		if nodeIn(checked, replica) == "" {
			changes.add(stops, replica, node, "")
		}
	}
	for replica, node := range checked.Placement {
		if nodeIn(old, replica) == "" {
			changes.add(starts, replica, "", node)
		}
	}
	for kind, list := range map[changeKind][]model.Move{mustMove: checked.ForcedMoves, moves: checked.Moves} {
		for _, move := range list {
			changes.add(kind, move.Operator, move.From, move.To)
		}
	}
	return changes.sorted()
}

// addBefore costs the old placement in today's problem, so that the two compare like with
// like. Where it no longer suits the problem, the old plan's own figures stand in.
func (v *view) addBefore(p Page, x *explain.Examination) {
	if x.From == nil {
		return
	}
	before := &beforeView{Changes: changesFrom(x.From, x.Checked), MovesOnly: p.Options.From == nil}
	v.Before = before
	note := func(format string, args ...any) { before.Notes = append(before.Notes, fmt.Sprintf(format, args...)) }
	if before.MovesOnly {
		note("These are the moves that the plan records. Give the old plan as --from to see what stops and starts too.")
		if len(p.Problem.Survive) > 0 {
			return // the old nodes on standby, and so the old cost, are not known
		}
	}
	options, old := p.Options, *x.From
	options.From, options.MaxMoves, old.Moves, old.ForcedMoves = nil, nil, nil, nil
	today, err := explain.Examine(p.Problem, &old, options) // fails if it names what is gone
	if err == nil {
		for i := range v.Nodes {
			v.Nodes[i].Was = ofNode(today.In, today.Evaluation.Load, i)
		}
	}
	unplaced := func(v model.Violation) bool { return v.Kind == model.ViolatesUnplaced }
	recorded := old.Status.Usable()
	switch {
	case recorded && (err != nil || slices.ContainsFunc(today.Checked.Violations, unplaced)):
		before.Plan = totals(&old)
		note("The old placement does not suit today's problem, so its figures are those that it had when it was made.")
	case err == nil:
		before.Plan = totals(today.Checked)
		if was := old.Cost - old.Breakdown.Moves; recorded && amount.Number(was) != amount.Number(today.Checked.Cost) {
			note("Both placements are costed in today's problem. The old one cost %s when it was made.", amount.Number(was))
		}
		if broken := today.Checked.Violations; len(broken) > 0 {
			note("The old placement breaks %d of today's limits: %s.", len(broken), instance.Describe(broken[0]))
		}
	}
}
