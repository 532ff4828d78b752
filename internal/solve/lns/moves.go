package lns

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
	queriesMove:  {try: ruin((*worker).queries), gauges: true},
	regionMove:   {try: ruin((*worker).region), gauges: true},
	nodesMove:    {try: ruin((*worker).nodes)},
	pushMove:     {try: ruin((*worker).push), gauges: true},
	kickMove:     {try: (*worker).kick},
	exchangeMove: {try: (*worker).exchange},
	straysMove:   {try: ruin((*worker).strays), needs: instance.MoveLimit | instance.MoveCosts},
	vacateMove:   {try: (*worker).vacate, needs: instance.FixedCosts},
	poolMove:     {try: (*worker).pool, needs: instance.Sharing},
	reinvestMove: {try: (*worker).reinvest, needs: instance.MoveLimit},
	mendMove:     {try: (*worker).mend},
}

const (
	queriesMove = iota
	regionMove
	nodesMove
	pushMove
	kickMove
	exchangeMove
	straysMove
	vacateMove
	poolMove
	reinvestMove
	mendMove
)

// ruin makes a move of a function that frees replicas.
func ruin(free func(*worker)) func(*worker) {
	return func(w *worker) {
		w.seeds = w.seeds[:0]
		free(w)
		w.recreate()
	}
}

func (w *worker) anyReplica() int32 {
	if len(w.focus) == 0 && len(w.index.optional) > 0 && w.chance(0.2) {
		return w.in.Queries[w.pick(w.index.optional)].Replicas.First
	}
	return w.anyMovable()
}

func (w *worker) anyMovable() int32 {
	if len(w.focus) > 0 {
		return w.pick(w.focus)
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
