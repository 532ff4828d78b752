package bound

import (
	"context"
	"math"

	"github.com/berth-placement/berth/internal/disjoint"
	"github.com/berth-placement/berth/internal/instance"
)

const (
	none = instance.None
	// roundoff is the error allowed for in a sum, relative to its terms' magnitudes.
	roundoff = 1e-12
	// WorkPerEffort is the counted work in about a millisecond. Each loop adds its rough cost
	// to the count, which unlike time is the same in every run.
	WorkPerEffort = 700_000
)

var inf = math.Inf(1)

// Relaxation computes L(u) for an instance. It is not safe for concurrent use, but has
// workers of its own: Relaxations with the same shared data and their own scratch space.
type Relaxation struct {
	*shared
	pool  pool
	trail []change
	// checked is the work at which the context was last looked at, and ended what was seen.
	work, checked int
	ended         bool

	// The rest is scratch space.
	values, messages, byClass, spare []float64
	position                         []int32
	enumerator                       enumerator
	pieces                           pieces
	knapsacks                        []knapsack // by location
}

// shared is the data that all workers see. Each writes only to the entries of its own queries
// or vertices.
type shared struct {
	*Presolve
	locations
	layout
	twins
	ctx         context.Context
	features    instance.Features
	resources   int
	optionCount int // of all vertices, before any was removed

	vertices   []vertex
	verticesOf []instance.Span // by operator
	edges      []edge
	queries    []query
	rules      []rule
	// components and inForest, by edge, are the scratch space of markForest.
	components disjoint.Sets
	inForest   []bool

	// These are indexed by cell: a location and a resource. capacity includes the tolerance.
	// room is capacity less fixedLoad, which the fixed vertices take. dualPrice is price plus
	// the cell's multiplier.
	price, capacity, fixedLoad, room, dualPrice []float64
	// paid says, by location, that a branch has chosen to pay its fixed cost, and inUse that it
	// is paid or has a fixed vertex.
	paid, inUse []bool
	// scarcest is, by location, the resource with the least capacity for its total demand.
	scarcest []int
	// infeasible says that propagation has ruled out every plan.
	infeasible bool

	// multipliers are those of the evaluation under way, and withKnapsacks says that they
	// include those of the knapsacks.
	multipliers   []float64
	withKnapsacks bool
	// at and chosen give each vertex's location in the last solution, and the position of
	// that option in its list.
	at, chosen []int32
	// sum adds up the last solution's terms, and magnitude their absolute values.
	sum, magnitude float64

	zeros []float64           // by resource
	nodes instance.Assignment // None between uses
}

// Work returns the work counted so far.
func (r *Relaxation) Work() int { return r.work }

// interrupted looks at the context about once a millisecond.
func (r *Relaxation) interrupted() bool {
	if r.work-r.checked > WorkPerEffort {
		r.checked, r.ended = r.work, r.ctx.Err() != nil
	}
	return r.ended
}

// row returns a location's part of an array that is indexed by cell.
func (r *Relaxation) row(cells []float64, location int32) []float64 {
	return cells[int(location)*r.resources:][:r.resources]
}

// addCapacity gives each location the capacity of all its nodes, at the least of their prices.
func (r *Relaxation) addCapacity() {
	size := len(r.nodeOf) * r.resources
	for _, cells := range []*[]float64{&r.price, &r.capacity, &r.fixedLoad, &r.room, &r.dualPrice} {
		*cells = make([]float64, size)
	}
	r.inUse, r.scarcest = make([]bool, len(r.nodeOf)), make([]int, len(r.nodeOf))
	r.paid, r.zeros = make([]bool, len(r.nodeOf)), make([]float64, r.resources)
	fill(r.price[:size-r.resources], inf)
	fill(r.row(r.capacity, r.nowhere), inf)
	for node, location := range r.locationOf {
		for k := range r.resources {
			cell := int(location)*r.resources + k
			r.price[cell] = min(r.price[cell], r.in.Price[node*r.resources+k])
			r.capacity[cell] += r.limits[node*r.resources+k]
		}
	}
	for location := range r.nowhere {
		least := inf
		for k, capacity := range r.row(r.capacity, location) {
			if share := capacity / r.demand[k]; share < least && share > 0 {
				least, r.scarcest[location] = share, k
			}
		}
	}
}

