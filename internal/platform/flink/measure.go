package flink

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// measurement is what two samples say of a cluster.
type measurement struct {
	managers []taskManager
	// jobs are all that could be measured, and chosen those that the options ask for.
	jobs, chosen []*job
	zones        zoning
	anchors
	// cpu is each TaskManager's, by id.
	cpu map[string]*processor
	// adaptive says that the cluster uses the adaptive scheduler.
	adaptive bool
	warnings []string
}

// activity is what a subtask, or a whole vertex, does in a second.
type activity struct {
	read, written         float64 // bytes
	recordsIn, recordsOut float64
	// busy and backPressured are in seconds. Legacy sources do not report busy time.
	busy          gauge
	backPressured float64
}

// activityBetween divides the growth of counters by the ms in which it came.
func activityBetween(before, after counters, ms float64) activity {
	perSecond := func(before, after float64) float64 { return 1000 * max(0, after-before) / ms }
	return activity{
		read:          perSecond(before.Read, after.Read),
		written:       perSecond(before.Written, after.Written),
		recordsIn:     perSecond(before.RecordsIn, after.RecordsIn),
		recordsOut:    perSecond(before.RecordsOut, after.RecordsOut),
		busy:          gauge{perSecond(before.Busy.value, after.Busy.value) / 1000, after.Busy.known},
		backPressured: perSecond(before.BackPressured, after.BackPressured) / 1000,
	}
}

// measure samples every running job, since all of them use the TaskManagers' CPU.
// A job that cannot be measured is left out, with a warning if it was asked for.
func (c *Client) measure(ctx context.Context, options Options) (*measurement, error) {
	if options.Window <= 0 {
		return nil, inputf("the window must be above 0")
	}
	if err := options.validate(); err != nil {
		return nil, err
	}
	entries, err := c.jobs(ctx, options.Job)
	if err != nil {
		return nil, err
	}
	m := &measurement{}
	var faults []error // of chosen jobs
	leaveOut := func(chosen bool, err error) {
		if chosen {
			faults = append(faults, err)
		}
	}
	var candidates []*job
	for _, entry := range entries {
		j, err := c.runningJob(ctx, entry)
		if err != nil {
			leaveOut(entry.chosen && !hasEnded(entry.State), err)
			continue
		}
		candidates = append(candidates, j)
	}
	if !slices.ContainsFunc(candidates, func(j *job) bool { return j.chosen }) {
		return nil, cmp.Or(append(faults, noneRunning(entries))...)
	}
	if m.managers, err = c.taskManagers(ctx); err != nil {
		return nil, err
	}
	if m.zones, m.warnings, err = assignZones(m.managers, options.Zones); err != nil {
		return nil, err
	}
	cores, err := statedCores(m.managers, options.Cores)
	if err != nil {
		return nil, err
	}
	if m.anchors, err = findAnchors(candidates, m.zones, options); err != nil {
		return nil, err
	}
	first, err := c.sample(ctx, m.managers, candidates)
	if err != nil {
		return nil, err
	}
	if err := pause(ctx, options.Window); err != nil {
		return nil, err
	}
	second, err := c.sample(ctx, m.managers, candidates)
	if err != nil {
		return nil, err
	}
	clocks := elapsedByHost(first, second)
	for _, j := range candidates {
		if err := j.setActivity(first.jobs[j], second.jobs[j], clocks, m.zones); err != nil {
			leaveOut(j.chosen, err)
			continue
		}
		m.jobs = append(m.jobs, j)
		if j.chosen {
			m.chosen = append(m.chosen, j)
		}
	}
	if len(m.chosen) == 0 {
		return nil, faults[0]
	}
	for _, fault := range faults {
		m.warnings = append(m.warnings, "left out: "+fault.Error())
	}
	if options.PinEnds {
		m.pinEnds()
	}
	m.cpu = processors(m.managers, m.jobs, cores, first, second, clocks)
	divideCPU(m.jobs, m.cpu)
	m.adaptive = c.isAdaptive(ctx)
	return m, nil
}

