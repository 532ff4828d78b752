package counts

import (
	"math"
	"slices"
)

// worker is one line of search. It distributes replicas over pools, packs the pools' nodes, and
// improves the result, again and again.
type worker struct {
	*problem
	clock  clock
	random random

	distributor, polisher *annealer
	packer                *packer
	// start is counts by pool to begin from.
	start []share
	// movable lists the operators that have a choice of pool, and all lists every operator.
	movable, all []int32
	// usable is, by pool, the share of its capacity that packing has been able to fill.
	usable   []float64
	attempts int

	// best is by node. Its shares do not change, so that workers can share them.
	best plan
	// estimate is best's score when it is counted by pool.
	estimate score
	// enough is a cost at which to stop, and improved is told of each better plan.
	enough   float64
	improved func()
}

// The parts of an attempt's time that a step may take, by how much rests on it beside those that follow.
const minorPart, evenPart, mainPart, nearlyAll = 0.3, 0.5, 0.7, 0.9

func newWorker(p *problem, c clock, seed, stream uint64, start []share) *worker {
	w := &worker{problem: p, clock: c, start: start, best: plan{score: worst}, estimate: worst, improved: func() {}}
	w.random.source.Seed(seed, stream)
	nodes, byNode := newOpenNodes(p), newLayout(p, true, &w.clock.work)
	w.distributor = newAnnealer(newLayout(p, false, &w.clock.work), nil, w)
	w.polisher, w.packer = newAnnealer(byNode, nodes, w), newPacker(byNode, nodes, w)
	w.usable = slices.Repeat([]float64{1}, len(p.Pools))
	for op := range int32(len(p.Operators)) {
		if w.all = append(w.all, op); len(p.Operators[op].Pools) > 1 || !p.Mandatory(op) {
			w.movable = append(w.movable, op)
		}
	}
	return w
}

// work makes attempts until some time, or until the plan is good enough.
func (w *worker) work(until int64) {
	// stepsPerOperator sets the shortest attempt, and others are longer by Luby's sequence.
	const stepsPerOperator = 300
	for first := w.best.shares == nil; (first || w.clock.read() < until) && (w.best.violation > 0 || w.best.cost > w.enough); first = false {
		w.attempts++
		end := until
		if w.hasChoice {
			units := len(w.Operators)
			if w.nodeCosts {
				units += w.In.Replicas()
			}
			end = min(until, w.clock.now()+movesPerStep*w.moveWork*int64(stepsPerOperator*units*luby(w.attempts)))
		}
		if !w.attempt(end) {
			return
		}
	}
}

// attempt packs a new distribution if that promises more than the best plan, and otherwise works on
// the best plan. It reports false if there is nothing to work on, or the run has ended.
func (w *worker) attempt(until int64) bool {
	// repackChance is that of packing again a distribution that is no better, after a packing that lost something.
	const repackChance = 0.25
	first := w.best.shares == nil
	// A plan is lossy if it may cost more than the best packing of its own distribution.
	lossy := w.best.violation > 0 || w.nodeCosts || w.fewMoves || w.hasCatalogue || w.estimate.beats(w.best.score)
	if !w.hasChoice && !lossy && !first {
		return false
	}
	distributed := w.clock.part(mainPart, until)
	if lossy {
		distributed = w.clock.part(minorPart, until)
	}
	if first {
		// The first plan comes soon.
		const firstSteps, firstStepsPerOperator = 2000, 2
		distributed = min(distributed, w.clock.now()+movesPerStep*w.moveWork*int64(firstSteps+firstStepsPerOperator*len(w.movable)))
	}
	if w.fewMoves && w.random.either() {
		w.spendMoves(until)
		return true
	}
	w.distribute(distributed)
	estimate := w.distributor.score()
	repack := lossy && (w.hasChoice || w.hasCatalogue && !w.nodeCosts || w.best.violation > 0) && w.random.chance(repackChance)
	switch {
	case first || estimate.beats(w.estimate) && w.hasChoice || repack:
		if !w.pack(first, until) {
			return false
		}
	case lossy:
		w.packer.restore(w.best.shares)
		w.packer.nodes.reset(w.packer.layout)
	default:
		return true
	}
	w.improve(estimate, until)
	return true
}

