package flink

import (
	"cmp"
	"math"
	"slices"
	"strconv"
)

// Flink reports CPU time only for a whole TaskManager, and a subtask's busy time is
// not CPU: it includes waiting for a core, a disk or a server. This file divides
// each TaskManager's CPU time among its subtasks.

// processor is a TaskManager's CPU, in cores.
type processor struct {
	cores float64
	used  float64
	// byJobs is the part of used that goes to the measured jobs.
	byJobs float64
}

const (
	// saturated is the utilisation from which a TaskManager counts as having no CPU to spare.
	saturated = 0.85
	// alwaysBusy is the share of its time from which a subtask counts as never idle.
	alwaysBusy = 0.9
)

// statedCores returns what the rules of --cores say, by TaskManager.
func statedCores(managers []taskManager, rules []string) (map[string]float64, error) {
	stated := map[string]float64{}
	for _, rule := range rules {
		pattern, number, ok := cutLast(rule, "=")
		if !ok {
			pattern, number = "*", rule
		}
		cores, err := strconv.ParseFloat(number, 64)
		if err != nil || !(cores > 0) || math.IsInf(cores, 0) {
			return nil, inputf("--cores takes a number above 0, or PATTERN=NUMBER, not %q", rule)
		}
		if !slices.ContainsFunc(managers, func(m taskManager) bool { return m.matches(pattern) }) {
			return nil, inputf("--cores %q matches no TaskManager's id or host", rule)
		}
		for _, m := range managers {
			if m.matches(pattern) {
				stated[m.ID] = cmp.Or(stated[m.ID], cores)
			}
		}
	}
	return stated, nil
}

// declaredCores returns taskmanager.cpu.cores, within what the JVM sees. Flink
// fills that setting with the number of slots if it is absent, so that value says nothing.
func (m taskManager) declaredCores() float64 {
	if m.Hardware.Cores > 0 && (m.Total.CPU == float64(m.Slots) || m.Total.CPU > m.Hardware.Cores) {
		return m.Hardware.Cores
	}
	return m.Total.CPU
}

// processors returns what each TaskManager has and uses.
func processors(managers []taskManager, jobs []*job, stated map[string]float64, first, second *sample, elapsed clocks) map[string]*processor {
	cpu := map[string]*processor{}
	idle := math.Inf(1) // what a TaskManager uses with no job
	// A JVM in a container gives its load as a share of the container's limit. That
	// reveals a limit which is not declared, and TaskManagers declared alike are taken to share it.
	limits := map[float64]float64{}
	for _, m := range managers {
		after := second.jvms[m.ID]
		p := &processor{cores: m.declaredCores(), used: max(0, after.cpuTime-first.jvms[m.ID].cpuTime) / 1e6 / elapsed.of(m.ID)}
		cpu[m.ID] = p
		if len(m.Allocated) == 0 {
			idle = min(idle, p.used)
		}
		if after.cpuLoad > saturated && p.used < saturated*p.cores {
			limits[p.cores] = max(limits[p.cores], p.used/after.cpuLoad)
		}
	}
	if math.IsInf(idle, 1) {
		idle = 0
	}
	// An idle TaskManager may be tidying up, or still compiling; it cannot stand for more than this share of a busy one.
	const mostOverhead = 0.1
	for _, m := range managers {
		p := cpu[m.ID]
		p.cores = max(cmp.Or(stated[m.ID], limits[p.cores], p.cores), p.used)
		p.byJobs = (p.used - min(idle, mostOverhead*p.used)) * float64(m.slotsHeldBy(jobs)) / float64(max(len(m.Allocated), 1))
	}
	return cpu
}

