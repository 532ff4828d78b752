package multilevel

import "math"

// passWork is the work of a construction without annealing, in passes over the graph.
const passWork = 20

// drafting is the recipe that takes little more time than coarsening and refining do.
func drafting(p problem) recipe {
	return recipe{anneal: 8 * p.extent(), heat: 0.75 * warm, ease: 1}
}

// rebuild spends about budget on new solutions, and returns the best of them and old.
func (j *job) rebuild(p problem, old solution, budget int64) solution {
	if p.hierarchy().tiered && budget > 4*passWork*p.extent() {
		return j.combine(p, j.rebuildByTiers(p, old, budget), old)
	}
	return j.evolve(p, old, budget)
}

// evolve constructs a population and combines its better half, pair by pair, into one. Few bins call for
// many starts, because their layout decides the cost; many bins for long annealing, because the luck of
// their layouts averages out.
func (j *job) evolve(p problem, old solution, budget int64) solution {
	passes := float64(budget) / float64(p.extent())
	count := int(math.Sqrt(passes/(8*float64(p.bins()))) + 0.5)
	few := p.bins() < 2*teamBins // too few to anneal apart; with more, flows are left to the regions, on all threads
	if few {
		count = (count + j.width - 1) / j.width * j.width
	}
	count = max(min(count, int(passes/(2*passWork)), 64), 1)
	population := make([]solution, count, count+1)
	j.each(count, func(j *job, i int) {
		how := recipe{anneal: max(budget/int64(count)-passWork*p.extent(), budget/int64(2*count)), heat: warm, ease: float64(1 - i%2), flows: few}
		if i > 0 {
			how.heat *= j.between(0.4, 1.6)
		}
		population[i] = j.score(p, j.construct(p, how))
	})
	population = append(population, old)
	rank(population)
	for population = population[:1+(count+1)/2]; len(population) > 1; population = population[:(len(population)+1)/2] {
		j.each(len(population)/2, func(j *job, i int) {
			population[i] = j.combine(p, population[i], population[len(population)-1-i])
		})
	}
	return population[0]
}

// rebuildByTiers optimises the division among the top zones, where traffic costs most, on its own and
// starting from that of old; then, with less work, each division below it.
func (j *job) rebuildByTiers(p problem, old solution, budget int64) solution {
	tree := p.hierarchy()
	top := 0.55 // of the work left, what each tier takes
	if !tree.exact {
		top = 0.3 // the tiers are many and close in cost
	}
	part := j.multisect(p, func(j *job, sub problem, depth int) []int32 {
		end := j.work + share(int64(float64(budget)*top*math.Pow(1-top, float64(depth))), sub.graph, p.graph)
		var s solution
		if depth == 0 {
			s = j.score(sub, j.polish(sub, tree.topZones(old.part), recipe{}))
		} else {
			s = j.score(sub, j.construct(sub, drafting(sub)))
		}
		if left := end - j.work; left > 2*passWork*sub.extent() {
			s = j.rebuild(sub, s, left*3/5)
		}
		for m := j.newImprover(sub, s.part); end-j.work > passWork*sub.extent() && !j.stopped(); {
			m.round((end - j.work) / 2)
		}
		return s.part
	})
	return j.score(p, j.polish(p, part, recipe{}))
}
