package service

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/berth-placement/berth/model"
)

func TestAFullQueueAnswersBeforeTheBodyArrives(t *testing.T) {
	f := start(t, func(c *Config) { c.Queue = 1 })
	running := f.startJob("task=place&"+endless, largeProblem(t))
	f.await(running, `"running"`)
	queued := f.startJob("task=place", small)
	never, unsent := io.Pipe()
	defer unsent.Close()
	if _, header := f.do(f.request(http.MethodPost, "/v1/place", never), 429); header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	f.get("/healthz", 200)
	f.post(running+"/cancel", "", 200)
	f.get(queued+"/result", 200)
	f.post("/v1/place", small, 200)
	f.await("/metrics", `berth_http_requests_total{code="429",route="/v1/place"} 1`)
}

func TestStalledUploadsKeepNobodyOut(t *testing.T) {
	f := start(t, func(c *Config) { c.MaxBody, c.Queue = 1000, 3 })
	for _, sent := range []int{1, 999} {
		for range 40 {
			stalled, err := net.Dial("tcp", strings.TrimPrefix(f.url, "http://"))
			must(t, err)
			defer stalled.Close()
			// The server asks for the body once it has begun to read it.
			fmt.Fprint(stalled, "POST /v1/place HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\nExpect: 100-continue\r\n\r\n")
			if status, err := bufio.NewReader(stalled).ReadString('\n'); !strings.Contains(status, "100 Continue") {
				t.Fatalf("got %q, %v", status, err)
			}
			fmt.Fprint(stalled, strings.Repeat(" ", sent))
		}
		if sent > 1 { // four such bodies fill the room, and the other uploads are ended
			f.await("/metrics", `berth_http_requests_total{code="429",route="/v1/place"} 76`)
		}
		f.post("/v1/place", small, 200)
	}
}

func TestAClientThatHangsUpStopsItsSolve(t *testing.T) {
	f := start(t, nil)
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	r := f.request(http.MethodPost, "/v1/place?"+endless, strings.NewReader(largeProblem(t))).WithContext(ctx)
	go func() {
		if response, err := http.DefaultClient.Do(r); err == nil {
			response.Body.Close()
		}
	}()
	f.await("/metrics", "berth_workers_busy 1")
	hangUp()
	f.await("/metrics", "berth_requests_admitted 0")
	f.post("/v1/place", small, 200)
}

func TestABodyOverTheLimitIsRefused(t *testing.T) {
	f := start(t, func(c *Config) { c.MaxBody, c.Queue = int64(len(small)), 0 })
	f.post("/v1/place", small+"\n", 413)
	f.do(f.request(http.MethodPost, "/v1/place", io.MultiReader(strings.NewReader(small+"\n"))), 413) // of no stated length
	f.await("/metrics", "berth_requests_admitted 0")
	f.post("/v1/place", small, 200)
}

func TestASmallBodyCannotTakeMuchMemory(t *testing.T) {
	f := start(t, func(c *Config) { c.Memory = minMemory })
	var replicas, sites strings.Builder
	replicas.WriteString("nodes: [{name: a}, {name: b}]\nqueries:\n- name: q\n  operators:\n")
	for i := range 45 {
		fmt.Fprintf(&replicas, "  - {name: o%d, parallelism: 100000}\n", i)
	}
	sites.WriteString("queries: [{name: q, operators: [{name: x}, {name: y}], streams: [{from: x, to: y, rate: 1}]}]\n")
	for i := range 4000 {
		fmt.Fprintf(&sites, "---\nnodes: [{name: n%d}]\nnetwork: {links: [{between: [n%d, n%d], cost: 1}]}\n", i, i, (i+1)%4000)
	}
	for _, body := range []string{replicas.String(), sites.String()} {
		if answer := f.post("/v1/place", body, 422); !strings.Contains(answer, "memory limit of 64 MiB") {
			t.Error(answer)
		}
		f.post("/v1/place", small, 200)
	}
	f.await("/metrics", `berth_workers_lost_total{cause="memory"} 2`)
}

func TestTheTimeLimitGivesTheBestPlanSoFar(t *testing.T) {
	f := start(t, func(c *Config) { c.MaxTime = 500 * time.Millisecond })
	plan := decode[model.Plan](t, f.post("/v1/place?solver=search&effort=100000000&threads=1", largeProblem(t), 200))
	if !plan.Status.Usable() && plan.Status != model.Unknown { // on a loaded machine there may be none yet
		t.Errorf("status %s", plan.Status)
	}
}

func TestAWorkerThatDoesNotStopIsKilled(t *testing.T) {
	program, err := os.Executable()
	must(t, err)
	worker, err := startProcess([]string{program, "deaf"})
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := worker.ask(ctx, &workRequest{Task: "place"}, time.Millisecond, nil); !errors.Is(err, errStuck) || !worker.ended() {
		t.Errorf("got %v", err)
	}
}

func TestAWorkersCrashCostsOneRequest(t *testing.T) {
	f := start(t, func(c *Config) { c.Worker = []string{"false"} })
	f.post("/v1/place", small, 500)
	f.get("/healthz", 200)
}

func TestFinishedJobsAreBoundedInNumberAndBytes(t *testing.T) {
	s := &store{maxJobs: 3, maxBytes: 100, records: map[string]*record{}}
	running := s.add("place", nil)
	for _, step := range []struct{ bytes, kept int }{{10, 1}, {10, 2}, {10, 3}, {10, 3}, {85, 2}, {100, 1}} {
		r := s.add("place", nil)
		s.finish(r, &reply{Body: make([]byte, step.bytes)})
		if s.count() != step.kept+1 || s.find(r.job.ID) == nil || s.find(running.job.ID) == nil {
			t.Errorf("after %+v it holds %d jobs", step, s.count())
		}
	}
}

func TestShutdownHandsOverTheBestPlanSoFar(t *testing.T) {
	f := start(t, nil)
	path := f.startJob("task=place&"+endless, largeProblem(t))
	f.await(path, `"cost"`)
	stream, err := http.DefaultClient.Do(f.request(http.MethodGet, path+"/events", nil))
	must(t, err)
	defer stream.Body.Close()
	go func() {
		f.await("/metrics", "berth_requests_admitted 2")
		f.shutDown()
	}()
	f.post("/v1/place", small, 503) // still queued
	if events, err := io.ReadAll(stream.Body); err != nil || !strings.Contains(string(events), `"state":"done"`) {
		t.Errorf("%v after %s", err, events)
	}
}

func TestNoWorkBeginsOnceAShutdownHas(t *testing.T) {
	working, stopWork := context.WithCancelCause(t.Context())
	stopWork(errShutdown)
	p := newPool(working, &Config{Workers: 1, Worker: []string{"false"}, Log: slog.New(slog.DiscardHandler)}, newMetricSet())
	defer p.close()
	// The request's own context has yet to hear of it.
	if got := p.run(t.Context(), &workRequest{Task: "place"}, func(*model.Progress) {}).Fault; got.Code != stopping {
		t.Errorf("got %+v", got)
	}
}
