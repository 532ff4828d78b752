package bound

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/kernel"
)

// maxIdle is how long a plane without weight is kept.
const maxIdle = 15

// Ascent looks for the best multipliers by a proximal bundle method. Each solution
// of the relaxation is a plane above the bound, as a function of the multipliers.
// The next multipliers maximise the lowest plane less a fine on their distance
// from the best so far, and the planes' weights there mix the solutions into a
// fractional placement.
type Ascent struct {
	r *Relaxation
	// Bound is the best so far, at the multipliers in center.
	Bound  float64
	center []float64
	// Promise is the gain that the planes predict for the next step.
	Promise float64

	weights []float64
	// stride scales a step, which is stride * weights * direction.
	stride     float64
	misses     int
	planes     []*plane
	unused     []*plane
	maxPlanes  int
	trial      []float64
	direction  []float64 // the weighted sum of the slopes
	difference []float64 // trial less center
}

type plane struct {
	slope []float64
	// height is its value at the center.
	height, weight float64
	idle           int     // aims since it last had weight
	at             []int32 // the solution's places
}

// NewAscent starts from some prices, indexed like Instance.Capacity, or from zero
// if they are nil.
func (r *Relaxation) NewAscent(prices []float64) *Ascent {
	center := make([]float64, r.signed)
	for cell, price := range prices {
		r.row(center, r.placeOf[cell/r.resources])[cell%r.resources] = price
	}
	return r.newAscent(center, r.weights)
}

func (r *Relaxation) newAscent(center, weights []float64) *Ascent {
	n := len(center)
	return &Ascent{
		r: r, Bound: -inf, Promise: inf, center: center, weights: weights, maxPlanes: max(6, min(n+3, 100, 200_000/max(n, 1))),
		trial: slices.Clone(center), direction: make([]float64, n), difference: make([]float64, n),
	}
}

// Packed returns an ascent with a knapsack for each node, which starts from the
// same prices. The relaxation must be one that can pack.
func (a *Ascent) Packed() *Ascent {
	r := a.r
	center, weights := make([]float64, r.size), slices.Repeat([]float64{1}, r.size)
	copy(center, a.center)
	copy(weights, r.weights)
	r.charge(a.center)
	for id := range r.vertices {
		if v := &r.vertices[id]; v.lone && len(v.options) > 0 {
			r.costs(int32(id), r.valuesOf(v))
			center[v.slot], _ = cheapest(r.valuesOf(v))
		}
	}
	return r.newAscent(center, weights)
}

// Prices returns what a unit of each capacity is worth, indexed like
// Instance.Capacity.
func (a *Ascent) Prices() []float64 {
	prices := make([]float64, 0, len(a.r.in.Capacity))
	for _, place := range a.r.placeOf {
		prices = append(prices, a.r.row(a.center, place)...)
	}
	return prices
}

// Restart must follow a change of options. It keeps the multipliers, and the
// planes whose solutions are still allowed.
func (a *Ascent) Restart() {
	// With these, fixing a replica changes what the same solution uses or costs.
	changed := len(a.center) > a.r.signed || a.r.features.Has(instance.Sharing|instance.FixedCosts)
	a.drop(func(p *plane) bool { return changed || !a.r.allows(p.at) })
	a.Bound, a.Promise, a.misses = -inf, inf, 0
	copy(a.trial, a.center)
}

// Position is a copy of an ascent's multipliers.
type Position struct {
	center []float64
	stride float64
}

// Position returns where the ascent is.
func (a *Ascent) Position() Position { return Position{slices.Clone(a.center), a.stride} }

