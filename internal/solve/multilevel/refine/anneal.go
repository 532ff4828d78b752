package refine

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

// exponential holds quantiles of the exponential distribution of mean 1.
var exponential = func() (table [1024]float32) {
	for i := range table {
		table[i] = float32(-math.Log((float64(i) + 0.5) / float64(len(table))))
	}
	return table
}()

// On a mesh, boundaries shift freely but stay connected at StartTemperature, and hardly move at
// endTemperature. Both are in the unit that cutScale gives.
const (
	StartTemperature = 0.8
	endTemperature   = 0.15
)

// An annealer sweeps over the boundary and moves vertices to neighbouring bins by the Metropolis rule.
// That crosses the wide plateaus of equal cost that stop a gain-ordered search. A move's temperature is
// scaled by the distance it spans, so all tiers of a network anneal together. A bin may be overfilled by
// one vertex, at a penalty that rises for as long as it is.
type annealer struct {
	*Refiner
	plan               cooling
	unit, leastPenalty float64

	penalty []float64 // by bin, the cost of a unit of excess
	over    []bool    // by bin, whether it has any excess, or is another worker's
	key     int       // the scarcest resource
	floor   []float64 // by bin, how much of key it must keep
}

// A cooling is a stretch of annealing. Temperatures are in the unit that cutScale gives.
type cooling struct {
	from, to float64
	work     int64
}

// The sweeps of a cooling. Fewer would leave the boundary rougher than it was, and more find nothing that
// a fresh start would not.
const fewestSweeps, mostSweeps = 12.0, 5000.0

// anneal runs one cooling. On several threads that is cut into stretches, for each of which the bins are
// dealt to the workers anew. The caller rebalances what is left overfull.
func (r *Refiner) anneal(c cooling) {
	const fewestStretches = 4 // with fewer, the borders between workers stay rough
	unit, span := r.cutScale()
	if unit == 0 {
		return
	}
	a := annealer{Refiner: r, plan: c, unit: unit, penalty: make([]float64, r.Bins())}
	a.leastPenalty = unit * span / max(r.meanLoad()*float64(r.Resources), graph.Tolerance)
	a.setFloors()
	count := r.workersFor(c.work / fewestStretches)
	if count == 1 {
		a.cool(0, 1)
		return
	}
	stretches := math.Round(max(min(math.Sqrt(float64(c.work)/float64(r.PassWork()))*1.5, float64(c.work)/float64(count*job.LeastTask)), fewestStretches))
	a.plan.work /= int64(count)
	var borders [][]border
	for i := 0.0; i < stretches && !r.Stopped(); i++ {
		if int(i)%8 == 0 { // they change slowly
			borders = r.sampleBorders(r.boundary())
		}
		r.inParallel(r.assignBins(borders, count), count, func(w *Refiner) {
			own := a
			own.Refiner = w
			own.cool(i/stretches, (i+1)/stretches)
		})
	}
}

// cool runs a stretch of the cooling, all of which goes from 0 to 1.
func (a *annealer) cool(progress, end float64) {
	const penaltyStep = 0.02 // the share by which a penalty changes in a sweep
	r := a.Refiner
	a.over = make([]bool, r.Bins())
	for step := 0.0; progress+step/2 < end && !r.Stopped(); progress += step {
		for b := range r.Bins() {
			switch a.over[b] = !r.owns(b) || r.excessOf(b) > 0; {
			case !r.owns(b):
			case a.over[b]:
				a.penalty[b] = min(max(a.penalty[b], a.leastPenalty)*(1+penaltyStep+4*step), 1000*a.leastPenalty)
			default:
				a.penalty[b] = max(a.penalty[b]*(1-penaltyStep*(1-progress)), a.leastPenalty)
			}
		}
		before := r.Work
		a.sweep(a.unit * (a.plan.from + (a.plan.to-a.plan.from)*progress))
		step = min(max(float64(r.Work-before)/float64(a.plan.work), 1/mostSweeps), 1/fewestSweeps)
	}
}

// cutScale returns the unit of temperature and the least distance that a cut edge spans, or zeros. The
// unit is the mean weight of a cut edge. In a dense graph it is multiplied by half the number by which a
// boundary vertex's internal edges exceed its cut ones.
func (r *Refiner) cutScale() (unit, span float64) {
	const samples = 1000
	boundary, seen, edges, weight, hold := r.boundary(), 0, 0, 0.0, 0
	for i := 0; i < len(boundary); i += len(boundary)/samples + 1 {
		v := boundary[i]
		seen++
		hold += len(r.ArcsOf(v)) - 2*int(r.degrees[v].cutArcs)
		for _, e := range r.ArcsOf(v) {
			if d := r.Distance(r.Part[v], r.Part[e.To]); d > 0 {
				edges++
				if span == 0 || d < span {
					span = d
				}
				weight += float64(e.Weight)
			}
		}
	}
	if edges == 0 {
		return 0, 0
	}
	return weight / float64(edges) * max(1, float64(hold)/float64(2*seen)), span
}

