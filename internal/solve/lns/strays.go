package lns

import (
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
)

// strays frees replicas that have left their home, so that others may.
func (w *worker) strays() {
	for range 1 + w.random.IntN(3) {
		if replica := w.pick(w.s.Strays()); replica != none {
			w.freeRegion(replica, w.size(1, 8), false)
		}
	}
	w.freeRegion(w.rival(), w.size(1, 8), false)
}

// reinvest spends moves that the limit does not allow and, if that gains, takes back
// those that were worth least.
func (w *worker) reinvest() {
	before, _ := w.s.Score()
	w.seeds = w.seeds[:0]
	w.planner.Overdraw, w.planner.Noise, w.planner.MovePrice = true, 0, w.moveWorth*w.random.Float64()
	w.freeQuery(w.anyReplica())
	w.recreate()
	for w.s.Moves > w.in.MaxMoves {
		cost, _ := w.s.Score()
		if cost+w.moveWorth/2*float64(w.s.Moves-w.in.MaxMoves) >= before || !w.recall() {
			w.moveWorth *= 0.999 // so that an estimate that is too high does not last
			return
		}
	}
}

// recall sends home the best of some strays, alone or with its query, and reports
// whether it found any that could go.
func (w *worker) recall() bool {
	before, moves, keep := w.scoreBarMoves(), w.s.Moves, len(w.s.Changes())
	best, least := instance.Span{}, inf
	for range min(2*moves, 16) {
		replica := w.pick(w.s.Strays())
		replicas := w.in.Queries[w.in.Operator(replica).Query].Replicas
		if replicas.Len() > wholeQuery || w.chance(0.5) {
			replicas = instance.Span{First: replica, End: replica + 1}
		}
		w.sendHome(replicas)
		after := w.scoreBarMoves()
		if loss := (after.cost - before.cost) / float64(moves-w.s.Moves); loss < least && after.excess <= before.excess+sameExcess {
			best, least = replicas, loss
		}
		w.s.Rollback(keep)
	}
	if least == inf {
		return false
	}
	w.moveWorth += (max(least, 0) - w.moveWorth) / 16
	w.sendHome(best)
	return true
}

func (w *worker) sendHome(replicas instance.Span) {
	for replica := range replicas.All() {
		if w.in.IsMove(replica, w.s.Node[replica]) {
			w.s.Set(replica, w.in.Home[replica])
		}
	}
}

// scoreBarMoves returns the score without the limit on moves.
func (w *worker) scoreBarMoves() score {
	now := scoreOf(w.s)
	now.excess -= w.s.Excess(state.TooManyMoves, 0)
	return now
}
