package multilevel

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// exponential holds quantiles of the exponential distribution of mean 1.
var exponential = func() (table [1024]float32) {
	for i := range table {
		table[i] = float32(-math.Log((float64(i) + 0.5) / float64(len(table))))
	}
	return table
}()

// On a mesh, boundaries flow freely but stay whole when warm, and have all but frozen when cold.
const warm, cold = 0.8, 0.15

// An annealer sweeps over the boundary and moves vertices to neighbouring bins by the Metropolis rule.
// The boundaries wander and contract like soap films, which crosses the wide plateaus that stop a
// gain-ordered search.
//
// A move's temperature is scaled by the distance it spans, so all levels of a network's hierarchy anneal
// together. A bin may be overfilled by one vertex, at a toll that rises for as long as it is.
type annealer struct {
	*refiner
	plan            cooling
	unit, leastToll float64

	toll  []float64 // by bin, the cost of a unit of excess
	over  []bool    // by bin, whether it has any excess, or is another team's
	key   int       // the scarcest resource
	floor []float64 // by bin, how much of key it must keep
}

// A cooling is a stretch of annealing. Temperatures are in the unit that cutScale gives.
type cooling struct {
	from, to float64
	work     int64
}

// The sweeps of a cooling. Fewer would stir more than they settle, and more find nothing that a fresh start
// would not.
const fewestSweeps, mostSweeps = 12.0, 5000.0

// anneal runs one cooling. On several threads that is cut into stretches, for each of which the bins form
// new teams. The caller rebalances what is left overfull.
func (r *refiner) anneal(c cooling) {
	const fewestStretches = 4 // with fewer, the borders between teams stay rough
	unit, span := r.cutScale()
	if unit == 0 {
		return
	}
	a := annealer{refiner: r, plan: c, unit: unit, toll: make([]float64, r.bins())}
	a.leastToll = unit * span / max(r.grain()*float64(r.resources), tolerance)
	a.setFloors()
	count := r.teamsFor(c.work / fewestStretches)
	if count == 1 {
		a.cool(0, 1)
		return
	}
	stretches := math.Round(max(min(math.Sqrt(float64(c.work)/float64(r.extent()))*1.5, float64(c.work)/float64(count*leastTask)), fewestStretches))
	a.plan.work /= int64(count)
	var borders [][]border
	for i := 0.0; i < stretches && !r.stopped(); i++ {
		if int(i)%8 == 0 { // they change slowly
			borders = r.sampleBorders(r.boundary())
		}
		r.apart(r.teams(borders, count), count, func(w *refiner) {
			own := a
			own.refiner = w
			own.cool(i/stretches, (i+1)/stretches)
		})
	}
}

// cool runs a stretch of the cooling, all of which goes from 0 to 1.
func (a *annealer) cool(progress, end float64) {
	const tollStep = 0.02 // the share by which a toll changes in a sweep
	r := a.refiner
	a.over = make([]bool, r.bins())
	for step := 0.0; progress+step/2 < end && !r.stopped(); progress += step {
		for b := range r.bins() {
			switch a.over[b] = !r.owns(b) || r.excessOf(b) > 0; {
			case !r.owns(b):
			case a.over[b]:
				a.toll[b] = min(max(a.toll[b], a.leastToll)*(1+tollStep+4*step), 1000*a.leastToll)
			default:
				a.toll[b] = max(a.toll[b]*(1-tollStep*(1-progress)), a.leastToll)
			}
		}
		before := r.work
		a.sweep(a.unit * (a.plan.from + (a.plan.to-a.plan.from)*progress))
		step = min(max(float64(r.work-before)/float64(a.plan.work), 1/mostSweeps), 1/fewestSweeps)
	}
}

// cutScale returns the unit of temperature and the least distance that a cut edge spans, or zeros. The
// unit is the mean weight of a cut edge and grows, in a dense graph, with the number of edges by which
// a boundary vertex leans to its own bin.
func (r *refiner) cutScale() (unit, span float64) {
	const samples = 1000
	boundary, seen, edges, weight, hold := r.boundary(), 0, 0, 0.0, 0
	for i := 0; i < len(boundary); i += len(boundary)/samples + 1 {
		v := boundary[i]
		seen++
		hold += len(r.arcsOf(v)) - 2*int(r.ties[v].foreign)
		for _, e := range r.arcsOf(v) {
			if d := r.distance(r.part[v], r.part[e.to]); d > 0 {
				if edges++; span == 0 || d < span {
					span = d
				}
				weight += float64(e.weight)
			}
		}
	}
	if edges == 0 {
		return 0, 0
	}
	return weight / float64(edges) * max(1, float64(hold)/float64(2*seen)), span
}

