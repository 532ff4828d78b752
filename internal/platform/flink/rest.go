package flink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/platform/flink/agent"
	"github.com/berth-placement/berth/internal/suggest"
)

// jobEntry is an entry of /jobs/overview.
type jobEntry struct {
	ID    string `json:"jid"`
	Name  string `json:"name"`
	State string `json:"state"`

	query  string // its name in a problem
	chosen bool
}

// jobs lists every job, by name, and those that have ended last. It marks as chosen
// the ones with the id or name wanted, or all if none is.
func (c *Client) jobs(ctx context.Context, wanted string) ([]jobEntry, error) {
	overview, err := get[struct{ Jobs *[]jobEntry }](ctx, c, nil, "jobs", "overview")
	if err != nil {
		return nil, err
	}
	if overview.Jobs == nil {
		return nil, fmt.Errorf("%s does not answer as a Flink JobManager: it lists no jobs", c.base.Redacted())
	}
	entries := *overview.Jobs
	slices.SortFunc(entries, func(a, b jobEntry) int {
		switch {
		case hasEnded(a.State) == hasEnded(b.State):
			return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.ID, b.ID))
		case hasEnded(a.State):
			return 1
		}
		return -1
	})
	wanted = cmp.Or(wanted, c.job)
	taken, names := namer{}, []string{}
	for i := range entries {
		entry := &entries[i]
		entry.query = taken.unique(queryEscaper.Replace(entry.Name))
		entry.chosen = wanted == "" || wanted == entry.ID || wanted == entry.Name
		names = append(names, entry.Name)
	}
	if wanted != "" && !slices.ContainsFunc(entries, func(entry jobEntry) bool { return entry.chosen }) {
		return nil, inputf("no job has the name or id %q%s", wanted, suggest.Hint(wanted, slices.Values(names)))
	}
	return entries, nil
}

// noneRunning reports that no chosen job runs.
func noneRunning(entries []jobEntry) error {
	for _, entry := range entries {
		if entry.chosen {
			return fmt.Errorf("no job is running: %q is %s", entry.Name, entry.State)
		}
	}
	return errors.New("no job is running")
}

// unsteadyError says that a job is not running steadily, though the JobManager answers.
type unsteadyError string

func (e unsteadyError) Error() string { return string(e) }

func unsteadyf(format string, args ...any) error { return unsteadyError(fmt.Sprintf(format, args...)) }

// runningJob returns the graph of a streaming job whose vertices are all up.
func (c *Client) runningJob(ctx context.Context, entry jobEntry) (*job, error) {
	if entry.State != running {
		return nil, unsteadyf("job %q is %s", entry.Name, entry.State)
	}
	details, err := c.details(ctx, entry.ID)
	if err != nil {
		return nil, err
	}
	if details.Plan != nil && details.Plan.Type == "BATCH" {
		return nil, fmt.Errorf("job %q is a batch job, which has no steady rates", entry.Name)
	}
	for _, v := range details.Vertices {
		if !isUp(v.Status) {
			return nil, unsteadyf("job %q says RUNNING, but %q is %s: it is starting, or waits for a slot", entry.Name, v.Name, v.Status)
		}
	}
	j, err := details.job(entry.query)
	if err == nil {
		j.chosen = entry.chosen
	}
	return j, err
}

func (c *Client) details(ctx context.Context, id string) (jobDetails, error) {
	return get[jobDetails](ctx, c, nil, "jobs", id)
}

// subtasks returns a vertex's, by index.
func (c *Client) subtasks(ctx context.Context, jobID, vertexID string) ([]subtask, error) {
	answer, err := get[struct{ Subtasks []subtask }](ctx, c, nil, "jobs", jobID, "vertices", vertexID)
	slices.SortFunc(answer.Subtasks, func(a, b subtask) int { return a.Index - b.Index })
	return answer.Subtasks, err
}

func (c *Client) listTaskManagers(ctx context.Context) ([]taskManager, error) {
	answer, err := get[struct{ TaskManagers []taskManager }](ctx, c, nil, "taskmanagers")
	return answer.TaskManagers, err
}

// taskManagers returns them by id, each with the slots that jobs hold.
func (c *Client) taskManagers(ctx context.Context) ([]taskManager, error) {
	managers, err := c.listTaskManagers(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(managers, func(a, b taskManager) int { return strings.Compare(a.ID, b.ID) })
	return each(ctx, managers, func(ctx context.Context, m taskManager) (taskManager, error) {
		return get[taskManager](ctx, c, nil, "taskmanagers", m.ID)
	})
}

// agentStatus returns what the agent last said of a job, as far as the cache of metrics has it.
func (c *Client) agentStatus(ctx context.Context, jobID string) (agent.Status, error) {
	answer, err := get[[]struct{ Value string }](ctx, c, url.Values{"get": {agent.StatusMetric}}, "jobs", jobID, "metrics")
	if len(answer) == 0 {
		return agent.Status{}, err
	}
	return agent.ParseStatus(answer[0].Value), err
}

// stateSize returns the bytes of a job's last checkpoint; 0 if it has none, which Flink may answer with an error.
func (c *Client) stateSize(ctx context.Context, jobID string) float64 {
	answer, _ := get[struct {
		Latest struct {
			Completed struct {
				Size float64 `json:"state_size"`
			}
		}
	}](ctx, c, nil, "jobs", jobID, "checkpoints")
	return answer.Latest.Completed.Size
}

// isAdaptive reports whether the JobManager's settings name the adaptive scheduler. A
// proxy may withhold them, and the answer is then no.
func (c *Client) isAdaptive(ctx context.Context) bool {
	settings, _ := get[[]struct{ Key, Value string }](ctx, c, nil, "jobmanager", "config")
	for _, s := range settings {
		if s.Key == "jobmanager.scheduler" && strings.EqualFold(s.Value, "adaptive") || s.Key == "scheduler-mode" && strings.EqualFold(s.Value, "reactive") {
			return true
		}
	}
	return false
}
