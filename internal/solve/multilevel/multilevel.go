// Package multilevel places one large, sparse graph of which each node holds many replicas.
//
// It coarsens the graph by clustering or matching, divides the coarsest along a hierarchy that it finds in the
// network's costs, and on the way back refines each level by annealing the boundaries and by
// Fiduccia-Mattheyses searches on the true cost. With more time it rebuilds the solution tier by tier,
// recombines solutions, and solves small regions of nodes anew.
//
// Inside the package a replica is a vertex and a node is a bin.
package multilevel

import (
	"context"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
)

// Solve is a solve.Method for the instances that Supports accepts. However little time or effort it has, it
// offers one assignment if it can make one fit.
func Solve(ctx context.Context, run *solve.Run) error {
	search(ctx, run, func(a instance.Assignment) { run.Offer(a) })
	return nil
}

// Sketch searches as Solve does, on any instance, but offers nothing and returns its best assignment, as
// a start for another engine to repair. Use run.Part to give it a share of the time.
//
// Every replica runs on a node that it may use, within the capacities unless no such packing was found.
// Sketch ignores latency limits, rules, sharing, bandwidth, fixed costs, values and the limit on moves.
// It takes a demand that depends on the node at its largest, a wide shuffle by a sample of its pairs, a
// very parallel operator's costs by node at the cheapest few, and a missing route as very costly.
// It returns nil if some operator may use no node.
func Sketch(ctx context.Context, run *solve.Run) instance.Assignment {
	return search(ctx, run, func(instance.Assignment) {})
}

// untimedWidth is the number of threads that a search without a deadline plans for, whatever it has.
const untimedWidth = 4

// search offers assignments that fit, and returns the best that it found.
func search(ctx context.Context, run *solve.Run, offer func(instance.Assignment)) instance.Assignment {
	began := time.Now()
	j := &job{crew: newCrew(run.Options.Threads), width: untimedWidth, seed: run.Random(0).Uint64()}
	if run.Timed() {
		j.width = run.Options.Threads
	}
	c, ok := j.compile(run.Instance)
	if !ok {
		return nil
	}
	reading := time.Since(began) // measures this machine's speed on this instance
	if run.Timed() {
		j.deadline = run.Deadline.Add(-reading / 2) // for the last offer
	}
	j.stop.Store(ctx.Err() != nil)
	defer context.AfterFunc(ctx, func() { j.stop.Store(true) })()

	near := level{graph: c.graph}
	if !run.Timed() || time.Until(j.deadline) > 10*reading {
		near = j.renumber(c.problem)
	}
	e := engine{
		job: j, problem: problem{near.graph, c.target},
		budget: int64(min(run.Options.Effort, 1<<40)) * workPerMillisecond, grace: 2*reading + 5*time.Millisecond,
	}
	e.report = func(s solution) {
		offer(near.project(s.part))
		if ctx.Err() != nil { // at once, so that a settled run ends at the same point on any threads
			j.stop.Store(true)
		}
	}
	var starts [][]int32
	if best, _ := run.Best(); best != nil {
		starts = append(starts, lift(near, c.complete(best)))
	}
	if run.Instance.Features().Has(instance.MoveCosts | instance.MoveLimit) {
		starts = append(starts, lift(near, c.complete(run.Instance.Home)))
	}
	e.run(starts)
	return near.project(e.best.part)
}

// complete returns a copy of an assignment in which a vertex without an allowed bin has that of a neighbour.
func (p problem) complete(a instance.Assignment) []int32 {
	part, placed := p.anywhere(), newBitset(p.order())
	queue := make([]int32, 0, p.order())
	place := func(v, b int32) {
		part[v], queue = p.firstAllowed(v, b), append(queue, v)
		placed.add(v)
	}
	for v := range p.order() {
		if a[v] != instance.None {
			place(v, a[v])
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, e := range p.arcsOf(queue[i]) {
			if !placed.has(e.to) {
				place(e.to, part[queue[i]])
			}
		}
	}
	return part
}
