package flink

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/model"
)

// Verdict compares running jobs with a plan.
type Verdict struct {
	Verified  bool      `json:"verified"`
	Operators []Finding `json:"operators"`
	Warnings  []string  `json:"warnings"`
}

// Finding compares one operator with the plan. Its places are TaskManagers or zones.
type Finding struct {
	Job      string   `json:"job"`
	Operator string   `json:"operator"`
	Planned  []string `json:"planned"`
	Actual   []string `json:"actual"`
	// Fault is empty if the operator runs as planned.
	Fault string `json:"fault,omitzero"`
}

// position is where a subtask is, or should be.
type position struct {
	index  int
	place  string
	status string // empty in a plan
	start  int64
}

// census lists subtasks by operator, since chains form anew when groups change.
// Operators of one name are listed together.
type census map[string][]position

func (c census) add(vertex string, p position) {
	for _, member := range members(vertex) {
		c[member] = append(c[member], p)
	}
}

// verifier compares a cluster's jobs with plans.
type verifier struct {
	client   *Client
	managers []taskManager
	zones    zoning
	// nodes are the problem's, by name, if there is a problem.
	nodes map[string]*model.Node
}

// Verify checks that each query of a plan runs as a job, with each subtask on its
// TaskManager, or in its zone where the plan's nodes are not TaskManagers or slot
// sharing groups enforce it. problem, which may be nil, gives the zones of the plan's
// nodes. Of the options it reads Job and Zones.
func Verify(ctx context.Context, client *Client, problem *model.Problem, plan *model.Plan, options Options) (*Verdict, error) {
	planned, err := plannedCensus(plan)
	if err != nil {
		return nil, err
	}
	entries, err := client.jobs(ctx, options.Job)
	if err != nil {
		return nil, err
	}
	v := verifier{client: client, nodes: map[string]*model.Node{}}
	if v.managers, err = client.taskManagers(ctx); err != nil {
		return nil, err
	}
	var zoneWarnings []string
	if v.zones, zoneWarnings, err = assignZones(v.managers, options.Zones); err != nil {
		return nil, err
	}
	if problem != nil {
		for i, node := range problem.Nodes {
			v.nodes[node.Name] = &problem.Nodes[i]
		}
	}
	verdict, anyByZone := &Verdict{Warnings: []string{}}, false
	named := options.Job != "" || client.job != ""
	for _, query := range slices.Sorted(maps.Keys(planned)) {
		i := slices.IndexFunc(entries, func(entry jobEntry) bool {
			return entry.chosen && (entry.query == query || named && len(planned) == 1) // a saved plan may not know the job's name
		})
		if i < 0 {
			if !named {
				verdict.Operators = append(verdict.Operators, Finding{Job: query, Fault: "no running job has this name; name it with --job"})
			}
			continue
		}
		byZone := v.isByZone(entries[i], planned[query])
		findings, err := v.job(ctx, entries[i], query, planned[query], byZone)
		if err != nil {
			return nil, err
		}
		verdict.Operators, anyByZone = append(verdict.Operators, findings...), anyByZone || byZone
		if !byZone && slices.ContainsFunc(findings, Finding.isFaulty) {
			verdict.Warnings = append(verdict.Warnings, client.agentSays(ctx, entries[i]))
		}
	}
	if len(verdict.Operators) == 0 {
		return nil, inputf("the plan has no job named %q", cmp.Or(options.Job, client.job))
	}
	if anyByZone {
		if verdict.Warnings = append(verdict.Warnings, zoneWarnings...); client.isAdaptive(ctx) {
			verdict.Warnings = append(verdict.Warnings, warnAdaptive)
		}
	}
	verdict.Verified = !slices.ContainsFunc(verdict.Operators, Finding.isFaulty)
	return verdict, nil
}

func (f Finding) isFaulty() bool { return f.Fault != "" }

func plannedCensus(plan *model.Plan) (map[string]census, error) {
	planned := map[string]census{}
	for replica, node := range plan.Placement {
		query, operator, ok := strings.Cut(replica, "/")
		operator, number, _ := strings.Cut(operator, "#")
		index, err := strconv.Atoi(cmp.Or(number, "0"))
		if !ok || err != nil {
			return nil, inputf("the plan places %q, which is not JOB/VERTEX or JOB/VERTEX#SUBTASK", replica)
		}
		if planned[query] == nil {
			planned[query] = census{}
		}
		if !isEndpoint(operator) {
			planned[query].add(flinkName(operator), position{index: index, place: node})
		}
	}
	if len(planned) == 0 {
		return nil, inputf("the plan places nothing")
	}
	return planned, nil
}

// isByZone reports whether a job's slots name zones, or its plan names no TaskManager.
func (v verifier) isByZone(entry jobEntry, planned census) bool {
	for _, m := range v.managers {
		for _, slot := range m.Allocated {
			if slot.Job == entry.ID && len(slot.Resource.zones()) > 0 {
				return true
			}
		}
	}
	for _, positions := range planned {
		for _, p := range positions {
			if node := v.nodes[p.place]; v.zones[p.place] != "" || node != nil && node.Labels[labelRole] == roleTaskManager {
				return false
			}
		}
	}
	return true
}

