package relax

import (
	"math"
	"slices"
)

// scratch is work space that is reused from call to call.
type scratch struct {
	table, zoneCosts, byZone, zonePrices, totals []float64
	starts, picks                                []int32
}

// resize gives a slice of work space a length, and leaves its contents undefined.
func resize[T any](space *[]T, n int) []T {
	*space = slices.Grow((*space)[:0], n)[:n]
	return *space
}

// replicaPrice returns what one replica costs in a pool, with its demand at some prices.
func (r *relaxation) replicaPrice(op, pool int32, prices []float64) float64 {
	price, rows := r.replicaCost[int(op)*len(r.m.Pools)+int(pool)], r.rowsOf(pool)
	for resource, demand := range r.m.Demand(op, pool) {
		if i := rows[resource]; i >= 0 {
			price += prices[i] * demand
		}
	}
	if i := rows[r.m.Resources]; i >= 0 {
		price += prices[i] * r.weights[op]
	}
	return price
}

func (r *relaxation) cheapestPool(op, zone int32, prices []float64) int32 {
	best := none
	for _, pool := range r.m.Operators[op].Pools {
		if r.zoneOf[pool] == zone && (best == none || r.replicaPrice(op, pool, prices) < r.replicaPrice(op, best, prices)) {
			best = pool
		}
	}
	return best
}

// priceZones returns, at index operator*zones + zone, what a whole operator would cost in a zone.
func (r *relaxation) priceZones(q *query, prices []float64) []float64 {
	zones := len(r.siteOfZone)
	all := resize(&r.scratch.zonePrices, q.Operators.Len()*zones)
	for j := range q.choices {
		op, byZone := q.Operators.First+int32(j), all[j*zones:][:zones]
		for zone := range byZone {
			byZone[zone] = math.MaxFloat64 // which a share of 0 cancels, as it would not +Inf
		}
		o := &r.m.Operators[op]
		for _, pool := range o.Pools {
			byZone[r.zoneOf[pool]] = min(byZone[r.zoneOf[pool]], float64(o.Replicas)*r.replicaPrice(op, pool, prices))
		}
		r.work += int64(50 + len(o.Pools)*(12+3*r.m.Resources))
	}
	for _, f := range q.flows {
		for zone, site := range r.siteOfZone {
			all[f.from*zones+zone] += prices[f.firstRow+int(site)]
			all[f.to*zones+zone] -= prices[f.firstRow+int(site)]
		}
	}
	return all
}

// solveQuery returns, in scratch space, each operator's choice in the query's cheapest solution at
// some prices; nil if that is to reject the query.
func (r *relaxation) solveQuery(q *query, prices []float64) []int32 {
	if q.impossible {
		return nil
	}
	zones, zonePrices := len(r.siteOfZone), r.priceZones(q, prices)
	// totals holds the least cost of an operator's subtree for each of its choices.
	starts, totals := resize(&r.scratch.starts, len(q.choices)+1), r.scratch.totals[:0]
	for j := range q.choices {
		c := &q.choices[j]
		starts[j] = int32(len(totals))
		for i, cost := range c.costs {
			totals = append(totals, cost+dot(zonePrices[j*zones:][:zones], c.shares[i*zones:]))
		}
	}
	starts[len(q.choices)], r.scratch.totals = int32(len(totals)), totals
	r.work += int64(len(totals) * (4 + zones))
	of := func(j int) []float64 { return totals[starts[j]:starts[j+1]] }

	picks := resize(&r.scratch.picks, len(q.choices))
	clear(picks)
	for _, e := range q.forest {
		child, parent := of(e.child), of(e.parent)
		for i := range parent {
			_, least := leastSum(child, e.table[i*len(child):])
			parent[i] += least
		}
		picks[e.child] = none
		r.work += int64(20 + 3*len(e.table))
	}
	total := 0.0
	for j := range picks {
		if picks[j] != none {
			least := slices.Min(of(j))
			picks[j] = int32(slices.Index(of(j), least))
			total += least
		}
	}
	if !q.mustRun && r.lostValue(q) < total {
		return nil
	}
	for _, e := range slices.Backward(q.forest) {
		child := of(e.child)
		picks[e.child], _ = leastSum(child, e.table[int(picks[e.parent])*len(child):])
	}
	return picks
}

func leastSum(a, b []float64) (at int32, least float64) {
	least = math.Inf(1)
	for i, x := range a {
		if sum := x + b[i]; sum < least {
			at, least = int32(i), sum
		}
	}
	return at, least
}

func (r *relaxation) lostValue(q *query) float64 {
	lost := q.Value
	for op := range q.Operators.All() {
		lost += r.m.In.Operators[op].Value
	}
	return lost
}

// addToColumn adds what solveQuery returned for the same prices.
func (r *relaxation) addToColumn(q *query, picks []int32, prices []float64, c *column) {
	zones := len(r.siteOfZone)
	if q.block != 0 {
		c.values = make([]float64, len(q.choices)*zones)
	}
	if picks == nil {
		c.cost += r.lostValue(q)
		return
	}
	for j, pick := range picks {
		op, shares := q.Operators.First+int32(j), r.sharesOf(q, j, pick)
		c.cost += q.choices[j].costs[pick]
		if q.block != 0 {
			copy(c.values[j*zones:], shares)
		}
		for zone, share := range shares {
			if share == 0 {
				continue
			}
			pool, replicas := r.cheapestPool(op, int32(zone), prices), share*float64(r.m.Operators[op].Replicas)
			c.cost += replicas * r.replicaCost[int(op)*len(r.m.Pools)+int(pool)]
			for resource, i := range r.rowsOf(pool) {
				if i >= 0 {
					c.usage[i] += replicas * r.demand(op, pool, resource)
				}
			}
			r.work += int64(30 + 5*r.m.Resources)
		}
	}
	for _, e := range q.forest {
		c.cost += e.table[int(picks[e.parent])*len(q.choices[e.child].costs)+int(picks[e.child])]
	}
	for _, f := range q.flows {
		for zone, site := range r.siteOfZone {
			c.usage[f.firstRow+int(site)] += c.values[f.from*zones+zone] - c.values[f.to*zones+zone]
		}
	}
}
