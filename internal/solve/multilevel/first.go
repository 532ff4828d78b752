package multilevel

import (
	"math"
	"slices"
	"time"
)

// firstPass is a draft that suits the work left. If that is too little for a second pass, it takes more of it.
// Before a near deadline it divides a coarser graph, and refines less.
func (e *engine) firstPass() solution {
	const secondPass = 70 // the work that one needs, in passes over the graph
	p, how, tries := e.problem, drafting(e.problem), triesWork*e.extent()
	first := clustered
	if p.lattice() {
		first = orderly
	}
	levels := e.coarsen(p, p.coarsestOrder(), first, nil)
	if !e.deadline.IsZero() {
		levels, tries = e.shorten(levels, tries)
		how.left = e.left
	}
	r := e.newRefiner(p)
	part := r.solveCoarsest(levels, how, tries)
	if left := e.left(); left < secondPass*p.extent() {
		how.anneal = max(how.anneal, left/2-8*p.extent())
	}
	return e.score(p, r.uncoarsen(levels, part, how))
}

// shorten coarsens further for as long as dividing the coarsest graph would take over half of the work left.
// It also returns how much of the work for further tries can be spared.
func (e *engine) shorten(levels []level, tries int64) ([]level, int64) {
	const (
		halvingWork  = 14 // passes over the coarsest graph for each halving of the bins
		fewestPerBin = 8  // vertices
	)
	for {
		coarsest, left := problem{levels[len(levels)-1].graph, e.target}, e.left()
		division := int64(halvingWork * math.Log2(float64(e.bins())) * float64(coarsest.extent()))
		if division <= left/4 {
			return levels, min(tries, left/6)
		}
		if division <= left/2 || coarsest.order() < fewestPerBin*e.bins() {
			return levels, 0
		}
		more := e.coarsen(coarsest, coarsest.order()*2/3, matched, nil)[1:]
		// A graph with hubs keeps most of its edges, so that a coarser one saves little and loses much.
		if len(more) == 0 || division <= 2*left && 3*more[len(more)-1].extent() > 2*coarsest.extent() {
			return levels, 0
		}
		levels = append(levels, more...)
	}
}

// settle makes a solution that a stop left overfull fit, if that can be done within the grace. Passing
// load between neighbours costs far less traffic than pack does.
func (e *engine) settle(part []int32) solution {
	late := &job{crew: newCrew(1), width: 1, seed: e.random()}
	late.deadline = time.Now().Add(e.grace)
	r := late.newRefiner(e.problem)
	r.attach(e.graph, slices.Clone(part), 0)
	r.rebalance(true)
	return e.evaluate(r.part)
}
