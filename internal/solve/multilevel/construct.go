package multilevel

import "cmp"

const (
	coarsestPerBin = 30 // vertices at which a construction stops coarsening
	bisectionTries = 3
	triesWork      = 8 // passes over the finest graph that further tries at dividing the coarsest may take
)

// construct solves p from nothing: it coarsens the graph, solves the coarsest by growing a bisection
// or by multisection, and refines on the way back.
func (j *job) construct(p problem, how recipe) []int32 {
	levels := j.coarsen(p, p.coarsestOrder(), j.anyStyle(), nil)
	r := j.newRefiner(p)
	return r.uncoarsen(levels, r.solveCoarsest(levels, how, triesWork*p.extent()), how)
}

// coarsestOrder is the number of vertices at which a construction stops coarsening.
func (p problem) coarsestOrder() int32 {
	if p.bins() > 2 && p.scarceResources() > 1 {
		return 8 * coarsestPerBin * p.bins() // bisection balances several resources well, but no more finely than its vertices
	}
	return coarsestPerBin * p.bins()
}

// solveCoarsest returns a solution of the last level. Further tries may take about the given work.
func (r *refiner) solveCoarsest(levels []level, how recipe, work int64) []int32 {
	coarsest := levels[len(levels)-1].graph
	if r.bins() == 2 && !r.stopped() {
		return r.growBisection(coarsest, cmp.Or(how.tries, bisectionTries), how.ease*coarseness(levels[0].graph, coarsest))
	}
	return r.initial(problem{coarsest, r.target}, work)
}

// initial solves a coarsest graph by multisection. The top division decides most, so it is the best of
// as many tries as the work allows. With no work for that, each is a single plain try.
func (j *job) initial(p problem, work int64) []int32 {
	tiered := p.hierarchy().tiered
	return j.multisect(p, func(j *job, sub problem, depth int) []int32 {
		how, tries := recipe{ease: 1}, 1
		if tiered && depth < 2 && work > 0 {
			how.anneal, how.heat = 8*sub.extent(), warm
			tries = min(max(int(work>>(2*depth)/(passWork*p.extent())), 2-depth), 16)
		}
		if work == 0 {
			how.tries = 1
		}
		return j.bestOf(tries, sub, how)
	})
}

func (j *job) bestOf(tries int, p problem, how recipe) []int32 {
	if tries <= 1 {
		return j.construct(p, how)
	}
	solutions := make([]solution, tries)
	j.each(tries, func(j *job, i int) { solutions[i] = j.score(p, j.construct(p, how)) })
	rank(solutions)
	return solutions[0].part
}
