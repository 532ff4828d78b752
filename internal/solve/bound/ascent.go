package bound

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/kernel"
)

const (
	// maxIdle is for how many steps a plane without weight is kept.
	maxIdle = 15
	// The bundle has from fewestPlanes to mostPlanes, and in between about bundleEntries numbers.
	fewestPlanes, mostPlanes, bundleEntries = 6, 100, 200_000
)

// Ascent maximises L by a proximal bundle method (Kiwiel, 1990).
//
// L is concave, and each evaluation gives a cutting plane that lies above it. The master
// problem picks the next multipliers: they maximise the lowest plane, less a quadratic penalty
// on their distance from the center, which is the best point so far. Its dual gives each plane
// a weight. With those weights, the planes' solutions add up to a fractional placement.
type Ascent struct {
	r *Relaxation
	// Bound is L at the center.
	Bound  float64
	center []float64
	// trial is the next point to evaluate, and predicted the gain that the planes predict there.
	trial     []float64
	predicted float64

	// A step is stepSize * scales * direction, where direction is the weighted sum of the
	// subgradients. difference is trial less center.
	stepSize                      float64
	scales, direction, difference []float64
	// nullSteps counts the steps in a row that gained nothing.
	nullSteps      int
	planes, unused []*plane
	maxPlanes      int
}

type plane struct {
	subgradient []float64
	// height is its value at the center.
	height, weight float64
	idle           int     // steps since it last had weight
	at             []int32 // the solution's locations
}

// NewAscent starts from some prices, indexed like Instance.Capacity, or from zero if they are nil.
func (r *Relaxation) NewAscent(prices []float64) *Ascent {
	center := make([]float64, r.firstFree)
	for cell, price := range prices {
		r.row(center, r.locationOf[cell/r.resources])[cell%r.resources] = price
	}
	return r.newAscent(center, r.scales)
}

func (r *Relaxation) newAscent(center, scales []float64) *Ascent {
	n := len(center)
	return &Ascent{
		r: r, Bound: -inf, predicted: inf, center: center, scales: scales, maxPlanes: max(fewestPlanes, min(n+3, mostPlanes, bundleEntries/max(n, 1))),
		trial: slices.Clone(center), direction: make([]float64, n), difference: make([]float64, n),
	}
}

// WithKnapsacks returns an ascent in which each node solves a knapsack problem. It starts from
// the same prices, and needs a relaxation for which KnapsacksHelp.
func (a *Ascent) WithKnapsacks() *Ascent {
	r := a.r
	center, scales := make([]float64, r.size), slices.Repeat([]float64{1}, r.size)
	copy(center, a.center)
	copy(scales, r.scales)
	r.setMultipliers(a.center)
	for id := range r.vertices {
		if v := &r.vertices[id]; v.isolated && len(v.options) > 0 {
			r.optionCosts(int32(id), r.valuesOf(v))
			center[v.multiplier], _ = cheapest(r.valuesOf(v))
		}
	}
	return r.newAscent(center, scales)
}

// prices returns the multipliers of capacity, indexed like Instance.Capacity.
func (a *Ascent) prices() []float64 {
	prices := make([]float64, 0, len(a.r.in.Capacity))
	for _, location := range a.r.locationOf {
		prices = append(prices, a.r.row(a.center, location)...)
	}
	return prices
}

// Restart must follow a change of options. It keeps the center, and the planes whose solutions
// are still allowed.
func (a *Ascent) Restart() {
	// With these, fixing a replica changes what the same solution uses or costs, or its twins.
	outdated := len(a.center) > a.r.firstFree || a.r.features.Has(instance.Sharing|instance.FixedCosts) || a.r.nodeKey != nil
	a.drop(func(p *plane) bool { return outdated || !a.r.allows(p.at) })
	a.Bound, a.predicted, a.nullSteps = -inf, inf, 0
	if len(a.center) == a.r.firstFree {
		a.r.averageTwins(a.center)
	}
	copy(a.trial, a.center)
}

// Checkpoint is the state of an ascent and of its relaxation's options.
type Checkpoint struct {
	center   []float64
	stepSize float64
	trail    int
}

