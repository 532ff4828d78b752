package multilevel

import "math"

// A recipe says how one pass through the levels works.
type recipe struct {
	anneal int64   // work for annealing, over all levels
	heat   float64 // at which annealing starts on each level
	flows  bool    // whether to recut borders by maximum flows at the end
	tries  int     // at growing the first bisection; 0 for the usual number
	ease   float64 // by how many average vertices of a coarse level a bin may overflow there
	// left, unless nil, tells how much work remains before a deadline. The pass then does less to meet it.
	left func() int64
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
	weight := func(l level) float64 { return math.Pow(float64(l.extent()), 0.75) }
	total := 0.0
	for _, l := range levels {
		total += weight(l)
	}
	rest := total
	for i := len(levels) - 1; ; i-- {
		l := levels[i]
		anneal, most := int64(math.Ceil(float64(how.anneal)*weight(l)/total)), int64(math.MaxInt64)
		if how.left != nil {
			most = int64(float64(how.left())*weight(l)/rest) - l.extent()
		}
		if !r.stopped() {
			r.attach(l.graph, part, how.ease*coarseness(levels[0].graph, l.graph))
			r.refine(how, anneal, max(most, l.extent()/2), i == 0)
		}
		if i == 0 {
			return part
		}
		part, rest = l.project(part), rest-weight(l)
	}
}

// refine anneals one level for some work, restores the limits and goes down to a local optimum, all in
// about the most work that it is given.
func (r *refiner) refine(how recipe, anneal, most int64, finest bool) {
	const flowRounds = 3
	search := min(8*r.extent(), most)
	anneal = min(anneal, most/4*3)
	if anneal > 0 {
		r.anneal(cooling{how.heat, cold, anneal})
		search = min(r.extent()+anneal/8, search, most-anneal) // little is left to find
	}
	for round := 0; ; round++ {
		if r.bins() == 2 {
			r.bisector().improve()
		} else {
			r.rebalance(finest)
			r.descend(search)
		}
		if !how.flows || !finest || round == flowRounds || r.recutAll(16*r.extent()+anneal/2) <= tolerance {
			return
		}
	}
}
