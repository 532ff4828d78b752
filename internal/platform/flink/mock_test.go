package flink

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/platform/flink/agent"
)

// mockVertex has the true figures of a vertex: a second's, over all subtasks, at the rate 1.
type mockVertex struct {
	name string
	// inputs has a digit, the sender's index, for each edge. They share a strategy, HASH if empty.
	inputs, strategy string
	read, written    float64
	// cpu is in cores, and wait is time that is busy but uses none.
	cpu, wait float64
	// hosts has a letter for each subtask: that of its TaskManager, "." if it waits for
	// a slot, or a capital if it has finished there.
	hosts   string
	weights []float64
	// legacy sources report no busy time, and blocking ones are never idle.
	legacy, blocking bool
}

func (v *mockVertex) part(i int) float64 {
	if v.weights != nil {
		return v.weights[i]
	}
	if !v.runs(i) {
		return 0
	}
	return 1 / float64(len(strings.Trim(v.hosts, "ABCD")))
}

func (v *mockVertex) runs(i int) bool { return v.hosts[i] >= 'a' }

func (v *mockVertex) host(i int) string { return "tm-" + strings.ToLower(v.hosts[i:i+1]) }

type mockJob struct {
	vertices    []mockVertex
	state, kind string  // RUNNING and STREAMING if empty
	offered     float64 // the rate of its input; 1 if 0
	// restartAt is the refresh at which it restarts by itself.
	restartAt int
	stateSize float64

	attempt  int
	counters map[[2]int]*counters
	plan     string // the id of the last one read
	moves    int
}

// mockFlink answers as a JobManager. Its cache of metrics moves on by ten seconds once
// in each sample, and its jobs run as fast as their threads and TaskManagers let them.
type mockFlink struct {
	jobs map[string]*mockJob
	// zones has a letter for each TaskManager, tm-a and so on: its zone, or "?" for none.
	zones     string
	slots     int
	cores     float64
	scheduler string
	// trueCores has the TaskManagers that have less than they declare.
	trueCores map[string]float64
	// plans is the agent's folder, if there is an agent. It ignores a plan if it has a refusal.
	plans, refusal string

	mutex            sync.Mutex
	polls, refreshes int
	cpuTime          map[string]float64
}

// diamond sends 1000 B/s from its source to the filter, and 100 and 300 into the join.
func diamond() *mockJob {
	return &mockJob{vertices: []mockVertex{
		{name: "Source: in", written: 1300, cpu: 0.1, hosts: "aa", legacy: true},
		{name: "filter", inputs: "0", read: 1000, written: 100, cpu: 0.5, hosts: "ba"},
		{name: "join -> out: Writer", inputs: "01", read: 400, cpu: 0.1, hosts: "bb"},
	}}
}

// crowded has four heavy subtasks on one TaskManager, and is offered more than any can carry.
func crowded() *mockJob {
	return &mockJob{offered: 100, vertices: []mockVertex{
		{name: "Source: in", written: 1000, cpu: 0.02, hosts: "a"},
		{name: "score", inputs: "0", read: 1000, cpu: 0.98, hosts: "aaaa"},
	}}
}

func only(j *mockJob) map[string]*mockJob { return map[string]*mockJob{"j": j} }

func (m *mockFlink) managers() (ids []string) {
	for i := range m.zones {
		ids = append(ids, "tm-"+string(rune('a'+i)))
	}
	return ids
}

func (m *mockFlink) coresOf(id string) float64 { return cmp.Or(m.trueCores[id], m.cores) }

// rate returns what a job manages, and the cores that it then uses.
func (m *mockFlink) rate(j *mockJob) (float64, map[string]float64) {
	rate, used := cmp.Or(j.offered, 1), map[string]float64{}
	for _, v := range j.vertices {
		for i := range v.hosts {
			used[v.host(i)] += v.cpu * v.part(i)
			rate = min(rate, 1/((v.cpu+v.wait)*v.part(i)))
		}
	}
	for id, cores := range used {
		rate = min(rate, m.coresOf(id)/cores)
	}
	for id := range used {
		used[id] *= rate
	}
	return rate, used
}