// Save returns a checkpoint.
func (a *Ascent) Save() Checkpoint {
	return Checkpoint{slices.Clone(a.center), a.stepSize, len(a.r.trail)}
}

// Restore goes back to a checkpoint. Propagate must follow.
func (a *Ascent) Restore(c Checkpoint) {
	a.r.undo(c.trail)
	copy(a.trial, c.center)
	a.recenter()
	a.stepSize = c.stepSize
	a.Restart()
}

func (a *Ascent) drop(test func(*plane) bool) {
	a.planes = slices.DeleteFunc(a.planes, func(p *plane) bool {
		dropped := test(p)
		if dropped {
			a.unused = append(a.unused, p)
		}
		return dropped
	})
}

// Step evaluates L once, and picks the next trial. It reports false if going on can gain no
// more than tolerance, or the context has ended.
func (a *Ascent) Step(tolerance float64) bool {
	p, before := a.newPlane(), a.r.work
	value := a.r.evaluate(a.trial, p.subgradient)
	work := a.r.work - before
	if math.IsInf(value, 0) {
		a.Bound, a.unused = max(a.Bound, value), append(a.unused, p)
		return false
	}
	copy(p.at, a.r.at)
	if a.Bound == -inf {
		// A plane from before a restart may lie below L, if its pieces no longer fit.
		a.drop(func(old *plane) bool { return old.height < value })
		a.Bound, p.height = value, value
	} else {
		p.height = value - dot(p.subgradient, a.difference)
		a.adaptStepSize(value-a.Bound, p.height-a.Bound)
	}
	a.planes = append(a.planes, p)
	if value > a.Bound {
		a.Bound = value
		a.recenter()
	}
	if a.r.RoundUp(a.Bound) == inf {
		a.Bound = inf
		return false
	}
	if a.stepSize == 0 {
		a.stepSize = a.firstStepSize(p.subgradient)
	}
	// A small step predicts little even far from the maximum, so larger ones are tried too.
	const tries, growth = 3, 8
	stepSize := a.stepSize
	for range tries {
		a.solveMaster(work)
		if a.predicted > max(tolerance, 10*roundoff*a.r.magnitude) {
			return true
		}
		a.stepSize *= growth
	}
	a.stepSize = stepSize
	return false
}

// firstStepSize aims at a gain of a few per cent of the costs at stake. Knapsacks start from
// good prices, so they aim lower.
func (a *Ascent) firstStepSize(subgradient []float64) float64 {
	const shareOfBound, shareOfRange, knapsackDivisor = 0.05, 1e-3, 20
	norm := 0.0
	for i, g := range subgradient {
		if g > 0 || a.center[i] > 0 || i >= a.r.firstFree {
			norm += a.scales[i] * g * g
		}
	}
	if norm == 0 {
		return 0
	}
	gain := shareOfBound * max(math.Abs(a.Bound), shareOfRange*(a.r.ceiling-a.r.Floor), 1e-9)
	if len(subgradient) > a.r.firstFree {
		gain /= knapsackDivisor
	}
	return gain / norm
}

// adaptStepSize grows the step after one that gained about as predicted. It shrinks it after
// null steps whose planes lie far above the center, by excess: those steps went too far.
func (a *Ascent) adaptStepSize(gain, excess float64) {
	const good, fair, patience = 0.5, 0.1, 3
	const afterGood, afterFair, afterNull = 2, 1.2, 0.7
	switch {
	case gain > good*a.predicted:
		a.stepSize, a.nullSteps = a.stepSize*afterGood, 0
	case gain > fair*a.predicted:
		a.stepSize, a.nullSteps = a.stepSize*afterFair, 0
	case gain > 0:
		a.nullSteps = 0
	case excess > a.predicted:
		a.nullSteps++
		if a.nullSteps >= patience {
			a.stepSize, a.nullSteps = a.stepSize*afterNull, 0
		}
	}
}

// recenter moves the center to the trial.
func (a *Ascent) recenter() {
	for i, u := range a.trial {
		a.difference[i], a.center[i] = u-a.center[i], u
	}
	for _, p := range a.planes {
		p.height += dot(p.subgradient, a.difference)
	}
	a.r.work += len(a.planes) * len(a.center)
}

