package multilevel

import "math"

// The ways to look for a better solution of a region.
const (
	afresh     = iota // construct a new one
	recombined        // construct a new one and combine it with the old
	recycled          // anneal the old one on every level
	reheated          // anneal the old one on the finest level
	methods
)

// An improver solves regions of a few neighbouring bins anew, and keeps each result that is no worse.
// Improvements in different regions add up, where a pass over the whole graph would lose in one place
// what it gains in another; and the regions of a round run in parallel.
type improver struct {
	*refiner
	layout *layout
	// Each choice is learnt apart from the others. Size i is 2^(i+1) bins, and effort i is 4^i times
	// the least.
	method, size, effort bandit
}

// An attempt is one try at one region.
type attempt struct {
	method, effort int
	result         solution
	work           int64
}

// newImprover returns an improver that changes part in place.
func (j *job) newImprover(p problem, part []int32) *improver {
	m := &improver{refiner: j.newRefiner(p), layout: p.newLayout(part), method: newBandit(methods), effort: newBandit(efforts)}
	m.size = newBandit(min(int(math.Ceil(math.Log2(float64(p.bins())))), 5))
	m.attach(p.graph, part, 0)
	return m
}

// The annealing of an attempt takes leastEffort, or 4, 16 or 64 times as many, passes over its region.
const leastEffort, efforts = 4, 4

// round tries each region once or, if there are few, several times. It avoids efforts that would take
// more than about limit, and reports whether the solution improved.
func (m *improver) round(limit int64) bool {
	size := m.size.pick(m.job, len(m.size))
	pieces := m.regions(2 << size)
	if len(pieces) == 0 {
		return false
	}
	m.layout.number(pieces)
	repeats := (m.width + len(pieces) - 1) / len(pieces)
	affordable := 1
	for affordable < efforts && int64(leastEffort)<<(2*affordable)*m.extent()*int64(repeats) <= limit {
		affordable++
	}
	attempts := make([]attempt, len(pieces)*repeats)
	effort := m.effort.pick(m.job, affordable) // one for all, so that the threads finish together
	for i := range attempts {
		attempts[i] = attempt{method: m.method.pick(m.job, methods), effort: effort}
	}
	m.each(len(attempts), func(j *job, i int) {
		if c := pieces[i/repeats]; !j.stopped() {
			attempts[i].run(j, j.extract(m.layout, c, !m.flat()), m.layout.current(c))
		}
	})

	excess, total := m.excess(), 0.0
	for i, c := range pieces {
		tried := attempts[i*repeats:][:repeats]
		var best *attempt
		for k := range tried {
			if a := &tried[k]; a.result.part != nil && (best == nil || a.result.better(best.result.score)) {
				best = a
			}
		}
		for k := range tried {
			a, gain := &tried[k], 0.0
			if a == best {
				gain = max(m.adopt(c, a.result.part), 0)
			}
			total += gain
			m.method.learn(a.method, gain, a.work)
			m.size.learn(size, gain, a.work)
			m.effort.learn(a.effort, gain, a.work)
		}
	}
	for _, b := range []bandit{m.method, m.size, m.effort} {
		b.forget()
	}
	return total > tolerance || m.excess() < excess
}

// run sets the attempt's result, unless that would be worse than the old solution.
func (a *attempt) run(j *job, p problem, part []int32) {
	old := j.score(p, part)
	how := recipe{
		anneal: int64(leastEffort) << (2 * a.effort) * p.extent(),
		heat:   0.3 * math.Pow(6, j.between(0, 1)),
		ease:   float64(j.below(2)),
		flows:  j.below(2) == 0,
	}
	var s solution
	switch a.method {
	case afresh:
		s = j.score(p, j.construct(p, how))
	case recombined:
		s = j.combine(p, j.score(p, j.construct(p, how)), old)
	case recycled:
		s = j.score(p, j.cycle(p, part, nil, how))
	case reheated:
		s = j.score(p, j.polish(p, part, how))
	}
	if !old.better(s.score) {
		a.result = s
	}
	a.work = j.work
}
