package flink

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// mockVertex has two subtasks. Its figures are per second.
type mockVertex struct {
	name, inputs  string // inputs are ids, which are indices
	read, written int
	busy          int // ms
	hosts         [2]string
}

// mockFlink answers as a JobManager whose counters stand ten seconds further at
// every second request, however soon that comes. The first answer holds zeros.
type mockFlink struct {
	jobs      map[string][]mockVertex
	scheduler string
	slots     int
	// restartAt is the request for a job from which its counters start again.
	restartAt int

	mutex sync.Mutex
	polls map[string]int
}

// diamond sends 1000 B/s from its source to the filter, and 100 and 300 into the join.
func diamond() []mockVertex {
	return []mockVertex{
		{"Source: in", "", 0, 1300, 100, [2]string{"tm-a", "tm-a"}},
		{"filter", "0", 1000, 100, 500, [2]string{"tm-b", "tm-a"}},
		{"join -> out: Writer", "01", 400, 0, 100, [2]string{"tm-b", "tm-b"}},
	}
}

func (m *mockFlink) details(id string) string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.polls[id]++
	seconds, start := m.polls[id]/2*10, 1
	if m.restartAt > 0 && m.polls[id] >= m.restartAt {
		start = 2
	}
	var vertices, nodes []string
	for i, v := range m.jobs[id] {
		busy, status := fmt.Sprint(v.busy*seconds), running
		if v.inputs == "" {
			busy = `"NaN"`
		}
		if v.hosts[0] == "" {
			status = "CREATED"
		}
		vertices = append(vertices, fmt.Sprintf(`{"id":"%d","name":%q,"parallelism":2,"status":%q,"start-time":%d,"metrics":{"read-bytes":%d,"write-bytes":%d,"accumulated-busy-time":%s,"accumulated-idle-time":%d}}`,
			i, v.name, status, start, v.read*seconds, v.written*seconds, busy, (2000-v.busy)*seconds))
		var inputs []string
		for _, input := range v.inputs {
			inputs = append(inputs, fmt.Sprintf(`{"id":"%c","ship_strategy":"HASH"}`, input))
		}
		nodes = append([]string{fmt.Sprintf(`{"id":"%d","parallelism":2,"inputs":[%s]}`, i, strings.Join(inputs, ","))}, nodes...)
	}
	return fmt.Sprintf(`{"jid":%q,"name":%[1]q,"state":"RUNNING","now":%d,"vertices":[%s],"plan":{"nodes":[%s]}}`,
		id, m.polls[id], strings.Join(vertices, ","), strings.Join(nodes, ","))
}

func (m *mockFlink) manager(id string) string {
	return fmt.Sprintf(`{"id":%q,"path":"pekko.tcp://flink@host-%s:1/user","slotsNumber":%d,"totalResource":{"cpuCores":4,"taskHeapMemory":400,"extendedResources":{"zone-%[2]s":1000}}}`,
		id, id[3:], m.slots)
}

func (m *mockFlink) start(t *testing.T) *Client {
	m.polls = map[string]int{}
	if m.slots == 0 {
		m.slots = 4
	}
	mux := http.NewServeMux()
	for pattern, answer := range map[string]func(job, id string) string{
		"/jobs/overview": func(_, _ string) string {
			entries := []string{`{"jid":"old","name":"old","state":"FAILED"}`}
			for id := range m.jobs {
				entries = append(entries, fmt.Sprintf(`{"jid":%q,"name":%[1]q,"state":"RUNNING"}`, id))
			}
			return `{"jobs":[` + strings.Join(entries, ",") + `]}`
		},
		"/jobs/{job}": func(job, _ string) string { return m.details(job) },
		"/jobs/{job}/vertices/{id}": func(job, id string) string {
			var subtasks []string
			for i, host := range m.jobs[job][id[0]-'0'].hosts {
				status := running
				if host == "" {
					status = "SCHEDULED"
				}
				subtasks = append(subtasks, fmt.Sprintf(`{"subtask":%d,"status":%q,"taskmanager-id":%q}`, i, status, host))
			}
			return `{"subtasks":[` + strings.Join(subtasks, ",") + `]}`
		},
		"/jobs/{job}/vertices/{id}/subtasks/metrics": func(_, _ string) string { return "[]" },
		"/taskmanagers": func(_, _ string) string {
			return `{"taskmanagers":[` + m.manager("tm-a") + "," + m.manager("tm-b") + `]}`
		},
		"/taskmanagers/{id}": func(_, id string) string { return m.manager(id) },
		"/jobmanager/config": func(_, _ string) string {
			return fmt.Sprintf(`[{"key":"jobmanager.scheduler","value":%q}]`, m.scheduler)
		},
	} {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, answer(r.PathValue("job"), r.PathValue("id")))
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return must(NewClient(server.URL, time.Minute))
}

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
