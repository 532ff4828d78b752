package service

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"net/url"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/berth-placement/berth/model"
)

// workRequest goes from the server to a worker. One without a Task says to stop the last.
type workRequest struct {
	Task    task
	Query   url.Values
	Body    []byte
	Memory  int64
	MaxTime time.Duration
}

// workerMessage goes from a worker to the server: Progress, until the one with the Reply.
type workerMessage struct {
	Progress model.Progress
	Done     bool
	Reply    reply
}

const (
	// exitMemory is the exit status of a worker that passed its limit.
	exitMemory = 75
	// A worker can fill some 50 MB between two looks at its memory.
	memoryInterval   = 10 * time.Millisecond
	progressInterval = 100 * time.Millisecond
)

// Work carries out a server's requests, one at a time, until the server closes in. It
// owns the process: it sets the runtime's memory limit, and exits if that is passed.
func Work(in io.Reader, out io.Writer) error {
	// A service manager may signal every process; the server says when to end.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	type running struct {
		ctx context.Context
		*workRequest
	}
	requests := make(chan running)
	var readErr error
	go func() {
		defer close(requests)
		stop := func() {}
		for decoder := gob.NewDecoder(in); readErr == nil; {
			next := new(workRequest)
			readErr = decoder.Decode(next)
			stop()
			if readErr == nil && next.Task != "" {
				ctx, cancel := context.WithCancel(context.Background())
				stop = cancel
				requests <- running{ctx, next}
			}
		}
		time.AfterFunc(stopTime, func() { os.Exit(1) }) // no server is left to end a stuck solve
	}()
	encoder := gob.NewEncoder(out)
	for next := range requests {
		if err := next.supervise(next.ctx, encoder); err != nil {
			return err
		}
		if memoryInUse() > minMemory {
			debug.FreeOSMemory() // an idle process would keep it for minutes
		}
	}
	if errors.Is(readErr, io.EOF) {
		return nil
	}
	return readErr
}

// supervise runs the request, and meanwhile reports its progress and watches its memory.
func (work *workRequest) supervise(ctx context.Context, server *gob.Encoder) error {
	debug.SetMemoryLimit(work.Memory / 4 * 3) // so that garbage is collected well before it counts
	var latest atomic.Pointer[model.Progress]
	done := make(chan *reply, 1)
	go func() { done <- work.run(ctx, func(p model.Progress) { latest.Store(&p) }) }()
	tell := func() {
		if p := latest.Swap(nil); p != nil {
			_ = server.Encode(workerMessage{Progress: *p}) // if the server is gone, ctx ends
		}
	}
	memory, progress := time.NewTicker(memoryInterval), time.NewTicker(progressInterval)
	defer memory.Stop()
	defer progress.Stop()
	for {
		select {
		case <-memory.C:
			if memoryInUse() > work.Memory {
				os.Exit(exitMemory)
			}
		case <-progress.C:
			tell()
		case answer := <-done:
			tell()
			return server.Encode(workerMessage{Done: true, Reply: *answer})
		}
	}
}

func (work *workRequest) run(ctx context.Context, progress func(model.Progress)) *reply {
	r, err := work.parse()
	if err != nil {
		return failed(err)
	}
	options := r.Options.within(work.Memory)
	options.From, options.Progress = r.From, progress
	answer, err := tasks[work.Task].run(ctx, r, options)
	if err != nil {
		return failed(err)
	}
	if limit := maxAnswer(work.Memory); answer.size() > limit {
		return failf(unfinished, "the answer is over this server's limit of %s", size(limit))
	}
	return answer
}

// memoryInUse returns the bytes that the runtime holds, as its memory limit counts them.
func memoryInUse() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
