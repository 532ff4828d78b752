package market

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lp"
	"github.com/berth-placement/berth/internal/market/demand"
)

// learner learns the price of each scarce resource from the bids of the tenants that have had their
// turn, as in online linear programming (Agrawal, Wang and Ye, Operations Research 2014). It takes
// those tenants as a sample of the ones to come, and solves the dual of their relaxation:
//
//	minimise   sum over queries q of gain[q] + sum over resources r of supply[r] price[r]
//	subject to gain[q] + sum over r of load[b][r] price[r] >= welfare[b]   for each bundle b of q
//	           gain >= 0, price >= 0
//
// where supply is the room left, times the tenants in the sample over the tenants to come.
//
// Nodes that no query in the sample tells apart form a pool, which has one price for each
// resource. A small sample says little of one node, and much of a pool.
//
// No tenant can price the others out. A resource has a price only if two tenants want it, and the
// tenant with the most at stake counts for no more than the second.
type learner struct {
	in *instance.Instance
	// pool numbers each node's pool, from 0 up to pools.
	pool  []int32
	pools int
	// sample holds each tenant's menus, which number menus in all.
	sample [][]demand.Menu
	menus  int
	// price is indexed like Instance.Capacity. It is learned again once due tenants have had their turn.
	price []float64
	due   int
}

const (
	// maxSample is enough queries to know the demand at a price to about 3%.
	maxSample = 1000
	// relearning is the share by which the tenants seen, or those to come, change before prices do.
	relearning = 0.15
	// priceDigits keeps prices readable. The sample is good for fewer.
	priceDigits = 4
)

// newLearner pools the nodes of one group that limit the same resources.
func newLearner(in *instance.Instance, groupOf []int32) *learner {
	l := &learner{in: in, pool: groupOf, price: make([]float64, len(in.Capacity))}
	l.splitPools(func(int32) bool { return true })
	for r := range in.Resources {
		capacity := func(node int32) float64 { return in.Capacity[int(node)*len(in.Resources)+r] }
		l.splitPools(func(node int32) bool { return capacity(node) == 0 })
		l.splitPools(func(node int32) bool { return math.IsInf(capacity(node), 1) })
	}
	return l
}

// splitPools parts the nodes that pass a test from those that do not.
func (l *learner) splitPools(test func(node int32) bool) {
	type part struct {
		pool   int32
		passes bool
	}
	numbers, pool := map[part]int32{}, make([]int32, len(l.pool))
	for node := range pool {
		key := part{l.pool[node], test(int32(node))}
		if _, known := numbers[key]; !known {
			numbers[key] = int32(len(numbers))
		}
		pool[node] = numbers[key]
	}
	l.pool, l.pools = pool, len(numbers)
}

// sampling reports whether the learner wants more menus.
func (l *learner) sampling() bool { return l.menus < maxSample }

// observe adds to the sample a tenant that has had its turn.
func (l *learner) observe(queries []int32, menus []demand.Menu) {
	l.sample = append(l.sample, menus)
	l.menus += len(menus)
	for _, q := range queries[:min(len(queries), len(menus))] {
		for id := range l.in.Queries[q].Operators.All() {
			op := &l.in.Operators[id]
			if nodes := op.Domain.Nodes; 0 < len(nodes) && len(nodes) < len(l.pool) &&
				slices.ContainsFunc(op.Demand, func(f instance.Figure) bool { return f.On(nodes[0]) > 0 }) {
				l.splitPools(op.Domain.Has)
			}
		}
	}
}

// update learns the prices again if that is due, given the load so far. Should the linear program
// fail, the last prices stand.
func (l *learner) update(ctx context.Context, load []float64, seen, toCome int) {
	if seen < l.due || l.menus == 0 {
		return
	}
	l.due = seen + int(relearning*float64(min(seen, toCome)))
	resources := len(l.in.Resources)
	pooled := func(index int) int { return int(l.pool[index/resources])*resources + index%resources }
	supply := make([]float64, l.pools*resources)
	for i, capacity := range l.in.Capacity {
		supply[pooled(i)] += max(capacity-load[i], 0) * float64(len(l.sample)) / float64(toCome)
	}
	program, unit, largest := l.dualProgram(supply, pooled)
	if unit == 0 {
		return
	}
	solver := lp.NewSolver(program)
	if status, err := solver.Solve(ctx); err != nil || status != lp.Optimal {
		return
	}
	l.price = make([]float64, len(l.price))
	for i := range l.price {
		if price := solver.Value(pooled(i)); price > 1e-9 {
			l.price[i] = roundPrice(price * unit / largest[pooled(i)])
		}
	}
}

func roundPrice(price float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(price, 'g', priceDigits, 64), 64)
	return rounded
}

// dualProgram returns the linear program, whose first columns are the prices. So that its numbers are
// near 1, welfare is in units of the greatest, and each resource in units of its largest load.
func (l *learner) dualProgram(supply []float64, pooled func(int) int) (program *lp.Problem, unit float64, largest []float64) {
	program, largest = &lp.Problem{Columns: make([]lp.Column, len(supply))}, make([]float64, len(supply))
	firstUser, contested := make([]int, len(supply)), make([]bool, len(supply))
	for tenant, weight := range l.weights() {
		for _, menu := range l.sample[tenant] {
			gain := program.AddColumn(lp.Column{Cost: 1, Upper: math.Inf(1)})
			for _, bundle := range menu {
				row := lp.Row{Terms: []lp.Term{{Column: gain, Value: 1}}, Lower: weight * bundle.Welfare, Upper: math.Inf(1)}
				for _, load := range bundle.Loads {
					price := pooled(load.Index)
					at := slices.IndexFunc(row.Terms, func(t lp.Term) bool { return t.Column == price })
					if at < 0 {
						at = len(row.Terms)
						row.Terms = append(row.Terms, lp.Term{Column: price})
					}
					row.Terms[at].Value += load.Amount
					largest[price] = max(largest[price], row.Terms[at].Value)
					firstUser[price] = cmp.Or(firstUser[price], tenant+1)
					contested[price] = firstUser[price] != tenant+1
				}
				program.Rows = append(program.Rows, row)
				unit = max(unit, row.Lower)
			}
		}
	}
	for i := range program.Rows {
		row := &program.Rows[i]
		row.Lower /= unit
		for j, term := range row.Terms[1:] {
			row.Terms[j+1].Value /= largest[term.Column]
		}
	}
	for price, room := range supply {
		if contested[price] && !math.IsInf(room, 1) {
			program.Columns[price] = lp.Column{Cost: room / largest[price], Upper: math.Inf(1)}
		}
	}
	return program, unit, largest
}

// weights returns 1 for each tenant of the sample, but for the one with the most at stake, which
// it brings down to the second.
func (l *learner) weights() []float64 {
	first, second, greatest := 0.0, 0.0, 0
	for tenant, menus := range l.sample {
		stake := 0.0
		for _, menu := range menus {
			most := 0.0
			for _, bundle := range menu {
				most = max(most, bundle.Welfare)
			}
			stake += most
		}
		if stake > first {
			first, second, greatest = stake, first, tenant
		} else {
			second = max(second, stake)
		}
	}
	weights := slices.Repeat([]float64{1}, len(l.sample))
	if first > 0 {
		weights[greatest] = second / first
	}
	return weights
}