// newPlane returns a plane to fill. In a full bundle, it first aggregates the two planes with
// the least weight.
func (a *Ascent) newPlane() *plane {
	if len(a.planes) >= a.maxPlanes {
		slices.SortStableFunc(a.planes, func(p, q *plane) int {
			if p.weight > q.weight || p.weight == q.weight && p.height < q.height {
				return -1
			}
			return 1
		})
		kept, last := a.planes[len(a.planes)-2], a.planes[len(a.planes)-1]
		if last.weight > 0 {
			share := last.weight / (kept.weight + last.weight)
			for i, g := range last.subgradient {
				kept.subgradient[i] += share * (g - kept.subgradient[i])
			}
			kept.height += share * (last.height - kept.height)
			kept.weight += last.weight
		}
		a.drop(func(p *plane) bool { return p == last })
	}
	if len(a.unused) == 0 {
		return &plane{subgradient: make([]float64, len(a.center)), at: make([]int32, len(a.r.at))}
	}
	p := a.unused[len(a.unused)-1]
	p.weight, p.idle, a.unused = 0, 0, a.unused[:len(a.unused)-1]
	return p
}

// solveMaster sets the next trial, within about some work. It solves the dual of the master
// problem by pairwise steps, each of which moves weight from the plane that is highest at the
// trial to the lowest, until the lowest is near the weighted mean.
func (a *Ascent) solveMaster(work int) {
	const fewestRounds, mostRounds, near = 8, 300, 0.1
	total := 0.0
	a.drop(func(p *plane) bool { return p.idle > maxIdle })
	for _, p := range a.planes {
		p.idle++
		if p.weight > 0 {
			p.idle = 0
		}
		total += p.weight
	}
	if total == 0 {
		total, a.planes[len(a.planes)-1].weight = 1, 1
	}
	clear(a.direction)
	for _, p := range a.planes {
		p.weight /= total
		kernel.AddScaled(a.direction, p.subgradient, p.weight)
	}
	roundWork := (len(a.planes) + 6) * (len(a.center) + 8)
	for rounds := max(fewestRounds, min(mostRounds, work/roundWork/2)); ; rounds-- {
		a.r.work += roundWork
		a.setTrial()
		var lowest, highest *plane
		low, high, mean := inf, -inf, 0.0
		for _, p := range a.planes {
			gain := max(0, p.height-a.Bound) + dot(p.subgradient, a.difference)
			mean += p.weight * gain
			if gain < low {
				lowest, low = p, gain
			}
			if gain > high && p.weight > 0 {
				highest, high = p, gain
			}
		}
		a.predicted = mean
		if rounds == 0 || !(mean-low > near*mean) || highest == lowest {
			return
		}
		a.moveWeight(highest, lowest, high-low)
	}
}

// setTrial steps from the center along the direction, and keeps prices from becoming negative.
func (a *Ascent) setTrial() {
	for i, d := range a.direction {
		step := a.stepSize * a.scales[i] * d
		if i < a.r.firstFree && step < -a.center[i] {
			step = -a.center[i]
		}
		a.difference[i], a.trial[i] = step, a.center[i]+step
	}
}

// moveWeight moves as much weight as closes the gap between two planes at the trial.
func (a *Ascent) moveWeight(from, to *plane, gap float64) {
	curvature := 0.0
	for i, g := range to.subgradient {
		if d := g - from.subgradient[i]; i >= a.r.firstFree || a.trial[i] > 0 || a.direction[i]+from.weight*d > 0 {
			curvature += a.scales[i] * d * d
		}
	}
	moved := min(from.weight, gap/(a.stepSize*curvature))
	if math.IsNaN(moved) {
		return
	}
	from.weight, to.weight = from.weight-moved, to.weight+moved
	kernel.AddScaled(a.direction, to.subgradient, moved)
	kernel.AddScaled(a.direction, from.subgradient, -moved)
}

// dot keeps four sums, so that the additions overlap.
func dot(a, b []float64) float64 {
	var s0, s1, s2, s3 float64
	b = b[:len(a)]
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	for i, x := range a {
		s0 += x * b[i]
	}
	return s0 + s1 + s2 + s3
}