// Resume goes back to a position, and restarts.
func (a *Ascent) Resume(p Position) {
	copy(a.trial, p.center)
	a.recenter()
	a.stride = p.stride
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

// Step solves the relaxation once. It reports false if no more than tolerance can
// be gained by going on, or the context has ended.
func (a *Ascent) Step(tolerance float64) bool {
	p, before := a.newPlane(), a.r.work
	value := a.r.evaluate(a.trial, p.slope)
	work := a.r.work - before
	if math.IsInf(value, 0) {
		a.Bound, a.unused = max(a.Bound, value), append(a.unused, p)
		return false
	}
	copy(p.at, a.r.at)
	if a.Bound == -inf {
		// Planes from before a restart may belong to pieces that no longer fit.
		a.drop(func(old *plane) bool { return old.height < value })
		a.Bound, p.height = value, value
	} else {
		p.height = value - dot(p.slope, a.difference)
		a.adapt(value-a.Bound, p.height-a.Bound)
	}
	if a.planes = append(a.planes, p); value > a.Bound {
		a.Bound = value
		a.recenter()
	}
	if a.r.Sharpen(a.Bound) == inf {
		a.Bound = inf
		return false
	}
	if a.stride == 0 {
		a.stride = a.firstStride(p.slope)
	}
	// A short stride promises little even far from the top.
	tolerance = max(tolerance, 10*roundoff*a.r.magnitude)
	stride := a.stride
	for range 3 {
		if a.aim(work); a.Promise > tolerance {
			return true
		}
		a.stride *= 8
	}
	a.stride = stride
	return false
}

// firstStride aims at a gain of a few per cent of the costs at stake.
func (a *Ascent) firstStride(slope []float64) float64 {
	norm := 0.0
	for i, g := range slope {
		if g > 0 || a.center[i] > 0 || i >= a.r.signed {
			norm += a.weights[i] * g * g
		}
	}
	if norm == 0 {
		return 0
	}
	gain := 0.05 * max(math.Abs(a.Bound), 1e-3*(a.r.Ceiling-a.r.Floor), 1e-9)
	if len(slope) > a.r.signed {
		gain /= 20
	}
	return gain / norm
}

// adapt lengthens the stride after a step that gained as promised, and shortens
// it after some that landed on planes far above the center.
func (a *Ascent) adapt(gain, excess float64) {
	switch {
	case gain > 0.5*a.Promise:
		a.stride, a.misses = a.stride*2, 0
	case gain > 0.1*a.Promise:
		a.stride, a.misses = a.stride*1.2, 0
	case gain > 0:
		a.misses = 0
	case excess > a.Promise:
		if a.misses++; a.misses >= 3 {
			a.stride, a.misses = a.stride*0.7, 0
		}
	}
}

// recenter moves the center to the trial.
func (a *Ascent) recenter() {
	for i, x := range a.trial {
		a.difference[i], a.center[i] = x-a.center[i], x
	}
	for _, p := range a.planes {
		p.height += dot(p.slope, a.difference)
	}
	a.r.work += len(a.planes) * len(a.center)
}

// newPlane returns a plane to fill, after making room for it.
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
			for i, g := range last.slope {
				kept.slope[i] += share * (g - kept.slope[i])
			}
			kept.height, kept.weight = kept.height+share*(last.height-kept.height), kept.weight+last.weight
		}
		a.drop(func(p *plane) bool { return p == last })
	}
	if len(a.unused) == 0 {
		return &plane{slope: make([]float64, len(a.center)), at: make([]int32, len(a.r.at))}
	}
	p := a.unused[len(a.unused)-1]
	p.weight, p.idle, a.unused = 0, 0, a.unused[:len(a.unused)-1]
	return p
}

// aim sets the next trial. It solves the dual of the proximal problem, over the
// planes' weights, by moving weight from the highest plane to the lowest.
// It takes about the given work at most.
func (a *Ascent) aim(work int) {
	total := 0.0
	a.drop(func(p *plane) bool { return p.idle > maxIdle })
	for _, p := range a.planes {
		if p.idle++; p.weight > 0 {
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
		kernel.AddScaled(a.direction, p.slope, p.weight)
	}
	size := (len(a.planes) + 6) * (len(a.center) + 8)
	for rounds := max(8, min(300, work/size/2)); ; rounds-- {
		a.r.work += size
		var lowest, highest *plane
		low, high, mean := inf, -inf, 0.0
		a.place()
		for _, p := range a.planes {
			gain := max(0, p.height-a.Bound) + dot(p.slope, a.difference)
			if mean += p.weight * gain; gain < low {
				lowest, low = p, gain
			}
			if gain > high && p.weight > 0 {
				highest, high = p, gain
			}
		}
		if a.Promise = mean; rounds == 0 || !(mean-low > 0.1*mean) || highest == lowest {
			return
		}
		a.shift(highest, lowest, high-low)
	}
}

// place sets the trial from the direction.
func (a *Ascent) place() {
	for i, d := range a.direction {
		step := a.stride * a.weights[i] * d
		if i < a.r.signed && step < -a.center[i] {
			step = -a.center[i]
		}
		a.difference[i], a.trial[i] = step, a.center[i]+step
	}
}

// shift moves the weight that closes a gap between two planes.
func (a *Ascent) shift(from, to *plane, gap float64) {
	curvature := 0.0
	for i, g := range to.slope {
		if d := g - from.slope[i]; i >= a.r.signed || a.trial[i] > 0 || a.direction[i]+from.weight*d > 0 {
			curvature += a.weights[i] * d * d
		}
	}
	moved := min(from.weight, gap/(a.stride*curvature))
	if math.IsNaN(moved) {
		return
	}
	from.weight, to.weight = from.weight-moved, to.weight+moved
	kernel.AddScaled(a.direction, to.slope, moved)
	kernel.AddScaled(a.direction, from.slope, -moved)
}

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