// setFloors keeps the bins that the load needs at least half full. While others may overflow, a small bin
// would lose all its vertices, and no move along a boundary could bring them back.
func (a *annealer) setFloors() {
	load, spare := make([]float64, a.Resources), make([]float64, a.Resources)
	for at, used := range a.used {
		load[at%a.Resources] += used
		spare[at%a.Resources] += a.Capacity[at] - used
	}
	for r := range load {
		if spare[r]*load[a.key] < spare[a.key]*load[r] {
			a.key = r
		}
	}
	used := func(b int32) float64 { return a.used[int(b)*a.Resources+a.key] }
	order := graph.UpTo(a.Bins())
	slices.SortFunc(order, func(b, c int32) int { return cmp.Compare(used(b), used(c)) })
	a.floor = make([]float64, a.Bins())
	left := spare[a.key] - load[a.key]/200
	for _, b := range order {
		if capacity := a.CapacityOf(b)[a.key]; capacity <= left || used(b) == 0 {
			a.floor[b], left = math.Inf(-1), left-capacity
		} else {
			a.floor[b] = capacity / 2
		}
	}
}

func (a *annealer) sweep(temperature float64) {
	r := a.Refiner
	unary, visits := r.HasUnaryCosts(), 0
	for i := range r.onBoundary {
		for word := r.onBoundary[i]; word != 0; word &= word - 1 {
			v := int32(i<<6 + bits.TrailingZeros64(word))
			random := r.Random()
			allowance := temperature * float64(exponential[random%uint64(len(exponential))])
			visits++
			// By the triangle inequality no move saves more traffic than netExternal times its span.
			if r.degrees[v].netExternal+allowance >= 0 || a.over[r.Part[v]] || unary && random>>10&3 == 0 {
				a.propose(v, uint32(random>>32), allowance)
			}
		}
	}
	r.Work += int64(visits + len(r.onBoundary)/4 + len(a.penalty))
}

// propose moves v along a random one of its cut arcs, unless that costs more than allowance times its span.
func (a *annealer) propose(v int32, random uint32, allowance float64) {
	r := a.Refiner
	t := r.degrees[v]
	if t.cutArcs == 0 {
		return
	}
	r.Work += 4
	from, to := r.Part[v], r.binAcross(v, int32(uint64(random)*uint64(t.cutArcs)>>32))
	if a.over[to] || r.used[int(from)*r.Resources+a.key]-r.Load[int(v)*r.Resources+a.key] < a.floor[from] {
		return
	}
	if r.multiConstraint && !r.keepsNorm(v, to) {
		return
	}
	span := r.Distance(from, to)
	gain := allowance*span - a.penalty[to]*r.excessChange(v, to, 1)
	if a.over[from] {
		gain -= a.penalty[from] * r.excessChange(v, from, -1)
	}
	if r.HasUnaryCosts() {
		gain += r.UnaryCost(v, from) - r.UnaryCost(v, to)
	}
	if r.NetRate == nil && gain+t.netExternal*span < 0 {
		return
	}
	if gain+r.trafficGain(v, from, to) >= 0 && r.Allows(v, to) {
		r.move(v, to)
		a.over[from], a.over[to] = a.over[from] && r.excessOf(from) > 0, r.excessOf(to) > 0
	}
}

// binAcross is the bin at the end of v's nth arc to another bin.
func (r *Refiner) binAcross(v, nth int32) int32 {
	a := r.Part[v]
	for _, e := range r.ArcsOf(v) {
		b, cut := r.Part[e.To], int32(0)
		if b != a {
			cut = 1
		}
		if nth -= cut; nth < 0 {
			return b
		}
	}
	return a
}

// trafficGain is the fall in the cost of v's edges if it moves from bin a to its neighbour's bin b.
func (r *Refiner) trafficGain(v, a, b int32) float64 {
	if r.NetRate == nil && (r.degrees[v].cutArcs == 1 || r.Bins() == 2) {
		return r.degrees[v].netExternal * r.Distance(a, b)
	}
	gain, arcs := 0.0, r.ArcsOf(v)
	r.Work += int64(len(arcs))
	if r.Flat() {
		for _, e := range arcs {
			c, sign := r.Part[e.To], int32(0)
			if c == b {
				sign = 1
			}
			if c == a {
				sign = -1
			}
			gain += float64(float32(sign) * e.Weight)
		}
		return gain * r.Distances[0]
	}
	for i, e := range arcs {
		c := r.Part[e.To]
		gain += float64(e.Weight) * (r.Distance(a, c) - r.Distance(b, c))
		if r.NetRate != nil {
			gain += float64(r.NetRate[int(r.Start[v])+i]) * (r.Asymmetry(a, c) - r.Asymmetry(b, c))
		}
	}
	return gain
}
