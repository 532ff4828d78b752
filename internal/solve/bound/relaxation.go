// Package bound proves lower bounds on the cost of a plan by Lagrangian
// relaxation.
//
// Capacity, bandwidth and the limit on moves are replaced by prices, which leaves
// each query to be solved alone. A small query is solved whole, by enumeration
// (enumerate.go). A large one is solved on a spanning forest of its streams
// (tree.go), with each connected piece on a node made to fit that node
// (pieces.go). Where it pays, each node also solves a knapsack for the replicas
// that it would like (packing.go). Whatever none of these holds is counted at its
// least cost. Any prices give a valid bound, and a bundle method looks for the
// best (ascent.go). Threads share each pass (crew.go).
package bound

import (
	"context"
	"math"

	"github.com/berth-placement/berth/internal/instance"
)

const (
	none = instance.None
	// roundoff is the error allowed for in a sum, relative to its terms' magnitudes.
	roundoff = 1e-12
	// WorkPerEffort is the counted work in about a millisecond.
	WorkPerEffort = 700_000
)

var inf = math.Inf(1)

// Relaxation is an instance with its coupling limits priced. It is not safe for
// concurrent use.
type Relaxation struct {
	*relaxed
	crew          crew
	trail         []change
	work, checked int
	ended         bool

	// Work space.
	values, messages, byZone, spare []float64
	position                        []int32
	enumerator                      enumerator
	pieces                          pieces
	packers                         []packer // by place
}

// relaxed is what a relaxation shares with its crew. During a pass each member writes
// only to the entries of its own queries or vertices.
type relaxed struct {
	*Presolve
	places
	ctx       context.Context
	features  instance.Features
	resources int
	cells     int

	vertices   []vertex
	verticesOf []instance.Span // by operator
	edges      []edge
	queries    []query
	rules      []rule

	// By place and resource. capacity includes the tolerance; held is taken by
	// fixed vertices, and room is the rest; toll is price plus the multiplier.
	price, capacity, held, room, toll []float64
	// open says, by place, that a fixed vertex is there; scarce is the resource
	// that pieces must fit.
	open   []bool
	scarce []int
	// empty says that propagation has ruled out every plan.
	empty bool

	layout
	// multipliers are those of the pass under way.
	multipliers []float64
	packing     bool

	// at and chosen give each vertex's place in the last solution, and the
	// position of that option.
	at, chosen []int32
	// sum and magnitude add up the last solution's terms.
	sum, magnitude float64

	zeros []float64
	nodes instance.Assignment // None between uses
}

// Work counts the steps taken so far. Unlike time, it is the same in every run.
func (r *Relaxation) Work() int { return r.work }

// fine reports whether vertices are replicas and places are nodes.
func (r *Relaxation) fine() bool { return r.single && len(r.vertices) == r.in.Replicas() }

// interrupted looks at the context about once a millisecond.
func (r *Relaxation) interrupted() bool {
	if r.work-r.checked > WorkPerEffort {
		r.checked, r.ended = r.work, r.ctx.Err() != nil
	}
	return r.ended
}

// row returns a place's cells in an array by place and resource.
func (r *Relaxation) row(cells []float64, place int32) []float64 {
	return cells[int(place)*r.resources:][:r.resources]
}

// limit returns the most of a resource that a node can be asked for and give.
func (r *Relaxation) limit(node, k int) float64 {
	return min(r.in.Capacity[node*r.resources+k], r.demand[k]) * (1 + instance.Tolerance + roundoff)
}

func (r *Relaxation) addCapacity() {
	size := int(r.off+1) * r.resources
	for _, cells := range []*[]float64{&r.price, &r.capacity, &r.held, &r.room, &r.toll} {
		*cells = make([]float64, size)
	}
	r.open, r.scarce, r.zeros = make([]bool, r.off+1), make([]int, r.off+1), make([]float64, r.resources)
	fill(r.price[:size-r.resources], inf)
	fill(r.row(r.capacity, r.off), inf)
	for node, place := range r.placeOf {
		for k := range r.resources {
			cell := int(place)*r.resources + k
			r.price[cell] = min(r.price[cell], r.in.Price[node*r.resources+k])
			r.capacity[cell] += r.limit(node, k)
		}
	}
	for place := range r.off {
		least := inf
		for k, capacity := range r.row(r.capacity, place) {
			if share := capacity / r.demand[k]; share < least && share > 0 {
				least, r.scarce[place] = share, k
			}
		}
	}
}

