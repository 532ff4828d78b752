// Package anneal is simulated annealing (Kirkpatrick, Gelatt and Vecchi, "Optimization by simulated
// annealing", 1983) over the whole model, with moves of one or two replicas. It minimises
//
//	cost + penalty * excess,
//
// where the excess measures broken limits, and adapts the penalty so that about half of the placements
// visited are feasible. It is the baseline against which LP rounding was first measured.
package anneal

import (
	"context"
	"math"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/random"
	"github.com/berth-placement/berth/model"
)

// Support is the whole model, since every move is judged by package state.
var Support = instance.Support{Exact: instance.Core | instance.Terms}

// Temperatures are shares of the mean rise in cost over a sample of moves.
const (
	hot  = 0.5
	warm = 0.08 // to start from an earlier solver's plan without undoing it
	cold = 0.12
)

const (
	// movesPerRound is how often the temperature and the penalty change.
	movesPerRound = 256
	// feasibleShare is how much of the time should be spent within every limit.
	feasibleShare = 0.5
	// stuck is the penalty, in mean rises, at which a repair takes over.
	stuck = 1000
)

// Solve is a solve.Method. It cools geometrically over the work of its schedule,
// or over the time left if that is sooner, or if no schedule was chosen.
func Solve(ctx context.Context, run *solve.Run) error {
	a := annealer{Walk: random.NewWalk(run.Instance, run.Random(0)), bestCost: math.Inf(1)}
	first := warm
	if best, _ := run.Best(); best != nil {
		a.Load(best)
	} else {
		first = hot
		a.Scatter()
	}
	if run.Instance.Replicas() == 0 {
		run.Offer(a.Node)
		return nil
	}
	scale := a.meanRise(ctx)
	a.penalty = scale
	progress := schedule(run, a.Walk)
	const offers = 20 // in a run; each takes a pass over the instance
	for done, offered := 0.0, 0; done < 1 && ctx.Err() == nil; done = progress() {
		a.round(ctx, scale*temperature(first, done))
		if a.penalty > stuck*scale {
			// No penalty leads out of a local minimum of the excess.
			a.Repair(ctx, random.WorkPerEffort*int64(1+len(a.Node)/50))
			a.penalty = 10 * scale
		}
		if int(done*offers) > offered && a.best != nil {
			offered++
			run.Offer(a.best)
		}
	}
	if a.best == nil {
		a.Repair(ctx, random.RepairWork(run))
	} else {
		run.Offer(a.best)
	}
	run.Offer(a.Node)
	return nil
}

// temperature falls geometrically to cold or below, and then quickly much further, which
// settles the small costs.
func temperature(first, done float64) float64 {
	const cooling = 0.85 // the share of the run before the fast fall
	const quench = 0.02  // the factor of that fall
	last := min(cold, first/2)
	if done < cooling {
		return first * math.Pow(last/first, done/cooling)
	}
	return last * math.Pow(quench, (done-cooling)/(1-cooling))
}

// schedule returns a function that tells how much of the run has passed, from 0 to 1.
func schedule(run *solve.Run, w *random.Walk) func() float64 {
	work := float64(run.Options.Effort) * random.WorkPerEffort
	switch {
	case run.Options.Schedule == model.FastSchedule:
		work /= 2
	case run.Options.Schedule == model.SlowSchedule:
		work *= 5
	case run.Options.Schedule == "" && run.Timed():
		work = math.Inf(1)
	}
	before, start := w.Work, time.Now()
	// A twentieth of the time is kept for a repair, and for what comes after.
	span := 0.95 * float64(run.Deadline.Sub(start))
	return func() float64 {
		done := float64(w.Work-before) / work
		if run.Timed() {
			return max(done, float64(time.Since(start))/max(span, 1))
		}
		return done
	}
}

// annealer minimises cost + penalty × excess, so that it can cross plans that
// break a limit, which is the only way forward where limits are tight.
type annealer struct {
	*random.Walk
	penalty  float64
	best     instance.Assignment
	bestCost float64
	keptAt   int64 // Work when best was last copied
}

func (a *annealer) anyReplica() int32 { return int32(a.Random.IntN(len(a.Node))) }

// meanRise returns the mean size of the change in cost that a move makes.
func (a *annealer) meanRise(ctx context.Context) float64 {
	const samples = 400
	cost, _ := a.Score()
	total, count := 0.0, 0.0
	for i := 0; i < samples && ctx.Err() == nil; i++ {
		a.Move(a.anyReplica())
		if after, _ := a.Score(); after != cost && len(a.Changes()) > 0 {
			total, count = total+math.Abs(after-cost), count+1
		}
		a.Rollback(0)
	}
	if total == 0 {
		return 1
	}
	return total / count
}

// round makes some moves by Metropolis's rule, then steers the penalty towards
// feasibleShare.
func (a *annealer) round(ctx context.Context, temperature float64) {
	cost, excess := a.Score()
	feasible := 0
	for move := range movesPerRound {
		focused := move%8 == 0
		if focused {
			if ctx.Err() != nil { // a move of a wide operator can take a millisecond
				return
			}
			_, excess = a.Score() // for Culprit, as the last Score may be of a move undone
		}
		if focused && excess > 0 {
			a.Move(a.Culprit())
		} else {
			a.Move(a.anyReplica())
		}
		newCost, newExcess := a.Score()
		if rise := newCost - cost + a.penalty*(newExcess-excess); rise > 0 && rise > temperature*a.Random.ExpFloat64() {
			a.Rollback(0)
		} else {
			cost, excess = newCost, newExcess
			a.Forget()
		}
		if excess > 0 {
			continue
		}
		feasible++
		// Copying is held to a small part of the work.
		if cost < a.bestCost && (a.best == nil || a.Work-a.keptAt >= int64(len(a.Node))) {
			a.best, a.bestCost, a.keptAt = append(a.best[:0], a.Node...), cost, a.Work
		}
	}
	const step = 0.05 // small, so that the penalty follows a trend and not one round
	a.penalty *= 1 + step*(feasibleShare-float64(feasible)/movesPerRound)
	a.penalty = max(a.penalty, temperature)
}
