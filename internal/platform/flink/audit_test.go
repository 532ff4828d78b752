package flink

import (
	"maps"
	"slices"
	"testing"

	"github.com/berth-placement/berth/model"
)

var testAims = Aims{Headroom: DefaultHeadroom, MinGain: DefaultMinGain, Solve: model.Options{Effort: 20}}

func (m *mockFlink) audit(t *testing.T, options Options) (*Import, *Audit) {
	t.Helper()
	im := m.live(t, options)
	return im, must(im.Audit(t.Context(), testAims))
}

func TestAuditOfCost(t *testing.T) {
	ends, brokers := quick(), quick()
	ends.PinEnds = true
	brokers.Endpoints = []string{"Source: in=a,b,out: Writer=b"}
	for _, c := range []struct {
		name      string
		jobs      int
		slots     int
		options   Options
		now, best float64 // B/s
		oneZone   bool
	}{
		{"free ends", 1, 4, quick(), 850, 0, true},
		{"ends pinned apart", 1, 4, quick("Source: in=a", "OUT=b"), 850, 400, false},
		{"ends stay", 1, 4, ends, 850, 400, false},
		{"half of the input crosses wherever the source is", 1, 4, brokers, 850 + 650, 650, true},
		{"two jobs", 2, 4, quick(), 1700, 0, true},
	} {
		for _, c.options.Groups = range []bool{false, true} {
			mock := &mockFlink{jobs: only(diamond()), slots: c.slots}
			if c.jobs == 2 {
				mock.jobs["k"] = diamond()
			}
			im, a := mock.audit(t, c.options)
			if !near(a.Now.GB, monthly(c.now)) || !near(a.Best.GB, monthly(c.best)) || !near(a.Best.Cost, 0.02*a.Best.GB) || a.OneZoneAsGood != c.oneZone || !a.Advised {
				t.Errorf("%s, groups %v: now %+v, best %+v, one zone as good: %v", c.name, c.options.Groups, a.Now, a.Best, a.OneZoneAsGood)
			}
			if !near(a.Remote.Predicted, monthly(850*float64(c.jobs))) {
				t.Errorf("%s: %v GB go between TaskManagers", c.name, a.Remote.Predicted)
			}
			if _, err := Export(im.Problem, a.Plan, Slot{CPU: 1}); err != nil && c.options.Groups {
				t.Errorf("%s: the plan cannot be enforced: %v", c.name, err)
			}
		}
	}
}

func TestGroupsShareScarceSlots(t *testing.T) {
	options := quick()
	options.Groups = true
	im, a := (&mockFlink{jobs: map[string]*mockJob{"j": diamond(), "k": diamond()}, slots: 2, scheduler: "Adaptive"}).audit(t, options)
	if _, err := Export(im.Problem, a.Plan, Slot{}); err != nil || a.Best.Cost != 0 || !slices.Contains(a.Warnings, warnAdaptive) {
		t.Errorf("%v, with %+v and %q", err, a.Best, a.Warnings)
	}
	for replica := range a.Plan.Placement {
		a.Plan.Placement[replica] = "a"
	}
	_, err := Export(im.Problem, a.Plan, Slot{})
	wantError(t, err, `needs 4 slots in zone "a", which has 2`)
}

func TestAuditOfACrowdedJob(t *testing.T) {
	job := crowded()
	job.vertices[1].weights = []float64{0.4, 0.2, 0.2, 0.2}
	im, a := (&mockFlink{jobs: only(job), zones: "aaa", cores: 1}).audit(t, quick())
	if !a.Advised || !within(0.01, a.Now.Headroom, 1) || !within(0.03, a.Best.Headroom, 1/(0.4*0.98)) || a.Now.Bottleneck != "the CPU of tm-a" {
		t.Errorf("now %+v, best %+v", a.Now, a.Best)
	}
	if !slices.Equal(a.BackPressured, []string{"j"}) || !im.warns("--scale") || a.TaskManagers[0].ID != "tm-a" || len(a.Hot) != 1 || a.Hot[0].Subtask != 0 {
		t.Errorf("got %+v", a)
	}
}

func TestAuditSizesVertices(t *testing.T) {
	job := &mockJob{vertices: []mockVertex{
		{name: "Source: in", written: 100, cpu: 0.1, hosts: "aa"},
		{name: "look up", inputs: "0", read: 100, written: 100, cpu: 0.1, wait: 1.7, hosts: "ab"},
		{name: "out", inputs: "1", strategy: forward, read: 100, cpu: 0.1, hosts: "ab"},
	}}
	_, a := (&mockFlink{jobs: only(job), zones: "aa"}).audit(t, quick())
	if needs := []int{a.Vertices[0].Needs, a.Vertices[1].Needs, a.Vertices[2].Needs}; !slices.Equal(needs, []int{1, 4, 4}) || a.Advised || !within(0.02, a.Resized.Headroom, 4/1.8) {
		t.Errorf("the vertices need %v, for %+v", needs, a.Resized)
	}
}

// Every TaskManager is full, and in a zone of its own.
func sizedToItsJob() *mockFlink {
	return &mockFlink{zones: "abb", slots: 1, jobs: only(&mockJob{vertices: []mockVertex{
		{name: "Source: in", written: 900, cpu: 0.1, hosts: "abc"},
		{name: "count", inputs: "0", read: 900, cpu: 0.1, hosts: "abc"},
	}})}
}

func TestAuditKeepsWhatCannotBeBetteredAndMovesTaskManagers(t *testing.T) {
	im, a := sizedToItsJob().audit(t, quick())
	if a.Advised || !maps.Equal(a.Plan.Placement, im.Current.Placement) || *a.Best != a.Now || a.OneZone != nil {
		t.Errorf("now %+v, best %+v", a.Now, a.Best)
	}
	if r := a.Relocation; r == nil || r.Bill.Cost != 0 || !slices.Equal(r.Moves, []ZoneMove{{"tm-a", "a", "b"}}) {
		t.Errorf("got the relocation %+v", r)
	}
}

func TestAuditSaysThatAPinIsBroken(t *testing.T) {
	job := diamond()
	job.vertices[1].hosts, job.vertices[2].hosts = "aa", "aa"
	if _, a := (&mockFlink{jobs: only(job)}).audit(t, quick("Source: in=a", "OUT=b")); !a.Advised || a.Best.Cost <= a.Now.Cost || len(a.BrokenPins) != 1 {
		t.Errorf("now %+v, best %+v, broken %q", a.Now, a.Best, a.BrokenPins)
	}
	if _, a := sizedToItsJob().audit(t, quick("count=a")); a.Best != nil || len(a.BrokenPins) != 1 || len(a.Relocation.Moves) != 2 {
		t.Errorf("best %+v, broken %q, relocation %+v", a.Best, a.BrokenPins, a.Relocation)
	}
}
