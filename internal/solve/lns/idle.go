package lns

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/state"
)

// UndoIdleMoves undoes the moves of a run's best plan that gain nothing, which any search makes freely
// where there is no move_cost.
func UndoIdleMoves(run *solve.Run) {
	best, cost := run.Best()
	if best == nil || !hasMoves(run.Instance, best) {
		return
	}
	s := state.New(state.NewTables(run.Instance))
	s.LoadUnchecked(best, run.Instance.Load(best))
	if undoIdleMoves(s, cost) {
		run.Offer(s.Node)
	}
}

func hasMoves(in *instance.Instance, a instance.Assignment) bool {
	for replica, node := range a {
		if in.IsMove(int32(replica), node) {
			return true
		}
	}
	return false
}

// undoIdleMoves undoes moves where that costs nothing: all at once, by query, then one by one. It reports
// whether it undid any. Costs of some size may differ by rounding.
func undoIdleMoves(s *state.State, size float64) bool {
	in, moved := s.In, slices.Sorted(slices.Values(s.Moved()))
	s.Forget()
	tryUndo := func(replicas []int32) {
		before, _ := s.Score()
		for _, replica := range replicas {
			s.Set(replica, in.Home[replica])
		}
		if after, excess := s.Score(); excess > 0 || after > before+1e-14*(math.Abs(before)+math.Abs(size)+in.TotalValue) {
			s.Rollback(0)
		}
		s.Forget()
	}
	tryUndo(moved)
	for _, group := range byQuery(nil, in, moved) {
		tryUndo(group)
	}
	for i := range moved {
		tryUndo(moved[i : i+1])
	}
	return s.Moves < len(moved)
}
