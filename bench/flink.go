package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/platform/flink"
	"github.com/berth-placement/berth/internal/platform/flink/flinktest"
)

var flinkRepeats = flag.Int("flink-repeats", 5, "run each Flink job `N` times; the tables say how many")

// Every Flink measurement is of one window, after a job has run for as long.
const flinkWindow = 8 * time.Second

// flinkCores is each TaskManager's fixed share of the CPU.
const flinkCores = 0.3

// flinkRun is a cluster of Flink 2.2 under a benchmark. Its first fault sticks, and makes each later step do nothing.
type flinkRun struct {
	*flinktest.Cluster
	b   *bench
	err error
}

// onFlink starts a cluster, with the agent if config.Agent is set to anything, and stops it after use.
func (b *bench) onFlink(config flinktest.Config, use func(*flinkRun)) (err error) {
	if *flinkRepeats < 1 {
		return errors.New("-flink-repeats must be 1 or more")
	}
	if config.Library, err = flinktest.Library("2.2"); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(b.scratchDir, "flink")
	if err != nil {
		return err
	}
	if config.Agent != "" {
		config.Agent = filepath.Join(dir, config.Agent)
		if _, err := b.berth("flink", "agent", "--flink-lib", config.Library, "-o", config.Agent); err != nil {
			return err
		}
	}
	r := &flinkRun{b: b}
	if r.Cluster, err = flinktest.Start(b.ctx, dir, config); err != nil {
		return err
	}
	defer r.Stop()
	use(r)
	return r.err
}

const agentJar = "berth-agent.jar"

func (r *flinkRun) submit(jobs ...string) (ids []string) {
	if r.err == nil {
		ids, r.err = r.Submit(r.b.ctx, "Jobs", jobs...)
	}
	if r.err != nil {
		return make([]string, len(jobs))
	}
	return ids
}

// cancel ends a job, and removes every plan.
func (r *flinkRun) cancel(id string) {
	if r.err == nil {
		r.err = errors.Join(r.Cancel(r.b.ctx, id), os.RemoveAll(r.Plans), os.Mkdir(r.Plans, 0o700))
	}
}

func (r *flinkRun) measure(id string) (rates flinktest.Rates) {
	if r.err == nil {
		rates, r.err = r.Measure(r.b.ctx, id, flinkWindow, flinkWindow)
	}
	return rates
}

func (r *flinkRun) running(id string, wanted func(flinktest.Placement) bool) (p flinktest.Placement) {
	if r.err == nil {
		p, r.err = r.AwaitRunning(r.b.ctx, id, wanted)
	}
	return p
}

// berth runs a flink command on a job, and decodes its result. Status 1 has a result too.
func (r *flinkRun) berth(result any, command, id string, flags ...string) {
	if r.err != nil {
		return
	}
	done, err := r.b.berth(append([]string{"flink", command, r.URL, "--job", id, "--window", flinkWindow.String(), "--json"}, flags...)...)
	if r.err = err; done.exit == 0 || done.exit == 1 {
		r.err = json.Unmarshal(done.stdout, result)
	}
}

func (r *flinkRun) steer(id string) flink.Step {
	var result flink.Steps
	if r.berth(&result, "steer", id, "--plans", r.Plans, "--settle", flinkWindow.String()); r.err != nil {
		return flink.Step{}
	}
	step := result.Steps[0]
	fmt.Fprintf(os.Stderr, "%s: %s: %s\n", step.Job, step.Action, step.Reason)
	return step
}

// flinkResult has a figure for each repeat of one job on one cluster.
type flinkResult struct {
	byMode  map[string][]float64
	steered []float64
	// predictedGain and predictionError have one for each repeat in which the job moved.
	predictedGain, predictionError []float64
}

func (r *flinkResult) prediction() []string {
	if len(r.predictedGain) == 0 {
		return []string{"", ""}
	}
	return []string{fmt.Sprintf("%.2f×", median(r.predictedGain)), errorRange(r.predictionError)}
}

// errorRange gives the median and the greatest size of some relative errors.
func errorRange(sizes []float64) string {
	return fmt.Sprintf("%.1f%%, %.1f%%", 100*median(sizes), 100*slices.Max(sizes))
}

// stockMode is the default of taskmanager.load-balance.mode.
const stockMode = "none"

