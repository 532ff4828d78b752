package flinktest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/platform/flink/agent"
)

// This file reads the REST API without berth's own client, which it is there to check.

// call sends a request to the JobManager, and decodes its answer.
func call[T any](ctx context.Context, c *Cluster, method, path string) (answer T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, nil)
	if err != nil {
		return answer, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return answer, fmt.Errorf("%s %s: %s", method, path, response.Status)
	}
	return answer, json.NewDecoder(response.Body).Decode(&answer)
}

// Await polls until done. It is patient, because a loaded machine starts JVMs slowly.
func (c *Cluster) Await(ctx context.Context, what string, done func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for ticks := time.Tick(300 * time.Millisecond); !done(); {
		select {
		case <-ticks:
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s%s", what, c.lastWords())
		}
	}
	return nil
}

func (c *Cluster) awaitTaskManagers(ctx context.Context, n int) error {
	return c.Await(ctx, fmt.Sprint(n, " TaskManagers"), func() bool {
		overview, err := call[struct{ TaskManagers int }](ctx, c, http.MethodGet, "/overview")
		return err == nil && overview.TaskManagers == n
	})
}

type jobState struct {
	State    string
	Vertices []struct {
		ID, Name, Status string
		Parallelism      float64
		Metrics          struct {
			Records       float64         `json:"write-records"`
			Read          float64         `json:"read-records"`
			Busy          json.RawMessage `json:"accumulated-busy-time"`
			Idle          float64         `json:"accumulated-idle-time"`
			BackPressured float64         `json:"accumulated-backpressured-time"`
		}
	}
}

// Placement has the TaskManager of each subtask, by vertex in Flink's order.
type Placement struct {
	Vertices []agent.Vertex
	// Attempt is the greatest number of times that a subtask has restarted.
	Attempt int
}

// Uses reports whether a subtask is on a TaskManager.
func (p Placement) Uses(taskManager string) bool {
	return strings.Contains(fmt.Sprintf("%q", p.Vertices), strconv.Quote(taskManager))
}

// AwaitRunning waits until every subtask of a job runs, in a placement that is wanted.
func (c *Cluster) AwaitRunning(ctx context.Context, id string, wanted func(Placement) bool) (p Placement, err error) {
	err = c.Await(ctx, "a job to run as wanted", func() bool {
		job, err := call[jobState](ctx, c, http.MethodGet, "/jobs/"+id)
		p = Placement{}
		for _, v := range job.Vertices {
			answer, err := call[struct {
				Subtasks []struct {
					Status      string
					Attempt     int
					TaskManager string `json:"taskmanager-id"`
				}
			}](ctx, c, http.MethodGet, "/jobs/"+id+"/vertices/"+v.ID)
			if err != nil || len(answer.Subtasks) == 0 {
				return false
			}
			vertex := agent.Vertex{Name: v.Name}
			for _, s := range answer.Subtasks {
				if s.Status != "RUNNING" {
					return false
				}
				vertex.TaskManagers, p.Attempt = append(vertex.TaskManagers, s.TaskManager), max(p.Attempt, s.Attempt)
			}
			p.Vertices = append(p.Vertices, vertex)
		}
		return err == nil && len(p.Vertices) > 0 && wanted(p)
	})
	return p, err
}

// Cancel ends a job, and waits until its slots are free.
func (c *Cluster) Cancel(ctx context.Context, id string) error {
	if _, err := call[struct{}](ctx, c, http.MethodPatch, "/jobs/"+id+"?mode=cancel"); err != nil {
		return err
	}
	return c.Await(ctx, "a job to end", func() bool {
		job, err := call[jobState](ctx, c, http.MethodGet, "/jobs/"+id)
		return err == nil && job.State == "CANCELED"
	})
}

// Checkpoint waits until a job has completed one more.
func (c *Cluster) Checkpoint(ctx context.Context, id string) error {
	trigger, err := call[struct {
		ID string `json:"request-id"`
	}](ctx, c, http.MethodPost, "/jobs/"+id+"/checkpoints")
	if err != nil {
		return err
	}
	return c.Await(ctx, "a checkpoint", func() bool {
		answer, err := call[struct{ Operation struct{ CheckpointID int } }](ctx, c, http.MethodGet, "/jobs/"+id+"/checkpoints/"+trigger.ID)
		return err == nil && answer.Operation.CheckpointID > 0
	})
}

// Rates are what a job does in a second.
type Rates struct {
	// Records are those that its first vertex emits, and Stored those that reach its last.
	// Under back pressure the first come in bursts, as buffers fill and empty.
	Records, Stored float64
	// RemoteBytes is the growth of numBytesInRemote.
	RemoteBytes float64
}

// Measure returns a job's rates over a window, which begins once the job has run for warmUp.
// Time is taken from the last vertex's own timers.
func (c *Cluster) Measure(ctx context.Context, id string, warmUp, window time.Duration) (Rates, error) {
	before, start, err := c.totals(ctx, id, warmUp)
	if err != nil {
		return Rates{}, err
	}
	select { // each reading of metrics costs the TaskManagers some CPU
	case <-time.After(window - time.Second):
	case <-ctx.Done():
	}
	after, end, err := c.totals(ctx, id, start+window)
	seconds := (end - start).Seconds()
	return Rates{(after.Records - before.Records) / seconds, (after.Stored - before.Stored) / seconds, (after.RemoteBytes - before.RemoteBytes) / seconds}, err
}

// totals returns the first counters that are newer than the call, and from when the job had run for age.
func (c *Cluster) totals(ctx context.Context, id string, age time.Duration) (totals Rates, at time.Duration, err error) {
	cached := time.Duration(-1)
	read := func() (job jobState, clock time.Duration) {
		job, _ = call[jobState](ctx, c, http.MethodGet, "/jobs/"+id) // a failed call has no clock
		for _, v := range job.Vertices {
			busy, _ := strconv.ParseFloat(string(v.Metrics.Busy), 64)
			clock = time.Duration((busy+v.Metrics.Idle+v.Metrics.BackPressured)/v.Parallelism) * time.Millisecond
		}
		return job, clock
	}
	previous := cached
	err = c.Await(ctx, "a job's counters", func() bool {
		job, clock := read()
		if cached < 0 {
			cached = clock
		}
		// Two equal readings in a row show that every TaskManager's part has come.
		settled := clock == previous
		if previous = clock; !settled || clock == cached || clock < age {
			return false
		}
		totals, at = Rates{Records: job.Vertices[0].Metrics.Records, Stored: job.Vertices[len(job.Vertices)-1].Metrics.Read}, clock
		for _, v := range job.Vertices {
			sums, err := call[[]struct{ Sum float64 }](ctx, c, http.MethodGet, "/jobs/"+id+"/vertices/"+v.ID+"/subtasks/metrics?get=Shuffle.Netty.Input.numBytesInRemote&agg=sum")
			if err != nil {
				return false
			}
			for _, sum := range sums {
				totals.RemoteBytes += sum.Sum
			}
		}
		_, again := read()
		return again == clock
	})
	return totals, at, err
}
