package auto

import (
	"context"
	"errors"
	"time"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/search"
	"github.com/berth-placement/berth/model"
)

// step is a method with its share of the effort, or of the time that is left.
type step struct {
	share  float64
	method solve.Method
}

// take takes steps in turn, until the run is over.
func take(ctx context.Context, run *solve.Run, steps ...step) error {
	for _, s := range steps {
		if over(ctx, run) {
			break
		}
		partCtx, part, release := run.Part(ctx, s.share)
		err := s.method(partCtx, part)
		if release(); err != nil {
			return err
		}
	}
	return nil
}

// over reports whether a run is settled, or has ended with a plan.
func over(ctx context.Context, run *solve.Run) bool {
	best, _ := run.Best()
	return run.Settled() || best != nil && ctx.Err() != nil
}

// effortLeft returns a run's effort, or about that of all its threads until its deadline.
func effortLeft(run *solve.Run) int {
	if run.Timed() {
		return int(time.Until(run.Deadline).Milliseconds()) * run.Options.Threads
	}
	return run.Options.Effort
}

// searchByEffort gives the steps after it a plan without waiting for a deadline.
func searchByEffort(ctx context.Context, run *solve.Run) error {
	part := *run
	if run.Timed() {
		part.Deadline, part.Options.Effort = time.Time{}, max(1, min(run.Options.Effort, effortLeft(run)/2))
	}
	return search.Solve(ctx, &part)
}

// searchFor is a search for the time that some effort takes, or until the deadline if
// little would be left.
func searchFor(effort int) step {
	return step{1, func(ctx context.Context, run *solve.Run) error {
		if left := effortLeft(run); 3*effort < 2*left {
			return take(ctx, run, step{float64(effort) / float64(left), search.Solve})
		}
		return search.Solve(ctx, run)
	}}
}

// apart takes lanes of steps, each with a thread and a seed of its own, in a run without
// a deadline. They may run at once, but none sees what another finds, so the result is
// the same if they do not.
func apart(lanes ...[]step) solve.Method {
	return func(ctx context.Context, run *solve.Run) error {
		forks, errs := make([]*solve.Run, len(lanes)), make([]error, len(lanes))
		parallel.For(run.Options.Threads, len(lanes), func(_, i int) {
			options := laneOptions(run, i)
			options.Progress = nil
			forkCtx, fork := solve.Start(ctx, run.Instance, options)
			defer fork.Stop()
			tell(fork, run)
			forks[i], errs[i] = fork, take(forkCtx, fork, lanes[i]...)
		})
		for _, fork := range forks {
			tell(run, fork)
		}
		return errors.Join(errs...)
	}
}

func laneOptions(run *solve.Run, lane int) model.Options {
	options := run.Options
	options.Threads, options.Seed = 1, options.Seed+uint64(lane)<<32
	return options
}

// tell gives a run the results of another.
func tell(to, from *solve.Run) {
	if best, _ := from.Best(); best != nil {
		to.Offer(best)
	}
	to.Raise(from.Bound())
	to.SetPrices(from.Prices())
}

// besideSearch takes steps on half the threads, beside a search that is told of them
// all. It takes its tasks from a queue, so it uses a core as soon as that is free.
func besideSearch(ctx context.Context, run *solve.Run, steps []step) error {
	stepsCtx, stop := context.WithCancel(ctx)
	defer stop()
	half, done := *run, make(chan error, 1)
	half.Options.Threads /= 2
	go func() { done <- take(stepsCtx, &half, steps...) }()
	err := search.Solve(ctx, run)
	if err != nil {
		stop()
	}
	return errors.Join(err, <-done)
}
