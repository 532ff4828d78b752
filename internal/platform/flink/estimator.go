package flink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-placement/berth/model"
)

// Estimator is a model.Estimator that measures running jobs.
type Estimator struct {
	Client *Client
	// Job is the name or id of the job to measure; every running job if empty.
	Job string
	// Window is the time between the two samples.
	Window time.Duration

	// Hosts, which Estimate sets, maps each replica to its TaskManager.
	Hosts map[string]string
	// Remote, which Estimate sets, is the GB a month by which numBytesInRemote grew.
	Remote float64
}

var _ model.Estimator = (*Estimator)(nil)

// Estimate sets the rate of each stream and the cpu demand of each operator that
// has the names that Import gives. It marks the rates that it had to infer.
func (e *Estimator) Estimate(ctx context.Context, problem *model.Problem) error {
	jobs, err := e.Client.jobs(ctx, e.Job)
	if err != nil {
		return err
	}
	jobs = slices.DeleteFunc(jobs, func(j *job) bool { return queryNamed(problem, j.name) == nil })
	if len(jobs) == 0 {
		return inputf("no query of the problem has the name of a running job")
	}
	managers, err := e.Client.taskManagers(ctx)
	if err != nil {
		return err
	}
	return e.estimate(ctx, problem, jobs, managers)
}

func (e *Estimator) estimate(ctx context.Context, problem *model.Problem, jobs []*job, managers []taskManager) error {
	if e.Window <= 0 {
		return inputf("the window must be above 0")
	}
	// Jobs are measured side by side, since each mostly waits.
	measured := make([]*measurement, len(jobs))
	group, ctx := errgroup.WithContext(ctx)
	for i, j := range jobs {
		group.Go(func() (err error) {
			measured[i], err = e.Client.measure(ctx, j, e.Window)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	limitLoad(jobs, measured, managers)
	e.Hosts, e.Remote = map[string]string{}, 0
	for i, j := range jobs {
		q := queryNamed(problem, j.name)
		j.apply(q, measured[i].of)
		e.Remote += monthly(measured[i].remote)
		for k, v := range j.vertices {
			for index, s := range measured[i].subtasks[k] {
				if s.Status != running && s.Status != "FINISHED" {
					return fmt.Errorf("subtask %d of %q is %s; try again when the job runs", index, v.name, s.Status)
				}
				e.Hosts[q.ReplicaName(&model.Operator{Name: v.name, Parallelism: v.parallelism}, index)] = s.TaskManager
			}
		}
	}
	return nil
}

// limitLoad scales busy time down wherever it adds up to more than a
// TaskManager's cores: a subtask is also busy while it waits for a disk or a core.
func limitLoad(jobs []*job, measured []*measurement, managers []taskManager) {
	busy, scale := map[string]float64{}, map[string]float64{}
	for i, j := range jobs {
		for k, v := range j.vertices {
			for _, s := range measured[i].subtasks[k] {
				busy[s.TaskManager] += measured[i].of[v].busy.value / float64(v.parallelism)
			}
		}
	}
	for _, m := range managers {
		if cores := m.Total.CPU * m.freeShare(jobs); busy[m.ID] > cores {
			scale[m.ID] = cores / busy[m.ID]
		}
	}
	for i, j := range jobs {
		for k, v := range j.vertices {
			least := 1.0
			for _, s := range measured[i].subtasks[k] {
				if factor, ok := scale[s.TaskManager]; ok {
					least = min(least, factor)
				}
			}
			a := measured[i].of[v]
			a.busy.value *= least
			measured[i].of[v] = a
		}
	}
}

func queryNamed(problem *model.Problem, name string) *model.Query {
	if i := slices.IndexFunc(problem.Queries, func(q model.Query) bool { return q.Name == name }); i >= 0 {
		return &problem.Queries[i]
	}
	return nil
}
