package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/model"
)

// placeProblem runs berth place on a problem. A plan that is not usable is an error.
func (b *bench) placeProblem(p *model.Problem, flags ...string) (*model.Plan, outcome, error) {
	path, err := b.save(p)
	if err != nil {
		return nil, outcome{}, err
	}
	plan, used, err := b.plan(append([]string{"place", path}, flags...)...)
	if err == nil {
		err = needUsable(plan)
	}
	return plan, used, err
}

// skewedCase is a problem for the goal throughput.
type skewedCase struct {
	name    string
	problem *model.Problem
}

func (b *bench) skewedCases(seeds uint64) (cases []skewedCase) {
	for _, resources := range []string{"cpu", "cpu and disk"} {
		for seed := range seeds {
			if name := fmt.Sprintf("%s, seed %d", resources, seed); b.wants(name) {
				cases = append(cases, skewedCase{name, unequalCluster(seed, jobCount, unequalNodes, resources != "cpu")})
			}
		}
	}
	return cases
}

// headroomOf has berth check a placement, and shows its headroom.
func (b *bench) headroomOf(p *model.Problem, placement map[string]string) (string, error) {
	plan, err := berth.Check(b.ctx, p, &model.Plan{Placement: placement}, model.Options{Goal: model.ThroughputGoal})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%.3f", *plan.Headroom), needUsable(plan)
}

func runThroughput(b *bench, s *section) error {
	s.textf("%d jobs of %d replicas each, whose keyed operators have Zipf weights, on %d nodes of 8 to 32 cores (`bench/throughput_jobs.go`). "+
		"Memory is a fixed demand; the first column names the loads. The figures are headrooms. Equal counts gives each replica in turn to the node "+
		"with the fewest, as Flink's `evenly-spread-out-slots` would on equal TaskManagers; counts by cores does the same for each core.", jobCount, jobReplicas, unequalNodes)
	var rows [][]string
	for _, c := range b.skewedCases(3) {
		row := []string{c.name}
		for _, byCores := range []bool{false, true} {
			placement, err := evenCounts(c.problem, byCores)
			if err != nil {
				return err
			}
			cell, err := b.headroomOf(c.problem, placement)
			if err != nil {
				return err
			}
			row = append(row, cell)
		}
		for _, flags := range [][]string{nil, {"--time", "1.8s"}} {
			plan, used, err := b.placeProblem(c.problem, append([]string{"--goal", "throughput"}, flags...)...)
			if err != nil {
				return err
			}
			row = append(row, fmt.Sprintf("%.3f, %s under its bound, cost %s (%s)", *plan.Headroom, percent(1 - *plan.Headroom / *plan.GoalBound), amount(plan.Cost), seconds(used.wall)))
		}
		rows = append(rows, row)
	}
	s.table("Loads | Equal counts | Counts by cores | `--goal throughput` | with `--time 1.8s`", rows)
	return nil
}

// evenCounts deals the replicas to the nodes that have the fewest, among those with memory left.
func evenCounts(p *model.Problem, byCores bool) (map[string]string, error) {
	placement, counts, memory := map[string]string{}, make([]float64, len(p.Nodes)), make([]model.Quantity, len(p.Nodes))
	for _, query := range p.Queries {
		for i := range query.Operators {
			op := &query.Operators[i]
			for index := range op.Replicas() {
				best, fewest := -1, math.Inf(1)
				for n, node := range p.Nodes {
					count := counts[n] + 1
					if byCores {
						count /= float64(node.Capacity["cpu"])
					}
					if count < fewest && memory[n]+op.Demand["memory"].Value <= node.Capacity["memory"] {
						best, fewest = n, count
					}
				}
				if best < 0 {
					return nil, fmt.Errorf("no node has the memory for %s", query.ReplicaName(op, index))
				}
				placement[query.ReplicaName(op, index)] = p.Nodes[best].Name
				counts[best]++
				memory[best] += op.Demand["memory"].Value
			}
		}
	}
	return placement, nil
}