// evaluate returns L at some multipliers, less an allowance for rounding, and sets subgradient
// to Ax - b. The result bounds the plans within the options that are left. It is -Inf if the
// context has ended.
func (r *Relaxation) evaluate(multipliers, subgradient []float64) float64 {
	if r.infeasible {
		return inf
	}
	r.setMultipliers(multipliers)
	r.sum, r.magnitude = 0, r.gains
	clear(subgradient)
	r.eachQuery(func(worker *Relaxation, id int32) bool {
		worker.solve(&r.queries[id])
		return r.queries[id].value < inf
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
		r.addUsage(q, subgradient)
	}
	if r.withKnapsacks {
		r.solveKnapsacks(subgradient)
	} else {
		r.creditCapacity(subgradient)
		r.averageTwins(subgradient)
	}
	for i, link := range r.links {
		r.credit(r.firstLink+i, r.in.Network.Links[link].Bandwidth*(1+instance.Tolerance), subgradient)
	}
	if r.limitsMoves() {
		r.credit(r.moves, float64(r.in.MaxMoves), subgradient)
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

// credit adds the term -u·b of one limit.
func (r *Relaxation) credit(multiplier int, limit float64, subgradient []float64) {
	r.add(-r.multipliers[multiplier] * limit)
	subgradient[multiplier] -= limit
}

// addUsage sets at from a query's solution, and adds its part of Ax to the subgradient.
func (r *Relaxation) addUsage(q *query, subgradient []float64) {
	for id := q.vertices.First; id < q.vertices.End; id++ {
		solved := id
		if r.vertices[id].weight == 0 {
			solved = r.vertices[id].twin
		}
		v := &r.vertices[solved]
		if q.rejected || v.options[r.chosen[solved]].location == r.nowhere {
			r.at[id] = r.nowhere
			continue
		}
		o := v.options[r.chosen[solved]]
		r.at[id] = o.location
		if r.limitsMoves() && v.home != none && v.home != o.location {
			subgradient[r.moves]++
		}
		if !v.fixed {
			r.addLoad(v, o, 1, subgradient)
		}
	}
	r.work += 15 * q.vertices.Len()
	if len(r.links) == 0 {
		return
	}
	for i := range q.edges.All() {
		if e := &r.edges[i]; q.chordsPaid || r.vertices[e.from].up == i || r.vertices[e.to].up == i || r.hasFixedEnd(e) {
			for _, link := range r.routes[int(r.at[e.from])*r.classes+int(r.at[e.to])] {
				subgradient[link] += e.rate
			}
		}
	}
}

// addLoad adds an option's load to the subgradient. The sign is 1 where a query takes the
// option, and -1 where a knapsack does.
func (r *Relaxation) addLoad(v *vertex, o option, sign float64, subgradient []float64) {
	if r.withKnapsacks {
		if v.isolated {
			subgradient[v.multiplier] += sign
			return
		}
		subgradient[v.multiplier+o.index] += sign
	}
	row := r.row(subgradient, o.location)
	for k, load := range v.load.at(o, r.resources) {
		row[k] += sign * v.count * load
	}
}

// creditCapacity solves each node's subproblem. A node either stays unused, or pays its fixed
// cost and is credited its whole capacity at the multipliers, whichever is cheaper.
func (r *Relaxation) creditCapacity(subgradient []float64) {
	for cell, load := range r.fixedLoad[:r.firstLink] {
		r.add(r.dualPrice[cell] * load)
		subgradient[cell] += load
	}
	for node, location := range r.locationOf {
		worth := 0.0
		for k, u := range r.row(r.multipliers, location) {
			worth += u * r.limits[node*r.resources+k]
		}
		if cost := r.in.Nodes[node].FixedCost; worth >= cost || r.unpooled && r.inUse[location] {
			r.add(cost)
			for k := range r.resources {
				r.credit(int(location)*r.resources+k, r.limits[node*r.resources+k], subgradient)
			}
		}
	}
	r.work += (5 + 12*r.resources) * len(r.locationOf)
}

// Assignment returns the last solution of a fine relaxation. It may break limits.
func (r *Relaxation) Assignment() instance.Assignment {
	a := make(instance.Assignment, len(r.at))
	for id, location := range r.at {
		a[id] = r.nodeOf[location]
	}
	return a
}