func (m *mockFlink) refresh() {
	const seconds, ms = 10, 10_000
	m.refreshes++
	for _, id := range m.managers() {
		m.cpuTime[id]++
	}
	for _, j := range m.jobs {
		if j.restartAt == m.refreshes {
			j.restart()
		}
		rate, used := m.rate(j)
		heaviest := map[string]float64{}
		for _, v := range j.vertices {
			for i := range v.hosts {
				heaviest[v.host(i)] = max(heaviest[v.host(i)], rate*v.cpu*v.part(i))
			}
		}
		for id, cores := range used {
			m.cpuTime[id] += cores * seconds * 1e9
		}
		for k, v := range j.vertices {
			for i := range v.hosts {
				c, work := j.counter(k, i), rate*v.part(i)
				if !v.runs(i) {
					continue
				}
				busy, pressed := work*(v.cpu+v.wait), 0.0
				if used[v.host(i)] > 0.99*m.coresOf(v.host(i)) { // its subtasks queue for the CPU
					busy = min(1, work*v.cpu/heaviest[v.host(i)]+work*v.wait)
				}
				if v.inputs == "" && rate < cmp.Or(j.offered, 1) {
					pressed = 1 - busy
				} else if v.blocking {
					busy = 1
				}
				c.Read += seconds * work * v.read
				c.Written += seconds * work * v.written
				c.RecordsIn, c.RecordsOut = c.Read/10, c.Written/10
				c.Busy.value += ms * busy
				c.BackPressured += ms * pressed
				c.Idle += ms * (1 - busy - pressed)
			}
		}
	}
}

func (j *mockJob) restart() { j.attempt, j.counters = j.attempt+1, nil }

func (j *mockJob) counter(vertex, subtask int) *counters {
	if j.counters == nil {
		j.counters = map[[2]int]*counters{}
	}
	key := [2]int{vertex, subtask}
	j.counters[key] = cmp.Or(j.counters[key], &counters{})
	return j.counters[key]
}

// follow does what the agent does with a job's plan file.
func (m *mockFlink) follow(name string, j *mockJob) {
	var plan agent.Plan
	content, _ := os.ReadFile(filepath.Join(m.plans, agent.FileName(name)))
	if m.plans == "" || json.Unmarshal(content, &plan) != nil || plan.ID == j.plan {
		return
	}
	j.plan = plan.ID
	moved := false
	for k, v := range plan.Vertices {
		if hosts := strings.ReplaceAll(strings.Join(v.TaskManagers, ""), "tm-", ""); m.refusal == "" && hosts != j.vertices[k].hosts {
			j.vertices[k].hosts, moved = hosts, true
		}
	}
	if moved {
		j.moves++
		j.restart()
	}
}

func list[T any](items []T, write func(int, T) string) string {
	var written []string
	for i, item := range items {
		written = append(written, write(i, item))
	}
	return "[" + strings.Join(written, ",") + "]"
}

func (v *mockVertex) status(i int) string {
	switch {
	case v.hosts[i] == '.':
		return "SCHEDULED"
	case v.runs(i):
		return running
	}
	return finished
}

func (m *mockFlink) details(id string) string {
	j := m.jobs[id]
	m.follow(id, j)
	vertices := list(j.vertices, func(k int, v mockVertex) string {
		return fmt.Sprintf(`{"id":"%d","name":%q,"parallelism":%d,"maxParallelism":128,"status":%q}`, k, v.name, len(v.hosts), v.status(0))
	})
	nodes := list(j.vertices, func(i int, _ mockVertex) string {
		k := len(j.vertices) - 1 - i // Flink's are in no order
		return fmt.Sprintf(`{"id":"%d","parallelism":1,"inputs":%s}`, k, list([]rune(j.vertices[k].inputs), func(_ int, input rune) string {
			return fmt.Sprintf(`{"id":"%c","ship_strategy":%q}`, input, cmp.Or(j.vertices[k].strategy, "HASH"))
		}))
	})
	return fmt.Sprintf(`{"jid":%q,"name":%[1]q,"state":%q,"vertices":%s,"plan":{"type":%q,"nodes":%s}}`, id, cmp.Or(j.state, running), vertices, cmp.Or(j.kind, "STREAMING"), nodes)
}

func (m *mockFlink) subtasks(id, vertex string) string {
	j, k := m.jobs[id], must(strconv.Atoi(vertex))
	v := j.vertices[k]
	return `{"subtasks":` + list([]byte(v.hosts), func(i int, _ byte) string {
		c := j.counter(k, i)
		busy := fmt.Sprint(c.Busy.value)
		if v.legacy {
			busy = `"NaN"`
		}
		return fmt.Sprintf(`{"subtask":%d,"status":%q,"taskmanager-id":%q,"start-time":%d,"metrics":{"read-bytes":%g,"write-bytes":%g,"read-records":%g,"write-records":%g,`+
			`"accumulated-busy-time":%s,"accumulated-idle-time":%g,"accumulated-backpressured-time":%g}}`,
			i, v.status(i), v.host(i), j.attempt, c.Read, c.Written, c.RecordsIn, c.RecordsOut, busy, c.Idle, c.BackPressured)
	}) + "}"
}