func runFlink(b *bench, s *section) error {
	s.textf("Flink 2.2 on loopback, with four TaskManagers of %v cores each, fixed by control groups (which takes root). "+
		"The jobs are those of [Jobs.java](../internal/platform/flink/flinktest/Jobs.java), with an input that never runs out and a heavy "+
		"function of 0.5 ms a record. `narrow` has 4 heavy subtasks between vertices of 8; `skewed` has 8, with keys by Zipf's law; `sql` has 4 behind "+
		"a scan of 8; `even` has 8 everywhere. With 2 slots a TaskManager none is spare. `berth flink steer` runs once on the stock placement, "+
		"with a window and a settling time of %v and no other flag. Figures are the records that reach the sink in a second, read without berth; medians of %d. Each other column is Flink by itself, under a "+
		"`taskmanager.load-balance.mode`, with berth's gain on it; `none` is the stock setting.", flinkCores, flinkWindow, *flinkRepeats)
	modes := []string{stockMode, "tasks"}
	var rows [][]string
	for _, slots := range []int{4, 2} {
		var jobs []string
		results := map[string]*flinkResult{}
		for _, job := range []string{"narrow", "skewed", "sql", "even"} {
			if b.wants(fmt.Sprintf("%s-%d", job, slots)) && (job != "even" || slots == 2) {
				jobs, results[job] = append(jobs, job), &flinkResult{byMode: map[string][]float64{}}
			}
		}
		if len(jobs) == 0 {
			continue
		}
		if err := b.measureFlinkJobs(slots, modes, jobs, results); err != nil {
			return err
		}
		gains := make([][]float64, len(modes))
		for _, job := range jobs {
			r := results[job]
			steered := median(r.steered)
			row := []string{job, fmt.Sprint(slots), fmt.Sprintf("%.0f", steered), fmt.Sprint(len(r.predictedGain), " of ", *flinkRepeats)}
			for i, mode := range modes {
				baseline := r.byMode[mode]
				row = append(row, fmt.Sprintf("%.0f (%.2f×)", median(baseline), steered/median(baseline)))
				if job != "even" {
					gains[i] = append(gains[i], steered/median(baseline))
				}
			}
			rows = append(rows, append(row, r.prediction()...))
		}
		if len(gains[0]) > 1 {
			row := []string{"geometric mean, without `even`", fmt.Sprint(slots), "", ""}
			for _, gain := range gains {
				row = append(row, fmt.Sprintf("%.2f×", geometricMean(gain)))
			}
			rows = append(rows, append(row, "", ""))
		}
	}
	s.table("Job | Slots | Steered | Moved | `"+strings.Join(modes, "` | `")+"` | Predicted gain | Its error: median, and worst", rows)
	s.textf("The stock placement differs from run to run. So the last two columns are over the runs that moved, and set each prediction against that run's own gain.")
	return nil
}

func (b *bench) measureFlinkJobs(slots int, modes, jobs []string, results map[string]*flinkResult) error {
	for _, mode := range modes {
		config := flinktest.Config{TaskManagers: 4, Slots: slots, Cores: flinkCores, Settings: []string{"taskmanager.load-balance.mode: " + mode}}
		if mode == stockMode {
			config.Agent = agentJar
		}
		if err := b.onFlink(config, func(r *flinkRun) {
			for range *flinkRepeats {
				for _, job := range jobs {
					r.measureJob(job, mode, results[job])
				}
			}
		}); err != nil {
			return err
		}
	}
	return nil
}

func (r *flinkRun) measureJob(job, mode string, result *flinkResult) {
	id := r.submit(job)[0]
	defer r.cancel(id)
	records := r.measure(id).Stored
	fmt.Fprintf(os.Stderr, "%s under mode %s: %.0f records a second\n", job, mode, records)
	result.byMode[mode] = append(result.byMode[mode], records)
	if mode != stockMode {
		return
	}
	step := r.steer(id)
	steered := r.measure(id).Stored
	fmt.Fprintf(os.Stderr, "%s steered: %.0f records a second\n", job, steered)
	result.steered = append(result.steered, steered)
	if step.Action != flink.Kept && step.Planned != nil {
		gain := step.Planned.Headroom / step.Before.Headroom
		result.predictedGain = append(result.predictedGain, gain)
		result.predictionError = append(result.predictionError, math.Abs(gain/(steered/records)-1))
	}
}
