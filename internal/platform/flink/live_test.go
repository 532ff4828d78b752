package flink

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/model"
)

func quick(pins ...string) Options { return Options{Window: time.Millisecond, Price: 0.02, Pins: pins} }

func near(got, want float64) bool { return math.Abs(got-want) <= 1e-3*want }

func TestLiveMeasuresByTheCountersOwnClock(t *testing.T) {
	t.Parallel()
	client := (&mockFlink{jobs: map[string][]mockVertex{"j": diamond()}, scheduler: "Adaptive"}).start(t)
	im := must(Live(t.Context(), client, quick()))
	q := im.Problem.Queries[0]
	for i, want := range []float64{1000, 300, 100} {
		if s := q.Streams[i]; !near(float64(s.Rate), monthly(want)) || s.Inferred != (i > 0) {
			t.Errorf("stream %+v, want %v B/s", s, want)
		}
	}
	if q.Operators[0].Demand != nil || q.Operators[1].Demand[cpu].Value != 0.25 {
		t.Errorf("loads are %v and %v, want none and 0.25", q.Operators[0].Demand, q.Operators[1].Demand)
	}
	if now := im.Current.Placement; now["j/filter#0"] != "b" || now["j/filter#1"] != "a" {
		t.Errorf("the current placement is %v", now)
	}
	if !slices.Contains(im.Warnings, warnAdaptive) {
		t.Errorf("no word of the adaptive scheduler in %q", im.Warnings)
	}

	// As a model.Estimator it brings a stale problem up to date.
	q.Streams[0].Rate = 0
	checked := must(berth.Check(t.Context(), im.Problem, im.Current, model.Options{Estimator: &Estimator{Client: client, Window: time.Millisecond}}))
	if !near(checked.Cost, 0.02*monthly(850)) {
		t.Errorf("the estimated cost is %v", checked.Cost)
	}
}

func TestAudit(t *testing.T) {
	one, two := map[string][]mockVertex{"j": diamond()}, map[string][]mockVertex{"j": diamond(), "k": diamond()}
	ends := quick()
	ends.PinEnds = true
	for _, c := range []struct {
		name      string
		mock      *mockFlink
		options   Options
		now, best float64 // B/s
		oneZone   bool
	}{
		{"free ends", &mockFlink{jobs: one}, quick(), 850, 0, true},
		{"ends pinned apart", &mockFlink{jobs: one}, quick("Source: in=a", "OUT=b"), 850, 400, false},
		{"ends stay", &mockFlink{jobs: one}, ends, 850, 400, false},
		{"slots for one job in each zone", &mockFlink{jobs: two, slots: 2}, quick(), 1700, 0, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			im := must(Live(t.Context(), c.mock.start(t), c.options))
			a := must(im.Audit(t.Context(), model.Options{Effort: 20}))
			if !near(a.Now.GB, monthly(c.now)) || !near(a.Best.GB, monthly(c.best)) || !near(a.Best.Cost, 0.02*a.Best.GB) || a.OneZoneAsGood != c.oneZone {
				t.Errorf("now %+v, best %+v, one zone as good: %v", a.Now, a.Best, a.OneZoneAsGood)
			}
			if _, err := Export(im.Problem, a.Plan, Slot{}); err != nil {
				t.Errorf("the plan cannot be enforced: %v", err)
			}
			if len(c.mock.jobs) > 1 {
				for replica := range a.Plan.Placement {
					a.Plan.Placement[replica] = "a"
				}
				_, err := Export(im.Problem, a.Plan, Slot{})
				wantError(t, err, `needs 4 slots in zone "a", which has 2`)
			}
		})
	}
}

