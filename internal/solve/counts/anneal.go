package counts

import (
	"math"
	"slices"
)

// annealer improves a layout by simulated annealing. A move takes some replicas of an operator to
// another bin, perhaps with the like share of its neighbours there, and perhaps brings others back.
type annealer struct {
	*layout
	random *random
	clock  *clock
	// nodes is nil if the bins are pools.
	nodes *openNodes
	// operators lists those that moves start from.
	operators []int32
	// rentWeight is 1, or 0 while replicas that need the same nodes are left out.
	rentWeight float64
	// strain is what a violation of one replica costs at present, and moveTax what a move does.
	strain, moveTax float64
	// movePrice is the least that a move from home must save.
	movePrice float64

	// movedIn holds, by operator, the last step in which it moved.
	movedIn []int64
	step    int64
	queue   []share
	spare   []share
}

func newAnnealer(l *layout, nodes *openNodes, w *worker) *annealer {
	return &annealer{layout: l, random: &w.random, clock: &w.clock, nodes: nodes, movedIn: make([]int64, len(l.Operators)), rentWeight: 1}
}

// The schedule. Each figure changes geometrically from its first value to its last.
const (
	// stepsPerStage is how many steps are taken between two changes of temperature.
	stepsPerStage = 32
	// The cost of a violation, as a multiple of a dear move's cost for each replica.
	firstStrain, lastStrain = 0.5, 500
	// lastSlope makes the rent of a pool's last node all but whole.
	lastSlope = 300
	// smoothingChance is that of a run in which the slope rises; the others have the true rent throughout.
	smoothingChance = 0.75
	// hopelessRise is the temperatures above which a move is refused without a draw.
	hopelessRise = 30
	// movesTaxed is the temperatures that a move from home costs, so that idle moves stay few.
	movesTaxed = 2
	// movesPerStep is about the work of a step, in moves.
	movesPerStep = 8
)

// anneal leaves the layout at the best that it saw. A strict run starts with violations at their dearest.
func (a *annealer) anneal(operators []int32, strict bool, until int64) {
	begun := a.clock.now()
	if a.operators = operators; len(operators) == 0 || begun >= until {
		return
	}
	best, savedAt := a.save(a.spare), a.step
	hot, cold, dear := a.calibrate(float64(until-begun) / float64(movesPerStep*a.moveWork) / float64(a.cells+1))
	if a.movePrice > 0 {
		const priceInTemperatures = 10
		hot = min(hot, a.movePrice/priceInTemperatures)
		cold = min(cold, hot)
	}
	smoothed := a.hasRent && !a.byNode && a.random.chance(smoothingChance)
	for now := a.clock.now(); now < until; now = a.clock.now() {
		progress := max(0, float64(now-begun)/float64(until-begun))
		temperature := hot * math.Pow(cold/hot, progress)
		a.moveTax = a.movePrice + movesTaxed*temperature
		if a.strain = dear * lastStrain; !strict {
			a.strain = dear * firstStrain * math.Pow(lastStrain/firstStrain, progress)
		}
		if smoothed {
			a.setSlope(math.Pow(lastSlope, progress*progress))
		}
		energy := a.energy()
		for range stepsPerStage {
			a.commit()
			before := a.mark()
			if !a.propose() {
				a.rollback(before)
				continue
			}
			next := a.energy()
			if rise := (next - energy) / temperature; rise > 0 && (rise > hopelessRise || !a.random.chance(math.Exp(-rise))) {
				a.rollback(before)
				continue
			}
			// Copies are spaced out so that they take a small part of the time.
			const cellsPerStep = 8
			if energy = next; (a.step-savedAt)*cellsPerStep >= int64(a.cells) && a.promising(best.score) && a.score().beats(best.score) {
				best, savedAt = a.save(best.shares), a.step
			}
		}
	}
	a.commit()
	a.setSlope(math.Inf(1))
	if a.spare = best.shares; best.beats(a.score()) {
		a.restore(best.shares)
	}
}

func (a *annealer) energy() float64 {
	return a.cost + a.rentWeight*a.rent + a.strain*a.violation() + a.moveTax*float64(a.moves)
}

// promising is a quick test that the layout may beat a score. A smoothed rent is below the true one.
func (a *annealer) promising(best score) bool {
	return score{a.violation(), a.cost + a.rent, a.moves}.beats(best)
}

// calibrate tries some moves, and returns the first and last temperature and what a dear move costs
// for each replica. The fewer steps each cell will get, the less of the layout may melt.
func (a *annealer) calibrate(stepsPerCell float64) (hot, cold, dear float64) {
	const samples = 128
	var rises, perReplica []float64
	for range samples {
		before := a.mark()
		if a.propose() {
			replicas := int32(0)
			for _, c := range a.journal[before.changes:] {
				replicas += c.replicas
			}
			const rounding = 1e-10
			if rise := math.Abs(a.cost - before.cost + a.rentWeight*(a.rent-before.rent)); rise > rounding*(math.Abs(a.cost)+a.rent) {
				rises, perReplica = append(rises, rise), append(perReplica, rise/float64(replicas))
			}
		}
		a.rollback(before)
	}
	if len(rises) == 0 {
		rises, perReplica = []float64{a.meanCost}, []float64{a.meanCost}
	}
	slices.Sort(rises)
	slices.Sort(perReplica)
	quantile := func(sorted []float64, share float64) float64 { return sorted[int(share*float64(len(sorted)-1))] }
	// The share of moves that the first temperature lets through grows with the logarithm of the steps
	// for each cell, between these two. It is lowered at random by up to variety, so that attempts differ.
	const fewestSteps, mostSteps, variety = 10, 10_000, 0.4
	melted := min(1, max(0, math.Log(stepsPerCell/fewestSteps)/math.Log(mostSteps/fewestSteps))) * (1 - variety*a.random.uniform())
	// At hotShare of a rise, a move is taken once in thirty tries; at coldShare, never.
	const hotShare, coldShare, coldQuantile, dearQuantile = 0.3, 0.03, 0.1, 0.9
	hot = hotShare * quantile(rises, melted)
	if !a.byNode && a.random.either() {
		// Many distributions cost the same, and a walk among them may be all that a fleet needs.
		hot = hotShare * quantile(rises, coldQuantile*a.random.uniform())
	}
	return hot, min(hot, coldShare*quantile(rises, coldQuantile)), max(hot, quantile(perReplica, dearQuantile))
}
