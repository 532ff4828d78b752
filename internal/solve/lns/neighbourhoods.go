package lns

import (
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
)

// neighbourhoods are the kinds of step. Each leaves its changes in the state, for worker.try to keep or
// undo.
var neighbourhoods = [...]struct {
	try func(*worker)
	// needs is the features of which an instance must have one, if any.
	needs instance.Features
	// calibrates says that its losses set the scale of the temperature.
	calibrates bool
}{
	queriesStep:       {try: withReinsertion((*worker).freeQueries), calibrates: true},
	regionStep:        {try: withReinsertion((*worker).freeRegions), calibrates: true},
	nodesStep:         {try: withReinsertion((*worker).freeNodes)},
	ejectStep:         {try: withReinsertion((*worker).eject), calibrates: true},
	perturbStep:       {try: (*worker).perturb},
	swapNodesStep:     {try: (*worker).swapNodes},
	movedStep:         {try: withReinsertion((*worker).freeMoved), needs: instance.MoveLimit | instance.MoveCosts},
	emptyNodeStep:     {try: (*worker).emptyNode, needs: instance.FixedCosts},
	sharedStep:        {try: (*worker).relocateShared, needs: instance.Sharing},
	exchangeMovesStep: {try: (*worker).exchangeMoves, needs: instance.MoveLimit},
	violationStep:     {try: (*worker).reduceViolation},
}

const (
	queriesStep = iota
	regionStep
	nodesStep
	ejectStep
	perturbStep
	swapNodesStep
	movedStep
	emptyNodeStep
	sharedStep
	exchangeMovesStep
	violationStep
)

// withReinsertion makes a neighbourhood of a function that frees replicas.
func withReinsertion(free func(*worker)) func(*worker) {
	return func(w *worker) {
		w.seeds = w.seeds[:0]
		free(w)
		w.reinsert()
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

// freeQueries frees a few queries, or regions of large ones, that compete for nodes.
func (w *worker) freeQueries() {
	w.freeQuery(w.anyReplica())
	w.freeCompetitors(w.drawSize(1, 6) - 1)
}

func (w *worker) freeCompetitors(count int) {
	for i := 0; i < count && len(w.freed) < 2*wholeQuery; i++ {
		w.freeQuery(w.competitor())
	}
	if len(w.index.optional) > 0 && len(w.freed) > 0 {
		for range w.random.IntN(3) {
			w.freeRejected()
		}
	}
}

// freeRegions frees a few neighbouring replicas, and perhaps some that compete with them.
func (w *worker) freeRegions() {
	w.freeRegion(w.anyReplica(), w.drawSize(1, 12), w.chance(0.3))
	for range w.random.IntN(3) {
		w.freeRegion(w.competitor(), w.drawSize(1, 6), false)
	}
}

// freeNodes frees what one to three nodes host, or some of it.
func (w *worker) freeNodes() {
	for range 1 + w.random.IntN(3) {
		node := w.nodeNear(w.competitor())
		if node == none {
			continue
		}
		hosted := w.s.Hosted(node)
		share := float64(w.drawSize(4, wholeQuery)) / float64(len(hosted))
		if w.in.Nodes[node].FixedCost > 0 && w.random.IntN(len(hosted)+1) < wholeQuery {
			share = 1
		}
		for _, replica := range hosted {
			w.s.Work++
			if w.chance(share) {
				w.mark(replica)
			}
		}
	}
}

// eject lets a query or region take the nodes that it likes best, and frees those that it displaces.
func (w *worker) eject() {
	w.freeQuery(w.anyReplica())
	w.ejectionChain(1 + w.random.IntN(2))
}

// ejectionChain inserts the freed replicas as if every node were empty, and then frees those that they
// displace, some number of times (Glover's ejection chains). The last ones are left freed.
func (w *worker) ejectionChain(times int) {
	for ; times > 0 && len(w.freed) > 0; times-- {
		style, first := w.planner.Style, len(w.s.Changes())
		w.planner.IgnoreLoad, w.planner.PriceScale = true, max(style.PriceScale, 0.8)
		w.reinsert()
		w.planner.Style = style
		for i := first; i < len(w.s.Changes()); i++ {
			if change := w.s.Changes()[i]; change.To != none {
				w.evict(change.To, w.s.Changes()[first:])
			}
		}
	}
	if len(w.freed) > 0 {
		w.freeCompetitors(0)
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
		w.s.Work += int64(len(spared))
		if !keep {
			w.freeQuery(victim)
			w.removeFreed()
		}
	}
}