// sizedByDS2 fixes each parallelism at the wanted rate over the rate that one replica can take.
// Operators that forward streams join get the greatest of theirs.
func sizedByDS2(p *model.Problem, headroom float64) *model.Problem {
	chosen := map[string]int{}
	for _, query := range p.Queries {
		for _, group := range lower.ForwardGroups(&query) {
			width := 1.0
			for _, i := range group {
				width = max(width, math.Ceil(headroom*float64(query.Operators[i].Load["cpu"]/query.Operators[i].MaxLoad["cpu"])))
			}
			for _, i := range group {
				chosen[query.Name+"/"+query.Operators[i].Name] = int(width)
			}
		}
	}
	return lower.Parallelism(p, chosen)
}

func runParallelism(b *bench, s *section) error {
	s.textf("The jobs of the set `throughput`, without weights, with a `max_load` of one core and a `max_parallelism` of 128, on a catalogue of nodes with 4, 8 and 16 cores. " +
		"DS2's rule gives each operator the fewest replicas that carry the rate; berth then places that, with the same flags. " +
		"Each cell gives the cost, the replicas and the wall time. The bound is berth's, over every parallelism.")
	jobs := skewedJobs(0, jobCount, false)
	var rows [][]string
	for _, c := range []struct {
		together int
		headroom float64
		flags    []string
	}{{jobCount, 1.5, nil}, {jobCount, 2.5, nil}, {jobCount, 2.5, []string{"--time", "10s"}}, {1, 1.5, nil}, {1, 2.5, nil}} {
		name := "all on one fleet"
		if c.together == 1 {
			name = "each on its own, summed"
		}
		flags := append([]string{"--headroom", fmt.Sprint(c.headroom)}, c.flags...)
		if !b.wants(name + " " + strings.Join(flags, " ")) {
			continue
		}
		var ds2, chosen fleetTotals
		for some := range slices.Chunk(jobs, c.together) {
			open := catalogue(some)
			if err := errors.Join(ds2.add(b, sizedByDS2(open, c.headroom), flags), chosen.add(b, open, flags)); err != nil {
				return err
			}
		}
		rows = append(rows, []string{name, "`" + strings.Join(flags, " ") + "`", ds2.String(), chosen.String(), percent(1 - chosen.cost/ds2.cost), amount(chosen.bound)})
	}
	s.table("Jobs | Flags | DS2's rule, then placed | Chosen with the placement | Saved | Bound", rows)
	return nil
}

// fleetTotals sums some plans.
type fleetTotals struct {
	cost, bound float64
	replicas    int
	wall        time.Duration
}

func (t *fleetTotals) add(b *bench, p *model.Problem, flags []string) error {
	plan, used, err := b.placeProblem(p, flags...)
	if err != nil {
		return err
	}
	t.cost, t.replicas, t.wall = t.cost+plan.Cost, t.replicas+len(plan.Placement), t.wall+used.wall
	if plan.Bound != nil {
		t.bound += *plan.Bound
	}
	return nil
}

func (t *fleetTotals) String() string {
	return fmt.Sprintf("%s, %s, %s", amount(t.cost), amount(float64(t.replicas)), seconds(t.wall))
}

