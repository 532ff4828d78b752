package flink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
)

// Steering moves running jobs to better plans, through the agent. It moves one job at
// a time and keeps no state that matters, so it may be killed at any moment: the
// agent finishes the move that it has, and the plan file stays in force.
type Steering struct {
	Client  *Client
	Options Options
	Aims    Aims
	// Plans is the folder that the agent reads.
	Plans string
	// Payback is the time within which more throughput must make up for a restart.
	Payback time.Duration
	// RestartCost is what a month's saving must exceed to be worth a restart.
	RestartCost float64
	// Settle is how long a job runs after a move before it is measured.
	Settle time.Duration
	// MoveTimeout limits the wait for a move, with its checkpoint.
	MoveTimeout time.Duration
	// Progress hears of each step as it begins, and of warnings.
	Progress func(string)

	// rests has, by job id, the jobs that have been moved.
	rests map[string]rest
	// warned has the warnings of the last round.
	warned []string
}

// rest is the time for which a job was last left alone because a move did not help.
type rest struct {
	until  time.Time
	length time.Duration
	// helped says that a later move seemed to. The agent may yet drop its plan.
	helped bool
}

// next returns a rest that starts now, and is twice as long.
func (r rest) next(least time.Duration) rest {
	length := max(least, 2*r.length)
	return rest{until: time.Now().Add(length), length: length}
}

// Steps is the result of a round.
type Steps struct {
	Version int    `json:"version"`
	Steps   []Step `json:"steps"`
}

// Step says what steering did with one job.
type Step struct {
	Job    string `json:"job"`
	Action Action `json:"action"`
	Reason string `json:"reason"`
	// Before and Planned are the model's figures; Planned is nil if there was no better plan.
	Before  Bill  `json:"before"`
	Planned *Bill `json:"planned,omitzero"`
	// Parallelism has the vertices that the plan resizes.
	Parallelism map[string]int `json:"parallelism,omitempty"`
	// RecordsBefore and RecordsAfter are what the sources emitted in a second.
	RecordsBefore float64 `json:"records_before"`
	RecordsAfter  float64 `json:"records_after,omitzero"`
}

// Action is the result of a step.
type Action string

// The actions.
const (
	Kept   Action = "kept"   // the job was not touched
	Moved  Action = "moved"  // it runs on the new plan
	Undone Action = "undone" // it ran worse, and is back where it was
	Failed Action = "failed" // a move could not be made, or not be judged
)

// Validate returns the first fault in the settings.
func (s *Steering) Validate() error {
	switch {
	case s.Plans == "":
		return inputf("--plans needs the folder that the agent reads")
	case s.Payback <= 0 || s.MoveTimeout <= 0 || s.Settle < 0:
		return inputf("--payback and --move-timeout must be above 0, and --settle not below")
	case !(s.RestartCost >= 0):
		return inputf("the cost of a restart must be a number from 0 up")
	}
	if info, err := os.Stat(s.Plans); err != nil || !info.IsDir() {
		return inputf("--plans %s is not a folder; give the one that the agent reads", s.Plans)
	}
	return s.Aims.Validate()
}

// Round measures the cluster and gives each chosen job one step.
func (s *Steering) Round(ctx context.Context) (steps []Step, err error) {
	m, err := s.measure(ctx)
	if err != nil {
		return nil, err
	}
	for _, first := range m.chosen {
		if m == nil { // a move has outdated it
			if m, err = s.measure(ctx); err != nil {
				return steps, err
			}
		}
		j := m.job(first.id)
		if j == nil {
			continue
		}
		step, next, err := s.step(ctx, m, j)
		if err != nil {
			return steps, err
		}
		steps, m = append(steps, step), next
	}
	return steps, nil
}

func (m *measurement) job(id string) *job {
	if i := slices.IndexFunc(m.jobs, func(j *job) bool { return j.id == id }); i >= 0 {
		return m.jobs[i]
	}
	return nil
}

func (s *Steering) measure(ctx context.Context) (*measurement, error) {
	m, err := s.Client.measure(ctx, s.Options)
	if err != nil {
		return nil, err
	}
	for _, warning := range m.warnings {
		if !slices.Contains(s.warned, warning) {
			s.Progress("warning: " + warning)
		}
	}
	s.warned = m.warnings
	return m, nil
}

