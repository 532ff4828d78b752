// Package bound proves lower bounds on the cost of a plan, by Lagrangian relaxation
// (Geoffrion, 1974).
//
// Queries affect each other through capacity, bandwidth and the limit on moves. Write those
// limits as Ax <= b, and let X be the placements that keep each query's own limits. For any
// multipliers u >= 0,
//
//	L(u) = min over x in X of cost(x) + u·(Ax - b)
//
// is at most the cost of every feasible plan. The multipliers act as prices, and the minimum
// splits into one subproblem for each query, and a choice for each node: to stay unused, or to
// pay its fixed cost and earn the price of its capacity. A proximal bundle method looks for the u
// with the greatest L(u) (ascent.go).
//
// A subproblem is a graph. A vertex is a replica, or all the replicas of an operator, and an
// edge is the traffic between two vertices. A location is a node, or a pool of nodes, and an
// option is a location that a vertex may still take. A fine relaxation has a vertex for each
// replica and a location for each node; a coarse one, which Prove uses, merges replicas, and pools
// nodes if they are many. A subproblem is solved in one of three ways:
//
//   - by dynamic programming on a spanning forest of its edges (tree.go), which leaves out the
//     other edges, called chords;
//   - by the same, with each connected piece on one location made to fit there (pieces.go);
//   - if it is small, by enumeration, which leaves out no edge (enumerate.go).
//
// What a method leaves out is counted at its least cost, and terms at 0, so the result is always
// a lower bound. Where it helps, each node also solves a knapsack problem (knapsack.go).
//
// Simple bounds, such as the cost of the cheapest nodes that could hold the demand, come first
// (presolve.go, cover.go). A run keeps the best of all.
//
// Branch and bound uses the same relaxation. It removes options (choice.go), and has others
// removed by propagation (propagate.go), by their reduced costs (reduced.go), and by symmetry
// (symmetry.go).
package bound

import (
	"context"
	"math"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
)

// Support is what the relaxation knows of. It leaves out terms, which are never negative.
var Support = instance.Support{Relaxed: instance.Core | instance.Terms}

// The bound is weak on a mesh, so it gets little work there, and none from many operators on.
const meshWork, manyOperators = 5 * WorkPerEffort, 2000

// Prove raises a run's bound, and sets its prices, until the bound stalls or the run's effort
// or time is used.
func Prove(ctx context.Context, run *solve.Run, s *Presolve) {
	run.Raise(s.Simple)
	meshed := Meshed(s.in)
	if run.Settled() || len(s.in.Operators) > manyOperators && (meshed || s.onlyCyclicTraffic()) {
		return
	}
	r := newCoarse(ctx, s, run.Options.Threads)
	if r == nil {
		return
	}
	budget := Budget(run)
	if meshed {
		budget = min(budget, meshWork)
	}
	if r.unpooled {
		r.findTwinNodes()
		r.regroup()
	}
	a := r.NewAscent(nil)
	a.ascend(run, budget)
	// A pool's prices miss that its nodes fill one by one, and would mislead the search.
	if a.Bound > -inf && !meshed && r.unpooled {
		run.SetPrices(a.prices())
	}
	if r.KnapsacksHelp() && a.Bound > -inf && !run.Settled() && r.work < budget {
		a.WithKnapsacks().ascend(run, budget)
	}
}

// Budget returns the work that a run's effort allows. A deadline replaces that limit.
func Budget(run *solve.Run) int {
	if run.Timed() {
		return math.MaxInt
	}
	return min(run.Options.Effort, math.MaxInt/WorkPerEffort) * WorkPerEffort
}

// Meshed reports whether over a third of the streams are chords that the relaxation leaves out.
func Meshed(in *instance.Instance) bool { return 3*chords(in) > len(in.Streams) }

// onlyCyclicTraffic reports whether traffic is the only cost and over a tenth of the streams
// are chords. A forest that may go to any nodes then avoids nearly all of the cost.
func (s *Presolve) onlyCyclicTraffic() bool {
	return s.Floor == 0 && !s.in.Features().Has(^instance.Parallelism) && 10*chords(s.in) > len(s.in.Streams)
}

// chords counts the streams outside a spanning forest, in queries too large to enumerate.
func chords(in *instance.Instance) (count int) {
	const enumerable = 12 // operators, if their streams are dense
	for i := range in.Queries {
		if q := &in.Queries[i]; q.Operators.Len() > enumerable {
			count += max(0, q.Streams.Len()-q.Operators.Len())
		}
	}
	return count
}

// ascend takes steps until it has converged, has used its budget, or has stalled: a window of steps
// gains only a small share of all that it has gained, and of the gap. A plan can only make it go on
// for longer, so a run with more time does not end at a lower bound.
func (a *Ascent) ascend(run *solve.Run, budget int) {
	const (
		convergence = 1e-7 // of the bound
		// A window has windowSteps, or from fewestSteps on ends after windowWork.
		windowSteps, fewestSteps, windowWork = 40, 12, 80 * WorkPerEffort
		shareOfGap, shareOfGain              = 5e-3, 1e-3
		// A window of over costlyWork must also gain shareOfBound.
		costlyWork, shareOfBound = 20 * WorkPerEffort, 1e-4
	)
	first, before := -inf, -inf
	since, steps := a.r.work, 0
	for going := true; going && a.r.work < budget && !run.Settled(); {
		going = a.Step(convergence * math.Abs(max(a.Bound, a.r.Floor)))
		run.Raise(a.r.RoundUp(a.Bound))
		if first == -inf {
			first, before = a.Bound, a.Bound
		}
		steps++
		if steps < windowSteps && (steps < fewestSteps || a.r.work-since < windowWork) {
			continue
		}
		stall := shareOfGain * (a.Bound - first)
		if a.r.work-since > costlyWork {
			stall = max(stall, shareOfBound*math.Abs(a.Bound))
		}
		if _, cost := run.Best(); a.Bound-before <= min(stall, shareOfGap*(cost-a.Bound)) {
			return
		}
		before, since, steps = a.Bound, a.r.work, 0
	}
}

// Prices estimates, with some effort, what one more unit of each capacity would save. The
// result is indexed like Instance.Capacity, or is nil if the instance has no useful relaxation.
func Prices(ctx context.Context, in *instance.Instance, effort int) []float64 {
	s, err := NewPresolve(ctx, in)
	if err != nil {
		return nil
	}
	r := newCoarse(ctx, s, 1)
	if r == nil {
		return nil
	}
	a := r.NewAscent(nil)
	for a.Step(0) && r.work/WorkPerEffort < effort {
		continue
	}
	if math.IsInf(a.Bound, 0) {
		return nil
	}
	return a.prices()
}