func runSurvive(b *bench, s *section) error {
	s.textf("`data/clusters/rented-100.json`, with each node twice. It has three zones, so a fleet that survives one needs half as much again. " +
		"The last column compares the rent with that of the first row.")
	problem, err := berth.Load(b.data("clusters", "rented-100.json"))
	if err != nil {
		return err
	}
	for _, node := range problem.Nodes {
		node.Name += "-twin"
		problem.Nodes = append(problem.Nodes, node)
	}
	var rows [][]string
	var plainRent float64
	for _, c := range []struct {
		name    string
		survive []model.Survival
		flags   []string
	}{
		{"nothing", nil, []string{"--time", "4.8s"}},
		{"a zone", []model.Survival{{By: "site"}}, nil},
		{"a zone", []model.Survival{{By: "site"}}, []string{"--time", "4.8s"}},
		{"a node", []model.Survival{{}}, nil},
	} {
		problem.Survive = c.survive
		plan, used, err := b.placeProblem(problem, c.flags...)
		if err != nil {
			return err
		}
		checked, err := berth.Check(b.ctx, problem, plan, model.Options{})
		if err != nil {
			return err
		}
		plainRent = cmp.Or(plainRent, plan.Breakdown.Fixed)
		rows = append(rows, []string{
			c.name, strings.Join(c.flags, " "), seconds(used.wall), costOf(checked), percent(*plan.Gap), strconv.Itoa(len(plan.Standby)),
			amount(plan.Breakdown.Fixed), fmt.Sprintf("%.3f", plan.Breakdown.Fixed/plainRent),
		})
	}
	s.table("Survives | Flags | Time | Cost | Proved gap | Standby nodes | Rent | Times", rows)
	return nil
}

const loopReplicas = 100_000

func runLoops(b *bench, s *section) error {
	s.textf("Wall times of `berth place` on %s replicas with no other flag, and as a multiple of the plain solve. The first two problems are those of "+
		"`berth generate cluster --load 0.5`, with the demand for cpu stated as a load. The last is the set `throughput` at %d times the size.",
		amount(loopReplicas), loopReplicas/jobCount/jobReplicas)
	var rows [][]string
	for _, shape := range []string{"rented", "spread", "skewed jobs"} {
		if !b.wants(shape) {
			continue
		}
		problem := unequalCluster(0, loopReplicas/jobReplicas, unequalNodes*loopReplicas/jobReplicas/jobCount, false)
		if shape != "skewed jobs" {
			var err error
			if problem, err = generate.Cluster(generate.ClusterOptions{Shape: shape, Replicas: loopReplicas, Load: 0.5}); err != nil {
				return err
			}
			asLoads(problem, "cpu")
		}
		row, err := b.loopTimes(problem)
		if err != nil {
			return fmt.Errorf("%s: %w", shape, err)
		}
		rows = append(rows, append([]string{shape}, row...))
	}
	s.table("Problem | Plain | `--goal throughput` | `--goal balance` | `survive` by site", rows)
	return nil
}

// asLoads states each demand for a resource as a load.
func asLoads(p *model.Problem, resource string) {
	for _, query := range p.Queries {
		for i := range query.Operators {
			op := &query.Operators[i]
			op.Load, op.Demand = amounts{resource: op.Demand[resource].Value * model.Quantity(op.Replicas())}, maps.Clone(op.Demand)
			delete(op.Demand, resource)
		}
	}
}

// loopTimes solves a problem plainly, for each goal, and so that it survives.
func (b *bench) loopTimes(p *model.Problem) (cells []string, err error) {
	_, plain, err := b.placeProblem(p)
	if err != nil {
		return nil, err
	}
	cells = []string{seconds(plain.wall)}
	for _, goal := range []model.Goal{model.ThroughputGoal, model.BalanceGoal, model.CostGoal} {
		if goal == model.CostGoal {
			p.Survive = []model.Survival{{By: "site"}}
		}
		plan, used, err := b.placeProblem(p, "--goal", string(goal))
		if err != nil {
			return nil, err
		}
		gap := "no bound"
		switch {
		case goal == model.ThroughputGoal:
			gap = "gap " + percent(1 - *plan.Headroom / *plan.GoalBound)
		case goal == model.BalanceGoal:
			gap = "gap " + percent(1 - *plan.GoalBound / *plan.Peak)
		case plan.Gap != nil:
			gap = "gap " + percent(*plan.Gap)
		}
		cells = append(cells, fmt.Sprintf("%s, %.1f times, %s", seconds(used.wall), used.wall.Seconds()/plain.wall.Seconds(), gap))
	}
	return cells, nil
}
