package service

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/berth-placement/berth/model"
)

// heartbeat is the longest silence in a stream of events, so that proxies keep it open.
const heartbeat = 15 * time.Second

// solveNow answers a task on the request's own connection, whose end stops the work.
func (s *server) solveNow(t task) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		work := s.accept(w, r, t)
		if work == nil {
			return
		}
		defer s.pool.leave()
		ctx, stop := context.WithCancel(s.pool.working)
		defer stop()
		defer context.AfterFunc(r.Context(), stop)()
		s.pool.run(ctx, work, func(*model.Progress) {}).send(w)
	}
}

// accept reads a request and admits it, or else answers it and returns nil. With no
// task, the query string names one. If it is admitted, the caller must leave the pool.
func (s *server) accept(w http.ResponseWriter, r *http.Request, t task) *workRequest {
	work, err := s.newWorkRequest(t, r.URL.RawQuery)
	switch {
	case err != nil:
		failed(err).refuse(w)
		return nil
	case r.ContentLength > s.MaxBody:
		err = &http.MaxBytesError{Limit: s.MaxBody}
	case s.pool.free() == 0:
		err = errNoRoom
	default:
		work.Body, err = s.uploads.read(w, http.MaxBytesReader(w, r.Body, s.MaxBody))
	}
	switch _, large := errors.AsType[*http.MaxBytesError](err); {
	case large:
		failf(tooLarge, "the body is over this server's limit of %s", size(s.MaxBody)).refuse(w)
	case err != nil && !errors.Is(err, errNoRoom):
		failf(invalid, "cannot read the body: %v", err).refuse(w)
	case err != nil || !s.pool.admit():
		w.Header().Set("Retry-After", "1")
		failf(busy, "every worker is busy and the queue is full; try again").refuse(w)
	default:
		return work
	}
	return nil
}

// newWorkRequest returns a request without its body.
func (s *server) newWorkRequest(t task, rawQuery string) (*workRequest, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, invalidf("the query string: %v", err)
	}
	if t == "" {
		t = task(query.Get("task"))
		if _, known := tasks[t]; !known || len(query["task"]) > 1 {
			return nil, invalidf("name one of the tasks %v, as in /v1/jobs?task=place", taskNames())
		}
		query.Del("task")
	}
	_, err = parseOptions(t, query, s.MaxTime)
	return &workRequest{Task: t, Query: query, Memory: s.Memory, MaxTime: s.MaxTime}, err
}

func (s *server) startJob(w http.ResponseWriter, r *http.Request) {
	work := s.accept(w, r, "")
	if work == nil {
		return
	}
	ctx, stop := context.WithCancelCause(s.pool.working)
	record := s.jobs.add(work.Task, stop)
	started, _ := record.watch()
	go func() {
		defer stop(nil)
		defer context.AfterFunc(s.closing, record.warn)()
		result := s.pool.run(ctx, work, record.advance)
		s.pool.leave()
		s.jobs.finish(record, result)
	}()
	w.Header().Set("Location", "/v1/jobs/"+started.ID)
	jsonReply(started).sendAs(w, http.StatusAccepted)
}

// withJob gives a handler the job that its path names.
func (s *server) withJob(handle func(http.ResponseWriter, *http.Request, *record)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if record := s.jobs.find(r.PathValue("id")); record != nil {
			handle(w, r, record)
		} else {
			failf(notFound, "no such job; a finished one is kept for an hour at most").send(w)
		}
	}
}

func showJob(w http.ResponseWriter, _ *http.Request, record *record) {
	now, _ := record.watch()
	jsonReply(now).send(w)
}

func cancelJob(w http.ResponseWriter, r *http.Request, record *record) {
	record.cancel()
	select {
	case <-record.over:
		showJob(w, r, record)
	case <-r.Context().Done():
	}
}

func sendResult(w http.ResponseWriter, r *http.Request, record *record) {
	select {
	case <-record.over:
		record.result.send(w)
	case <-r.Context().Done():
	}
}

// sendEvents sends the job as it is, and again at each change until it is over. Each
// event is whole, so a slow client skips some and one that comes back misses nothing.
func sendEvents(w http.ResponseWriter, r *http.Request, record *record) {
	w.Header().Set("Content-Type", eventsType)
	stream := http.NewResponseController(w)
	for {
		now, changed := record.watch()
		_ = stream.SetWriteDeadline(time.Now().Add(transferTime)) // fails only with the connection
		fmt.Fprintf(w, "data: %s\n", jsonReply(now).Body)
		if stream.Flush() != nil || now.over() {
			return
		}
		select {
		case <-changed:
		case <-time.After(heartbeat):
		case <-r.Context().Done():
			return
		}
	}
}
