package service

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"
)

type server struct {
	*Config
	// closing ends when the server begins to shut down.
	closing context.Context
	uploads uploads
	pool    *pool
	jobs    *store
	metrics *metricSet
}

// Serve answers on a listener from Listen until ctx ends. It then takes no more
// requests, and after Drain stops the solves, whose clients get the best plan so far.
func (c *Config) Serve(ctx context.Context, listener net.Listener) error {
	working, stopWork := context.WithCancelCause(context.Background())
	s := &server{Config: c, closing: ctx, metrics: newMetricSet()}
	s.pool = newPool(working, c, s.metrics)
	s.uploads.room = func() int64 { return int64(s.pool.free()) * c.MaxBody }
	defer s.pool.close()
	defer stopWork(errShutdown)
	s.jobs = &store{maxJobs: c.Jobs, maxBytes: maxKept(c.Memory), records: map[string]*record{}}
	s.metrics.gauge("berth_requests_admitted", "Requests and jobs that are queued or running.", func() int { return len(s.pool.admitted) })
	s.metrics.gauge("berth_workers_busy", "Workers that have a request.", func() int { return c.Workers - len(s.pool.idle) })
	s.metrics.gauge("berth_jobs", "Jobs under way or kept.", s.jobs.count)

	web := &http.Server{
		Handler: s.handler(), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: transferTime,
		ErrorLog: slog.NewLogLogger(c.Log.Handler(), slog.LevelWarn),
	}
	defer web.Close()
	ended := make(chan error, 1)
	go func() { ended <- web.Serve(listener) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}

	c.Log.Info("shutting down", "under way", len(s.pool.admitted))
	defer time.AfterFunc(c.Drain, func() { stopWork(errShutdown) }).Stop()
	last, cancel := context.WithTimeout(context.Background(), c.Drain+2*stopTime)
	defer cancel()
	if web.Shutdown(last) != nil {
		c.Log.Warn("closing connections that did not finish")
	}
	return nil
}

// route is a path, which has one method.
type route struct {
	method, path string
	// open routes need no token: they tell nothing of clients' work.
	open    bool
	handler http.Handler
}

func (s *server) routes() []route {
	routes := []route{
		{http.MethodGet, "/{$}", true, s.home()},
		{http.MethodGet, "/healthz", true, constant(&reply{Type: "text/plain; charset=utf-8", Body: []byte("ok\n")})},
		{http.MethodGet, "/openapi.json", true, constant(jsonReply(describe(s.Version)))},
		{http.MethodGet, "/metrics", false, s.metrics.handler()},
		{http.MethodPost, "/v1/jobs", false, http.HandlerFunc(s.startJob)},
		{http.MethodGet, "/v1/jobs/{id}", false, s.withJob(showJob)},
		{http.MethodGet, "/v1/jobs/{id}/events", false, s.withJob(sendEvents)},
		{http.MethodGet, "/v1/jobs/{id}/result", false, s.withJob(sendResult)},
		{http.MethodPost, "/v1/jobs/{id}/cancel", false, s.withJob(cancelJob)},
	}
	for _, t := range taskNames() {
		routes = append(routes, route{http.MethodPost, "/v1/" + string(t), false, s.solveNow(t)})
	}
	return routes
}

func (s *server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		if !route.open {
			route.handler = s.authorize(route.handler)
		}
		mux.Handle(route.method+" "+route.path, s.metrics.measure(route.path, route.handler))
		mux.HandleFunc(route.path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", route.method)
			failf(wrongMethod, "this route takes %s", route.method).refuse(w)
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		failf(notFound, "no such route; /openapi.json lists them").refuse(w)
	})
	return s.guard(mux)
}

func constant(answer *reply) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { answer.send(w) }
}

func taskNames() []task { return slices.Sorted(maps.Keys(tasks)) }
