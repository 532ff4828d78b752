package flink

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/model"
)

// Audit compares the placement in force with the best.
type Audit struct {
	Now Bill `json:"now"`
	// Best is the plan to run: the placement in force, unless Advised. It is nil if
	// that breaks a pin and no plan keeps them all.
	Best *Bill `json:"best,omitzero"`
	// Advised says that Best has more headroom or a lower cost than Now, or mends a pin.
	Advised bool `json:"advised"`
	// MostHeadroom is the plan that carries the most, whatever it costs.
	MostHeadroom *Bill `json:"most_headroom,omitzero"`
	// Resized is the same with the subtasks that vertices need; nil if that gains nothing.
	Resized *Bill `json:"resized,omitzero"`
	// OneZone is the best plan that keeps each job in one zone; nil if none does.
	OneZone *Bill `json:"one_zone,omitzero"`
	// OneZoneAsGood says that splitting jobs over zones gains nothing.
	OneZoneAsGood bool `json:"one_zone_as_good"`
	// Relocation is set if moving TaskManagers between zones would beat Best.
	Relocation *Relocation `json:"relocation,omitzero"`

	// BackPressured names the jobs whose sources wait for the vertices after them.
	BackPressured []string `json:"back_pressured,omitempty"`
	// BrokenPins names the vertices that now run outside their pins.
	BrokenPins []string `json:"broken_pins,omitempty"`
	// TaskManagers begins with the fullest.
	TaskManagers []TaskManagerRow `json:"taskmanagers"`
	Vertices     []VertexRow      `json:"vertices"`
	Hot          []HotSubtask     `json:"hot_subtasks,omitempty"`
	// Remote checks the model against Flink's own count.
	Remote   Remote   `json:"remote"`
	Warnings []string `json:"warnings"`

	// Plan is Best's.
	Plan *model.Plan `json:"-"`
}

// Bill is a month's traffic between zones and its cost, and the room for growth.
type Bill struct {
	GB   float64 `json:"gb_per_month"`
	Cost float64 `json:"cost_per_month"`
	// Headroom is the factor by which the rates can grow before Bottleneck is full.
	Headroom   float64 `json:"headroom,omitzero"`
	Bottleneck string  `json:"bottleneck,omitzero"`
}

// Remote is the GB a month between TaskManagers, in one zone or not, as things stand.
type Remote struct {
	Predicted float64 `json:"predicted_gb_per_month"`
	Measured  float64 `json:"measured_gb_per_month"`
}

// TaskManagerRow gives a TaskManager's cores, and those in use.
type TaskManagerRow struct {
	ID    string  `json:"id"`
	Zone  string  `json:"zone"`
	Cores float64 `json:"cores"`
	Used  float64 `json:"cores_used"`
	Slots int     `json:"slots"`
	Free  int     `json:"free_slots"`
}

// VertexRow gives a vertex's load, size and zones.
type VertexRow struct {
	Job         string  `json:"job"`
	Vertex      string  `json:"vertex"`
	Cores       float64 `json:"cores"`
	Parallelism int     `json:"parallelism"`
	// Needs is the parallelism for the headroom that was asked for.
	Needs  int      `json:"needs"`
	Now    []string `json:"now"`
	Best   string   `json:"best,omitzero"`
	Pinned bool     `json:"pinned,omitzero"`
}

// HotSubtask has far more than an even share of its vertex's records.
type HotSubtask struct {
	Job         string  `json:"job"`
	Vertex      string  `json:"vertex"`
	Subtask     int     `json:"subtask"`
	Share       float64 `json:"share"`
	Busy        float64 `json:"busy"`
	TaskManager string  `json:"taskmanager"`
}

// Audit solves a problem that Live imported.
func (im *Import) Audit(ctx context.Context, aims Aims) (*Audit, error) {
	advice, err := im.advise(ctx, aims)
	if err != nil {
		return nil, err
	}
	grown, err := im.grow(ctx, aims, advice)
	if err != nil {
		return nil, err
	}
	oneZone, err := im.solve(ctx, aims, inOneZone(im.Problem), advice.floor)
	if err != nil {
		return nil, err
	}
	a := &Audit{Advised: advice.better != nil, BrokenPins: advice.brokenPins, Warnings: append([]string{}, im.Warnings...)}
	best, margin := advice.better, asGood*advice.now.cost()
	if best == nil && advice.brokenPins == nil {
		best = advice.now
	}
	a.OneZoneAsGood = oneZone != nil && best != nil && oneZone.cost() <= best.cost()+margin
	if a.OneZoneAsGood && a.Advised && oneZone.cost() < advice.now.cost() {
		best = oneZone
	}
	if a.Now, err = advice.now.bill(ctx); err != nil {
		return nil, err
	}
	for bill, o := range map[**Bill]*outcome{&a.Best: best, &a.MostHeadroom: advice.fastest, &a.Resized: grown, &a.OneZone: oneZone} {
		if o != nil {
			*bill = new(Bill)
			if **bill, err = o.bill(ctx); err != nil {
				return nil, err
			}
		}
	}
	toBeat := math.Inf(1)
	if best != nil {
		a.Plan, toBeat = best.plan, best.cost()-margin
	}
	if toBeat > 0 && im.source.zones.known() && len(im.source.zones.names()) > 1 {
		if a.Relocation, err = im.relocate(ctx, aims, nearlyAll*advice.floor, toBeat); err != nil {
			return nil, err
		}
	}
	return a, im.describe(ctx, a, aims)
}

