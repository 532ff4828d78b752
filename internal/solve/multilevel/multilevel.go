// Package multilevel places one large, sparse graph of which each node holds many replicas. That is graph
// partitioning with distances between the parts, also called process mapping; package graph states it.
//
// A pass follows the multilevel scheme (Hendrickson and Leland, "A multilevel algorithm for partitioning
// graphs", 1995): package coarsen contracts the graph to about 30 vertices a node, recursive multisection
// divides the coarsest graph along the tiers that the network's costs show, and package refine improves
// the solution on each level on the way back.
//
// Any work left after the first pass alternates between two steps. One builds new solutions, the costliest
// tier first, and recombines them by V-cycles (Sanders and Schulz, "Distributed evolutionary graph
// partitioning", 2012). The other solves regions of 2 to 32 neighbouring nodes anew, in parallel.
//
// Inside these packages a replica is a vertex and a node is a bin.
package multilevel

import (
	"context"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/multilevel/coarsen"
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

// Solve is a solve.Method for the instances that Supports accepts. However little time or effort it has, it
// offers one assignment if it can make one fit.
func Solve(ctx context.Context, run *solve.Run) error {
	search(ctx, run, func(a instance.Assignment) { run.Offer(a) })
	return nil
}

// WarmStart searches as Solve does, on any instance, but offers nothing and returns its best assignment, as
// a start for another engine to repair. Use run.Part to give it a share of the time.
//
// Every replica runs on a node that it may use, within the capacities unless no such packing was found.
// WarmStart ignores latency limits, rules, sharing, bandwidth, fixed costs, values and the limit on moves.
// It takes a demand that depends on the node at its largest, a wide shuffle by a sample of its pairs, a
// very parallel operator's costs by node at the cheapest few, and a missing route as very costly.
// It returns nil if some operator may use no node.
func WarmStart(ctx context.Context, run *solve.Run) instance.Assignment {
	return search(ctx, run, func(instance.Assignment) {})
}

// untimedWidth is the number of threads that a search without a deadline plans for, whatever it has.
const untimedWidth = 4

// search offers assignments that fit, and returns the best that it found.
func search(ctx context.Context, run *solve.Run, offer func(instance.Assignment)) instance.Assignment {
	began := time.Now()
	j := job.New(run.Options.Threads, untimedWidth, run.Random(0).Uint64())
	if run.Timed() {
		j.Width = run.Options.Threads
	}
	c, ok := graph.Compile(j, run.Instance)
	if !ok {
		return nil
	}
	reading := time.Since(began) // measures this machine's speed on this instance
	if run.Timed() {
		j.Deadline = run.Deadline.Add(-reading / 2) // for the last offer
	}
	if ctx.Err() != nil {
		j.Stop()
	}
	defer context.AfterFunc(ctx, j.Stop)()

	near := coarsen.Level{Graph: c.Graph}
	if !run.Timed() || time.Until(j.Deadline) > 10*reading {
		near = coarsen.Renumber(j, c.Problem)
	}
	e := engine{
		Job: j, Problem: graph.Problem{Graph: near.Graph, Target: c.Target},
		budget: int64(min(run.Options.Effort, 1<<40)) * job.WorkPerMillisecond, grace: 2*reading + 5*time.Millisecond,
	}
	e.report = func(s graph.Solution) {
		offer(near.Project(s.Part))
		if ctx.Err() != nil { // at once, so that a settled run ends at the same point on any threads
			j.Stop()
		}
	}
	var starts [][]int32
	if best, _ := run.Best(); best != nil {
		starts = append(starts, coarsen.Lift(near, complete(c.Problem, best)))
	}
	if run.Instance.Features().Has(instance.MoveCosts | instance.MoveLimit) {
		starts = append(starts, coarsen.Lift(near, complete(c.Problem, run.Instance.Home)))
	}
	e.run(starts)
	return near.Project(e.best.Part)
}

// complete returns a copy of an assignment in which a vertex without an allowed bin has that of a neighbour.
func complete(p graph.Problem, a instance.Assignment) []int32 {
	part, placed := p.FirstBins(), graph.NewBitset(p.Order())
	queue := make([]int32, 0, p.Order())
	place := func(v, b int32) {
		part[v], queue = p.FirstAllowed(v, b), append(queue, v)
		placed.Add(v)
	}
	for v := range p.Order() {
		if a[v] != instance.None {
			place(v, a[v])
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, e := range p.ArcsOf(queue[i]) {
			if !placed.Has(e.To) {
				place(e.To, part[queue[i]])
			}
		}
	}
	return part
}
