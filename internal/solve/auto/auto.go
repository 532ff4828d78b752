// Package auto is the default solver: the search for a good plan, together with a
// proof of how good it is.
package auto

import (
	"context"
	"errors"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/exact"
	"github.com/berth-placement/berth/internal/solve/search"
)

// The most that the bound and the branching may take of one thread's time, or of
// the effort. The bound stops sooner when it stalls.
const (
	boundShare  = 0.3
	branchShare = 0.25
)

// Solve is a solve.Method.
func Solve(ctx context.Context, run *solve.Run) error {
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
	share := boundShare
	if run.Timed() {
		share /= 2
	}
	prove(ctx, run, survey, share)
	if run.Settled() {
		return nil
	}
	if !small(run.Instance) {
		return search.Solve(ctx, run)
	}
	if err := improve(ctx, run, 0.5); err != nil {
		return err
	}
	if err := branch(ctx, run, survey, 2*branchShare); err != nil || !run.Timed() {
		return err
	}
	return improve(ctx, run, 1)
}

// together runs the proof beside a search that is told of every thread. The search
// takes its tasks from a queue, so it uses the proof's core as soon as that is free.
func together(ctx context.Context, run *solve.Run, survey *bound.Survey) error {
	proofCtx, stop := context.WithCancel(ctx)
	defer stop()
	proof := make(chan error, 1)
	go func() {
		if prove(proofCtx, run, survey, boundShare); !small(run.Instance) {
			proof <- nil
			return
		}
		proof <- branch(proofCtx, run, survey, branchShare)
	}()
	err := search.Solve(ctx, run)
	if err != nil {
		stop()
	}
	return errors.Join(err, <-proof)
}

// small reports whether branching has a chance to end.
func small(in *instance.Instance) bool {
	const replicas, cells, meshedReplicas = 250, 5000, 14
	if bound.Meshed(in) {
		return in.Replicas() <= meshedReplicas
	}
	choices := 0
	for i := range in.Operators {
		choices += in.Operators[i].Replicas.Len() * len(in.Operators[i].Domain.Nodes)
	}
	return in.Replicas() <= replicas && choices <= cells
}

func prove(ctx context.Context, run *solve.Run, survey *bound.Survey, share float64) {
	ctx, part, release := run.Part(ctx, share)
	defer release()
	bound.Prove(ctx, part, survey)
}

func branch(ctx context.Context, run *solve.Run, survey *bound.Survey, share float64) error {
	ctx, part, release := run.Part(ctx, share)
	defer release()
	return exact.Finish(ctx, part, survey)
}

func improve(ctx context.Context, run *solve.Run, share float64) error {
	if run.Settled() {
		return nil
	}
	ctx, part, release := run.Part(ctx, share)
	defer release()
	return search.Solve(ctx, part)
}
