// Package memetic is the population search that drives the assignment engines: a genetic algorithm whose
// children are improved by local search (Moscato, 1989). An engine supplies recombination and local
// search; this package supplies parents, budgets, threads and survival.
//
// Children are made in rounds, in parallel, each from a seed of its own. Survivors must keep a distance
// from each other that shrinks to nothing as the budget runs out, so the search explores early and
// converges at the end, whatever the budget is.
package memetic

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve"
)

// Engine describes a search to the driver.
type Engine struct {
	// Size is the length of a placement.
	Size int
	// NewWorker makes the scratch space for one child at a time.
	NewWorker func() Worker
	// Methods is the number of local searches. They are chosen by their rewards.
	Methods int
	// Population is the most survivors to keep; a small budget affords fewer.
	Population int
	// Children is the number of children to divide the budget among, so long as
	// each gets between MinWork and MaxWork ns.
	Children         int
	MinWork, MaxWork float64
	// Radius is the distance that survivors keep at first, as a share of that
	// between the initial members.
	Radius float64
	// Distance counts the differences that matter; all of them if nil.
	Distance func(a, b []int32) int
	// Convert, if set, turns a run's assignment into a member's form, and back.
	Convert func([]int32) []int32
}

// roundSize is the number of children in a round. Only in a timed run may it
// follow the number of threads.
const roundSize = 8

type driver struct {
	*Engine
	run        *solve.Run
	stopped    func() bool
	population *population
	tasks      []*Task
	workers    []Worker // by slot, made when first needed
	rewards    rewards
	rand       *rand.Rand
	began      time.Time
	budget     float64 // ns, over all threads
	childWork  float64 // ns, after the first rounds
	spent      float64 // ns
	group      int     // a round has a multiple of this many children
	radius     float64 // at the start of the budget
}

// Evolve searches until the run's effort or time is used, or ctx ends. It offers
// the run each best placement, less any items after the replicas.
func (e *Engine) Evolve(ctx context.Context, run *solve.Run) {
	d := newDriver(ctx, e, run)
	offered := math.Inf(1)
	// Short first rounds give an early plan, whatever the budget.
	work := e.MinWork
	for {
		d.plan(work)
		d.round()
		d.merge()
		if top := d.population.members[0]; top.Excess == 0 && top.Cost < offered {
			offered = top.Cost
			run.Offer(e.convert(top.At)[:run.Instance.Replicas()])
		}
		if d.progress() >= 1 || d.stopped() {
			return
		}
		work = min(d.childWork, 8*work)
	}
}

func (e *Engine) convert(at []int32) []int32 {
	if e.Convert == nil || at == nil {
		return at
	}
	return e.Convert(at)
}

func newDriver(ctx context.Context, e *Engine, run *solve.Run) *driver {
	d := &driver{
		Engine: e, run: run, stopped: func() bool { return ctx.Err() != nil }, began: time.Now(), rand: run.Random(0),
		budget: float64(run.Options.Effort) * float64(time.Millisecond), group: 1,
		rewards: slices.Repeat(rewards{0.5}, e.Methods),
	}
	if run.Timed() {
		d.group = run.Options.Threads
		d.budget = float64(max(1, run.Deadline.Sub(d.began))) * float64(d.group)
		// A context's timer can be late when every core is busy.
		d.stopped = func() bool { return ctx.Err() != nil || time.Until(run.Deadline) <= 0 }
	}
	d.tasks = make([]*Task, (roundSize+d.group-1)/d.group*d.group)
	for k := range d.tasks {
		d.tasks[k] = NewTask(0, 0, 0)
		d.tasks[k].stopped = d.stopped
	}
	d.childWork = max(e.MinWork, min(e.MaxWork, d.budget/float64(e.Children)))
	survivors := min(e.Population, 4+int(0.6*math.Sqrt(d.budget/d.childWork)))
	d.population = newPopulation(e, survivors, len(d.tasks))
	d.workers = make([]Worker, len(d.tasks))
	return d
}

// progress is the share of the budget that is used.
func (d *driver) progress() float64 {
	if d.run.Timed() {
		return float64(time.Since(d.began)) * float64(d.group) / d.budget
	}
	return d.spent / d.budget
}

// plan writes the tasks of a round: fewer or shorter ones if the budget is low.
func (d *driver) plan(work float64) {
	left := d.budget * (1 - d.progress())
	d.tasks = d.tasks[:min(cap(d.tasks), d.group*max(1, int(left/d.MinWork)/d.group))]
	work = min(work, left/float64(len(d.tasks)))
	p := d.population
	for k, t := range d.tasks {
		t.reset(p.members[p.alive+k], d.rand.Uint64(), work)
		t.Method = d.rewards.pick(d.rand)
		if p.alive > 0 {
			t.Best = p.members[0].At
		}
		switch {
		case p.alive == 0 && k == 0:
			start, _ := d.run.Best()
			t.First = d.convert(start)
			t.Second = t.First
		case p.alive < p.limit:
			t.First, t.Second = nil, nil
		default:
			t.First, t.Second = p.parents(d.rand)
		}
	}
}

// round runs the tasks. Against a clock each keeps its thread: a few finished
// children are worth more than many that the deadline cuts short.
func (d *driver) round() {
	if threads := d.run.Options.Threads; d.run.Timed() {
		parallel.For(threads, len(d.tasks), func(worker, task int) { d.makeChild(worker, task, func() {}) })
	} else {
		parallel.Interleave(threads, len(d.tasks), d.makeChild)
	}
}

// makeChild runs a task. Once the search has stopped it begins only the very first,
// which may yet give a plan.
func (d *driver) makeChild(slot, task int, pause func()) {
	if (task > 0 || d.population.alive > 0) && d.stopped() {
		return
	}
	if d.workers[slot] == nil {
		d.workers[slot] = d.NewWorker()
	}
	d.tasks[task].pause = pause
	d.workers[slot].MakeChild(d.tasks[task])
}

// merge lets the children of a round compete with the survivors.
func (d *driver) merge() {
	p := d.population
	filling := p.alive < p.limit
	p.selectSurvivors(len(d.tasks), d.radius*max(0, 1-d.progress()))
	if filling {
		d.radius = d.Radius * p.spread()
	}
	for _, t := range d.tasks {
		d.spent += t.spent + float64(p.limit*(d.Size+20))
		d.rewards.record(t.Method, p.merit(t.Child))
	}
}
