package general

import (
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
)

// moves are the kinds of move. Each leaves its changes in the state for judgement.
var moves = [...]struct {
	try func(*worker)
	// needs is the features of which an instance must have one, if any.
	needs instance.Features
	// gauges says that its losses set the scale of the temperature.
	gauges bool
}{
	{try: ruin((*worker).queries), gauges: true},
	{try: ruin((*worker).region), gauges: true},
	{try: ruin((*worker).nodes)},
	{try: ruin((*worker).push), gauges: true},
	{try: (*worker).kick},
	{try: (*worker).exchange},
	{try: ruin((*worker).strays), needs: instance.MoveLimit | instance.MoveCosts},
	{try: (*worker).vacate, needs: instance.FixedCosts},
	{try: (*worker).pool, needs: instance.Sharing},
	reinvestMove: {try: (*worker).reinvest, needs: instance.MoveLimit},
	mendMove:     {try: (*worker).repair},
}

const reinvestMove, mendMove = 9, 10

// ruin makes a move of a function that frees replicas.
func ruin(free func(*worker)) func(*worker) {
	return func(w *worker) {
		w.seeds = w.seeds[:0]
		free(w)
		w.recreate()
	}
}

func (w *worker) anyReplica() int32 {
	if len(w.index.optional) > 0 && w.chance(0.2) {
		return w.in.Queries[w.pick(w.index.optional)].Replicas.First
	}
	return w.pick(w.index.movable)
}

// queries frees a few queries, or regions of large ones, that compete for nodes.
func (w *worker) queries() {
	w.freeQuery(w.anyReplica())
	w.addRivals(w.size(1, 6) - 1)
}

func (w *worker) addRivals(count int) {
	for i := 0; i < count && len(w.freed) < 2*wholeQuery; i++ {
		w.freeQuery(w.rival())
	}
	if len(w.index.optional) > 0 && len(w.freed) > 0 {
		for range w.random.IntN(3) {
			w.freeRejected()
		}
	}
}

// region frees a few neighbouring replicas, and perhaps some that compete with them.
func (w *worker) region() {
	w.freeRegion(w.anyReplica(), w.size(1, 12), w.chance(0.3))
	for range w.random.IntN(3) {
		w.freeRegion(w.rival(), w.size(1, 6), false)
	}
}

// nodes frees what one to three nodes host, or some of it.
func (w *worker) nodes() {
	for range 1 + w.random.IntN(3) {
		node := w.nodeNear(w.rival())
		if node == none {
			continue
		}
		hosted := w.s.Hosted(node)
		share := float64(w.size(4, wholeQuery)) / float64(len(hosted))
		if w.in.Nodes[node].FixedCost > 0 && w.random.IntN(len(hosted)+1) < wholeQuery {
			share = 1
		}
		for _, replica := range hosted {
			if w.s.Work++; w.chance(share) {
				w.mark(replica)
			}
		}
	}
}

// push lets a query or region take the nodes that it likes best, and frees those
// that it crowds out.
func (w *worker) push() {
	w.freeQuery(w.anyReplica())
	w.shove(1 + w.random.IntN(2))
}

// shove puts the freed replicas back regardless of who is there, and frees those that
// they crowd out, some number of times.
func (w *worker) shove(times int) {
	for ; times > 0 && len(w.freed) > 0; times-- {
		style, first := w.planner.Style, len(w.s.Changes())
		w.planner.Push, w.planner.PriceScale = true, max(style.PriceScale, 0.8)
		w.recreate()
		w.planner.Style = style
		for i := first; i < len(w.s.Changes()); i++ {
			if change := w.s.Changes()[i]; change.To != none {
				w.evict(change.To, w.s.Changes()[first:])
			}
		}
	}
	if len(w.freed) > 0 {
		w.addRivals(0)
	}
}

// evict takes replicas off a node until it is not overloaded, sparing if it can
// those that some changes put there.
func (w *worker) evict(node int32, spared []state.Change) {
	for tries := 12; tries > 0 && w.s.Excess(state.OverloadedNode, node) > 0; tries-- {
		victim := w.pick(w.s.Hosted(node))
		keep := len(w.in.Operator(victim).Domain.Nodes) == 1
		for _, change := range spared {
			keep = keep || change.Replica == victim
		}
		if w.s.Work += int64(len(spared)); !keep {
			w.freeQuery(victim)
			w.takeOut()
		}
	}
}

// repair works on a broken limit. Where there is a direct move for it, that gets as
// much work as ruin and recreate, whose steps can be far dearer or cheaper.
func (w *worker) repair() {
	const overhead = 300 // of judging a move
	kind, i := w.s.Fault(w.random.IntN(w.s.Faults()))
	var ahead *int64
	if kind == state.OverloadedNode {
		ahead = &w.tradesAhead
	} else if kind == state.BrokenRule && !w.in.Rules[i].Over() {
		ahead = &w.rulesAhead
	}
	start, direct := w.s.Work-overhead, ahead != nil && *ahead < 0
	w.seeds = w.seeds[:0]
	switch {
	case !direct:
		w.mend(kind, i)
	case kind == state.OverloadedNode:
		w.trade(i, true)
	case w.in.Rules[i].Kind == instance.Together:
		w.regroup(&w.in.Rules[i])
	default:
		w.separate(i)
	}
	w.recreate()
	if direct {
		*ahead += w.s.Work - start
	} else if ahead != nil {
		*ahead -= w.s.Work - start
	}
}

// mend frees what bears on a broken limit.
func (w *worker) mend(kind state.FaultKind, i int32) {
	switch kind {
	case state.OverloadedNode:
		for range w.size(1, 4) {
			if replica := w.pick(w.s.Hosted(i)); w.chance(0.5) {
				w.freeQuery(replica)
			} else {
				w.mark(replica)
			}
		}
	case state.OverloadedLink:
		w.freeCrossing(i)
	case state.BrokenQuery:
		w.freeBroken(&w.in.Queries[i])
	case state.BrokenRule:
		for range w.size(1, 6) {
			w.freeRegion(w.offender(i), w.size(1, 4), w.chance(0.7))
		}
	default:
		w.strays()
	}
	if w.chance(0.3) {
		w.shove(1 + w.random.IntN(2))
		return
	}
	w.addRivals(w.size(1, 4) - 1)
}

// freeCrossing frees a query that seems to send over a link.
func (w *worker) freeCrossing(link int32) {
	network := w.in.Network
	for range 1000 {
		w.s.Work += 15
		s := &w.in.Streams[w.random.IntN(len(w.in.Streams))]
		senders := w.in.Operators[s.From].Replicas
		sender := senders.First + w.random.Int32N(senders.End-senders.First)
		peers := w.in.Peers(s, sender)
		from, to := w.s.Node[sender], w.s.Node[peers.First+w.random.Int32N(peers.End-peers.First)]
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
}

// freeBroken frees a query that is late, cut in two or incomplete: a part of it that
// is at fault, if it is large.
func (w *worker) freeBroken(query *instance.Query) {
	seed := query.Replicas.First + w.random.Int32N(query.Replicas.End-query.Replicas.First)
	if query.Replicas.Len() > wholeQuery {
		if culprit := w.pick(w.s.Culprits(w.in.Operator(seed).Query)); culprit != none {
			seed = culprit
		}
	}
	w.freeQuery(seed)
}
