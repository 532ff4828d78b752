package flink

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-placement/berth/model"
)

// Verdict compares running jobs with a plan.
type Verdict struct {
	Verified  bool      `json:"verified"`
	Operators []Finding `json:"operators"`
	Warnings  []string  `json:"warnings"`
}

// Finding compares one operator with the plan.
type Finding struct {
	Job      string   `json:"job"`
	Operator string   `json:"operator"`
	Planned  []string `json:"planned"`
	Actual   []string `json:"actual"`
	// Fault is empty if the operator runs as planned.
	Fault string `json:"fault,omitzero"`
}

// census counts an operator's subtasks by zone; the zone "" holds those that
// do not run. Operators of one name are counted together.
type census map[string]map[string]int

func (c census) add(vertex, zone string) {
	for _, member := range members(flinkName(vertex)) {
		if c[member] == nil {
			c[member] = map[string]int{}
		}
		c[member][zone]++
	}
}

// Verify checks that each query of a plan runs as a job, with as many subtasks
// of each operator in each zone as the plan says. problem, which may be nil, gives
// the zones of the plan's nodes. Of the options it reads Job and Zones.
func Verify(ctx context.Context, client *Client, problem *model.Problem, plan *model.Plan, options Options) (*Verdict, error) {
	planned := map[string]census{}
	for replica, zone := range zonePlacement(problem, plan) {
		query, operator, ok := strings.Cut(replica, "/")
		if !ok {
			return nil, inputf("the plan places %q, which is not JOB/VERTEX", replica)
		}
		if planned[query] == nil {
			planned[query] = census{}
		}
		operator, _, _ = strings.Cut(operator, "#")
		planned[query].add(operator, zone)
	}
	if len(planned) == 0 {
		return nil, inputf("the plan places nothing")
	}
	jobs, err := client.jobs(ctx, options.Job)
	if err != nil {
		return nil, err
	}
	managers, err := client.taskManagers(ctx)
	if err != nil {
		return nil, err
	}
	zones, warnings, err := assignZones(managers, options.Zones)
	if err != nil {
		return nil, err
	}
	verdict := &Verdict{Warnings: append(append([]string{}, warnings...), client.schedulerWarnings(ctx)...)}
	chosen := options.Job != "" || client.job != ""
	for _, query := range slices.Sorted(maps.Keys(planned)) {
		i := slices.IndexFunc(jobs, func(j *job) bool { return j.name == query })
		if chosen && len(planned) == 1 && len(jobs) == 1 {
			i = 0 // a saved plan may not know the job's name
		}
		if i < 0 {
			if !chosen {
				verdict.Operators = append(verdict.Operators, Finding{Job: query, Fault: "no running job has this name; name it with --job"})
			}
			continue
		}
		actual, err := client.census(ctx, jobs[i], zones)
		if err != nil {
			return nil, err
		}
		verdict.Operators = append(verdict.Operators, compare(query, planned[query], actual)...)
	}
	if len(verdict.Operators) == 0 {
		return nil, inputf("the plan has no job named %q", jobs[0].name)
	}
	verdict.Verified = !slices.ContainsFunc(verdict.Operators, func(f Finding) bool { return f.Fault != "" })
	return verdict, nil
}

func (c *Client) census(ctx context.Context, j *job, zones zoning) (census, error) {
	subtasks, err := c.subtasks(ctx, j)
	if err != nil {
		return nil, err
	}
	actual := census{}
	for i, v := range j.vertices {
		for _, s := range subtasks[i] {
			if s.Status == running || s.Status == "FINISHED" {
				actual.add(v.name, zones[s.TaskManager])
			} else {
				actual.add(v.name, "")
			}
		}
	}
	return actual, nil
}

func compare(query string, planned, actual census) (findings []Finding) {
	all := maps.Clone(planned)
	maps.Copy(all, actual)
	zonesOf := func(counts map[string]int) (zones []string, subtasks int) {
		for zone, count := range counts {
			if subtasks += count; zone != "" {
				zones = append(zones, zone)
			}
		}
		slices.Sort(zones)
		return zones, subtasks
	}
	for _, operator := range slices.Sorted(maps.Keys(all)) {
		f := Finding{Job: query, Operator: operator}
		var want, have int
		f.Planned, want = zonesOf(planned[operator])
		f.Actual, have = zonesOf(actual[operator])
		switch waiting := actual[operator][""]; {
		case want == 0:
			f.Fault = "not in the plan"
		case have == 0:
			f.Fault = "not in the job"
		case waiting > 0:
			f.Fault = fmt.Sprintf("%d of %d subtasks do not run; does every planned zone have a TaskManager with room?", waiting, have)
		case want != have:
			f.Fault = fmt.Sprintf("has %d subtasks, not %d", have, want)
		case !maps.Equal(planned[operator], actual[operator]):
			f.Fault = "in the wrong zone"
		}
		findings = append(findings, f)
	}
	return findings
}
