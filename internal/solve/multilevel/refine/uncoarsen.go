package refine

import (
	"math"

	"github.com/berth-placement/berth/internal/solve/multilevel/coarsen"
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
)

// Options says how one pass through the levels works.
type Options struct {
	AnnealWork  int64   // work for annealing, over all levels
	Temperature float64 // at which annealing starts on each level
	Flows       bool    // whether to improve borders by maximum flows at the end
	Tries       int     // at growing the first bisection; 0 for the usual number
	Imbalance   float64 // by how many average vertices of a coarse level a bin may overflow there
	// WorkLeft, unless nil, tells how much work remains before a deadline. The pass then does less to meet it.
	WorkLeft func() int64
}

// Coarseness is by how much an average vertex of coarse outweighs one of fine, in a resource.
func Coarseness(fine, coarse *graph.Graph) float64 {
	load := 0.0
	for _, x := range coarse.Load {
		load += x
	}
	return load / float64(coarse.Resources) * (1/float64(coarse.Order()) - 1/float64(fine.Order()))
}

// Uncoarsen refines part on each level from the coarsest, for which it is given, to the finest.
func (r *Refiner) Uncoarsen(levels []coarsen.Level, part []int32, opts Options) []int32 {
	// A boundary grows more slowly than its graph, and so does a level's share of the annealing.
	weight := func(l coarsen.Level) float64 { return math.Pow(float64(l.PassWork()), 0.75) }
	total := 0.0
	for _, l := range levels {
		total += weight(l)
	}
	rest := total
	for i := len(levels) - 1; ; i-- {
		l := levels[i]
		anneal, most := int64(math.Ceil(float64(opts.AnnealWork)*weight(l)/total)), int64(math.MaxInt64)
		if opts.WorkLeft != nil {
			most = int64(float64(opts.WorkLeft())*weight(l)/rest) - l.PassWork()
		}
		if !r.Stopped() {
			r.SetLevel(l.Graph, part, opts.Imbalance*Coarseness(levels[0].Graph, l.Graph))
			r.refine(opts, anneal, max(most, l.PassWork()/2), i == 0)
		}
		if i == 0 {
			return part
		}
		part, rest = l.Project(part), rest-weight(l)
	}
}

// refine anneals one level for some work, restores the limits and goes down to a local optimum, all in
// about the most work that it is given.
func (r *Refiner) refine(opts Options, anneal, most int64, finest bool) {
	const flowRounds = 3
	search := min(8*r.PassWork(), most)
	anneal = min(anneal, most/4*3)
	if anneal > 0 {
		r.anneal(cooling{opts.Temperature, endTemperature, anneal})
		search = min(r.PassWork()+anneal/8, search, most-anneal) // little is left to find
	}
	for round := 0; ; round++ {
		if r.Bins() == 2 {
			r.bisector().improve()
		} else {
			r.Rebalance(finest)
			r.descend(search)
		}
		if !opts.Flows || !finest || round == flowRounds || r.refineByFlows(16*r.PassWork()+anneal/2) <= graph.Tolerance {
			return
		}
	}
}
