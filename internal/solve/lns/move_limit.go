package lns

import (
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
)

// freeMoved frees replicas that have moved, so that others may move in their place.
func (w *worker) freeMoved() {
	for range 1 + w.random.IntN(3) {
		if replica := w.pick(w.s.Moved()); replica != none {
			w.freeRegion(replica, w.drawSize(1, 8), false)
		}
	}
	w.freeRegion(w.competitor(), w.drawSize(1, 8), false)
}

// exchangeMoves makes moves that the limit does not allow and, if that gains, undoes those that were worth
// least.
func (w *worker) exchangeMoves() {
	before, _ := w.s.Score()
	w.seeds = w.seeds[:0]
	w.planner.IgnoreMoveLimit, w.planner.Noise, w.planner.MovePrice = true, 0, w.undoCost*w.random.Float64()
	w.freeQuery(w.anyReplica())
	w.reinsert()
	for w.s.Moves > w.in.MaxMoves {
		cost, _ := w.s.Score()
		if cost+w.undoCost/2*float64(w.s.Moves-w.in.MaxMoves) >= before || !w.undoCheapestMove() {
			w.undoCost *= 0.999 // so that an estimate that is too high does not last
			return
		}
	}
}

// undoCheapestMove undoes the cheapest of a sample of moves, alone or with the others of its query, and
// reports whether it found any that could be undone.
func (w *worker) undoCheapestMove() bool {
	before, moves, keep := w.scoreWithoutMoveLimit(), w.s.Moves, len(w.s.Changes())
	best, least := instance.Span{}, inf
	for range min(2*moves, 16) {
		replica := w.pick(w.s.Moved())
		replicas := w.in.Queries[w.in.Operator(replica).Query].Replicas
		if replicas.Len() > wholeQuery || w.chance(0.5) {
			replicas = instance.Span{First: replica, End: replica + 1}
		}
		w.undoMoves(replicas)
		after := w.scoreWithoutMoveLimit()
		if loss := (after.cost - before.cost) / float64(moves-w.s.Moves); loss < least && after.excess <= before.excess+sameExcess {
			best, least = replicas, loss
		}
		w.s.Rollback(keep)
	}
	if least == inf {
		return false
	}
	w.undoCost += (max(least, 0) - w.undoCost) / 16
	w.undoMoves(best)
	return true
}

func (w *worker) undoMoves(replicas instance.Span) {
	for replica := range replicas.All() {
		if w.in.IsMove(replica, w.s.Node[replica]) {
			w.s.Set(replica, w.in.Home[replica])
		}
	}
}

// scoreWithoutMoveLimit returns the score without the limit on moves.
func (w *worker) scoreWithoutMoveLimit() score {
	now := scoreOf(w.s)
	now.excess -= w.s.Excess(state.TooManyMoves, 0)
	return now
}
