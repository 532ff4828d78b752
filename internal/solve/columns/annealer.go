package columns

import (
	"context"
	"math"
	"math/rand/v2"
)

const (
	// tries is how many columns a query tries at a turn.
	tries = 5
	// An anneal cools from hot to cold, in typical uses.
	hot, cold = 0.045, 0.004
	// Meanwhile a host's weight rises from firstWeight to 1. It gets there sooner if its
	// stiffness is over hardAt temperatures.
	firstWeight, hardAt = 0.03, 5
	// A host whose stiffness is over packedAt temperatures is repacked at intervals, in sweeps.
	packedAt, packingInterval = 2, 8
)

// cell is a capacity as an annealer sees it.
type cell struct {
	// room is negative when the cell is overloaded.
	room float64
	// Its energy is slope*room + kink*|room|: a weight times the price of what is
	// left unused, or times the fine on the overload.
	slope, kink float64
	price       float64
}

func (c *cell) energy(room float64) float64 { return c.slope*room + c.kink*math.Abs(room) }

// choice is a column for each query, and its cost less a constant.
type choice struct {
	columns []int32
	cost    float64
}

// annealer changes a choice that may overload cells, and keeps the best that does not.
type annealer struct {
	*table
	random *rand.Rand
	source rand.PCG
	cells  []cell
	fines  []float64 // by cell; they adapt
	choice
	best       choice
	overloaded int
	// work counts the uses that it has priced, or the like.
	work   int
	packer packer
	_      [64]byte // keeps the next annealer off its cache lines
}

func newAnnealer(t *table, seed uint64) *annealer {
	a := &annealer{
		table: t, source: *rand.NewPCG(seed, 0), cells: make([]cell, len(t.limits)), fines: make([]float64, len(t.limits)),
		choice: choice{columns: make([]int32, len(t.options))}, best: choice{cost: math.Inf(1)},
	}
	a.random = rand.New(&a.source)
	for i, l := range t.limits {
		a.cells[i], a.fines[i] = cell{room: l.capacity, price: l.price}, l.fine
	}
	for q := range int32(len(t.options)) {
		a.put(q, 0)
	}
	return a
}

// lift takes a query's column out, until put gives it one again.
func (a *annealer) lift(q int32) { a.apply(&a.options[q][a.columns[q]], 1) }

func (a *annealer) put(q, j int32) {
	a.columns[q] = j
	a.apply(&a.options[q][j], -1)
}

// apply adds a column's loads, times a sign, to the room.
func (a *annealer) apply(column *column, sign float64) {
	cost := -column.regret
	for _, u := range column.uses {
		c := &a.cells[u.cell]
		a.overloaded -= int(math.Float64bits(c.room) >> 63)
		c.room += sign * u.load
		a.overloaded += int(math.Float64bits(c.room) >> 63)
		cost += u.load * c.price
	}
	a.cost += sign * cost
	a.work += 2 + len(column.uses)
}

// energy returns what a column would add, once its query is lifted.
func (a *annealer) energy(column *column) float64 {
	change := column.regret
	for _, u := range column.uses {
		c := &a.cells[u.cell]
		change += c.kink*(math.Abs(c.room-u.load)-math.Abs(c.room)) - c.slope*u.load
	}
	a.work += 2 + len(column.uses)
	return change
}

// displaced reports whether a rival has another piece than its best.
func (a *annealer) displaced(r *rival) bool { return r.pieceOf[a.columns[r.query]] != 0 }

// negligible is the difference in cost that is put down to rounding.
func (a *annealer) negligible() float64 { return 1e-7 * a.typical }

// record keeps the choice if it is the best.
func (a *annealer) record() {
	if a.overloaded == 0 && a.cost < a.best.cost-a.negligible() {
		a.best = choice{append(a.best.columns[:0], a.columns...), a.cost}
		a.work += len(a.columns) / 16
	}
}

// revert goes back to the best choice.
func (a *annealer) revert() {
	for q, j := range a.best.columns {
		if a.columns[q] != j {
			a.lift(int32(q))
			a.put(int32(q), j)
		}
	}
	a.cost, a.work = a.best.cost, a.work+len(a.columns)/2
}

// sweep lets each of some queries try a few other columns, mostly its best.
func (a *annealer) sweep(queries []int32, temperature float64) {
	for _, q := range queries {
		columns, chosen := a.options[q], a.columns[q]
		a.lift(q)
		present := a.energy(&columns[chosen])
		for range min(tries, len(columns)) {
			bits := a.source.Uint64()
			j := int32((bits >> 48) * (bits >> 32 & 0xffff) * uint64(len(columns)) >> 32)
			if added := a.energy(&columns[j]); added < present+temperature*noise[bits%uint64(len(noise))] {
				chosen, present = j, added
			}
		}
		a.put(q, chosen)
		a.record()
	}
}

// noise holds quantiles of the exponential distribution.
var noise = func() (quantiles [1024]float64) {
	for i := range quantiles {
		quantiles[i] = -math.Log((float64(i) + 0.5) / float64(len(quantiles)))
	}
	return quantiles
}()

// adapt raises the fines of overloaded cells by a factor, lowers the others, and gives
// every cell its full energy.
func (a *annealer) adapt(up float64) {
	down := 1 - (up-1)/5
	for i := range a.cells {
		c, fine, least := &a.cells[i], a.fines[i], a.limits[i].fine
		if c.room < 0 {
			fine = min(fine*up, 1e6*least)
		} else {
			fine = max(fine*down, least)
		}
		a.fines[i], c.slope, c.kink = fine, (c.price-fine)/2, (c.price+fine)/2
	}
	a.work += 2 * len(a.cells)
}

// soften scales a host's energy.
func (a *annealer) soften(h *host, weight float64) {
	for i := range h.cells.All() {
		a.cells[i].slope *= weight
		a.cells[i].kink *= weight
	}
}

// cool anneals a region, and goes on for a while if that leaves an overload.
func (a *annealer) cool(ctx context.Context, r region, sweeps int) {
	const fastest = 1.5 // rise of a fine
	for i, l := range a.limits {
		a.fines[i] = l.fine
	}
	for i := 1; i <= sweeps+sweeps/4 && (i <= sweeps || a.overloaded > 0) && ctx.Err() == nil; i++ {
		progress, up := float64(i)/float64(sweeps), min(fastest, 1+15/float64(sweeps))
		if i > sweeps {
			progress, up = 1, fastest
		}
		temperature, floor := a.typical*hot*math.Pow(cold/hot, progress), math.Pow(firstWeight, 1-progress)
		a.adapt(up)
		for _, h := range r.hosts {
			a.soften(h, max(floor, min(1, h.stiffness/(hardAt*temperature))))
		}
		for k, h := range r.hosts {
			if (i+k)%packingInterval == 0 && h.stiffness > packedAt*temperature {
				a.repack(h, temperature)
			}
		}
		a.sweep(r.queries, temperature)
	}
}
