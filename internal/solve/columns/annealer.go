package columns

import (
	"context"
	"math"
	"math/rand/v2"
)

const (
	// tries is how many columns a query tries at a turn.
	tries = 5
	// The temperature falls from hot to cold, in units of the table's meanUsePrice.
	hot, cold = 0.045, 0.004
	// Meanwhile the weight of a bin's energy rises from firstWeight to 1. It is 1 as soon as
	// the bin's changeCost is hardAt times the temperature.
	firstWeight, hardAt = 0.03, 5
	// A bin whose changeCost is over packedAt times the temperature is repacked every
	// packingInterval sweeps.
	packedAt, packingInterval = 2, 8
)

// cell is a capacity as an annealer sees it.
type cell struct {
	// room is negative when the cell is overloaded.
	room float64
	// Its energy is slope*room + absSlope*|room|. That is the price of the unused room, or
	// the penalty on the overload, times the bin's weight.
	slope, absSlope float64
	price           float64
}

func (c *cell) energy(room float64) float64 { return c.slope*room + c.absSlope*math.Abs(room) }

// selection is a column for each query, and its cost less a constant.
type selection struct {
	columns []int32
	cost    float64
}

// annealer changes a selection that may overload cells, and keeps the best that does not.
type annealer struct {
	*table
	random    *rand.Rand
	source    rand.PCG
	cells     []cell
	penalties []float64 // by cell
	selection
	best       selection
	overloaded int
	// work counts the uses that it has priced, and other steps at their rough cost in those.
	work   int
	packer packer
	_      [64]byte // keeps the next annealer off its cache lines
}

func newAnnealer(t *table, seed uint64) *annealer {
	a := &annealer{
		table: t, source: *rand.NewPCG(seed, 0), cells: make([]cell, len(t.limits)), penalties: make([]float64, len(t.limits)),
		selection: selection{columns: make([]int32, len(t.options))}, best: selection{cost: math.Inf(1)},
	}
	a.random = rand.New(&a.source)
	for i, l := range t.limits {
		a.cells[i], a.penalties[i] = cell{room: l.capacity, price: l.price}, l.penalty
	}
	for q := range int32(len(t.options)) {
		a.insert(q, 0)
	}
	return a
}

// remove takes a query's column out, until insert gives it one again.
func (a *annealer) remove(q int32) { a.apply(&a.options[q][a.columns[q]], 1) }

func (a *annealer) insert(q, j int32) {
	a.columns[q] = j
	a.apply(&a.options[q][j], -1)
}

// apply adds a column's loads, times a sign, to the room.
func (a *annealer) apply(column *column, sign float64) {
	cost := -column.reducedCost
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

// energy returns what a column would add, once its query is removed.
func (a *annealer) energy(column *column) float64 {
	change := column.reducedCost
	for _, u := range column.uses {
		c := &a.cells[u.cell]
		change += c.absSlope*(math.Abs(c.room-u.load)-math.Abs(c.room)) - c.slope*u.load
	}
	a.work += 2 + len(column.uses)
	return change
}

// displaced reports whether a user puts another load on the bin than its best column does.
func (a *annealer) displaced(r *user) bool { return r.classOf[a.columns[r.query]] != 0 }

// negligible is the difference in cost that is put down to rounding.
func (a *annealer) negligible() float64 { return 1e-7 * a.meanUsePrice }

// record keeps the selection if it is the best.
func (a *annealer) record() {
	if a.overloaded == 0 && a.cost < a.best.cost-a.negligible() {
		a.best = selection{append(a.best.columns[:0], a.columns...), a.cost}
		a.work += len(a.columns) / 16
	}
}

// revert goes back to the best selection.
func (a *annealer) revert() {
	for q, j := range a.best.columns {
		if a.columns[q] != j {
			a.remove(int32(q))
			a.insert(int32(q), j)
		}
	}
	a.cost, a.work = a.best.cost, a.work+len(a.columns)/2
}

// sweep lets each of some queries try a few other columns, by Metropolis's rule. The product of
// two uniform numbers picks each, which favours the cheapest.
func (a *annealer) sweep(queries []int32, temperature float64) {
	for _, q := range queries {
		columns, chosen := a.options[q], a.columns[q]
		a.remove(q)
		present := a.energy(&columns[chosen])
		for range min(tries, len(columns)) {
			bits := a.source.Uint64()
			j := int32((bits >> 48) * (bits >> 32 & 0xffff) * uint64(len(columns)) >> 32)
			if added := a.energy(&columns[j]); added < present+temperature*noise[bits%uint64(len(noise))] {
				chosen, present = j, added
			}
		}
		a.insert(q, chosen)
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

// adaptPenalties raises the penalties of overloaded cells by a factor, lowers the others a fifth
// as fast, and gives every cell its full energy.
func (a *annealer) adaptPenalties(up float64) {
	down := 1 - (up-1)/5
	for i := range a.cells {
		c, penalty, least := &a.cells[i], a.penalties[i], a.limits[i].penalty
		if c.room < 0 {
			penalty = min(penalty*up, 1e6*least)
		} else {
			penalty = max(penalty*down, least)
		}
		a.penalties[i], c.slope, c.absSlope = penalty, (c.price-penalty)/2, (c.price+penalty)/2
	}
	a.work += 2 * len(a.cells)
}

// scaleEnergy scales a bin's energy.
func (a *annealer) scaleEnergy(h *bin, weight float64) {
	for i := range h.cells.All() {
		a.cells[i].slope *= weight
		a.cells[i].absSlope *= weight
	}
}

// anneal cools a region over some sweeps, and takes up to a quarter more while a cell is overloaded.
func (a *annealer) anneal(ctx context.Context, r region, sweeps int) {
	const fastest, totalRise = 1.5, 15 // a penalty's factor in one sweep, and its logarithm over all
	for i, l := range a.limits {
		a.penalties[i] = l.penalty
	}
	for i := 1; i <= sweeps+sweeps/4 && (i <= sweeps || a.overloaded > 0) && ctx.Err() == nil; i++ {
		progress, up := float64(i)/float64(sweeps), min(fastest, 1+totalRise/float64(sweeps))
		if i > sweeps {
			progress, up = 1, fastest
		}
		temperature, floor := a.meanUsePrice*hot*math.Pow(cold/hot, progress), math.Pow(firstWeight, 1-progress)
		a.adaptPenalties(up)
		for _, h := range r.bins {
			a.scaleEnergy(h, max(floor, min(1, h.changeCost/(hardAt*temperature))))
		}
		for k, h := range r.bins {
			if (i+k)%packingInterval == 0 && h.changeCost > packedAt*temperature {
				a.repack(h, temperature)
			}
		}
		a.sweep(r.queries, temperature)
	}
}
