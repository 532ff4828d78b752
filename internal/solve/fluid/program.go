package fluid

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/lp"
)

const (
	// mostShares is the number of x columns up to which the simplex takes a small part of a solve.
	// A larger program has the regions' totals alone.
	mostShares = 8000
	// mostKinds is the number of kinds up to which there is a program at all.
	mostKinds = 3000
	// slack loosens each row by more than the simplex's own tolerance.
	slack = 1e-7
)

// program is the linear program of a level. Its first columns count the paid nodes of each kind.
type program struct {
	lp.Problem
	*Relaxation
	level       Level
	paidColumns map[int]int // by kind
	// idle lists the classes that need not run, each with the column of its share that does not.
	idle []idleClass
}

type idleClass struct {
	*class
	column int
}

func (x *Relaxation) program(level Level) *program {
	p := &program{Relaxation: x, level: level, paidColumns: map[int]int{}}
	for _, k := range x.kinds {
		p.AddColumn(lp.Column{Cost: k.rent, Upper: float64(len(k.nodes)), Integer: k.rent > 0})
	}
	if len(x.classes)*len(x.kinds) <= mostShares {
		p.addShares()
	} else {
		p.addLeastCosts()
	}
	for i := range x.regions {
		for r := range x.in.Resources {
			p.addTotals(&x.regions[i], r)
		}
	}
	return p
}

func (p *program) atLeast(bound float64, terms ...lp.Term) {
	p.Rows = append(p.Rows, lp.Row{Terms: terms, Lower: bound, Upper: math.Inf(1)})
}

// piece is a number of one operator's replicas, with their part of its load.
type piece struct{ replicas, part float64 }

// pieces divides an operator so that each of its replicas is a mixture of the pieces: into its
// lightest and its heaviest replicas, or into the least load that its replicas have and the rest.
func (c *class) pieces(level Level) []piece {
	replicas := c.replicas(level)
	least, greatest := c.parts()
	switch {
	case c.op.Weighted():
		heavy := (1 - replicas*least) / (greatest - least)
		return []piece{{heavy, heavy * greatest}, {replicas - heavy, (replicas - heavy) * least}}
	case replicas < float64(c.widest):
		return []piece{{replicas, replicas * least}, {0, 1 - replicas*least}}
	}
	return []piece{{replicas, 1}}
}

// addShares adds the columns x, and the rows over them.
func (p *program) addShares() {
	views, resources := p.level.views(), len(p.in.Resources)
	uses := make([][]lp.Term, len(p.kinds)*len(views)*resources)
	hosted := make([][]lp.Term, len(p.kinds))
	for i := range p.classes {
		c := &p.classes[i]
		var idle []lp.Term
		if !c.mustRun() {
			idle = []lp.Term{{Column: p.AddColumn(lp.Column{Cost: c.copies * c.lost, Upper: 1}), Value: 1}}
			p.idle = append(p.idle, idleClass{c, idle[0].Column})
		}
		least, _ := c.parts()
		for _, piece := range c.pieces(p.level) {
			whole := slices.Clone(idle)
			for k := range p.kinds {
				if !p.fits(c, least, k, views) {
					continue
				}
				column := p.AddColumn(lp.Column{Cost: p.costOn(c, piece, k), Upper: 1})
				whole = append(whole, lp.Term{Column: column, Value: 1})
				hosted[k] = append(hosted[k], lp.Term{Column: column, Value: -1})
				for j, v := range views {
					for r, capacity := range p.kinds[k].capacity {
						use := c.copies * (piece.replicas*c.fixed[r] + v.factor*piece.part*c.load[r])
						if room := v.room(capacity); use > 0 && 0 < room && room < math.Inf(1) {
							row := (k*len(views)+j)*resources + r
							uses[row] = append(uses[row], lp.Term{Column: column, Value: -use / room})
						}
					}
				}
			}
			p.Rows = append(p.Rows, lp.Row{Terms: whole, Lower: 1, Upper: 1})
		}
	}
	for row, terms := range uses {
		if terms != nil {
			p.atLeast(0, append(terms, lp.Term{Column: row / (len(views) * resources), Value: 1 + slack})...)
		}
	}
	for k, terms := range hosted {
		if terms != nil && p.kinds[k].rent > 0 {
			p.atLeast(0, append(terms, lp.Term{Column: k, Value: float64(len(terms))})...)
		}
	}
}

