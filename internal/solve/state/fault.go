package state

import (
	"math"
	"slices"
)

const (
	// baseExcess is added for each broken limit, however slightly it is broken.
	baseExcess = 0.25
	// unplacedExcess makes leaving a replica out worse than placing it badly.
	unplacedExcess = 1000
)

// FaultKind says what a Fault's index refers to.
type FaultKind int

// The kinds of fault.
const (
	OverloadedNode FaultKind = iota
	OverloadedLink
	BrokenQuery // late, without a route, or with replicas missing
	BrokenRule
	TooManyMoves
	faultKinds
)

// faults is the set of broken limits, with their excess.
type faults struct {
	excess []float64
	list   []int32
	place  []int32 // in list
	total  float64
}

func newFaults(limits int32) faults {
	return faults{excess: make([]float64, limits), place: make([]int32, limits)}
}

func (f *faults) set(limit int32, excess float64) {
	if excess != f.excess[limit] {
		f.change(limit, excess)
	}
}

func (f *faults) change(limit int32, excess float64) {
	old := f.excess[limit]
	f.excess[limit], f.total = excess, f.total+excess-old
	if old == 0 {
		f.place[limit], f.list = int32(len(f.list)), append(f.list, limit)
	} else if excess == 0 {
		last := f.list[len(f.list)-1]
		f.list[f.place[limit]], f.place[last] = last, f.place[limit]
		f.list = f.list[:len(f.list)-1]
	}
	if len(f.list) == 0 {
		f.total = 0
	}
}

// Faults returns the number of limits that were broken at the last Score.
func (s *State) Faults() int { return len(s.faults.list) }

// Fault returns broken limit i.
func (s *State) Fault(i int) (kind FaultKind, index int32) {
	limit := s.faults.list[i]
	for kind = TooManyMoves; limit < s.firstLimit[kind]; {
		kind--
	}
	return kind, limit - s.firstLimit[kind]
}

// Excess returns the excess of one limit. That of a node or link is always
// current; the others are as of the last Score.
func (s *State) Excess(kind FaultKind, index int32) float64 {
	return s.faults.excess[s.firstLimit[kind]+index]
}

// overflow returns the excess of a load over a limit, in units of 1/per. It is
// capped so that one absurd amount cannot swamp the running total.
func overflow(load, limit, per float64) float64 {
	if load <= limit {
		return 0
	}
	return baseExcess + min((load-limit)*per, 1e6)
}

// Conflicting returns replicas of a broken query that are missing or lack a route, or
// else those on its longest path. It takes a pass over the query.
func (s *State) Conflicting(q int32) (replicas []int32) {
	in, query := s.In, &s.In.Queries[q]
	s.Work += int64(query.Replicas.Len()) + s.timingWork[q]
	switch state := &s.queries[q]; {
	case state.missing > 0:
		for replica := range query.Replicas.All() {
			if id := in.OperatorOf[replica]; s.Node[replica] == none && missing(&in.Operators[id], s.running[id]) > 0 {
				replicas = append(replicas, replica)
			}
		}
	case state.stranded > 0:
		for i := range query.Streams.All() {
			for from, to := range in.Pairs(&in.Streams[i]) {
				if s.Node[from] != none && s.Node[to] != none && math.IsInf(in.Network.Cost(s.Node[from], s.Node[to]), 1) {
					replicas = append(replicas, from, to)
					break
				}
			}
		}
		for i := range query.StreamTerms.All() {
			for _, op := range in.StreamTerms[i].Operators() {
				replicas = slices.AppendSeq(replicas, in.Operators[op].Replicas.All())
			}
		}
	case query.HasLatencyLimit():
		s.timer.Latency(query, s.Node)
		return s.timer.Path()
	}
	return replicas
}
