package multilevel

import (
	"math"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
	"github.com/berth-placement/berth/internal/solve/multilevel/refine"
)

// The ways to look for a better solution of a region.
const (
	byConstruction = iota // construct a new one
	byCombination         // construct a new one and combine it with the old
	byVCycle              // anneal the old one on every level
	byAnnealing           // anneal the old one on the finest level
	methods
)

// An improver solves regions of a few neighbouring bins anew, and keeps each result that is no worse.
// Improvements in different regions add up, where a pass over the whole graph would lose in one place
// what it gains in another; and the regions of a round run in parallel.
type improver struct {
	*refine.Refiner
	layout *layout
	// Each choice is learnt apart from the others. Size i is 2^(i+1) bins, and effort i is 4^i times
	// the least.
	method, size, effort bandit
}

// An attempt is one try at one region.
type attempt struct {
	method, effort int
	result         graph.Solution
	work           int64
}

// newImprover returns an improver that changes part in place.
func newImprover(j *job.Job, p graph.Problem, part []int32) *improver {
	m := &improver{Refiner: refine.New(j, p), layout: newLayout(p, part), method: newBandit(methods), effort: newBandit(efforts)}
	m.size = newBandit(min(int(math.Ceil(math.Log2(float64(p.Bins())))), 5))
	m.SetLevel(p.Graph, part, 0)
	return m
}

// The annealing of an attempt takes leastEffort, or 4, 16 or 64 times as many, passes over its region.
const leastEffort, efforts = 4, 4

// round tries each region once or, if there are few, several times. It avoids efforts that would take
// more than about limit, and reports whether the solution improved.
func (m *improver) round(limit int64) bool {
	size := m.size.pick(m.Job, len(m.size))
	regions := m.Regions(2 << size)
	if len(regions) == 0 {
		return false
	}
	pieces := m.layout.piecesOf(regions)
	repeats := (m.Width + len(pieces) - 1) / len(pieces)
	affordable := 1
	for affordable < efforts && int64(leastEffort)<<(2*affordable)*m.PassWork()*int64(repeats) <= limit {
		affordable++
	}
	attempts := make([]attempt, len(pieces)*repeats)
	effort := m.effort.pick(m.Job, affordable) // one for all, so that the threads finish together
	for i := range attempts {
		attempts[i] = attempt{method: m.method.pick(m.Job, methods), effort: effort}
	}
	m.Each(len(attempts), func(j *job.Job, i int) {
		if c := pieces[i/repeats]; !j.Stopped() {
			attempts[i].run(j, extract(j, m.layout, c, !m.Flat()), m.layout.current(c))
		}
	})

	excess, total := m.Excess(), 0.0
	for i, c := range regions {
		tried := attempts[i*repeats:][:repeats]
		var best *attempt
		for k := range tried {
			if a := &tried[k]; a.result.Part != nil && (best == nil || a.result.Better(best.result.Score)) {
				best = a
			}
		}
		for k := range tried {
			a, gain := &tried[k], 0.0
			if a == best {
				gain = max(m.Apply(c, a.result.Part), 0)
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
	return total > graph.Tolerance || m.Excess() < excess
}

// run sets the attempt's result, unless that would be worse than the old solution.
func (a *attempt) run(j *job.Job, p graph.Problem, part []int32) {
	old := graph.Evaluate(j, p, part)
	opts := refine.Options{
		AnnealWork:  int64(leastEffort) << (2 * a.effort) * p.PassWork(),
		Temperature: 0.3 * math.Pow(6, j.Between(0, 1)),
		Imbalance:   float64(j.Below(2)),
		Flows:       j.Below(2) == 0,
	}
	var s graph.Solution
	switch a.method {
	case byConstruction:
		s = graph.Evaluate(j, p, construct(j, p, opts))
	case byCombination:
		s = combine(j, p, graph.Evaluate(j, p, construct(j, p, opts)), old)
	case byVCycle:
		s = graph.Evaluate(j, p, vCycle(j, p, part, nil, opts))
	case byAnnealing:
		s = graph.Evaluate(j, p, refineFinest(j, p, part, opts))
	}
	if !old.Better(s.Score) {
		a.result = s
	}
	a.work = j.Work
}
