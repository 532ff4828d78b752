package multilevel

import (
	"math"
	"slices"
)

// A recipe says how one pass through the levels works.
type recipe struct {
	anneal int64   // work for annealing, over all levels
	heat   float64 // at which annealing starts on each level
	flows  bool    // whether to recut borders by maximum flows at the end
	ease   float64 // by how many average vertices of a coarse level a bin may overflow there
}

const (
	searchPasses   = 3  // of Fiduccia-Mattheyses search on each level
	coarsestPerBin = 30 // vertices at which a construction stops coarsening
	cyclePerBin    = 8  // the same for a cycle, which needs no freedom to find a first solution
	bisectionTries = 4
)

// construct solves p from nothing: it coarsens the graph, solves the coarsest by growing a bisection
// or by multisection, and refines on the way back.
func (j *job) construct(p problem, how recipe) []int32 {
	perBin := int32(coarsestPerBin)
	if p.bins() > 2 && p.scarceResources() > 1 {
		perBin *= 8 // bisection balances several resources well, but no more finely than its vertices
	}
	levels := j.coarsen(p, perBin*p.bins(), nil)
	if j.stopped() {
		return p.anywhere()
	}
	coarsest, r := levels[len(levels)-1].graph, j.newRefiner(p)
	if p.bins() == 2 {
		return r.uncoarsen(levels, r.growBisection(coarsest, bisectionTries, how.ease*coarseness(p.graph, coarsest)), how)
	}
	return r.uncoarsen(levels, j.initial(problem{coarsest, p.target}, 8*p.extent()), how)
}

// initial solves a coarsest graph by multisection. The top division decides most, so it is the best of
// as many tries as the work allows.
func (j *job) initial(p problem, work int64) []int32 {
	tiered := p.hierarchy().tiered
	return j.multisect(p, func(j *job, sub problem, depth int) []int32 {
		how, tries := recipe{ease: 1}, 1
		if tiered && depth < 2 {
			how.anneal, how.heat = 8*sub.extent(), warm
			tries = min(max(int(work>>(2*depth)/(passWork*p.extent())), 2-depth), 16)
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

// cycle returns part after one more pass through the levels, in which no edge is contracted that it or
// the donor cuts. Coarse moves can then adopt whole stretches of the donor's boundaries. The donor may
// be nil.
func (j *job) cycle(p problem, part, donor []int32, how recipe) []int32 {
	colour := make([]int64, len(part))
	for v, b := range part {
		if colour[v] = int64(b); donor != nil {
			colour[v] |= int64(donor[v]) << 32
		}
	}
	levels := j.coarsen(p, cyclePerBin*p.bins(), colour)
	part = slices.Clone(part)
	for _, l := range levels[1:] {
		part = lift(l, part)
	}
	return j.newRefiner(p).uncoarsen(levels, part, how)
}

// polish returns part refined on the finest level only.
func (j *job) polish(p problem, part []int32, how recipe) []int32 {
	return j.newRefiner(p).uncoarsen([]level{{graph: p.graph}}, slices.Clone(part), how)
}

// combine returns the better of two solutions, improved with what the other has to offer.
func (j *job) combine(p problem, a, b solution) solution {
	if b.better(a.score) {
		a, b = b, a
	}
	if child := j.score(p, j.cycle(p, a.part, b.part, recipe{})); !a.better(child.score) {
		return child
	}
	return a
}

func (j *job) score(p problem, part []int32) solution {
	j.work += p.extent() / 2
	return p.evaluate(part)
}

// coarseness is by how much an average vertex of coarse outweighs one of fine, in a resource.
func coarseness(fine, coarse *graph) float64 {
	load := 0.0
	for _, x := range coarse.load {
		load += x
	}
	return load / float64(coarse.resources) * (1/float64(coarse.order()) - 1/float64(fine.order()))
}

// uncoarsen refines part on each level from the coarsest, for which it is given, to the finest.
func (r *refiner) uncoarsen(levels []level, part []int32, how recipe) []int32 {
	// A boundary grows more slowly than its graph, and so does a level's share of the annealing.
	weight := func(l level) float64 { return math.Pow(float64(l.order()), 0.7) }
	total := 0.0
	for _, l := range levels {
		total += weight(l)
	}
	for i := len(levels) - 1; ; i-- {
		if l := levels[i]; !r.stopped() {
			r.attach(l.graph, part, how.ease*coarseness(levels[0].graph, l.graph))
			r.refine(how, int64(math.Ceil(float64(how.anneal)*weight(l)/total)), i == 0)
		}
		if i == 0 {
			return part
		}
		part = levels[i].project(part)
	}
}

// refine anneals one level for some work, restores the limits and goes down to a local optimum.
func (r *refiner) refine(how recipe, anneal int64, finest bool) {
	const flowRounds = 3
	search := 8 * r.extent()
	if anneal > 0 {
		r.annealApart(cooling{how.heat, cold, anneal})
		search = min(r.extent()+anneal/8, search) // little is left to find
	}
	for round := 0; ; round++ {
		if r.bins() == 2 {
			r.bisector().improve()
		} else {
			r.rebalance(finest)
			r.localSearches(search)
		}
		if !how.flows || !finest || round == flowRounds || r.recutAll(16*r.extent()+anneal/2) <= tolerance {
			return
		}
	}
}
