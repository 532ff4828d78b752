package columns

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
)

// column is a bound.Column with its load.
type column struct {
	bound.Column
	uses []use
}

// use is a load on a cell: a node and a resource.
type use struct {
	cell int32
	load float64
}

// cell is a capacity. With prices, a plan costs the bound, plus its regrets, plus
// the price of what it leaves unused.
type cell struct {
	// room is negative when the cell is overloaded.
	room, price float64
	// fine is paid for each unit of overload. It adapts, and unit is its scale.
	fine, unit float64
	// load is that of its mean use.
	load float64
}

func (c *cell) energy(room float64) float64 {
	return c.price*room + (c.price+c.fine)*(math.Abs(room)-room)/2 // without a branch
}

type annealer struct {
	in      *instance.Instance
	random  *rand.PCG
	columns [][]column // by query
	cells   []cell
	// chosen and best hold a column for each query.
	chosen, best []int32
	// open lists the queries with more than one column.
	open []int32
	// rivals lists, by cell, those that may use it, and priced the cells that have
	// some and a price.
	rivals [][]int32
	priced []int32
	// typical is the mean price of a use that has one.
	typical float64
	moves   int
	// excess is the cost of chosen, less a constant; least is that of best.
	excess, least float64
	overloaded    int
}

func newAnnealer(run *solve.Run, found [][]bound.Column, prices []float64) *annealer {
	in := run.Instance
	a := &annealer{
		in: in, random: rand.NewPCG(run.Random(0).Uint64(), 0), columns: make([][]column, len(found)), cells: make([]cell, len(prices)),
		chosen: make([]int32, len(found)), least: math.Inf(1),
	}
	// A cell that the columns cannot fill is left out.
	most, largest := make([]float64, len(prices)), map[int32]float64{}
	for q, columns := range found {
		clear(largest)
		for _, c := range columns {
			uses := usesOf(in, &in.Queries[q], c.Nodes)
			for _, u := range uses {
				largest[u.cell] = max(largest[u.cell], u.load)
			}
			a.columns[q] = append(a.columns[q], column{c, uses})
		}
		for cell, load := range largest {
			most[cell] += load
		}
	}
	for i, price := range prices {
		a.cells[i] = cell{room: min(most[i], in.Capacity[i]) * (1 + instance.Tolerance/2), price: price}
	}
	for _, columns := range a.columns {
		for j := range columns {
			columns[j].uses = slices.DeleteFunc(columns[j].uses, func(u use) bool {
				return most[u.cell] <= in.Capacity[u.cell] && prices[u.cell] == 0
			})
		}
		a.apply(columns[0].uses, -1)
	}
	return a
}

func usesOf(in *instance.Instance, query *instance.Query, nodes instance.Assignment) (uses []use) {
	for i, node := range nodes {
		if node == instance.None {
			continue
		}
		for k, demand := range in.Operator(query.Replicas.First + int32(i)).Demand {
			u := use{node*int32(len(in.Resources)) + int32(k), demand.On(node)}
			if j := slices.IndexFunc(uses, func(v use) bool { return v.cell == u.cell }); j >= 0 {
				uses[j].load += u.load
			} else if u.load > 0 {
				uses = append(uses, u)
			}
		}
	}
	return uses
}

// scale returns the mean price of a use that has one, and sets the first fines from it.
func (a *annealer) scale() float64 {
	total, count, uses := 0.0, 0.0, make([]float64, len(a.cells))
	for _, columns := range a.columns {
		for _, c := range columns {
			for _, u := range c.uses {
				a.cells[u.cell].unit += u.load
				uses[u.cell]++
				if price := a.cells[u.cell].price; price > 0 {
					total, count = total+price*u.load, count+1
				}
			}
		}
	}
	scale := total / max(count, 1)
	for i := range a.cells {
		if c := &a.cells[i]; c.unit > 0 {
			c.load = c.unit / uses[i]
			c.unit = 0.6 * (0.1*scale*uses[i]/c.unit + c.price)
			c.fine = c.unit
		}
	}
	return scale
}

// apply adds loads, times a sign, to the room.
func (a *annealer) apply(uses []use, sign float64) {
	for _, u := range uses {
		c := &a.cells[u.cell]
		if c.room < 0 {
			a.overloaded--
		}
		if c.room += sign * u.load; c.room < 0 {
			a.overloaded++
		}
		a.excess += sign * u.load * c.price
	}
}

// strain returns what adding some loads adds to the cells' energy.
func (a *annealer) strain(uses []use) (change float64) {
	for _, u := range uses {
		c := &a.cells[u.cell]
		change += c.energy(c.room-u.load) - c.energy(c.room)
	}
	return change
}

// sweep lets each query that has a choice try some other columns. The cells'
// energies count for a weight of at most 1.
func (a *annealer) sweep(queries []int32, temperature, weight float64) {
	a.moves += tries*len(queries) + len(a.cells)/8
	for _, q := range queries {
		columns, chosen := a.columns[q], a.chosen[q]
		a.apply(columns[chosen].uses, 1)
		a.excess -= columns[chosen].Regret
		present := columns[chosen].Regret + weight*a.strain(columns[chosen].uses)
		for range min(tries, len(columns)) {
			bits := a.random.Uint64()
			j := int32((bits >> 32) * uint64(len(columns)) >> 32)
			added := columns[j].Regret + weight*a.strain(columns[j].uses)
			if added < present+temperature*noise[bits%uint64(len(noise))] {
				chosen, present = j, added
			}
		}
		a.apply(columns[chosen].uses, -1)
		a.excess, a.chosen[q] = a.excess+columns[chosen].Regret, chosen
		if a.overloaded == 0 && a.excess < a.least {
			a.least, a.best = a.excess, append(a.best[:0], a.chosen...)
		}
	}
}

// noise holds quantiles of the exponential distribution.
var noise = func() (quantiles [1024]float64) {
	for i := range quantiles {
		quantiles[i] = -math.Log((float64(i) + 0.5) / float64(len(quantiles)))
	}
	return quantiles
}()

// adapt raises the fines of overloaded cells and lowers the others.
func (a *annealer) adapt(up float64) {
	down := 1 - (up-1)/5
	for i := range a.cells {
		c := &a.cells[i]
		if c.room < 0 {
			c.fine = min(c.fine*up, 1e6*c.unit)
		} else {
			c.fine = max(c.fine*down, c.unit)
		}
	}
}

func (a *annealer) plan() instance.Assignment {
	plan := make(instance.Assignment, 0, a.in.Replicas())
	for q, j := range a.best {
		plan = append(plan, a.columns[q][j].Nodes...)
	}
	return plan
}