// divideCPU sets each vertex's load and each subtask's thread time.
//
// A subtask's load is its part of its vertex's, and the loads on a TaskManager
// should add up to its CPU time. That is a non-negative linear system, solved by
// expectation maximisation (the Richardson-Lucy iteration). Where the TaskManagers'
// mixes of subtasks cannot tell two vertices apart, the first guess decides, which
// divides each TaskManager's time by busy time.
func divideCPU(jobs []*job, cpu map[string]*processor) {
	var vertices []*vertex
	for _, j := range jobs {
		vertices = append(vertices, j.vertices...)
	}
	// A few rounds fit what the data determine well; many would fit their noise too.
	const rounds = 30
	share := firstGuess(vertices, cpu)
	for range rounds {
		sums := sumByHost(vertices, share)
		for _, v := range vertices {
			load := 0.0
			for _, s := range v.subtasks {
				if !s.finished && sums[s.host] > 0 {
					load += cpu[s.host].byJobs * share(v, s) / sums[s.host]
				}
			}
			v.load = load
		}
		share = loadOf
	}
	// The placement in force does carry its rates, so a poor fit must not say otherwise.
	scale := 1.0
	for host, sum := range sumByHost(vertices, loadOf) {
		if p := cpu[host]; sum > 0 {
			scale = min(scale, (p.cores-p.used+p.byJobs)/sum)
		}
	}
	for _, v := range vertices {
		v.load *= scale
		for i, s := range v.subtasks {
			if !s.finished {
				v.subtasks[i].thread = threadTime(v, s, cpu[s.host])
			}
		}
	}
}

func loadOf(v *vertex, s measuredSubtask) float64 { return v.load * s.part }

// sumByHost adds up a figure of the running subtasks.
func sumByHost(vertices []*vertex, figure func(*vertex, measuredSubtask) float64) map[string]float64 {
	sums := map[string]float64{}
	for _, v := range vertices {
		for _, s := range v.subtasks {
			if !s.finished {
				sums[s.host] += figure(v, s)
			}
		}
	}
	return sums
}

// firstGuess returns a subtask's claim on its TaskManager's CPU: its busy time. But a
// source that blocks while it waits for input reads as always busy, so where CPU
// is to spare such sources share what the other subtasks leave unexplained.
func firstGuess(vertices []*vertex, cpu map[string]*processor) func(*vertex, measuredSubtask) float64 {
	const leastBusy, leastLeft = 0.001, 0.1 // keep every claim above 0, or no round could raise it
	mayBlock := func(v *vertex, s measuredSubtask) bool {
		p := cpu[s.host]
		return !s.busy.known || v.isSource() && s.busy.value > alwaysBusy && p.used < saturated*p.cores
	}
	explained, blockers := map[string]float64{}, map[string]float64{}
	for _, v := range vertices {
		for _, s := range v.subtasks {
			switch {
			case s.finished:
			case mayBlock(v, s):
				blockers[s.host]++
			default:
				explained[s.host] += s.busy.value
			}
		}
	}
	return func(v *vertex, s measuredSubtask) float64 {
		if !mayBlock(v, s) {
			return max(s.busy.value, leastBusy)
		}
		total := cpu[s.host].byJobs
		return max(total-explained[s.host], leastLeft*total) / blockers[s.host]
	}
}

// threadTime returns the share of its time that a subtask would be busy with a core
// to itself: its CPU, and the busy time that waiting for a core does not explain.
// On k cores at utilisation u, work takes about 1/(1-u^k) times as long, as under
// processor sharing, and a fraction of a core slows it further. A source's waiting
// is not counted, since that may be for input.
func threadTime(v *vertex, s measuredSubtask, p *processor) float64 {
	load := min(loadOf(v, s), 1)
	if !s.busy.known {
		return load
	}
	busy := min(s.busy.value, 1)
	if v.isSource() {
		return min(busy, load)
	}
	const mostUtilised = 0.99
	utilisation := min(p.used/p.cores, mostUtilised)
	slowdown := 1 / (min(p.cores, 1) * (1 - math.Pow(utilisation, max(p.cores, 1))))
	return min(busy, load+max(0, busy-load*slowdown))
}