// clocks has the ms between two samples: by TaskManager, as its subtasks' own
// timers tell it, and under "" as the client saw it.
type clocks map[string]float64

func (c clocks) of(host string) float64 { return cmp.Or(c[host], c[""]) }

func elapsedByHost(first, second *sample) clocks {
	elapsed := clocks{"": max(second.at.Sub(first.at).Seconds()*1000, 1)}
	for j, after := range second.jobs {
		if after.err != nil || first.jobs[j].err != nil {
			continue
		}
		for v := range after.vertices {
			for i, s := range after.vertices[v].subtasks {
				before := first.jobs[j].vertices[v].subtasks[i]
				if s.Status == running && s.Start == before.Start && before.Metrics.clock() > 0 {
					elapsed[s.TaskManager] = max(elapsed[s.TaskManager], s.Metrics.clock()-before.Metrics.clock())
				}
			}
		}
	}
	return elapsed
}

// setActivity records what the job did between two samples. A subtask that has
// finished does nothing from now on, whatever it did in between.
func (j *job) setActivity(first, second jobSample, elapsed clocks, zones zoning) error {
	if err := cmp.Or(first.err, second.err); err != nil {
		return err
	}
	for k, v := range j.vertices {
		before, after := first.vertices[k], second.vertices[k]
		v.subtasks = make([]measuredSubtask, v.parallelism)
		for i, s := range after.subtasks {
			subtask := &v.subtasks[i]
			subtask.host, subtask.finished = s.TaskManager, s.Status == finished
			switch {
			case subtask.finished:
				continue
			case s.Start != before.subtasks[i].Start:
				return unsteadyf("job %q restarted while it was measured; try again", j.name)
			case zones[subtask.host] == "":
				return fmt.Errorf("job %q runs on TaskManager %q, which the cluster did not list; try again", j.name, subtask.host)
			}
			subtask.activity = activityBetween(before.subtasks[i].Metrics, s.Metrics, elapsed.of(subtask.host))
			v.total.read += subtask.read
			v.total.written += subtask.written
			v.total.recordsIn += subtask.recordsIn
			v.total.recordsOut += subtask.recordsOut
			j.startTime = max(j.startTime, time.Duration(s.Durations.Deploying+s.Durations.Initializing)*time.Millisecond)
		}
		remote, local := after.remote-before.remote, after.local-before.local
		if remote > 0 && local >= 0 {
			j.remote += v.total.read * remote / (remote + local)
		}
		if v.isSource() {
			j.throughput += cmp.Or(v.total.recordsOut, 1000*max(0, after.emitted-before.emitted)/elapsed.of(v.subtasks[0].host))
		}
		v.setParts()
	}
	j.setRates()
	return nil
}

// setParts gives each subtask its share of the records that enter the vertex, or
// else of those that leave it. A chain that Flink counts no records of is divided
// by busy time.
func (v *vertex) setParts() {
	for _, work := range []func(measuredSubtask) float64{
		func(s measuredSubtask) float64 { return s.recordsIn },
		func(s measuredSubtask) float64 { return s.recordsOut },
		func(s measuredSubtask) float64 { return s.busy.value },
		func(measuredSubtask) float64 { return 1 },
	} {
		total := 0.0
		for _, s := range v.subtasks {
			total += work(s)
		}
		if total > 0 {
			for i, s := range v.subtasks {
				v.subtasks[i].part = work(s) / total
			}
			return
		}
	}
}

// backPressureLimit is the share of its time above which Flink's own page calls a subtask back-pressured.
const backPressureLimit = 0.1

// backPressure returns the greatest share of its time that a source waits for the vertices after it.
func (j *job) backPressure() (worst float64) {
	for _, v := range j.vertices {
		if v.isSource() {
			for _, s := range v.subtasks {
				worst = max(worst, min(s.backPressured, 1))
			}
		}
	}
	return worst
}
