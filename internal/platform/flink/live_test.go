package flink

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/model"
)

func (m *mockFlink) live(t *testing.T, options Options) *Import {
	t.Helper()
	return must(Live(t.Context(), m.start(t), options))
}

func (im *Import) load(vertex int) float64 {
	return float64(im.Problem.Queries[0].Operators[vertex].Load[cpu])
}

func (im *Import) warns(part string) bool {
	return slices.ContainsFunc(im.Warnings, func(warning string) bool { return strings.Contains(warning, part) })
}

func TestLiveMeasuresByTheCountersOwnClock(t *testing.T) {
	im := (&mockFlink{jobs: only(diamond())}).live(t, quick())
	q := im.Problem.Queries[0]
	for i, want := range []float64{1000, 300, 100} {
		if s := q.Streams[i]; !near(float64(s.Rate), monthly(want)) || s.Inferred != (i > 0) {
			t.Errorf("stream %+v, want %v B/s", s, want)
		}
	}
	for i, want := range []float64{0.1, 0.5, 0.1} {
		if !near(im.load(i), want) {
			t.Errorf("%s has the load %v, want %v", q.Operators[i].Name, im.load(i), want)
		}
	}
	if now := im.Current.Placement; now["j/filter#0"] != "tm-b" || now["j/filter#1"] != "tm-a" {
		t.Errorf("the current placement is %v", now)
	}
	if node := im.Problem.Nodes[1]; node.Name != "tm-b" || node.Site != "b" || node.Capacity[slots] != 4 || !near(float64(node.Capacity[cpu]), 4) {
		t.Errorf("got the node %+v", node)
	}
}

func TestLoadIsCPUAndBusyTimeLimitsASubtask(t *testing.T) {
	for _, c := range []struct {
		name         string
		source, work mockVertex
		headroom     float64
	}{
		{"a source that blocks", mockVertex{cpu: 0.07, hosts: "aabb", blocking: true}, mockVertex{cpu: 0.5, hosts: "ab"}, 4},
		{"a vertex that waits", mockVertex{cpu: 0.07, hosts: "a"}, mockVertex{cpu: 0.05, wait: 0.75, hosts: "b"}, 1.25},
		{"a hot subtask", mockVertex{cpu: 0.07, hosts: "a"}, mockVertex{cpu: 0.5, hosts: "ab", weights: []float64{0.8, 0.2}}, 2.5},
	} {
		c.source.name, c.source.written = "Source: in", 100
		c.work.name, c.work.inputs, c.work.read = "work", "0", 100
		im := (&mockFlink{jobs: only(&mockJob{vertices: []mockVertex{c.source, c.work}})}).live(t, quick())
		now := must(berth.Check(t.Context(), im.Problem, im.Current, model.Options{}))
		if !within(0.01, im.load(0), c.source.cpu) || !within(0.01, im.load(1), c.work.cpu) || !within(0.01, *now.Headroom, c.headroom) {
			t.Errorf("%s: the loads are %v and %v, and the headroom is %v", c.name, im.load(0), im.load(1), *now.Headroom)
		}
	}
}

func TestShipStrategies(t *testing.T) {
	for _, c := range []struct {
		strategy, from, to string
		weights            []float64
		remote             float64 // of the 1200 B/s that are read
	}{
		{forward, "ab", "aa", nil, 600},
		{rescale, "ab", "aabb", nil, 0},
		{rescale, "aab", "ab", nil, 400},
		{global, "aa", "abb", []float64{1, 0, 0}, 0},
		{broadcast, "aa", "abb", nil, 800},
		{"REBALANCE", "ab", "aabb", nil, 600},
		{"HASH", "aa", "ab", []float64{0.75, 0.25}, 300},
	} {
		job := &mockJob{vertices: []mockVertex{
			{name: "from", written: 1200, cpu: 0.1, hosts: c.from},
			{name: "to", inputs: "0", strategy: c.strategy, read: 1200, cpu: 0.1, hosts: c.to, weights: c.weights},
		}}
		im := (&mockFlink{jobs: only(job)}).live(t, quick())
		if got := must(crossing(t.Context(), im.Problem, im.Current.Placement)); !near(got, monthly(c.remote)) {
			t.Errorf("%s from %s to %s: %v B/s cross, want %v", c.strategy, c.from, c.to, got/monthly(1), c.remote)
		}
	}
}

func TestWhatCannotBeMeasuredSpoilsNothingElse(t *testing.T) {
	ended, batch, starting, restarted := diamond(), diamond(), diamond(), diamond()
	ended.vertices[0].hosts = "aD" // on a TaskManager that has gone
	batch.kind, starting.vertices[2].hosts, restarted.restartAt = "BATCH", "..", 2
	im := (&mockFlink{slots: 8, jobs: map[string]*mockJob{"j": ended, "batch": batch, "starting": starting, "restarted": restarted}}).live(t, quick())
	q := im.Problem.Queries[0]
	if len(im.Problem.Queries) != 1 || !near(float64(q.Streams[0].Rate), monthly(1000)) || !slices.Equal(q.Operators[0].Weights, []model.Quantity{2, 0}) {
		t.Errorf("got %+v", im.Problem.Queries)
	}
	if !im.warns("is a batch job") || !im.warns("it is starting") || !im.warns("restarted while") {
		t.Errorf("the warnings are %q", im.Warnings)
	}
	if plan := must(berth.Check(t.Context(), im.Problem, im.Current, model.Options{})); !plan.Status.Usable() {
		t.Errorf("the placement in force breaks %+v", plan.Violations)
	}
}

func TestOtherJobsKeepTheirCoresAndSlots(t *testing.T) {
	options := quick()
	options.Job, options.Scale = "j", 2
	im := (&mockFlink{jobs: map[string]*mockJob{"j": diamond(), "k": diamond()}}).live(t, options)
	if b := im.Problem.Nodes[1]; b.Capacity[slots] != 2 || !within(0.01, float64(b.Capacity[cpu]), 4-0.35) || !within(0.02, im.load(1), 1) {
		t.Errorf("got the node %+v, and a doubled load of %v", b, im.load(1))
	}
}

func TestLiveRefuses(t *testing.T) {
	waiting, restarting := diamond(), diamond()
	waiting.vertices[2].hosts, restarting.restartAt = "..", 2
	with := func(change func(*Options)) Options {
		options := quick()
		change(&options)
		return options
	}
	for _, c := range []struct {
		cause   string
		jobs    map[string]*mockJob
		options Options
	}{
		{"restarted while it was measured", only(restarting), quick()},
		{"waits for a slot", only(waiting), quick()},
		{`"old" is FAILED`, nil, quick()},
		{`no job has the name or id "jbo"`, only(diamond()), with(func(o *Options) { o.Job = "jbo" })},
		{`unknown zone "c"`, only(diamond()), quick("filter=c")},
		{"could be any of", only(diamond()), quick("in=a")},
		{"a chain runs in one zone", only(diamond()), quick("join=a", "out: Writer=b")},
		{"PATTERN=ZONE", only(diamond()), with(func(o *Options) { o.Zones = []string{"tm-a"} })},
		{"--cores takes", only(diamond()), with(func(o *Options) { o.Cores = []string{"NaN"} })},
		{"--endpoint takes", only(diamond()), with(func(o *Options) { o.Endpoints = []string{"a,b"} })},
		{"neither a source nor a sink", only(diamond()), with(func(o *Options) { o.Endpoints = []string{"filter=a"} })},
	} {
		_, err := Live(t.Context(), (&mockFlink{jobs: c.jobs}).start(t), c.options)
		wantError(t, err, c.cause)
	}
}
