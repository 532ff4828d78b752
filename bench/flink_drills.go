package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-placement/berth/internal/platform/flink"
	"github.com/berth-placement/berth/internal/platform/flink/agent"
	"github.com/berth-placement/berth/internal/platform/flink/flinktest"
)

// plan gives the agent a job's TaskManagers: a string of letters for each vertex.
func (r *flinkRun) plan(job string, names []string, letters ...string) {
	var vertices []agent.Vertex
	for i, name := range names {
		vertex := agent.Vertex{Name: name}
		for _, letter := range letters[i] {
			vertex.TaskManagers = append(vertex.TaskManagers, "tm-"+string(letter))
		}
		vertices = append(vertices, vertex)
	}
	if r.err == nil {
		_, r.err = agent.NewPlan(job, vertices).Write(r.Plans, job)
	}
}

func runFlinkTraffic(b *bench, s *section) error {
	s.textf("A source sends 100 records a second from each subtask to a sink of 4 subtasks, by each of Flink's ship strategies; the keys of `hash` follow "+
		"Zipf's law. The agent spreads each job over three TaskManagers. The prediction is the audit's, from a window of %v. The measurement is the "+
		"growth of `numBytesInRemote` over the next window, read without berth. Medians of %d.", flinkWindow, *flinkRepeats)
	strategies := slices.DeleteFunc([]string{"forward", "rescale", "rebalance", "shuffle", "hash", "broadcast", "global"}, func(name string) bool { return !b.wants(name) })
	rows := make([][]string, len(strategies))
	err := b.onFlink(flinktest.Config{TaskManagers: 3, Slots: 2 * len(strategies), Agent: agentJar}, func(r *flinkRun) {
		for _, strategy := range strategies {
			sources := "ab"
			if strategy == "forward" {
				sources = "abbc"
			}
			r.plan(strategy, []string{"Source: events", "store: Writer"}, sources, "aabc")
		}
		var group errgroup.Group
		for i, id := range r.submit(strategies...) {
			own := *r
			group.Go(func() error {
				rows[i] = append([]string{strategies[i]}, own.compareTraffic(id)...)
				return own.err
			})
		}
		r.err = group.Wait()
	})
	s.table("Strategy | Predicted bytes/s | Measured bytes/s | Error: median, and worst", rows)
	return err
}

func (r *flinkRun) compareTraffic(id string) []string {
	const bytesPerSecond = 1e9 / (730 * 3600) // of a GB a month
	var predicted, measured, misses []float64
	for i := range *flinkRepeats {
		var audit flink.Audit
		r.berth(&audit, "audit", id)
		predicted, measured = append(predicted, audit.Remote.Predicted*bytesPerSecond), append(measured, r.measure(id).RemoteBytes)
		misses = append(misses, math.Abs(predicted[i]/measured[i]-1))
	}
	return []string{amount(median(predicted)), amount(median(measured)), errorRange(misses)}
}

func runFlinkRescale(b *bench, s *section) error {
	const rate, mostSteps = 300, 4
	s.textf("Under the adaptive scheduler, on four TaskManagers of %v cores, one subtask spends 0.5 ms on each of %d records a second. Then the rate "+
		"doubles, and `berth flink steer` runs until the job takes 97%% of it. Medians of %d.", flinkCores, rate, *flinkRepeats)
	var before, behind, after, steps []float64
	config := flinktest.Config{TaskManagers: 4, Slots: 2, Cores: flinkCores, Agent: agentJar, Settings: []string{"jobmanager.scheduler: adaptive"}}
	if err := b.onFlink(config, func(r *flinkRun) {
		setRate := func(rate int) {
			next := r.File("rate.next")
			r.err = errors.Join(r.err, os.WriteFile(next, fmt.Append(nil, rate), 0o600), os.Rename(next, r.File("rate")))
		}
		for range *flinkRepeats {
			setRate(rate)
			id := r.submit("rising")[0]
			before = append(before, r.measure(id).Stored)
			setRate(2 * rate)
			records, count := r.measure(id).Stored, 0.0
			behind = append(behind, records)
			for ; records < 0.97*2*rate && count < mostSteps; count++ {
				r.steer(id)
				records = r.measure(id).Stored
			}
			after, steps = append(after, records), append(steps, count)
			r.cancel(id)
		}
	}); err != nil {
		return err
	}
	s.table("Records/s at first | Once doubled | Steps: median, and most | After them", [][]string{{
		fmt.Sprintf("%.0f", median(before)), fmt.Sprintf("%.0f", median(behind)), fmt.Sprint(median(steps), ", ", slices.Max(steps)), fmt.Sprintf("%.0f", median(after))}})
	return nil
}

