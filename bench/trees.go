package main

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/model"
)

// treeRuns gathers one contestant's results on one problem after another.
type treeRuns struct {
	// flags are those of berth place; without them, gslWork chooses GSL's schedule.
	flags   string
	gslWork int

	costs, gaps []float64
	walls       []time.Duration
}

func runTrees(b *bench, s *section) error {
	s.textf("The means over `berth generate trees --nodes 100` with seeds 0 to %d: 500 operators in one tree, where a node holds "+
		"about 11 and a cut stream costs more than an operator. GSL is its annealer `gsl_siman_solve`, driven by `bench/gsl/anneal.c` "+
		"with 1,000 (fast), 2,000 (medium) or 10,000 (slow) moves for each operator. Most moves go to a neighbour's node, and each is priced by what it "+
		"changes. Temperatures were tuned on another seed.", figureProblems-1)
	if err := buildGSL(b); err != nil {
		return err
	}
	quickest, slow := &treeRuns{flags: "--time 1ms"}, &treeRuns{gslWork: slowGSL}
	contest := []*treeRuns{
		quickest, {flags: "--solver search --effort 1"},
		{flags: "--time 400ms"}, {flags: "--time 9.8s"},
		{gslWork: 1}, {gslWork: 2}, slow,
	}
	var reached []time.Duration
	for seed := range figureProblems {
		if !b.wants(strconv.Itoa(seed)) {
			continue
		}
		path, err := b.problem("generate", "trees", "--nodes", "100", "--seed", strconv.Itoa(seed))
		if err != nil {
			return err
		}
		problem, err := berth.Load(path)
		if err != nil {
			return err
		}
		for _, r := range contest {
			if err := r.run(b, path, problem, seed); err != nil {
				return err
			}
		}
		took, err := timeToReach(b.ctx, problem, slow.costs[len(slow.costs)-1])
		if err != nil {
			return err
		}
		reached = append(reached, took)
	}
	curves := reportTrees(s, contest)
	sooner := mean(slow.walls).Seconds() / mean(quickest.walls).Seconds()
	if mean(quickest.costs) > mean(slow.costs) {
		sooner = 0
	}
	s.textf("berth reaches the slow annealer's cost %.0f times sooner as a whole process. From the call of `berth.Place` on a loaded problem "+
		"it takes %s, which is %.0f times sooner.", sooner, milliseconds(mean(reached)), mean(slow.walls).Seconds()/mean(reached).Seconds())
	return b.plot(s, costPlot{file: "plots/trees.png", measure: "Mean cost", curves: curves})
}

func (r *treeRuns) run(b *bench, path string, problem *model.Problem, seed int) (err error) {
	var plan *model.Plan
	var used outcome
	if r.flags == "" {
		plan, used, err = annealWithGSL(b, problem, seed, "guided", r.gslWork)
	} else {
		plan, used, err = b.plan(append([]string{"place", path}, strings.Fields(r.flags)...)...)
	}
	if err != nil {
		return err
	}
	_, gap := proved(plan)
	r.costs, r.gaps, r.walls = append(r.costs, plan.Cost), append(r.gaps, gap), append(r.walls, used.wall)
	return needUsable(plan)
}

// timeToReach returns how long the default solver takes to offer a plan of at most a cost.
func timeToReach(ctx context.Context, problem *model.Problem, cost float64) (took time.Duration, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	runtime.GC()
	start := time.Now()
	_, err = berth.Place(ctx, problem, model.Options{Time: time.Second, Progress: func(p model.Progress) {
		if took == 0 && p.Cost <= cost {
			took = time.Since(start)
			stop()
		}
	}})
	if err == nil && took == 0 {
		err = fmt.Errorf("no plan of cost %v was found in a second", cost)
	}
	return took, err
}

// reportTrees writes the table, and returns the curves.
func reportTrees(s *section, contest []*treeRuns) []curve {
	ours, theirs := curve{name: "berth"}, curve{name: "GSL"}
	var rows [][]string
	for _, r := range contest {
		name, line, gap := "`berth place "+r.flags+"`", &ours, ""
		if r.flags == "" {
			name, line = "GSL, slow", &theirs
		}
		if mean(r.gaps) <= 1 {
			gap = percent(mean(r.gaps))
		}
		line.add(mean(r.walls), mean(r.costs))
		if r.flags != "" || r.gslWork == slowGSL {
			rows = append(rows, []string{name, milliseconds(mean(r.walls)), amount(mean(r.costs)), gap})
		}
	}
	s.table("Run | Wall time | Cost | Proved gap", rows)
	return []curve{ours, theirs}
}
