// Package state keeps the cost of an assignment, and how far it is from feasible,
// up to date as replicas move. It covers the whole model, so that local search
// needs no special case for any feature. Its slow twin is Instance.Evaluate.
package state

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

const none = instance.None

// State is an assignment with running totals. It is not safe for concurrent use.
type State struct {
	*Tables
	// Node is the assignment. Only Set may change it.
	Node instance.Assignment
	// Moves counts the running replicas that are away from their home.
	Moves int
	// Work counts elementary steps, of a few ns each, for budgets that must not
	// depend on a clock.
	Work int64

	cost   float64
	faults faults

	load, siteLoad []float64
	linkLoad       []float64
	hosted         [][]int32 // replicas by node
	slot           []int32   // each running replica's place in hosted
	moved          []int32   // the replicas that Moves counts
	movedSlot      []int32   // each one's place in moved
	running        []int32   // replicas by operator
	queries        []queryState
	wideCounts     []*replicaCounts // by operator; nil unless it is wide
	rules          []ruleState
	groupCount     map[ruleGroup]int32
	trackers       []instance.Tracker // by term
	// effects and trial are kept here so that a move allocates nothing.
	effects termEffects
	trial   trialEffects

	// Queries and rules are re-scored only when a score is asked for.
	staleQueries, staleRules []int32
	timer                    *instance.Timer

	journal []Change
}

type queryState struct {
	running int32
	// missing counts the replicas that must be placed if the query is to run.
	missing int32
	// stranded counts the pairs of replicas whose stream has no route.
	stranded int64
	stale    bool
}

// Change is one call of Set.
type Change struct{ Replica, From, To int32 }

// New returns a state in which nothing runs.
func New(t *Tables) *State {
	in := t.In
	s := &State{
		Tables: t, Node: in.Empty(), cost: in.TotalValue, faults: newFaults(t.limits),
		load: make([]float64, len(in.Capacity)), siteLoad: make([]float64, len(t.siteCapacity)),
		hosted: make([][]int32, len(in.Nodes)), slot: make([]int32, in.Replicas()),
		running: make([]int32, len(in.Operators)), queries: make([]queryState, len(in.Queries)),
		wideCounts: make([]*replicaCounts, len(in.Operators)), groupCount: map[ruleGroup]int32{},
	}
	if t.Features.Has(instance.Bandwidths) {
		s.linkLoad = make([]float64, len(in.Network.Links))
	}
	if t.Features.Has(instance.LatencyLimits) {
		s.timer = in.NewTimer()
	}
	for id := range in.Operators {
		op := &in.Operators[id]
		s.queries[op.Query].missing += missing(op, 0)
		if op.Replicas.Len() >= wide {
			s.wideCounts[id] = &replicaCounts{nodes: map[int32]int32{}}
		}
	}
	s.effects.state = s
	for _, term := range in.Terms {
		s.trackers = append(s.trackers, term.NewTracker())
	}
	s.Invalidate()
	s.addRules()
	return s
}

// Set moves a replica to a node that it may use, or with instance.None stops it.
func (s *State) Set(replica, node int32) {
	if from := s.Node[replica]; from != node {
		s.journal = append(s.journal, Change{replica, from, node})
		s.move(replica, node)
	}
}

// Changes returns the calls of Set since Forget, until the next one.
func (s *State) Changes() []Change { return s.journal }

// Forget makes the changes so far final.
func (s *State) Forget() { s.journal = s.journal[:0] }

// Rollback undoes all but the first keep of the Changes.
func (s *State) Rollback(keep int) {
	for _, change := range slices.Backward(s.journal[keep:]) {
		s.move(change.Replica, change.From)
	}
	s.journal = s.journal[:keep]
}

// Score returns the cost, and an excess that is 0 exactly if every limit holds.
// A broken limit adds about 1 for each replica that would have to move.
func (s *State) Score() (cost, excess float64) {
	for _, rule := range s.staleRules {
		s.scoreRule(rule)
	}
	for _, q := range s.staleQueries {
		s.scoreQuery(q)
	}
	s.staleRules, s.staleQueries = s.staleRules[:0], s.staleQueries[:0]
	if s.Features.Has(instance.MoveLimit) {
		s.faults.set(s.firstLimit[TooManyMoves], float64(max(0, s.Moves-s.In.MaxMoves)))
	}
	return s.cost, s.faults.total
}