// flinkFault starts a job that counts by key, does harm, and returns the time for which the job was down.
type flinkFault func(r *flinkRun) time.Duration

func runFlinkFaults(b *bench, s *section) error {
	s.textf("A job counts by key on three TaskManagers, and checks each count against its input. Heartbeats are 1 s apart, and a restart waits 1 s. "+
		"The time runs from the fault until every subtask runs again; medians of %d.", *flinkRepeats)
	var rows [][]string
	for _, c := range []struct {
		name, title, jar string
		fault            flinkFault
	}{
		{"stock", "A TaskManager is killed, without the agent", "", killTaskManager},
		{"taskmanager", "A planned TaskManager is killed", agentJar, killTaskManager},
		{"steer", "`steer` is killed as it hands over a plan", agentJar, killSteer},
		{"garbage", "The plan file is garbage when a TaskManager is killed", agentJar, spoilPlan},
	} {
		if !b.wants(c.name) {
			continue
		}
		var times []time.Duration
		exact := 0
		for range *flinkRepeats {
			if err := b.onFlink(flinktest.Config{TaskManagers: 3, Slots: 4, Zoned: true, Agent: c.jar}, func(r *flinkRun) {
				times = append(times, c.fault(r))
				if _, err := os.Stat(r.File("miscount")); err != nil {
					exact++
				}
			}); err != nil {
				return err
			}
		}
		rows = append(rows, []string{c.title, seconds(median(times)), fmt.Sprint(exact, " of ", *flinkRepeats)})
	}
	s.table("Fault | Running again after | Count exact", rows)
	return nil
}

func (r *flinkRun) startCounting() (id string, p flinktest.Placement) {
	r.plan("count", []string{"Source: events", "count", "store: Writer"}, "a", "abc", "bc")
	id = r.submit("count")[0]
	if r.err == nil {
		_, r.err = r.Measure(r.b.ctx, id, 0, time.Second)
	}
	if r.err == nil {
		r.err = r.Checkpoint(r.b.ctx, id)
	}
	return id, r.running(id, func(flinktest.Placement) bool { return true })
}

// recovery returns the time until a job has restarted without a TaskManager, and lets it count on.
func (r *flinkRun) recovery(id string, old flinktest.Placement, without string) time.Duration {
	start := time.Now()
	r.running(id, func(p flinktest.Placement) bool { return p.Attempt > old.Attempt && !p.Uses(without) })
	took := time.Since(start)
	if r.err == nil {
		_, r.err = r.Measure(r.b.ctx, id, 0, time.Second)
	}
	return took
}

func (r *flinkRun) killUnder(id string, p flinktest.Placement) time.Duration {
	if r.err != nil {
		return 0
	}
	victim := p.Vertices[1].TaskManagers[0]
	r.Kill(victim)
	return r.recovery(id, p, victim)
}

func killTaskManager(r *flinkRun) time.Duration { return r.killUnder(r.startCounting()) }

func spoilPlan(r *flinkRun) time.Duration {
	id, p := r.startCounting()
	r.err = errors.Join(r.err, os.WriteFile(filepath.Join(r.Plans, agent.FileName("count")), []byte("garbage"), 0o600))
	if r.err == nil {
		r.err = r.Await(r.b.ctx, "the agent to refuse the plan", func() bool { return strings.Contains(r.Log(), "is not JSON") })
	}
	return r.killUnder(id, p)
}

func killSteer(r *flinkRun) time.Duration {
	id, p := r.startCounting()
	steer := exec.CommandContext(r.b.ctx, r.b.scratch("berth"), "flink", "steer", r.URL, "--plans", r.Plans, "--window", "1s", "--pin", "count=b")
	if r.err = errors.Join(r.err, steer.Start()); steer.Process == nil {
		return 0
	}
	r.err = errors.Join(r.err, r.Await(r.b.ctx, "a move", func() bool { return strings.Contains(r.Log(), ": checkpointing") }), steer.Process.Kill())
	_ = steer.Wait() // it was killed
	return r.recovery(id, p, "")
}
