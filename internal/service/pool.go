package service

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/berth-placement/berth/model"
)

// The causes for which work is stopped, beside its time limit and its client's leaving.
var (
	errCancelled = errors.New("the job was cancelled")
	errShutdown  = errors.New("the server is shutting down")
)

// pool is the workers and the queue before them.
type pool struct {
	*Config
	// working ends when work must stop for the server to shut down.
	working context.Context
	metrics *metricSet
	// admitted has an element for each request from when its body is read until
	// its answer is sent or kept, which bounds the memory that those take.
	admitted chan struct{}
	// idle holds the free workers, and nil for each that has yet to start. Go serves
	// the receivers of a channel in order of arrival.
	idle chan *process
}

func newPool(working context.Context, config *Config, metrics *metricSet) *pool {
	p := &pool{
		Config: config, working: working, metrics: metrics,
		admitted: make(chan struct{}, config.Workers+config.Queue), idle: make(chan *process, config.Workers),
	}
	for range config.Workers {
		p.idle <- nil
	}
	return p
}

// admit takes a place if there is one. The caller gives it back with leave.
func (p *pool) admit() bool {
	select {
	case p.admitted <- struct{}{}:
		return true
	default:
		return false
	}
}

// free returns the places that are left.
func (p *pool) free() int { return cap(p.admitted) - len(p.admitted) }

func (p *pool) leave() { <-p.admitted }

// close waits for every worker to be free, and ends it.
func (p *pool) close() {
	for range p.Workers {
		if worker := <-p.idle; worker != nil {
			worker.kill()
		}
	}
}

// run waits for a worker and has it carry out the request. It calls progress with nil
// when the work starts. If ctx ends, the reply is the best so far.
func (p *pool) run(ctx context.Context, work *workRequest, progress func(*model.Progress)) *reply {
	queued := time.Now()
	var worker *process
	select {
	case worker = <-p.idle:
		defer func() { p.idle <- worker }()
	case <-ctx.Done():
	}
	// A shutdown reaches the requests one by one, so it may free a worker before ctx ends.
	for _, ctx := range []context.Context{p.working, ctx} {
		if ctx.Err() != nil {
			return stopped(ctx, "before the work began")
		}
	}
	p.metrics.waiting.Observe(time.Since(queued).Seconds())
	if worker == nil || worker.ended() {
		var err error
		if worker, err = startProcess(p.Worker); err != nil {
			p.Log.Error("cannot start a worker", "error", err)
			return failf(broken, "cannot start a worker; see the server's log")
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, p.MaxTime, fmt.Errorf("this server's time limit of %v passed", p.MaxTime))
	defer cancel()
	progress(nil)
	answer, err := worker.ask(ctx, work, stopTime, func(now model.Progress) { progress(&now) })
	switch {
	case err != nil:
		return p.lost(ctx, work, err)
	case ctx.Err() != nil && answer.Fault != nil && answer.Fault.Code == unfinished:
		return stopped(ctx, "before there was an answer")
	}
	return answer
}

// lost accounts for a worker that ended under a request.
func (p *pool) lost(ctx context.Context, work *workRequest, err error) *reply {
	cause, answer := "crash", failf(broken, "the worker ended unexpectedly; see the server's log")
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok {
		cause, answer = "time", stopped(ctx, "before there was an answer")
	} else if exit.ExitCode() == exitMemory {
		cause, answer = "memory", failf(unfinished, "the work needs more than this server's memory limit of %s", size(p.Memory))
	}
	p.metrics.lost.WithLabelValues(cause).Inc()
	p.Log.Warn("a worker ended", "task", work.Task, "cause", cause, "error", err)
	return answer
}

func stopped(ctx context.Context, when string) *reply {
	cause, kind := context.Cause(ctx), unfinished
	if errors.Is(cause, errShutdown) {
		kind = stopping
	}
	return failf(kind, "stopped %s: %v", when, cause)
}