// spendMoves starts again from the old plan. Counts by pool would spend every move on traffic, and
// leave none for closing nodes; so traffic gets only those that save about as much as the best plan's do.
func (w *worker) spendMoves(until int64) {
	w.distributor.restore(w.start)
	if !w.pack(true, until) {
		return
	}
	if saved := w.packer.score().cost - w.best.cost; saved > 0 && w.best.moves > 0 {
		const leastFactor = 0.5 // the price varies about the mean saving, as the best one is not known
		w.polisher.movePrice = saved / float64(w.best.moves) * (leastFactor + w.random.uniform())
		w.polisher.anneal(w.all, true, w.clock.part(minorPart, until))
		w.polisher.movePrice = 0
	}
	w.improve(worst, until)
}

// distribute anneals counts by pool, from the first counts or from the best plan's.
func (w *worker) distribute(until int64) {
	d := w.distributor
	for pool := range w.Pools {
		// Each try forgets some of what packing has lost, which may have been bad luck.
		const forgotten = 0.1
		w.usable[pool] += (1 - w.usable[pool]) * forgotten * w.random.uniform()
		for r, capacity := range w.Pools[pool].Capacity {
			d.bins[pool].capacity[r] = capacity * w.usable[pool]
		}
	}
	const fromBestChance = 0.7
	if w.best.shares != nil && w.hasChoice && w.random.chance(fromBestChance) {
		d.restore(w.byPool(w.best.shares))
	} else {
		d.restore(w.start)
	}
	d.anneal(w.movable, false, until)
}

func (p *problem) byPool(byNode []share) (shares []share) {
	for _, s := range byNode {
		s.bin = p.PoolOf(s.bin)
		if last := len(shares) - 1; last >= 0 && shares[last].op == s.op && shares[last].bin == s.bin {
			shares[last].replicas += s.replicas
		} else {
			shares = append(shares, s)
		}
	}
	return shares
}

// pack packs the distribution. If some pool cannot hold its part, it learns how much that pool can.
// It reports false if the run ended first.
func (w *worker) pack(first bool, until int64) bool {
	const mostNoise = 0.3
	p, noise := w.packer, 0.0
	if !first && w.random.either() {
		noise = mostNoise * w.random.uniform()
	}
	keepHomes := first || (w.fewMoves || w.nodeCosts) && w.random.either()
	if !p.pack(w.distributor.layout, keepHomes, noise) {
		return false
	}
	if len(w.Pools) == 1 || p.repair(limits{patience: leastPatience, ceiling: math.Inf(1), until: w.clock.part(minorPart, until)}) {
		return true
	}
	over := make([]float64, len(w.Pools)*w.Resources)
	for _, node := range p.overloaded {
		for r, load := range p.loadOf(node) {
			over[int(p.bins[node].pool)*w.Resources+r] += max(0, load-p.bins[node].capacity[r])
		}
	}
	for cell, amount := range over {
		if pool := cell / w.Resources; amount > 0 {
			w.usable[pool] = min(w.usable[pool], (w.distributor.load[cell]-amount)/w.Pools[pool].Capacity[cell%w.Resources])
		}
	}
	return true
}

// improve makes the layout by node feasible, and then cheaper. estimate is what its pools promise.
func (w *worker) improve(estimate score, until int64) {
	p := w.packer
	w.makeFeasible(until)
	if w.keep(); len(p.overloaded) > 0 {
		return
	}
	polish := w.nodeCosts || w.hasChoice
	if polish {
		p.lowerRent(w.clock.part(evenPart, until))
	} else {
		p.lowerRent(until)
	}
	if w.keep(); !polish || !w.nodeCosts && !w.fewMoves && !estimate.beats(p.score()) {
		return
	}
	w.polish(until)
	w.keep()
}

