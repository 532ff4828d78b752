package state

import (
	"math"

	"github.com/berth-placement/berth/internal/instance"
)

// accountTerms adds (sign 1) or removes (sign -1) a replica's part in its operator's terms.
func (s *State) accountTerms(replica, op, node, sign int32) {
	for _, term := range s.TermsOf(op) {
		s.Work += 30
		s.effects.query = s.In.Operators[op].Query
		s.trackers[term].Account(s.Node, replica, node, sign, &s.effects)
	}
}

// termEffects applies to a state what the terms of one query report.
type termEffects struct {
	state *State
	query int32
}

func (e *termEffects) Penalize(cost float64) { e.state.cost += cost }

func (e *termEffects) Carry(flow instance.Flow, connections int64) {
	e.state.carry(e.query, flow, connections)
}

// AddTermCosts adds what the terms make of a replica that is not running, given the
// replicas that are.
func (s *State) AddTermCosts(q *InsertionCost, replica int32) {
	op := s.In.OperatorOf[replica]
	terms := s.TermsOf(op)
	for k := 0; k < len(q.Nodes) && len(terms) > 0; k++ {
		node := q.Nodes[k]
		if !s.In.Operators[op].Domain.Has(node) {
			continue
		}
		for _, term := range terms {
			s.Work += 60
			s.trial = trialEffects{state: s}
			s.trackers[term].Account(s.Node, replica, node, 1, &s.trial)
			q.Cost[k] += s.trial.cost
			q.Excess[k] += max(0, s.trial.excess)
			s.trackers[term].Account(s.Node, replica, node, -1, &s.trial)
		}
	}
}

// trialEffects sums what a term reports, and leaves the state as it is.
type trialEffects struct {
	state        *State
	cost, excess float64
}

func (e *trialEffects) Penalize(cost float64) { e.cost += cost }

func (e *trialEffects) Carry(flow instance.Flow, connections int64) {
	e.state.Work += 3
	unit := e.state.In.Network.Cost(flow.From, flow.To)
	if math.IsInf(unit, 1) {
		e.excess += float64(connections)
		return
	}
	e.cost += unit * flow.Rate
	e.excess += e.state.Congestion(flow.From, flow.To, flow.Rate)
}