// Running returns how many of an operator's replicas run.
func (s *State) Running(op int32) int { return int(s.running[op]) }

// Runs reports whether any replica of a query runs.
func (s *State) Runs(q int32) bool { return s.queries[q].running > 0 }

// Rejectable reports whether a query is not running, and need not.
func (s *State) Rejectable(q int32) bool { return s.In.Queries[q].Optional && !s.Runs(q) }

// Hosted returns the replicas on a node, in no order, until the next change.
func (s *State) Hosted(node int32) []int32 { return s.hosted[node] }

// Moved returns the running replicas that are away from their home, in no order,
// until the next change.
func (s *State) Moved() []int32 { return s.moved }

func (s *State) move(replica, node int32) {
	if from := s.Node[replica]; from != none {
		s.Node[replica] = none
		s.account(replica, from, -1)
	}
	if node != none {
		s.account(replica, node, 1)
		s.Node[replica] = node
	}
}

// account adds (sign 1) or removes (sign -1) all that a replica on a node
// contributes. The replica itself counts as not running meanwhile.
func (s *State) account(replica, node, sign int32) {
	in := s.In
	id := in.OperatorOf[replica]
	op := &in.Operators[id]
	s.Work += 20
	s.cost += float64(sign) * in.OwnCost(replica, node)
	s.accountLoad(replica, op, node, sign)
	s.accountTraffic(replica, id, node, sign)
	s.count(replica, id, node, sign)
}

// count is the part of account that needs no load or traffic.
func (s *State) count(replica, id, node, sign int32) {
	in, op := s.In, &s.In.Operators[id]
	if in.IsMove(replica, node) {
		s.accountMove(replica, sign)
	}
	if c := s.wideCounts[id]; c != nil {
		s.Work += 10 + int64(len(c.cliques))
		c.add(in.Network, node, sign)
	}
	for _, rule := range s.RulesOf(id) {
		s.accountRule(rule, node, sign)
	}
	s.accountTerms(replica, id, node, sign)

	query, before := &s.queries[op.Query], s.running[id]
	s.running[id] += sign
	query.missing += missing(op, before+sign) - missing(op, before)
	if before == 0 || before+sign == 0 {
		s.cost -= float64(sign) * op.Value
	}
	if query.running += sign; query.running == max(sign, 0) {
		s.cost -= float64(sign) * in.Queries[op.Query].Value
		for rule := range in.Queries[op.Query].Rules.All() {
			s.touchRule(rule)
		}
	}
	s.touchQuery(op.Query)
}

func (s *State) accountMove(replica, sign int32) {
	if s.movedSlot == nil {
		s.movedSlot = make([]int32, len(s.Node))
	}
	if s.Moves += int(sign); sign > 0 {
		s.movedSlot[replica], s.moved = int32(len(s.moved)), append(s.moved, replica)
		return
	}
	last := s.moved[s.Moves]
	s.moved[s.movedSlot[replica]], s.movedSlot[last] = last, s.movedSlot[replica]
	s.moved = s.moved[:s.Moves]
}

func missing(op *instance.Operator, running int32) int32 {
	if op.Optional && running == 0 {
		return 0
	}
	return int32(op.Replicas.Len()) - running
}

func (s *State) touchQuery(q int32) {
	if !s.queries[q].stale {
		s.queries[q].stale, s.staleQueries = true, append(s.staleQueries, q)
	}
}

func (s *State) scoreQuery(q int32) {
	query, state := &s.In.Queries[q], &s.queries[q]
	state.stale = false
	excess := 0.0
	switch {
	case state.running == 0 && query.Optional:
	case state.running == 0 || state.missing > 0:
		excess = unplacedExcess * float64(max(1, state.missing))
	case state.stranded > 0:
		excess = 2 + float64(state.stranded)
	case query.HasLatencyLimit():
		s.Work += s.timingWork[q]
		excess = Lateness(s.timer.Latency(query, s.Node), query.MaxLatency)
	}
	s.faults.set(s.firstLimit[BrokenQuery]+q, excess)
}

// Lateness returns the excess of a latency over a limit.
func Lateness(latency, limit float64) float64 {
	if instance.Within(latency, limit) {
		return 0
	}
	return baseExcess + 2*(1-limit/latency)
}
