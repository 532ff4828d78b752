package multilevel

import (
	"math"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
	"github.com/berth-placement/berth/internal/solve/multilevel/refine"
)

// constructPasses is the work of a construction without annealing, in passes over the graph.
const constructPasses = 20

// quickOptions make a pass that takes little more time than coarsening and refining do.
func quickOptions(p graph.Problem) refine.Options {
	return refine.Options{AnnealWork: 8 * p.PassWork(), Temperature: 0.75 * refine.StartTemperature, Imbalance: 1}
}

// rebuild spends about budget on new solutions, and returns the best of them and old.
func rebuild(j *job.Job, p graph.Problem, old graph.Solution, budget int64) graph.Solution {
	if p.Hierarchy().Tiered && budget > 4*constructPasses*p.PassWork() {
		return combine(j, p, rebuildByTiers(j, p, old, budget), old)
	}
	return evolve(j, p, old, budget)
}

// evolve constructs a population and combines its better half, pair by pair, into one. Few bins call for
// many starts, because their layout decides the cost; many bins for long annealing, because the luck of
// their layouts averages out.
func evolve(j *job.Job, p graph.Problem, old graph.Solution, budget int64) graph.Solution {
	passes := float64(budget) / float64(p.PassWork())
	count := int(math.Sqrt(passes/(8*float64(p.Bins()))) + 0.5)
	few := p.Bins() < 2*refine.BinsPerWorker // too few to anneal apart; with more, flows are left to the regions, on all threads
	if few {
		count = (count + j.Width - 1) / j.Width * j.Width
	}
	count = max(min(count, int(passes/(2*constructPasses)), 64), 1)
	population := make([]graph.Solution, count, count+1)
	j.Each(count, func(j *job.Job, i int) {
		opts := refine.Options{AnnealWork: max(budget/int64(count)-constructPasses*p.PassWork(), budget/int64(2*count)), Temperature: refine.StartTemperature, Imbalance: float64(1 - i%2), Flows: few}
		if i > 0 {
			opts.Temperature *= j.Between(0.4, 1.6)
		}
		population[i] = graph.Evaluate(j, p, construct(j, p, opts))
	})
	population = append(population, old)
	graph.Rank(population)
	for population = population[:1+(count+1)/2]; len(population) > 1; population = population[:(len(population)+1)/2] {
		j.Each(len(population)/2, func(j *job.Job, i int) {
			population[i] = combine(j, p, population[i], population[len(population)-1-i])
		})
	}
	return population[0]
}

// rebuildByTiers optimises the division among the top groups, where traffic costs most, on its own and
// starting from that of old; then, with less work, each division below it.
func rebuildByTiers(j *job.Job, p graph.Problem, old graph.Solution, budget int64) graph.Solution {
	tree := p.Hierarchy()
	top := 0.55 // of the work left, what each tier takes
	if !tree.Exact {
		top = 0.3 // the tiers are many and close in cost
	}
	part := multisect(j, p, func(j *job.Job, sub graph.Problem, depth int) []int32 {
		end := j.Work + share(int64(float64(budget)*top*math.Pow(1-top, float64(depth))), sub.Graph, p.Graph)
		var s graph.Solution
		if depth == 0 {
			s = graph.Evaluate(j, sub, refineFinest(j, sub, tree.TopGroups(old.Part), refine.Options{}))
		} else {
			s = graph.Evaluate(j, sub, construct(j, sub, quickOptions(sub)))
		}
		if left := end - j.Work; left > 2*constructPasses*sub.PassWork() {
			s = rebuild(j, sub, s, left*3/5)
		}
		for m := newImprover(j, sub, s.Part); end-j.Work > constructPasses*sub.PassWork() && !j.Stopped(); {
			m.round((end - j.Work) / 2)
		}
		return s.Part
	})
	return graph.Evaluate(j, p, refineFinest(j, p, part, refine.Options{}))
}

// share is the part of some work that falls to a piece of a graph. It is positive.
func share(work int64, part, whole *graph.Graph) int64 {
	return 1 + int64(float64(work)*float64(part.PassWork())/float64(whole.PassWork()))
}