// step decides for one job, with the others' load held still. It also returns a
// measurement that is still true afterwards, or nil.
func (s *Steering) step(ctx context.Context, m *measurement, j *job) (Step, *measurement, error) {
	step := Step{Job: j.name, Action: Kept, RecordsBefore: j.throughput}
	im := source{measurement: m, jobs: []*job{j}, zones: m.zones, options: s.Options}.build()
	target, forSpeed, err := s.decide(ctx, im, &step)
	if err != nil || target == nil {
		return step, m, err
	}
	status, err := s.Client.agentStatus(ctx, j.id)
	if err != nil {
		return step, m, err
	}
	if s.rests == nil {
		s.rests = map[string]rest{}
	}
	r := s.rests[j.id]
	if r.helped && status.Dropped() {
		r = r.next(s.Payback)
		s.rests[j.id] = r
	}
	if time.Now().Before(r.until) {
		step.Reason = "its last move did not help, so it is left alone until " + r.until.Format(time.TimeOnly)
		return step, m, nil
	}
	if status.State == "" {
		step.Action, step.Reason = Failed, step.Reason+", but no agent places this job; see 'berth flink agent --help'"
		return step, m, nil
	}
	if r.helped { // and has lasted
		r = rest{}
	}
	s.Progress(fmt.Sprintf("%s: moving, because %s", j.name, step.Reason))
	after, faster, err := s.try(ctx, im, target, &step)
	if r.helped = step.Action == Moved && (faster || !forSpeed); !r.helped {
		r = r.next(s.Payback)
	}
	s.rests[j.id] = r
	return step, after, err
}

// leastDowntime is what even a job with no state loses to a restart: the cancelling,
// the deploying, and the first seconds of code that is not compiled yet.
const leastDowntime = 5 * time.Second

// restoreSpeed is the bytes a second at which a TaskManager is taken to load state: a gigabit link's.
const restoreSpeed = 100e6

// decide returns the plan to move to, if one repays the restart, and says why in the
// step. forSpeed says that the plan should raise the job's throughput.
func (s *Steering) decide(ctx context.Context, im *Import, step *Step) (target *outcome, forSpeed bool, err error) {
	j := im.source.jobs[0]
	a, err := im.advise(ctx, s.Aims)
	if err != nil {
		return nil, false, err
	}
	if step.Before, err = a.now.bill(ctx); err != nil {
		return nil, false, err
	}
	target = a.better
	if a.limited {
		grown, err := im.grow(ctx, s.Aims, a)
		if err != nil {
			return nil, false, err
		}
		if grown != nil && im.source.adaptive {
			target, step.Parallelism = grown, map[string]int{}
			for v, parallelism := range grown.of.source.resized {
				step.Parallelism[v.name] = parallelism
			}
		} else if grown != nil {
			s.Progress(fmt.Sprintf("warning: job %q needs more subtasks, which only the adaptive scheduler can give it while it runs; 'berth flink audit' says how many", j.name))
		}
	}
	if target == nil {
		step.Reason = "no plan is better"
		if a.brokenPins != nil {
			step.Action, step.Reason = Failed, "no plan keeps the pins of "+listed(a.brokenPins)
		}
		return nil, false, nil
	}
	planned, err := target.bill(ctx)
	if err != nil {
		return nil, false, err
	}
	step.Planned = &planned
	gain, saving := target.headroom()/a.now.headroom()-1, a.now.cost()-target.cost()
	hosts := len(slices.Compact(slices.Sorted(maps.Values(target.plan.Placement))))
	restore := time.Duration(s.Client.stateSize(ctx, j.id) / restoreSpeed / float64(hosts) * float64(time.Second))
	downtime := leastDowntime + max(j.startTime, restore) // the last start may have had no state
	switch {
	case a.limited && gain > s.Aims.MinGain && gain*s.Payback.Seconds() > downtime.Seconds():
		step.Reason = fmt.Sprintf("%s holds it back, and the plan carries %.2f times as much", step.Before.Bottleneck, 1+gain)
		return target, a.now.headroom()*s.Options.scale() < atLimit || j.backPressure() > backPressureLimit, nil
	case a.brokenPins != nil:
		step.Reason = "it breaks the pins of " + listed(a.brokenPins)
		return target, false, nil
	// Where zones are not known, neither is what traffic costs.
	case step.Parallelism == nil && im.source.zones.known() && saving > max(s.RestartCost, s.Aims.MinGain*a.now.cost()):
		step.Reason = fmt.Sprintf("the plan saves %.2f a month", saving)
		return target, false, nil
	}
	step.Reason = fmt.Sprintf("the best plan does not repay a restart of about %v", downtime.Round(time.Second))
	return nil, false, nil
}