// zoneOf returns the zone of a plan's node.
func (v verifier) zoneOf(name string) string {
	if node := v.nodes[name]; node != nil {
		return zoneOfNode(node)
	}
	return cmp.Or(v.zones[name], name)
}

func (v verifier) job(ctx context.Context, entry jobEntry, query string, planned census, byZone bool) ([]Finding, error) {
	actual, err := v.client.census(ctx, entry.ID)
	if err != nil {
		return nil, err
	}
	if len(actual) == 0 {
		return []Finding{{Job: query, Fault: "the job is " + entry.State + v.blame(planned, byZone)}}, nil
	}
	all := maps.Clone(planned)
	maps.Copy(all, actual)
	var findings []Finding
	for _, operator := range slices.Sorted(maps.Keys(all)) {
		want, have := slices.Clone(planned[operator]), actual[operator]
		if byZone {
			for i := range want {
				want[i].place = v.zoneOf(want[i].place)
			}
			for i := range have {
				have[i].place = v.zones[have[i].place]
			}
		}
		f := Finding{Job: query, Operator: operator, Planned: placesIn(want), Actual: placesIn(have)}
		waiting := len(slices.DeleteFunc(slices.Clone(have), func(p position) bool { return isUp(p.status) }))
		switch wrong := misplaced(want, have); {
		case len(want) == 0:
			f.Fault = "not in the plan"
		case len(have) == 0:
			f.Fault = "not in the job"
		case waiting > 0:
			f.Fault = fmt.Sprintf("%d of %d subtasks do not run", waiting, len(have)) + v.blame(planned, byZone)
		case len(want) != len(have):
			f.Fault = fmt.Sprintf("has %d subtasks, not %d", len(have), len(want))
		case wrong > 0 && byZone:
			f.Fault = "in the wrong zone"
		case wrong > 0:
			f.Fault = fmt.Sprintf("%d of %d subtasks are on the wrong TaskManager", wrong, len(have))
		}
		findings = append(findings, f)
	}
	return findings, nil
}

// blame names the planned zones that keep a job from running: those that lack a
// TaskManager or slots, or else all of them.
func (v verifier) blame(planned census, byZone bool) string {
	have, need := map[string]int{}, map[string]int{}
	for _, m := range v.managers {
		have[v.zones[m.ID]] += m.Slots
	}
	var gone []string
	for _, positions := range planned {
		count := map[string]int{}
		for _, p := range positions {
			zone := v.zoneOf(p.place)
			count[zone]++
			need[zone] = max(need[zone], count[zone])
			if !byZone && v.zones[p.place] == "" && !slices.Contains(gone, p.place) {
				gone = append(gone, p.place)
			}
		}
	}
	slices.Sort(gone)
	zones := slices.Sorted(maps.Keys(need))
	for _, zone := range zones {
		switch {
		case have[zone] == 0 && !slices.Contains(gone, zone):
			return fmt.Sprintf("; no TaskManager is in zone %q", zone)
		case have[zone] > 0 && have[zone] < need[zone]:
			return fmt.Sprintf("; zone %q has %d slots, and the plan needs %d", zone, have[zone], need[zone])
		}
	}
	if len(gone) > 0 {
		return "; the cluster has no TaskManager " + listed(gone)
	}
	return "; is there room in each of the zones " + listed(zones) + "?"
}

func placesIn(positions []position) (places []string) {
	for _, p := range positions {
		if p.place != "" && (p.status == "" || p.status == running) {
			places = append(places, p.place)
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// misplaced counts the running subtasks that are not where the plan has them.
func misplaced(want, have []position) (wrong int) {
	open := map[position]int{}
	for _, p := range want {
		open[p]++
	}
	for _, p := range have {
		if key := (position{index: p.index, place: p.place}); p.status == running {
			if open[key]--; open[key] < 0 {
				wrong++
			}
		}
	}
	return wrong
}

// census returns the TaskManager of each of a job's subtasks.
func (c *Client) census(ctx context.Context, jobID string) (census, error) {
	details, err := c.details(ctx, jobID)
	if err != nil || details.State != running {
		return nil, err
	}
	subtasks, err := each(ctx, details.Vertices, func(ctx context.Context, v vertexSummary) ([]subtask, error) { return c.subtasks(ctx, jobID, v.ID) })
	actual := census{}
	for i, v := range details.Vertices {
		for _, s := range subtasks[i] {
			actual.add(v.Name, position{s.Index, s.TaskManager, s.Status, s.Start})
		}
	}
	return actual, err
}

// agentSays words the agent's status, for a job that is not where its plan says.
func (c *Client) agentSays(ctx context.Context, entry jobEntry) string {
	switch status, _ := c.agentStatus(ctx, entry.ID); status.State { // without an answer there is no status
	case "":
		return fmt.Sprintf("no word from the agent on job %q: the JobManager has none, or its cache of metrics is not filled yet", entry.Name)
	case "idle":
		return fmt.Sprintf("the agent last said that it finds no plan for job %q in its folder", entry.Name)
	default:
		return strings.TrimSuffix(fmt.Sprintf("the agent last said of job %q: %s: %s", entry.Name, status.State, status.Reason), ": ")
	}
}
