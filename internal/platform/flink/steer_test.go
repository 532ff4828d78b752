package flink

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func (m *mockFlink) steering(t *testing.T) *Steering {
	m.plans = t.TempDir()
	return &Steering{Client: m.start(t), Options: quick(), Aims: testAims, Plans: m.plans,
		Payback: 10 * time.Minute, RestartCost: 5, MoveTimeout: time.Minute, Progress: func(string) {}}
}

func TestSteer(t *testing.T) {
	changed := func(j *mockJob, change func(*mockJob)) map[string]*mockJob {
		change(j)
		return only(j)
	}
	waits := func(j *mockJob) {
		j.offered, j.vertices[1] = 2, mockVertex{name: "look up", inputs: "0", read: 1000, cpu: 0.02, wait: 0.98, hosts: "b"}
	}
	for _, c := range []struct {
		name   string
		mock   *mockFlink
		change func(*Steering)
		action Action
		reason string
		moves  int
		gain   float64 // in throughput; 1 if 0
	}{
		{name: "crowded", mock: &mockFlink{jobs: only(crowded())}, action: Moved, reason: "the CPU of tm-a", moves: 1, gain: 1 / 0.265},
		{name: "even", mock: &mockFlink{jobs: changed(crowded(), func(j *mockJob) { j.vertices[1].hosts = "abcd" })}, action: Kept},
		{name: "crowded, but keeping up", mock: &mockFlink{jobs: changed(crowded(), func(j *mockJob) { j.offered = 0.6 })}, action: Kept},
		{name: "no time to repay", mock: &mockFlink{jobs: only(crowded())}, change: func(s *Steering) { s.Payback = time.Second }, action: Kept, reason: "does not repay"},
		{name: "slower than declared", mock: &mockFlink{jobs: only(crowded()), trueCores: map[string]float64{"tm-b": 0.1}}, action: Undone, reason: "fell from", moves: 2},
		{name: "it restarts after the move", mock: &mockFlink{jobs: changed(crowded(), func(j *mockJob) { j.restartAt = 4 })}, action: Undone, reason: "did not keep running", moves: 2},
		{name: "it restarts while it settles", mock: &mockFlink{jobs: changed(crowded(), func(j *mockJob) { j.restartAt = 3 })}, action: Undone, reason: "did not keep running", moves: 2},
		{name: "too much state", mock: &mockFlink{jobs: changed(crowded(), func(j *mockJob) { j.stateSize = 1e12 })}, action: Kept, reason: "does not repay"},
		{name: "the agent refuses", mock: &mockFlink{jobs: only(crowded()), refusal: "no checkpoints"}, action: Failed, reason: "no checkpoints"},
		{name: "the wrong folder", mock: &mockFlink{jobs: only(crowded())}, change: func(s *Steering) { s.Plans, s.MoveTimeout = t.TempDir(), time.Nanosecond }, action: Failed, reason: "has not read"},
		{name: "too narrow", mock: &mockFlink{jobs: changed(crowded(), waits), scheduler: "adaptive"}, action: Moved, reason: "the thread of", moves: 1, gain: 2},
		{name: "too narrow, and fixed", mock: &mockFlink{jobs: changed(crowded(), waits)}, action: Kept},
		{name: "a saving", mock: &mockFlink{jobs: only(diamond()), zones: "ab", cores: 4}, change: func(s *Steering) { s.Options.Price = 100 }, action: Moved, reason: "saves", moves: 1},
		{name: "a petty saving", mock: &mockFlink{jobs: only(diamond()), zones: "ab", cores: 4}, action: Kept, reason: "does not repay"},
		{name: "a saving in guessed zones", mock: &mockFlink{jobs: only(diamond()), zones: "??", cores: 4}, change: func(s *Steering) { s.Options.Price = 100 }, action: Kept},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.mock.zones, c.mock.cores = cmp.Or(c.mock.zones, "aaaa"), cmp.Or(c.mock.cores, 1)
			s, job := c.mock.steering(t), c.mock.jobs["j"]
			if c.change != nil {
				c.change(s)
			}
			before, _ := c.mock.rate(job)
			step := must(s.Round(t.Context()))[0]
			again := must(s.Round(t.Context()))[0]
			c.mock.mutex.Lock()
			defer c.mock.mutex.Unlock()
			after, _ := c.mock.rate(job)
			if step.Action != c.action || !strings.Contains(step.Reason, c.reason) || !within(0.01, after/before, cmp.Or(c.gain, 1)) {
				t.Errorf("got %+v, with the gain %v", step, after/before)
			}
			if c.gain > 0 && !within(0.1, step.Planned.Headroom/step.Before.Headroom, c.gain) {
				t.Errorf("it predicted %+v", step.Planned)
			}
			// A job that runs at its very limit is given room once more.
			if job.moves != c.moves && (c.name != "too narrow" || again.Parallelism == nil) {
				t.Errorf("the job moved %d times; the second round gave %+v", job.moves, again)
			}
		})
	}
}

func TestSteerWithdrawsAPlanWhoseTaskManagerHasGone(t *testing.T) {
	mock := &mockFlink{jobs: only(crowded()), zones: "aa", cores: 1, refusal: "no slots"}
	s := mock.steering(t)
	s.Progress = func(line string) {
		mock.mutex.Lock()
		defer mock.mutex.Unlock()
		if strings.Contains(line, "moving") {
			mock.zones = "a"
		}
	}
	step := must(s.Round(t.Context()))[0]
	plan, _ := os.ReadFile(filepath.Join(s.Plans, "j.json"))
	if step.Action != Failed || step.Reason != `TaskManager "tm-b" has gone` || strings.Contains(string(plan), "tm-b") {
		t.Errorf("got %+v, and the plan %s", step, plan)
	}
}

func TestSteerDoesNotRepeatAPlanOnWhichTheJobLaterFailed(t *testing.T) {
	mock := &mockFlink{jobs: only(crowded()), zones: "aa", cores: 1}
	s := mock.steering(t)
	first := must(s.Round(t.Context()))[0]
	mock.mutex.Lock()
	mock.refusal, mock.jobs["j"].vertices = "the job failed soon after it was placed", crowded().vertices
	mock.mutex.Unlock()
	if second := must(s.Round(t.Context()))[0]; first.Action != Moved || second.Action != Kept || !strings.Contains(second.Reason, "left alone") {
		t.Errorf("got %+v, and then %+v", first, second)
	}
}

func TestSteerGoesBackIfANeighbourStopsRunning(t *testing.T) {
	for state, want := range map[string]Action{"RESTARTING": Undone, "CANCELED": Moved} {
		neighbour := &mockJob{vertices: []mockVertex{{name: "Source: other", cpu: 0.01, hosts: "b"}}}
		mock := &mockFlink{jobs: map[string]*mockJob{"j": crowded(), "k": neighbour}, zones: "aa", cores: 1}
		s := mock.steering(t)
		s.Options.Job = "j"
		s.Progress = func(line string) {
			mock.mutex.Lock()
			defer mock.mutex.Unlock()
			if strings.Contains(line, "runs as planned") {
				neighbour.state = state
			}
		}
		if step := must(s.Round(t.Context()))[0]; step.Action != want {
			t.Errorf("beside a job that is %s: %+v", state, step)
		}
	}
}

func TestSteerNeedsAnAgent(t *testing.T) {
	mock := &mockFlink{jobs: only(crowded()), zones: "aa", cores: 1}
	s := mock.steering(t)
	mock.plans = ""
	if step := must(s.Round(t.Context()))[0]; step.Action != Failed || !strings.Contains(step.Reason, "no agent") {
		t.Errorf("got %+v", step)
	}
}