// evaluate solves the relaxation at some multipliers, which include those of
// packing if there are enough, and sets slope to a subgradient. It returns a lower
// bound on every plan within the options that are left; -Inf if ctx has ended.
func (r *Relaxation) evaluate(multipliers, slope []float64) float64 {
	if r.empty {
		return inf
	}
	r.charge(multipliers)
	r.sum, r.magnitude = 0, r.gains
	clear(slope)
	r.eachQuery(func(hand *Relaxation, id int32) bool {
		hand.solve(&hand.queries[id])
		return hand.queries[id].value < inf
	})
	if r.interrupted() {
		return -inf
	}
	for i := range r.queries {
		q := &r.queries[i]
		if q.value == inf {
			return inf
		}
		r.add(q.value)
		r.tally(q, slope)
	}
	if r.packing {
		r.pack(slope)
	} else {
		r.sell(slope)
	}
	for i, link := range r.links {
		r.credit(r.firstLink+i, r.in.Network.Links[link].Bandwidth*(1+instance.Tolerance), slope)
	}
	if r.moves < r.signed {
		r.credit(r.moves, float64(r.in.MaxMoves), slope)
	}
	if bound := r.sum - roundoff*r.magnitude; !math.IsNaN(bound) && !r.ended {
		return bound
	}
	return -inf
}

func (r *Relaxation) add(term float64) {
	r.sum += term
	r.magnitude += math.Abs(term)
}

// credit gives back the price of an amount that a limit allows.
func (r *Relaxation) credit(multiplier int, amount float64, slope []float64) {
	r.add(-r.multipliers[multiplier] * amount)
	slope[multiplier] -= amount
}

// tally adds what a query's solution uses to the slope.
func (r *Relaxation) tally(q *query, slope []float64) {
	for id := q.vertices.First; id < q.vertices.End; id++ {
		v := &r.vertices[id]
		if r.at[id] = r.off; q.rejected {
			continue
		}
		o := v.options[r.chosen[id]]
		if r.at[id] = o.place; o.place == r.off {
			continue
		}
		if r.moves < r.signed && v.home != none && v.home != o.place {
			slope[r.moves]++
		}
		if !v.fixed {
			r.use(v, o, 1, slope)
		}
	}
	r.work += 15 * q.vertices.Len()
	if len(r.links) == 0 {
		return
	}
	for i := range q.edges.All() {
		if e := &r.edges[i]; q.whole || r.vertices[e.from].up == i || r.vertices[e.to].up == i || r.folded(e) {
			for _, link := range r.routes[int(r.at[e.from])*r.zones+int(r.at[e.to])] {
				slope[link] += e.rate
			}
		}
	}
}

// use adds to the slope that an option is taken, or with a sign of -1 provided.
func (r *Relaxation) use(v *vertex, o option, sign float64, slope []float64) {
	if r.packing {
		if v.lone {
			slope[v.slot] += sign
			return
		}
		slope[v.slot+o.index] += sign
	}
	row := r.row(slope, o.place)
	for k, load := range v.load.at(o, r.resources) {
		row[k] += sign * v.count * load
	}
}

// sell has each node sell all its capacity, if that pays for its fixed cost.
func (r *Relaxation) sell(slope []float64) {
	for cell, held := range r.held[:r.firstLink] {
		r.add(r.toll[cell] * held)
		slope[cell] += held
	}
	for node, place := range r.placeOf {
		income := 0.0
		for k, x := range r.row(r.multipliers, place) {
			income += x * r.limit(node, k)
		}
		if cost := r.in.Nodes[node].FixedCost; income >= cost || r.single && r.open[place] {
			r.add(cost)
			for k := range r.resources {
				r.credit(int(place)*r.resources+k, r.limit(node, k), slope)
			}
		}
	}
	r.work += (5 + 12*r.resources) * len(r.placeOf)
}

// Assignment returns the last solution of a fine relaxation. It may break limits.
func (r *Relaxation) Assignment() instance.Assignment {
	a := make(instance.Assignment, len(r.at))
	for id, place := range r.at {
		a[id] = r.nodeOf[place]
	}
	return a
}
