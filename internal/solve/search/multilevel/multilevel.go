// Package multilevel places one large, sparse graph of which each node holds many replicas.
//
// It coarsens the graph by matching, divides the coarsest graph along a hierarchy that it finds in the
// network's costs, and on the way back refines each level by annealing the boundaries and by
// Fiduccia-Mattheyses searches on the true cost. With more time it rebuilds the solution tier by tier,
// recombines solutions, and solves small regions of nodes anew.
//
// Inside the package a replica is a vertex and a node is a bin.
package multilevel

import (
	"context"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
)

// Solve is a solve.Method for the instances that Suits accepts. However little time or effort it has, it
// offers one assignment if it can make one fit.
func Solve(ctx context.Context, run *solve.Run) error {
	search(ctx, run, func(s solution) {
		if s.excess <= tolerance {
			run.Offer(s.part)
		}
	})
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
	return search(ctx, run, func(solution) {})
}

// untimedWidth is the number of threads that a search without a deadline plans for, whatever it has.
const untimedWidth = 4

func search(ctx context.Context, run *solve.Run, report func(solution)) instance.Assignment {
	p, ok := compile(run.Instance)
	if !ok {
		return nil
	}
	j := &job{crew: newCrew(run.Options.Threads), width: untimedWidth, seed: run.Random(0).Uint64()}
	if run.Timed() {
		j.width = run.Options.Threads
	}
	j.stop.Store(ctx.Err() != nil)
	defer context.AfterFunc(ctx, func() { j.stop.Store(true) })()

	e := engine{job: j, problem: p, deadline: run.Deadline, budget: int64(min(run.Options.Effort, 1<<40)) * workPerMillisecond}
	e.report = func(s solution) {
		report(s)
		if ctx.Err() != nil { // at once, so that a settled run ends at the same point on any threads
			j.stop.Store(true)
		}
	}
	var starts [][]int32
	if best, _ := run.Best(); best != nil {
		starts = append(starts, p.complete(best))
	}
	if run.Instance.Features().Has(instance.MoveCosts | instance.MoveLimit) {
		starts = append(starts, p.complete(run.Instance.Home))
	}
	e.run(starts)
	return e.best.part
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
