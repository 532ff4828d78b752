package search

import (
	"math"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/state"
)

// stayHome undoes the moves of the best plan that gain nothing, which a search makes
// freely where there is no move_cost: all at once, by query, then one by one.
func stayHome(run *solve.Run) {
	in := run.Instance
	best, _ := run.Best()
	if best == nil {
		return
	}
	s := state.New(state.NewTables(in))
	s.Load(best)
	tryHome := func(replicas instance.Span) {
		before, _ := s.Score()
		for replica := range replicas.All() {
			if in.IsMove(replica, s.Node[replica]) {
				s.Set(replica, in.Home[replica])
			}
		}
		if after, excess := s.Score(); excess > 0 || after > before+1e-14*(math.Abs(before)+in.TotalValue) {
			s.Rollback(0)
		}
		s.Forget()
	}
	tryHome(instance.Span{End: int32(in.Replicas())})
	for i := range in.Queries {
		tryHome(in.Queries[i].Replicas)
	}
	for replica := range int32(in.Replicas()) {
		tryHome(instance.Span{First: replica, End: replica + 1})
	}
	run.Offer(s.Node)
}