func (w *worker) makeFeasible(until int64) {
	p := w.packer
	if len(p.overloaded) > 0 {
		for k := range int32(len(w.Kinds)) {
			// A pool that the distribution left out may yet take what fits nowhere else.
			if node := p.nodes.next(k); node != none {
				p.nodes.set(node, true)
			}
		}
		const patienceFactor = 20
		within := limits{patience: leastPatience, acrossPools: true, ceiling: math.Inf(1), until: w.clock.part(minorPart, until)}
		if !p.repair(within) && w.best.violation > 0 {
			within.patience, within.atAnyCost, within.until = patienceFactor*leastPatience*luby(w.attempts), true, w.clock.part(nearlyAll, until)
			p.repair(within)
		}
		w.shed()
	}
	if p.breach() > 0 {
		w.polisher.anneal(w.all, false, w.clock.part(evenPart, until))
		p.nodes.reset(p.layout)
		p.repair(limits{patience: leastPatience, acrossPools: true, ceiling: math.Inf(1), until: until})
	}
	p.commit()
}

// shed stops optional operators and queries on overloaded nodes, the least valuable for their size first.
func (w *worker) shed() {
	p := w.packer
	for _, node := range slices.Clone(p.overloaded) {
		for b := &p.bins[node]; b.overload > 0; {
			cheapest, least := none, math.Inf(1)
			for _, c := range b.cells {
				spec := &w.In.Operators[c.op]
				value := spec.Value
				if !spec.Optional {
					value += w.In.Queries[spec.Query].Value
				}
				if value /= w.Operators[c.op].Size * float64(c.replicas); !w.Mandatory(c.op) && value < least {
					cheapest, least = c.op, value
				}
			}
			if cheapest == none || !p.stop(cheapest) {
				break
			}
		}
	}
}

// polish anneals the layout by node. If much of the load is indifferent to its node, that is left
// out meanwhile, so that the rest has room to move, and then fills the gaps.
func (w *worker) polish(until int64) {
	p, a := w.packer, w.polisher
	var involved []int32
	var fillers []share
	volume := 0.0
	for _, op := range w.bySize {
		o := &w.Operators[op]
		if !w.nodeCosts || len(o.Streams)+len(o.Rules)+len(o.Homes) > 0 || !w.Mandatory(op) {
			// A wide operator is drawn more often, though not in proportion.
			for range int(math.Sqrt(float64(o.Replicas))) {
				involved = append(involved, op)
			}
			continue
		}
		for _, at := range p.places[op] {
			fillers = append(fillers, share{op, p.bins[at.bin].pool, p.count(op, at.bin)})
		}
		volume += o.Size * float64(o.Replicas)
	}
	const worthLifting = 0.1
	if volume > worthLifting*w.meanSize*float64(w.In.Replicas()) && len(involved) > 0 {
		for _, s := range fillers {
			p.remove(s.op)
		}
		a.rentWeight = 0
		a.anneal(involved, true, w.clock.part(nearlyAll, until))
		a.rentWeight = 1
		for _, s := range fillers {
			for range s.replicas {
				p.insert(s.op, s.bin)
			}
		}
		p.repair(limits{patience: math.MaxInt, acrossPools: true, ceiling: math.Inf(1), until: until})
	} else {
		a.anneal(w.all, w.random.either(), until)
	}
	p.commit()
}

// keep makes the layout by node the best plan if it is.
func (w *worker) keep() {
	l := w.packer.layout
	if w.best.shares != nil && !l.score().beats(w.best.score) {
		return
	}
	// Adding and taking off costs of very different sizes leaves errors, so the score is computed afresh.
	found := l.save([]share{})
	l.restore(found.shares)
	if found.score = l.score(); w.best.shares == nil || found.beats(w.best.score) {
		w.adopt(found)
		w.improved()
	}
}

func (w *worker) adopt(best plan) {
	d := w.distributor
	for pool := range w.Pools {
		copy(d.bins[pool].capacity, w.Pools[pool].Capacity)
	}
	d.restore(w.byPool(best.shares))
	w.best, w.estimate = best, d.score()
}
