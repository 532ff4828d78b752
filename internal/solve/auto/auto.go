// Package auto is the default solver: the search for a good plan, together with a
// proof of how good it is.
package auto

import (
	"context"
	"errors"
	"time"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/search"
)

// Solve is a solve.Method.
func Solve(ctx context.Context, run *solve.Run) error {
	if !run.Timed() && !bound.Affordable(run.Instance, run.Options.Effort) {
		return search.Solve(ctx, run)
	}
	surveyCtx, _, release := run.Part(ctx, boundShare)
	survey, err := bound.NewSurvey(surveyCtx, run.Instance)
	release()
	if err != nil { // an expression is too large to bound, but not to search
		return search.Solve(ctx, run)
	}
	run.Raise(survey.Floor)
	if run.Timed() && run.Options.Threads > 1 {
		return together(ctx, run, survey)
	}
	return inTurn(ctx, run, survey)
}

// inTurn gives the same placement at any number of threads. The bound comes first,
// so that the search has its prices and stops when it meets it.
func inTurn(ctx context.Context, run *solve.Run, survey *bound.Survey) error {
	first := proving(survey)
	if run.Timed() {
		first.share /= 2
	}
	if err := take(ctx, run, first); err != nil || run.Settled() {
		return err
	}
	steps := followUps(run, survey)
	if len(steps) == 0 {
		return search.Solve(ctx, run)
	}
	steps = append([]step{{0.5, searchByEffort}}, steps...)
	if run.Timed() {
		steps = append(steps, step{1, search.Solve})
	}
	return take(ctx, run, steps...)
}

// searchByEffort gives the steps after it a plan without waiting for a deadline.
func searchByEffort(ctx context.Context, run *solve.Run) error {
	part := *run
	if run.Timed() {
		part.Deadline, part.Options.Effort = time.Time{}, max(1, min(run.Options.Effort, int(time.Until(run.Deadline).Milliseconds()/2)))
	}
	return search.Solve(ctx, &part)
}

// together runs the proof beside a search that is told of every thread. The search
// takes its tasks from a queue, so it uses the proof's core as soon as that is free.
func together(ctx context.Context, run *solve.Run, survey *bound.Survey) error {
	proofCtx, stop := context.WithCancel(ctx)
	defer stop()
	proof := make(chan error, 1)
	go func() {
		proof <- take(proofCtx, run, append([]step{proving(survey)}, followUps(run, survey)...)...)
	}()
	err := search.Solve(ctx, run)
	if err != nil {
		stop()
	}
	return errors.Join(err, <-proof)
}