func TestLiveRefuses(t *testing.T) {
	waiting := diamond()
	waiting[2].hosts = [2]string{}
	one := map[string][]mockVertex{"job": diamond()}
	for _, c := range []struct {
		cause   string
		mock    *mockFlink
		options Options
	}{
		{"restarted while it was measured", &mockFlink{jobs: one, restartAt: 5}, quick()},
		{"waits for a slot", &mockFlink{jobs: map[string][]mockVertex{"j": waiting}}, quick()},
		{`"old" is FAILED`, &mockFlink{}, quick()},
		{`no job has the name or id "jbo"`, &mockFlink{jobs: one}, Options{Job: "jbo"}},
		{`unknown zone "c"`, &mockFlink{jobs: one}, quick("filter=c")},
		{"could be any of", &mockFlink{jobs: one}, quick("in=a")},
		{"a chain runs in one zone", &mockFlink{jobs: one}, quick("join=a", "out: Writer=b")},
		{"PATTERN=ZONE", &mockFlink{jobs: one}, Options{Zones: []string{"tm-a"}}},
	} {
		t.Run(c.cause, func(t *testing.T) {
			t.Parallel()
			_, err := Live(t.Context(), c.mock.start(t), c.options)
			wantError(t, err, c.cause)
		})
	}
}

func TestBadEndpointsGiveTheirCause(t *testing.T) {
	for cause, handler := range map[string]http.HandlerFunc{
		"no answer within 200ms": func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		},
		`503 Service Unavailable: "leader election"`: func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"errors":["leader\nelection"]}`, http.StatusServiceUnavailable)
		},
		"not what Flink's REST API gives":    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in") },
		"does not answer as a Flink":         func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
		"larger than the limit of 64 MiB":    func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, maxAnswerBytes+1)) },
		"/jobs/overview: dial tcp 127.0.0.1": nil,
	} {
		t.Run(cause, func(t *testing.T) {
			server := httptest.NewServer(handler)
			defer server.Close()
			timeout := time.Minute
			if handler == nil {
				server.Close()
			} else if strings.HasPrefix(cause, "no answer") {
				timeout = 200 * time.Millisecond
			}
			_, err := Live(t.Context(), must(NewClient(strings.Replace(server.URL, "//", "//me:secret@", 1), timeout)), quick())
			if wantError(t, err, cause); strings.Contains(fmt.Sprint(err), "secret") {
				t.Errorf("the password is in %q", err)
			}
		})
	}
}

func TestAddressMayNameAJob(t *testing.T) {
	id := strings.Repeat("a1", 16)
	for _, tail := range []string{"/jobs/" + id, "/jobs/" + id + "/plan", "#/job/running/" + id + "/overview"} {
		if c := must(NewClient("http://flink.example/proxy"+tail, time.Second)); c.job != id || c.base.String() != "http://flink.example/proxy" {
			t.Errorf("%s gives job %q at %s", tail, c.job, c.base)
		}
	}
}

func TestVerify(t *testing.T) {
	plan := &model.Plan{Placement: map[string]string{}}
	for vertex, zone := range map[string]string{"Source: in": "a", "filter": "a", "join -> out: Writer": "b"} {
		plan.Placement["j/"+vertex+"#0"], plan.Placement["j/"+vertex+"#1"] = zone, zone
	}
	a, b := [2]string{"tm-a", "tm-a"}, [2]string{"tm-b", "tm-b"}
	rechained := []mockVertex{{name: "Source: in -> filter", hosts: a}, {name: "join", inputs: "0", hosts: b}, {name: "out: Writer", inputs: "1", hosts: b}}
	for _, c := range []struct {
		job      string
		vertices []mockVertex
		options  Options
		faults   string
	}{
		{"j", rechained, Options{}, ""},
		{"renamed", rechained, Options{Job: "renamed"}, ""},
		{"renamed", rechained, Options{}, ": no running job"},
		{"j", rechained, Options{Zones: []string{"host-b=c"}}, "join: in the wrong zone"},
		{"j", diamond(), Options{}, "filter: in the wrong zone"},
		{"j", rechained[:2], Options{}, "out: Writer: not in the job"},
		{"j", []mockVertex{rechained[0], {name: "join -> out: Writer", inputs: "0"}}, Options{}, "join: 2 of 2 subtasks do not run"},
	} {
		client := (&mockFlink{jobs: map[string][]mockVertex{c.job: c.vertices}}).start(t)
		verdict, faults := must(Verify(t.Context(), client, nil, plan, c.options)), ""
		for _, f := range verdict.Operators {
			if f.Fault != "" {
				faults += f.Operator + ": " + f.Fault + "\n"
			}
		}
		if verdict.Verified != (c.faults == "") || !strings.HasPrefix(faults, c.faults) {
			t.Errorf("verified is %v with the faults %q, want %q", verdict.Verified, faults, c.faults)
		}
	}
}
