package registry

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/lns"
	"github.com/berth-placement/berth/internal/solve/search"
	"github.com/berth-placement/berth/model"
)

// spareMoves returns a result with as few moves as are needed, unless the moves of the best
// one save at least Options.MinSaving. Where operators have a move_cost, that decides.
func spareMoves(ctx context.Context, best solve.Result, options model.Options) solve.Result {
	in, minSaving := best.Instance, model.DefaultMinSaving
	if options.MinSaving != nil {
		minSaving = *options.MinSaving
	}
	if minSaving == 0 || best.Evaluation.Moves == 0 || in.Features().Has(instance.MoveCosts) {
		return best
	}
	still := fewestMoves(ctx, in, options)
	if still == nil {
		return best
	}
	e := in.Evaluate(still)
	saved, spared := e.Cost-best.Evaluation.Cost, best.Evaluation.Moves-e.Moves
	if spared <= 0 || saved > 0 && saved >= minSaving*math.Abs(e.Cost) {
		return best
	}
	best.Assignment, best.Evaluation = still, e
	if solve.Gap(e.Cost, e.Cost-saved) > instance.Tolerance {
		best.Notes = append(best.Notes, fmt.Sprintf("kept the old plan where it fits: moving %d more would save %.2g%%, under the --min-saving of %.4g%%",
			spared, 100*saved/math.Abs(e.Cost), 100*minSaving))
	}
	return best
}

// fewestMoves returns the old plan if it is whole and feasible. Otherwise it returns the best
// completion of it that a short search finds, or else a repair that moves what is in the way,
// or else nil.
func fewestMoves(ctx context.Context, in *instance.Instance, options model.Options) instance.Assignment {
	if !slices.Contains(in.Home, instance.None) && in.Evaluate(in.Home).Feasible() {
		return in.Home
	}
	const timeShare = 10 // the divisor of Options.Time that this may take, past the deadline
	options = model.Options{Seed: options.Seed, Threads: options.Threads, Time: options.Time / timeShare}
	if options.Time > 0 {
		var release context.CancelFunc
		ctx, release = context.WithTimeout(ctx, max(options.Time, time.Millisecond))
		defer release()
		options.Time = 0 // it ends sooner if the default effort takes less
	}
	frozen := *in
	frozen.MaxMoves = 0
	for _, variant := range []*instance.Instance{&frozen, in} {
		runCtx, run := solve.Start(ctx, variant, options)
		run.Offer(in.Home)
		if lns.Repair(runCtx, run); variant == &frozen && run.Feasible() {
			_ = search.Solve(runCtx, run) // if it fails, the repair stands
		}
		run.Stop()
		if result := run.Result(); result.Exists() {
			return result.Assignment
		}
	}
	return nil
}
