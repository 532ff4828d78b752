package multilevel

import (
	"cmp"

	"github.com/berth-placement/berth/internal/solve/multilevel/coarsen"
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
	"github.com/berth-placement/berth/internal/solve/multilevel/refine"
)

const (
	coarsestPerBin = 30 // vertices at which a construction stops coarsening
	bisectionTries = 3  // a grown bisection depends much on its first vertex
	triesPasses    = 8  // passes over the finest graph that further tries at dividing the coarsest may take
)

// construct solves p from nothing: it coarsens the graph, solves the coarsest by growing a bisection
// or by multisection, and refines on the way back.
func construct(j *job.Job, p graph.Problem, opts refine.Options) []int32 {
	levels := coarsen.Levels(j, p, coarsestOrder(p), coarsen.AnyStyle(j), nil)
	r := refine.New(j, p)
	return r.Uncoarsen(levels, solveCoarsest(r, levels, opts, triesPasses*p.PassWork()), opts)
}

// coarsestOrder is the number of vertices at which a construction stops coarsening.
func coarsestOrder(p graph.Problem) int32 {
	if p.Bins() > 2 && p.ScarceResources() > 1 {
		return 8 * coarsestPerBin * p.Bins() // bisection balances several resources well, but no more finely than its vertices
	}
	return coarsestPerBin * p.Bins()
}

// solveCoarsest returns a solution of the last level. Further tries may take about the given work.
func solveCoarsest(r *refine.Refiner, levels []coarsen.Level, opts refine.Options, work int64) []int32 {
	coarsest := levels[len(levels)-1].Graph
	if r.Bins() == 2 && !r.Stopped() {
		return r.GrowBisection(coarsest, cmp.Or(opts.Tries, bisectionTries), opts.Imbalance*refine.Coarseness(levels[0].Graph, coarsest))
	}
	return initial(r.Job, graph.Problem{Graph: coarsest, Target: r.Target}, work)
}

// initial solves a coarsest graph by multisection. The top division decides most, so it is the best of
// as many tries as the work allows. With no work for that, each is a single plain try.
func initial(j *job.Job, p graph.Problem, work int64) []int32 {
	tiered := p.Hierarchy().Tiered
	return multisect(j, p, func(j *job.Job, sub graph.Problem, depth int) []int32 {
		opts, tries := refine.Options{Imbalance: 1}, 1
		if tiered && depth < 2 && work > 0 {
			opts.AnnealWork, opts.Temperature = 8*sub.PassWork(), refine.StartTemperature
			tries = min(max(int(work>>(2*depth)/(constructPasses*p.PassWork())), 2-depth), 16)
		}
		if work == 0 {
			opts.Tries = 1
		}
		return bestOf(j, tries, sub, opts)
	})
}

func bestOf(j *job.Job, tries int, p graph.Problem, opts refine.Options) []int32 {
	if tries <= 1 {
		return construct(j, p, opts)
	}
	solutions := make([]graph.Solution, tries)
	j.Each(tries, func(j *job.Job, i int) { solutions[i] = graph.Evaluate(j, p, construct(j, p, opts)) })
	graph.Rank(solutions)
	return solutions[0].Part
}
