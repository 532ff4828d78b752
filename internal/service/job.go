package service

import (
	"context"
	"crypto/rand"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/model"
)

type jobState string

const (
	jobQueued  jobState = "queued"
	jobRunning jobState = "running"
	jobDone    jobState = "done"
	jobFailed  jobState = "failed"
)

// job is a request that outlives its connection, as clients see it.
type job struct {
	ID        string    `json:"id"`
	Task      task      `json:"task"`
	State     jobState  `json:"state"`
	Cancelled bool      `json:"cancelled,omitzero" doc:"Whether a client cut it short."`
	Stopping  bool      `json:"stopping,omitzero" doc:"Whether the server began to shut down before the job was over."`
	Progress  *progress `json:"progress,omitzero" doc:"The last improvement, of place or report."`
	Error     *fault    `json:"error,omitzero" doc:"Why it failed."`
}

func (j job) over() bool { return j.State == jobDone || j.State == jobFailed }

type progress struct {
	Seconds float64  `json:"seconds" doc:"Since the solve began."`
	Cost    *float64 `json:"cost,omitzero" doc:"Of the best plan so far."`
	Bound   *float64 `json:"bound,omitzero" doc:"The best proved lower bound so far."`
	Gap     *float64 `json:"gap,omitzero"`
}

func newProgress(p model.Progress) *progress {
	finite := func(x float64) *float64 {
		if math.IsInf(x, 0) || math.IsNaN(x) {
			return nil
		}
		return &x
	}
	return &progress{p.Elapsed.Seconds(), finite(p.Cost), finite(p.Bound), finite(solve.Gap(p.Cost, p.Bound))}
}

// record is a job as the server holds it.
type record struct {
	stop context.CancelCauseFunc
	// over is closed once result is set.
	over   chan struct{}
	result *reply
	expiry *time.Timer // guarded by the store

	mutex   sync.Mutex
	job     job
	changed chan struct{} // closed and replaced at each change of job
}

// watch returns the job, and a channel that is closed when it next changes.
func (r *record) watch() (job, <-chan struct{}) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.job, r.changed
}

func (r *record) update(change func(*job)) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change(&r.job)
	close(r.changed)
	r.changed = make(chan struct{})
}

// advance is the progress function of pool.run.
func (r *record) advance(p *model.Progress) {
	r.update(func(j *job) {
		if j.State = jobRunning; p != nil {
			j.Progress = newProgress(*p)
		}
	})
}

// warn tells those who watch that the server is shutting down.
func (r *record) warn() { r.update(func(j *job) { j.Stopping = !j.over() }) }

func (r *record) cancel() {
	r.update(func(j *job) { j.Cancelled = j.Cancelled || !j.over() })
	r.stop(errCancelled)
}

// store holds the jobs. The queue bounds those under way; of the finished ones it
// forgets the oldest beyond maxJobs or maxBytes, and each after jobLifetime.
type store struct {
	maxJobs  int
	maxBytes int64

	mutex    sync.Mutex
	records  map[string]*record
	finished []string // oldest first
	bytes    int64
}

func (s *store) add(t task, stop context.CancelCauseFunc) *record {
	r := &record{stop: stop, over: make(chan struct{}), changed: make(chan struct{}), job: job{ID: rand.Text(), Task: t, State: jobQueued}}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.records[r.job.ID] = r
	return r
}

func (s *store) find(id string) *record {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.records[id]
}

func (s *store) count() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.records)
}

func (s *store) finish(r *record, result *reply) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	r.result = result
	r.update(func(j *job) {
		if j.State, j.Error = jobDone, result.Fault; j.Error != nil {
			j.State = jobFailed
		}
	})
	close(r.over)
	id := r.job.ID
	s.finished, s.bytes = append(s.finished, id), s.bytes+result.size()
	r.expiry = time.AfterFunc(jobLifetime, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.forget(id)
	})
	for len(s.finished) > s.maxJobs || s.bytes > s.maxBytes {
		s.forget(s.finished[0])
	}
}

func (s *store) forget(id string) {
	if i := slices.Index(s.finished, id); i >= 0 {
		s.records[id].expiry.Stop()
		s.finished, s.bytes = slices.Delete(s.finished, i, i+1), s.bytes-s.records[id].result.size()
		delete(s.records, id)
	}
}
