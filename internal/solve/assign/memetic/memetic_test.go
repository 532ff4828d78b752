package memetic_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/assign/memetic"
	"github.com/berth-placement/berth/model"
)

// endless makes one child until the search stops, which it brings about itself.
type endless struct{ stop func() }

func (e endless) MakeChild(t *memetic.Task) {
	for steps := 0; t.Spend(1e6); steps++ {
		runtime.Gosched()
		if steps == 50 {
			e.stop()
		}
	}
}

// Every child that has begun delays the end of a run, and is worth little unfinished.
func TestATimedRunBeginsOneChildOnEachThread(t *testing.T) {
	const threads = 2
	parent, cancel := context.WithCancel(t.Context())
	defer cancel()
	in := engines[0].tiny.random(1).Instance(t)
	ctx, run := solve.Start(parent, in, model.Options{Time: time.Hour, Threads: threads})
	defer run.Stop()
	var begun atomic.Int32
	engine := &memetic.Engine{
		Size: in.Replicas(), Methods: 1, Population: 4, Children: 100, MinWork: 1e9, MaxWork: 1e9,
		NewWorker: func() memetic.Worker {
			begun.Add(1)
			return endless{cancel}
		},
	}
	engine.Evolve(ctx, run)
	if n := begun.Load(); n < 1 || n > threads {
		t.Errorf("%d children began on %d threads", n, threads)
	}
}