// costOn returns the least that a piece of all the operators of a class costs on a kind.
func (p *program) costOn(c *class, piece piece, k int) float64 {
	own := leastOwnCost(c.op)
	if !flatCost(c.op) {
		own = math.Inf(1)
		for _, node := range p.kinds[k].nodes {
			if c.op.Domain.Has(node) {
				own = min(own, c.op.Cost.On(node)-c.op.Utility.On(node))
			}
		}
	}
	return c.cost(piece, own, p.kinds[k].price)
}

func (c *class) cost(piece piece, own float64, price []float64) float64 {
	cost := piece.replicas * own
	for r := range price {
		cost += price[r] * (piece.replicas*c.fixed[r] + piece.part*c.load[r])
	}
	return c.copies * cost
}

// addLeastCosts charges each class what it would cost on its best node, at the lowest prices.
func (p *program) addLeastCosts() {
	price := slices.Clone(p.kinds[0].price)
	for _, k := range p.kinds {
		for r := range price {
			price[r] = min(price[r], k.price[r])
		}
	}
	for i := range p.classes {
		c := &p.classes[i]
		p.Offset += min(c.copies*c.lost, c.cost(piece{c.replicas(p.level), 1}, leastOwnCost(c.op), price))
	}
}

// use returns the least that a class takes of a resource when loads grow by a factor.
func (c *class) use(level Level, factor float64, r int) float64 {
	return c.copies * (c.replicas(level)*c.fixed[r] + factor*c.load[r])
}

// need returns what a region's classes use of a resource when loads grow by a factor: all of
// them, and those that no loss excuses.
func (region *region) need(level Level, factor float64, r int) (all, surviving float64) {
	for _, c := range region.classes {
		use := c.use(level, factor, r)
		if all += use; c.survives {
			surviving += use
		}
	}
	return all, surviving
}

// addTotals asks that the paid nodes of a region have enough of a resource, before and after each loss.
func (p *program) addTotals(region *region, r int) {
	unit, least, whole := 0.0, math.Inf(1), 0.0
	for _, k := range region.kinds {
		if capacity := p.kinds[k].capacity[r]; capacity > 0 {
			unit, least = max(unit, capacity), min(least, capacity)
			whole += capacity * float64(len(p.kinds[k].nodes))
		}
	}
	if unit == 0 || math.IsInf(unit, 1) {
		return
	}
	unit *= 1 + slack
	total := lp.Term{Column: p.AddColumn(lp.Column{Upper: whole / unit * (1 + slack)}), Value: 1}
	// less returns the total, less the capacity of some kinds.
	less := func(kinds []int) []lp.Term {
		terms := []lp.Term{total}
		for _, k := range kinds {
			if _, inside := slices.BinarySearch(region.kinds, k); inside && p.kinds[k].capacity[r] > 0 {
				terms = append(terms, lp.Term{Column: k, Value: -p.kinds[k].capacity[r] / unit})
			}
		}
		return terms
	}
	p.Rows = append(p.Rows, lp.Row{Terms: less(region.kinds)})
	for _, v := range p.level.views() {
		if need, _ := region.need(p.level, v.factor, r); v.share > 0 {
			p.atLeast(need/v.share/unit*(1-slack), total)
		}
	}
	_, need := region.need(p.level, p.level.Failover, r)
	need *= (1 - slack) / unit
	if need > 0 && p.anyNode { // so some node is paid for, and may be lost
		p.atLeast(need+least/unit, total)
	}
	var spared []lp.Term // what the classes that do not run take off the need
	for _, c := range p.idle {
		if use := c.use(p.level, p.level.Failover, r) * (1 - slack) / unit; use > 0 && c.survives && region.domain == nil {
			need, spared = need+use, append(spared, lp.Term{Column: c.column, Value: use})
		}
	}
	if need == 0 {
		return
	}
	for _, kinds := range p.losses {
		p.atLeast(need, append(less(kinds), spared...)...)
	}
	for _, k := range region.kinds {
		if capacity := p.kinds[k].capacity[r]; (capacity > least || spared != nil && capacity > 0) && len(p.kinds) <= fewKinds {
			p.atLeast(need, append([]lp.Term{total, {Column: p.anyPaid(k), Value: -capacity / unit}}, spared...)...)
		}
	}
}

// fewKinds is the number of kinds up to which the program knows the largest paid node.
const fewKinds = 32

// anyPaid returns a column that is 1 if a node of a kind is paid for.
func (p *program) anyPaid(k int) int {
	if column, known := p.paidColumns[k]; known {
		return column
	}
	column := p.AddColumn(lp.Column{Upper: 1, Integer: true})
	p.atLeast(0, lp.Term{Column: column, Value: float64(len(p.kinds[k].nodes))}, lp.Term{Column: k, Value: -1})
	p.paidColumns[k] = column
	return column
}