func (m *mockFlink) manager(id string) string {
	var held []string
	for name, j := range m.jobs {
		widest := 0
		for _, v := range j.vertices {
			widest = max(widest, strings.Count(v.hosts, id[3:]))
		}
		held = append(held, slices.Repeat([]string{name}, widest)...)
	}
	return fmt.Sprintf(`{"id":%q,"path":"pekko.tcp://flink@host-%s:1/user","slotsNumber":%d,"hardware":{"cpuCores":%g},`+
		`"totalResource":{"cpuCores":%[4]g,"taskHeapMemory":%d,"extendedResources":{"zone-%c":1000}},"allocatedSlots":%s}`,
		id, id[3:], m.slots, m.cores, 100*m.slots, m.zones[id[3]-'a'],
		list(held, func(_ int, job string) string {
			return fmt.Sprintf(`{"jobId":%q,"resource":{"taskHeapMemory":100}}`, job)
		}))
}

func (m *mockFlink) handler() http.Handler {
	m.zones, m.slots, m.cores, m.cpuTime = cmp.Or(m.zones, "ab"), cmp.Or(m.slots, 4), cmp.Or(m.cores, 4), map[string]float64{}
	mux := http.NewServeMux()
	for pattern, answer := range map[string]func(job, id string) string{
		"/jobs/overview": func(_, _ string) string {
			return `{"jobs":` + list(append(slices.Collect(maps.Keys(m.jobs)), "old"), func(_ int, id string) string {
				return fmt.Sprintf(`{"jid":%q,"name":%[1]q,"state":%q}`, id, cmp.Or(cmp.Or(m.jobs[id], &mockJob{state: "FAILED"}).state, running))
			}) + "}"
		},
		"/jobs/{job}":                                func(job, _ string) string { return m.details(job) },
		"/jobs/{job}/vertices/{id}":                  m.subtasks,
		"/jobs/{job}/vertices/{id}/subtasks/metrics": func(_, _ string) string { return "[]" },
		"/jobs/{job}/metrics": func(job, _ string) string {
			switch {
			case m.plans == "":
				return "[]"
			case m.refusal != "":
				return fmt.Sprintf(`[{"value":"ignored %s %s"}]`, m.jobs[job].plan, m.refusal)
			}
			return fmt.Sprintf(`[{"value":"placed %s"}]`, m.jobs[job].plan)
		},
		"/jobs/{job}/checkpoints": func(job, _ string) string {
			return fmt.Sprintf(`{"latest":{"completed":{"state_size":%g}}}`, m.jobs[job].stateSize)
		},
		"/taskmanagers": func(_, _ string) string {
			return `{"taskmanagers":` + list(m.managers(), func(_ int, id string) string { return m.manager(id) }) + "}"
		},
		"/taskmanagers/{id}": func(_, id string) string { return m.manager(id) },
		"/taskmanagers/{id}/metrics": func(_, id string) string {
			if id == "tm-a" { // a sample reads the cache, finds it refilled, and checks it again
				if m.polls++; m.polls%3 == 2 {
					m.refresh()
				}
			}
			return fmt.Sprintf(`[{"id":%q,"value":"%.0f"}]`, metricCPUTime, m.cpuTime[id])
		},
		"/jobmanager/config": func(_, _ string) string {
			return fmt.Sprintf(`[{"key":"jobmanager.scheduler","value":%q}]`, m.scheduler)
		},
	} {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			m.mutex.Lock()
			defer m.mutex.Unlock()
			fmt.Fprint(w, answer(r.PathValue("job"), r.PathValue("id")))
		})
	}
	return mux
}

func (m *mockFlink) start(t *testing.T) *Client {
	server := httptest.NewServer(m.handler())
	t.Cleanup(server.Close)
	client := must(NewClient(server.URL, Connection{Timeout: time.Minute}))
	client.poll = time.Millisecond
	return client
}

func quick(pins ...string) Options { return Options{Window: time.Millisecond, Price: 0.02, Pins: pins} }

func within(share, got, want float64) bool { return math.Abs(got-want) <= share*want }

func near(got, want float64) bool { return within(1e-3, got, want) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got the error %v, want one with %q", err, cause)
	}
}
