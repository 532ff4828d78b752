package multilevel

import (
	"math"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/solve/multilevel/coarsen"
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
	"github.com/berth-placement/berth/internal/solve/multilevel/refine"
)

// firstPass builds a solution with effort that suits the work left. If that is too little for a second
// pass, it spends more of it on annealing. Before a near deadline it divides a coarser graph, and refines
// less.
func (e *engine) firstPass() graph.Solution {
	const secondPass = 70 // the work that one needs, in passes over the graph
	p, opts, tries := e.Problem, quickOptions(e.Problem), triesPasses*e.PassWork()
	first := coarsen.Clustered
	if coarsen.IsLattice(p.Graph) {
		first = coarsen.MatchedInOrder
	}
	levels := coarsen.Levels(e.Job, p, coarsestOrder(p), first, nil)
	if !e.Deadline.IsZero() {
		levels, tries = e.coarsenForDeadline(levels, tries)
		opts.WorkLeft = e.left
	}
	r := refine.New(e.Job, p)
	part := solveCoarsest(r, levels, opts, tries)
	if left := e.left(); left < secondPass*p.PassWork() {
		opts.AnnealWork = max(opts.AnnealWork, left/2-8*p.PassWork())
	}
	return graph.Evaluate(e.Job, p, r.Uncoarsen(levels, part, opts))
}

// coarsenForDeadline coarsens further for as long as dividing the coarsest graph would take over half of the work left.
// It also returns how much of the work for further tries can be spared.
func (e *engine) coarsenForDeadline(levels []coarsen.Level, tries int64) ([]coarsen.Level, int64) {
	const (
		halvingWork  = 14 // passes over the coarsest graph for each halving of the bins
		fewestPerBin = 8  // vertices
	)
	for {
		coarsest, left := graph.Problem{Graph: levels[len(levels)-1].Graph, Target: e.Target}, e.left()
		division := int64(halvingWork * math.Log2(float64(e.Bins())) * float64(coarsest.PassWork()))
		if division <= left/4 {
			return levels, min(tries, left/6)
		}
		if division <= left/2 || coarsest.Order() < fewestPerBin*e.Bins() {
			return levels, 0
		}
		more := coarsen.Levels(e.Job, coarsest, coarsest.Order()*2/3, coarsen.Matched, nil)[1:]
		// A graph with hubs keeps most of its edges, so that a coarser one saves little and loses much.
		if len(more) == 0 || division <= 2*left && 3*more[len(more)-1].PassWork() > 2*coarsest.PassWork() {
			return levels, 0
		}
		levels = append(levels, more...)
	}
}

// rebalanceLate makes a solution that a stop left overfull fit, if that can be done within the grace.
// Passing load between neighbours costs far less traffic than refine.Pack does.
func (e *engine) rebalanceLate(part []int32) graph.Solution {
	late := job.New(1, 1, e.Random())
	late.Deadline = time.Now().Add(e.grace)
	r := refine.New(late, e.Problem)
	r.SetLevel(e.Graph, slices.Clone(part), 0)
	r.Rebalance(true)
	return e.Evaluate(r.Part)
}