// setFloors keeps the bins that the load needs at least half full. While others may overflow, a small
// bin would evaporate, and no move along a boundary could bring it back.
func (a *annealer) setFloors() {
	load, spare := make([]float64, a.resources), make([]float64, a.resources)
	for at, used := range a.used {
		load[at%a.resources] += used
		spare[at%a.resources] += a.capacity[at] - used
	}
	for r := range load {
		if spare[r]*load[a.key] < spare[a.key]*load[r] {
			a.key = r
		}
	}
	used := func(b int32) float64 { return a.used[int(b)*a.resources+a.key] }
	order := upTo(a.bins())
	slices.SortFunc(order, func(b, c int32) int { return cmp.Compare(used(b), used(c)) })
	a.floor = make([]float64, a.bins())
	left := spare[a.key] - load[a.key]/200
	for _, b := range order {
		if capacity := a.capacityOf(b)[a.key]; capacity <= left || used(b) == 0 {
			a.floor[b], left = math.Inf(-1), left-capacity
		} else {
			a.floor[b] = capacity / 2
		}
	}
}

func (a *annealer) sweep(temperature float64) {
	r := a.refiner
	rents, visits := r.hasRent(), 0
	for i := range r.edge {
		for word := r.edge[i]; word != 0; word &= word - 1 {
			v := int32(i<<6 + bits.TrailingZeros64(word))
			random := r.random()
			allowance := temperature * float64(exponential[random%uint64(len(exponential))])
			visits++
			// By the triangle inequality no move saves more traffic than lean times its span.
			if r.ties[v].lean+allowance >= 0 || a.over[r.part[v]] || rents && random>>10&3 == 0 {
				a.propose(v, uint32(random>>32), allowance)
			}
		}
	}
	r.work += int64(visits + len(r.edge)/4 + len(a.toll))
}

// propose moves v along a random one of its cut arcs, unless that costs more than allowance times its span.
func (a *annealer) propose(v int32, random uint32, allowance float64) {
	r := a.refiner
	t := r.ties[v]
	if t.foreign == 0 {
		return
	}
	r.work += 4
	from, to := r.part[v], r.foreignBin(v, int32(uint64(random)*uint64(t.foreign)>>32))
	if a.over[to] || r.used[int(from)*r.resources+a.key]-r.load[int(v)*r.resources+a.key] < a.floor[from] {
		return
	}
	if r.rigid && !r.harmless(v, to) {
		return
	}
	span := r.distance(from, to)
	gain := allowance*span - a.toll[to]*r.excessChange(v, to, 1)
	if a.over[from] {
		gain -= a.toll[from] * r.excessChange(v, from, -1)
	}
	if r.hasRent() {
		gain += r.rent(v, from) - r.rent(v, to)
	}
	if r.skew == nil && gain+t.lean*span < 0 {
		return
	}
	if gain+r.trafficGain(v, from, to) >= 0 && r.allows(v, to) {
		r.move(v, to)
		a.over[from], a.over[to] = a.over[from] && r.excessOf(from) > 0, r.excessOf(to) > 0
	}
}

// foreignBin is the bin at the end of v's nth arc to another bin.
func (r *refiner) foreignBin(v, nth int32) int32 {
	a := r.part[v]
	for _, e := range r.arcsOf(v) {
		b, foreign := r.part[e.to], int32(0)
		if b != a {
			foreign = 1
		}
		if nth -= foreign; nth < 0 {
			return b
		}
	}
	return a
}

// trafficGain is the fall in the cost of v's edges if it moves from bin a to its neighbour's bin b.
func (r *refiner) trafficGain(v, a, b int32) float64 {
	if r.skew == nil && (r.ties[v].foreign == 1 || r.bins() == 2) {
		return r.ties[v].lean * r.distance(a, b)
	}
	gain, arcs := 0.0, r.arcsOf(v)
	r.work += int64(len(arcs))
	if r.flat() {
		for _, e := range arcs {
			c, sign := r.part[e.to], int32(0)
			if c == b {
				sign = 1
			}
			if c == a {
				sign = -1
			}
			gain += float64(float32(sign) * e.weight)
		}
		return gain * r.distances[0]
	}
	for i, e := range arcs {
		c := r.part[e.to]
		gain += float64(e.weight) * (r.distance(a, c) - r.distance(b, c))
		if r.skew != nil {
			gain += float64(r.skew[int(r.start[v])+i]) * (r.drift(a, c) - r.drift(b, c))
		}
	}
	return gain
}