// try moves a job, measures it again, and moves it back if any job then runs worse.
// It returns the measurement if that is still true, and whether the throughput rose.
func (s *Steering) try(ctx context.Context, im *Import, target *outcome, step *Step) (after *measurement, faster bool, err error) {
	j := im.source.jobs[0]
	goBack := func(action Action, reason string) error {
		step.Action, step.Reason = action, reason
		s.Progress(fmt.Sprintf("%s: going back, because %s", j.name, reason))
		if _, err := s.move(ctx, j, im, im.Current); err != nil {
			step.Action, step.Reason = Failed, reason+"; going back: "+err.Error()
		}
		return ctx.Err()
	}
	placed, err := s.move(ctx, j, target.of, target.plan)
	if err != nil {
		if ctx.Err() != nil {
			return nil, false, ctx.Err()
		}
		return nil, false, goBack(Failed, err.Error())
	}
	s.Progress(j.name + ": runs as planned; measuring it again")
	if err := pause(ctx, s.Settle); err != nil {
		return nil, false, err
	}
	after, err = s.measure(ctx)
	if ctx.Err() != nil {
		return nil, false, ctx.Err()
	}
	if err != nil || after.job(j.id) == nil {
		// A JobManager that does not answer says nothing of the plan, but a job that has restarted does.
		if _, unsteady := errors.AsType[unsteadyError](err); unsteady || err == nil {
			return nil, false, goBack(Undone, "it did not keep running on the plan")
		}
		step.Action, step.Reason = Failed, "it moved, but could not be measured again: "+err.Error()
		return nil, false, nil
	}
	if now, err := s.Client.census(ctx, j.id); err == nil && now.lastStart() != placed.lastStart() {
		return nil, false, goBack(Undone, "it did not keep running on the plan")
	}
	step.RecordsAfter = after.job(j.id).throughput
	for _, old := range im.source.measurement.jobs {
		now := after.job(old.id)
		if now == nil && s.disturbs(ctx, target, old) {
			return nil, false, goBack(Undone, fmt.Sprintf("job %q, on the same TaskManagers, did not keep running", old.name))
		}
		if now != nil && after.isHeldBack(now) && now.throughput < (1-s.Aims.MinGain/2)*old.throughput {
			return nil, false, goBack(Undone, fmt.Sprintf("job %q fell from %.0f to %.0f records a second", old.name, old.throughput, now.throughput))
		}
	}
	step.Action = Moved
	return after, step.RecordsAfter > (1+s.Aims.MinGain/2)*step.RecordsBefore, nil
}

// disturbs reports whether a plan may be the reason why another job no longer runs steadily.
func (s *Steering) disturbs(ctx context.Context, target *outcome, other *job) bool {
	if details, err := s.Client.details(ctx, other.id); err != nil || slices.Contains([]string{finished, "CANCELLING", "CANCELED"}, details.State) {
		return false
	}
	hosts := slices.Collect(maps.Values(target.plan.Placement))
	return slices.ContainsFunc(other.vertices, func(v *vertex) bool {
		return slices.ContainsFunc(v.subtasks, func(s measuredSubtask) bool { return slices.Contains(hosts, s.host) })
	})
}

// isHeldBack reports whether a job's rates are set by the cluster. If not, a fall in
// them is a fall in its input.
func (m *measurement) isHeldBack(j *job) bool {
	for _, v := range j.vertices {
		for _, s := range v.subtasks {
			if !s.finished && max(s.thread, m.cpu[s.host].used/m.cpu[s.host].cores) > 1/atLimit {
				return true
			}
		}
	}
	return j.backPressure() > backPressureLimit
}
