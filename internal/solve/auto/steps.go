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

// runSteps runs steps in turn, until the run is over.
func runSteps(ctx context.Context, run *solve.Run, steps ...step) error {
	for _, s := range steps {
		if over(ctx, run) {
			break
		}
		partCtx, part, release := run.Part(ctx, s.share)
		err := s.method(partCtx, part)
		release()
		if err != nil {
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

// searchByEffort is a search that ends ahead of any deadline, to give the steps after it a plan.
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
			return runSteps(ctx, run, step{float64(effort) / float64(left), search.Solve})
		}
		return search.Solve(ctx, run)
	}}
}

// independently runs sequences of steps, each with its own thread and seed, in a run without a
// deadline. None sees what another finds, so the result is the same whether or not they run at once.
func independently(sequences ...[]step) solve.Method {
	return func(ctx context.Context, run *solve.Run) error {
		forks, errs := make([]*solve.Run, len(sequences)), make([]error, len(sequences))
		parallel.For(run.Options.Threads, len(sequences), func(_, i int) {
			options := threadOptions(run, i)
			options.Progress = nil
			forkCtx, fork := solve.Start(ctx, run.Instance, options)
			defer fork.Stop()
			copyResults(fork, run)
			forks[i], errs[i] = fork, runSteps(forkCtx, fork, sequences[i]...)
		})
		for _, fork := range forks {
			copyResults(run, fork)
		}
		return errors.Join(errs...)
	}
}

func threadOptions(run *solve.Run, thread int) model.Options {
	options := run.Options
	options.Threads, options.Seed = 1, options.Seed+uint64(thread)<<32
	return options
}

// copyResults gives a run the plan, bound and prices of another.
func copyResults(to, from *solve.Run) {
	if best, _ := from.Best(); best != nil {
		to.Offer(best)
	}
	to.Raise(from.Bound())
	to.SetPrices(from.Prices())
}

// besideSearch runs steps on half the threads, beside a search that may use all of them. The
// search takes its tasks from a queue, so it uses a core as soon as the steps leave it free.
func besideSearch(ctx context.Context, run *solve.Run, steps []step) error {
	stepsCtx, stop := context.WithCancel(ctx)
	defer stop()
	half := *run
	half.Options.Threads /= 2
	var stepsErr, searchErr error
	parallel.Both(true, func() { stepsErr = runSteps(stepsCtx, &half, steps...) }, func() {
		if searchErr = search.Solve(ctx, run); searchErr != nil {
			stop()
		}
	})
	return errors.Join(searchErr, stepsErr)
}
