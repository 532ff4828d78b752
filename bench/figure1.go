package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/model"
)

const (
	figureProblems = 25
	// Work grows with the problem.
	effortPerTenNodes = 15
	// figureTime bounds the solvers that would otherwise run until they have a proof.
	figureTime = 200 * time.Millisecond
)

var figureSizes = []int{10, 20, 30, 40, 50, 60, 70, 80, 90, 100}

// contestant is one line of the figure.
type contestant struct {
	name    string
	options model.Options
	// after names the contestant whose plan this one starts from.
	after string
	// gslMoves and gslWork, a multiple of the fast schedule, choose GSL instead.
	gslMoves string
	gslWork  int
}

var contestants = []contestant{
	{name: "random", options: model.Options{Solver: "random"}},
	{name: "rounding chang", options: model.Options{Solver: "rounding", Relaxation: model.ChangRelaxation}},
	{name: "rounding quadratic", options: model.Options{Solver: "rounding", Relaxation: model.QuadraticRelaxation}},
	{name: "rounding tree", options: model.Options{Solver: "rounding", Relaxation: model.TreeRelaxation}},
	{name: "rounding,anneal", options: model.Options{Solver: "earlier,anneal", Schedule: model.FastSchedule}, after: "rounding chang"},
	{name: "anneal fast", options: model.Options{Solver: "anneal", Schedule: model.FastSchedule}},
	{name: "anneal medium", options: model.Options{Solver: "anneal", Schedule: model.MediumSchedule}},
	{name: "anneal slow", options: model.Options{Solver: "anneal", Schedule: model.SlowSchedule}},
	{name: "GSL fast", gslMoves: "guided", gslWork: 1},
	{name: "GSL medium", gslMoves: "guided", gslWork: 2},
	{name: "GSL slow", gslMoves: "guided", gslWork: slowGSL},
	{name: "GSL blind fast", gslMoves: "blind", gslWork: 1},
	{name: "GSL blind slow", gslMoves: "blind", gslWork: slowGSL},
	{name: "search", options: model.Options{Solver: "search"}},
	{name: "auto", options: model.Options{Solver: "auto"}},
	{name: "exact", options: model.Options{Solver: "exact", Time: figureTime}},
	{name: "highs", options: model.Options{Solver: "highs", Time: figureTime}},
}

// trial names one run.
type trial struct {
	Solver      string
	Nodes, Seed int
}

// result is what a trial found and used.
type result struct {
	trial
	Solved    bool
	Cost, CPU float64 // CPU is in seconds
	Bound     float64 // 0 if there is none
}

type results map[trial]result

func runFigure1(b *bench, s *section) error {
	if err := buildGSL(b); err != nil {
		return err
	}
	done := results{}
	for seed := range figureProblems {
		for _, nodes := range figureSizes {
			if err := runContest(b, done, nodes, seed); err != nil {
				return fmt.Errorf("%d nodes, seed %d: %w", nodes, seed, err)
			}
		}
		fmt.Fprintf(os.Stderr, "problem %d of %d done at every size\n", seed+1, figureProblems)
	}
	return reportFigure1(b, s, done)
}

// runContest runs the contestants on one problem.
// -only matches names such as "anneal slow/40/3": solver, nodes and seed.
func runContest(b *bench, done results, nodes, seed int) error {
	problem, err := generate.Trees(nodes, uint64(seed))
	if err != nil {
		return err
	}
	plans := map[string]*model.Plan{}
	for _, c := range contestants {
		r := result{trial: trial{c.name, nodes, seed}}
		if !b.wants(fmt.Sprintf("%s/%d/%d", c.name, nodes, seed)) || c.after != "" && plans[c.after] == nil {
			continue
		}
		plan, cpu, err := c.place(b, problem, seed, plans[c.after])
		if err := errors.Join(err, b.ctx.Err()); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		plans[c.name], r.Solved, r.Cost = plan, plan.Status.Usable(), plan.Cost
		r.CPU = cpu.Seconds() + done[trial{c.after, nodes, seed}].CPU
		if plan.Bound != nil {
			r.Bound = *plan.Bound
		}
		done[r.trial] = r
	}
	return nil
}

// place solves in this process, so that reading the problem is not timed.
func (c contestant) place(b *bench, problem *model.Problem, seed int, start *model.Plan) (*model.Plan, time.Duration, error) {
	if c.gslWork > 0 {
		plan, used, err := annealWithGSL(b, problem, seed, c.gslMoves, c.gslWork)
		return plan, used.cpu, err
	}
	options := c.options
	options.Seed, options.Threads, options.Effort = uint64(seed), 1, effortPerTenNodes*len(problem.Nodes)/10
	options.Solvers = []model.Solver{earlier{start}}
	runtime.GC()
	before := cpuTime()
	plan, err := berth.Place(b.ctx, problem, options)
	return plan, cpuTime() - before, err
}

// earlier is a solver that returns a plan found before.
type earlier struct{ plan *model.Plan }

func (earlier) Name() string { return "earlier" }

func (e earlier) Solve(context.Context, *model.Problem, *model.Plan, model.Options) (*model.Plan, error) {
	return e.plan, nil
}
