package lns

import (
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
)

// reduceViolation works on one broken limit. An overloaded node or a broken group rule also has a direct
// step, which gets as much work as removal and reinsertion, whose steps can be far dearer or cheaper.
func (w *worker) reduceViolation() {
	const overhead = 300 // of judging a step
	kind, i := w.s.Fault(w.random.IntN(w.s.Faults()))
	var ahead *int64
	if kind == state.OverloadedNode {
		ahead = &w.nodeWorkAhead
	} else if kind == state.BrokenRule && !w.in.Rules[i].Over() {
		ahead = &w.ruleWorkAhead
	}
	start, direct := w.s.Work-overhead, ahead != nil && *ahead < 0
	w.seeds = w.seeds[:0]
	switch {
	case !direct:
		w.freeAround(kind, i)
	case kind == state.OverloadedNode:
		w.shiftOrSwap(i, true)
	case w.in.Rules[i].Kind == instance.Together:
		w.regroup(&w.in.Rules[i])
	default:
		w.separate(i)
	}
	w.reinsert()
	if direct {
		*ahead += w.s.Work - start
	} else if ahead != nil {
		*ahead -= w.s.Work - start
	}
}

// freeAround frees what bears on a broken limit.
func (w *worker) freeAround(kind state.FaultKind, i int32) {
	switch kind {
	case state.OverloadedNode:
		for range w.drawSize(1, 4) {
			if replica := w.pick(w.s.Hosted(i)); w.chance(0.5) {
				w.freeQuery(replica)
			} else {
				w.mark(replica)
			}
		}
	case state.OverloadedLink:
		w.freeCrossing(i)
	case state.BrokenQuery:
		w.freeViolatingQuery(&w.in.Queries[i])
	case state.BrokenRule:
		for range w.drawSize(1, 6) {
			w.freeRegion(w.violator(i), w.drawSize(1, 4), w.chance(0.7))
		}
	default:
		w.freeMoved()
	}
	if w.chance(0.3) {
		w.ejectionChain(1 + w.random.IntN(2))
		return
	}
	w.freeCompetitors(w.drawSize(1, 4) - 1)
}

// freeCrossing frees a query that seems to send over a link.
func (w *worker) freeCrossing(link int32) {
	const tries = 1000
	network := w.in.Network
	for i := 0; i < tries && len(w.neighbours.Streams) > 0; i++ {
		w.s.Work += 15
		s := &w.neighbours.Streams[w.random.IntN(len(w.neighbours.Streams))]
		sender := w.anyOf(w.in.Operators[s.From].Replicas)
		from, to := w.s.Node[sender], w.s.Node[w.anyOf(w.neighbours.Peers(s, sender))]
		if from == none || to == none {
			continue
		}
		for crossed := range network.Route(from, to) {
			if crossed == link {
				w.freeQuery(sender)
				return
			}
		}
	}
	if len(w.in.Terms) > 0 { // a term's traffic need not follow any pair of peers
		term := w.in.Terms[w.random.IntN(len(w.in.Terms))]
		w.freeQuery(w.anyOf(w.in.Operators[w.pick(term.Operators())].Replicas))
	}
}

// freeViolatingQuery frees a query that is late, cut in two or incomplete: a part of it that
// is at fault, if it is large.
func (w *worker) freeViolatingQuery(query *instance.Query) {
	seed := w.anyOf(query.Replicas)
	if query.Replicas.Len() > wholeQuery {
		if culprit := w.pick(w.s.Conflicting(w.in.Operator(seed).Query)); culprit != none {
			seed = culprit
		}
	}
	w.freeQuery(seed)
}