// inOneZone returns the problem with a rule that keeps each job in one zone.
func inOneZone(problem *model.Problem) *model.Problem {
	p := problem.Clone()
	for i := range p.Queries {
		q, rule := &p.Queries[i], model.Rule{By: "site"}
		for _, operator := range q.Operators {
			if !isEndpoint(operator.Name) {
				rule.Together = append(rule.Together, operator.Name)
			}
		}
		if len(rule.Together) > 1 || q.Operators[0].Replicas() > 1 {
			q.Rules = append(q.Rules, rule)
		}
	}
	return p
}

func (o *outcome) bill(ctx context.Context) (b Bill, err error) {
	b.Cost = o.cost()
	if limit := o.plan.Bottleneck; limit != nil {
		b.Headroom, b.Bottleneck = o.headroom(), limit.Subject
		if subject, ok := strings.CutSuffix(limit.Subject, "/"+cpu); ok && limit.Kind == model.ViolatesMaxLoad {
			b.Bottleneck = "the thread of " + subject
		} else if ok {
			b.Bottleneck = "the CPU of " + subject
		}
	}
	b.GB, err = crossing(ctx, o.of.Problem, zonePlacement(o.of.Problem, o.plan))
	return b, err
}

// describe adds what was measured to an audit.
func (im *Import) describe(ctx context.Context, a *Audit, aims Aims) error {
	s := im.source
	needs, anchored := s.needs(aims.Headroom), false
	var best map[string]string
	if a.Plan != nil {
		best = zonePlacement(im.Problem, a.Plan)
	}
	for i, j := range s.jobs {
		q := &im.Problem.Queries[i]
		a.Remote.Measured += monthly(j.remote)
		if j.backPressure() > backPressureLimit {
			a.BackPressured = append(a.BackPressured, j.name)
		}
		for k, v := range j.vertices {
			anchored = anchored || s.pins[v] != nil || s.endpoints[v] != nil
			a.Vertices = append(a.Vertices, VertexRow{
				Job: j.name, Vertex: v.name, Cores: v.load * s.options.scale(), Parallelism: v.parallelism, Needs: needs[v],
				Now: s.zonesOf(v), Best: strings.Join(placesOf(best, q, &q.Operators[k]), ", "), Pinned: s.pins[v] != nil,
			})
			for index, subtask := range v.subtasks {
				if v.isHot(subtask) {
					a.Hot = append(a.Hot, HotSubtask{j.name, v.name, index, subtask.part, min(subtask.busy.value, 1), subtask.host})
				}
			}
		}
	}
	slices.SortStableFunc(a.Hot, func(x, y HotSubtask) int { return cmp.Compare(y.Busy, x.Busy) })
	for _, m := range s.managers {
		a.TaskManagers = append(a.TaskManagers, TaskManagerRow{m.ID, s.zones[m.ID], s.cpu[m.ID].cores, s.cpu[m.ID].used, m.Slots, m.slotsLeft(nil)})
	}
	slices.SortStableFunc(a.TaskManagers, func(x, y TaskManagerRow) int { return cmp.Compare(y.Used/y.Cores, x.Used/x.Cores) })
	if !anchored && a.Advised && a.Best.Cost < a.Now.Cost && s.zones.known() {
		a.Warnings = append(a.Warnings, "traffic to brokers and stores is not counted; say where they are with --endpoint, or hold sources and sinks with --pin or --pin-ends")
	}
	if s.options.Groups && a.Advised {
		a.Warnings = append(a.Warnings, warnFailover)
	}
	remote, err := crossing(ctx, im.Problem, s.placement(func(id string) string { return id }))
	if err != nil {
		return fmt.Errorf("the traffic between TaskManagers: %w", err)
	}
	a.Remote.Predicted = remote / s.options.scale()
	return nil
}
