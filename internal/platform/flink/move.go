package flink

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/platform/flink/agent"
	"github.com/berth-placement/berth/model"
)

// move hands a plan to the agent, waits until the job runs as it says, and returns its
// subtasks then. A plan that does not come into force is deleted, or it could move the job at any later time.
func (s *Steering) move(ctx context.Context, j *job, im *Import, plan *model.Plan) (census, error) {
	handed, err := agentPlan(&im.Problem.Queries[0], plan)
	if err != nil {
		return nil, err
	}
	planned, err := plannedCensus(plan)
	if err != nil {
		return nil, err
	}
	key, err := s.fileKey(ctx, j)
	if err != nil {
		return nil, err
	}
	path, err := handed.Write(s.Plans, key)
	if err != nil {
		return nil, err
	}
	for start := time.Now(); ; {
		if actual, err := s.Client.census(ctx, j.id); err == nil && actual.matches(planned[j.name]) {
			return actual, nil
		}
		if err := s.obstacle(ctx, j, handed, time.Since(start)); err != nil {
			return nil, errors.Join(err, os.Remove(path))
		}
		if err := pause(ctx, 2*s.Client.poll); err != nil {
			return nil, err
		}
	}
}

// noticeTime is how long the agent may take to read a plan. A Kubernetes ConfigMap
// takes up to about a minute to reach the JobManager.
const noticeTime = 90 * time.Second

// obstacle returns a reason to stop waiting for a move. A request that fails is none:
// a job that restarts may not answer.
func (s *Steering) obstacle(ctx context.Context, j *job, plan *agent.Plan, waited time.Duration) error {
	if details, _ := s.Client.details(ctx, j.id); hasEnded(details.State) {
		return fmt.Errorf("the job is %s", details.State)
	}
	if managers, err := s.Client.listTaskManagers(ctx); err == nil {
		for _, v := range plan.Vertices {
			for _, id := range v.TaskManagers {
				if !slices.ContainsFunc(managers, func(m taskManager) bool { return m.ID == id }) {
					return fmt.Errorf("TaskManager %q has gone", id)
				}
			}
		}
	}
	switch status, _ := s.Client.agentStatus(ctx, j.id); {
	case status.PlanID == plan.ID && status.Ignored():
		return fmt.Errorf("the agent did not use the plan: %s", status.Reason)
	case status.State != "" && status.PlanID != plan.ID && waited > min(noticeTime, s.MoveTimeout):
		return fmt.Errorf("the agent has not read the plan; is %s the folder in the JobManager's -javaagent option?", s.Plans)
	case waited > s.MoveTimeout:
		return fmt.Errorf("the job is not in place after %v (--move-timeout); the agent says: %s %s", s.MoveTimeout, status.State, status.Reason)
	}
	return nil
}

// fileKey returns what a job's plan file is named after: its name, so that the plan
// outlives a resubmission, unless a namesake would take it too or it has a file by id already.
func (s *Steering) fileKey(ctx context.Context, j *job) (string, error) {
	entries, err := s.Client.jobs(ctx, j.id)
	if err != nil {
		return "", err
	}
	name := flinkName(j.name)
	_, err = os.Stat(filepath.Join(s.Plans, agent.FileName(j.id)))
	if err == nil || slices.ContainsFunc(entries, func(e jobEntry) bool { return e.ID != j.id && e.Name == name && !hasEnded(e.State) }) {
		return j.id, nil
	}
	return name, nil
}

// matches reports whether every subtask is up, and where a plan has it.
func (c census) matches(planned census) bool {
	for operator, want := range planned {
		have := c[operator]
		if len(have) != len(want) || misplaced(want, have) > 0 || slices.ContainsFunc(have, func(p position) bool { return !isUp(p.status) }) {
			return false
		}
	}
	return true
}

// lastStart returns when a subtask was last deployed.
func (c census) lastStart() (last int64) {
	for _, positions := range c {
		for _, p := range positions {
			last = max(last, p.start)
		}
	}
	return last
}
