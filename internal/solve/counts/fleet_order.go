package counts

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/lp"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// newFleet orders as many nodes as cover a demand, going by some rents. With several stages, it covers
// that many equal parts of the demand in turn, so that the order suits lesser loads too.
func newFleet(m *aggregate.Model, pool int32, demand []float64, stages int, rentOf func(kind int32) float64) *fleet {
	const mostTails = 6
	b := fleetBuilder{fleet: &fleet{m: m, rent: []float64{0}}, have: make([]float64, m.Resources)}
	for _, k := range m.Pools[pool].Kinds {
		if kind := &m.Kinds[k]; kind.Rent == 0 {
			addScaled(b.have, kind.Capacity, float64(len(kind.Nodes)))
			b.hasFree = true
		} else {
			b.offers = append(b.offers, kindOffer{k, len(kind.Nodes), rentOf(k)})
		}
	}
	b.capacity = slices.Clone(b.have)
	slices.SortStableFunc(b.offers, func(x, y kindOffer) int { return cmp.Compare(x.rent, y.rent) })
	for stage := 1; stage <= stages && len(b.offers) > 1; stage++ {
		part := make([]float64, len(demand))
		addScaled(part, demand, float64(stage)/float64(stages))
		b.addBulk(part, stages == 1)
	}
	if stages == 1 && len(b.offers) > 1 {
		b.addCheapest(demand)
	}
	b.addRemainder(demand)
	for i := 0; i < min(len(b.offers), mostTails) && len(b.offers) > 1; i++ {
		t := tail{kind: b.offers[i].kind, left: b.offers[i].left, firstAt: slices.Index(b.order, b.offers[i].kind)}
		b.tails = append(b.tails, t)
	}
	return b.fleet
}

type fleetBuilder struct {
	*fleet
	offers []kindOffer
	// have is the capacity so far.
	have []float64
}

type kindOffer struct {
	kind int32
	left int
	rent float64
}

func (b *fleetBuilder) add(offer *kindOffer) {
	kind := &b.m.Kinds[offer.kind]
	offer.left--
	addScaled(b.have, kind.Capacity, 1)
	b.order, b.capacity = append(b.order, offer.kind), append(b.capacity, b.have...)
	b.rent = append(b.rent, b.rent[len(b.rent)-1]+kind.Rent)
}

// addBulk adds the whole nodes of the cheapest fractional cover of a demand, with the kinds mixed evenly.
// It may hold back one of each kind, so that the remainder has more ways to come out even.
func (b *fleetBuilder) addBulk(demand []float64, holdBack bool) {
	var program lp.Problem
	for _, offer := range b.offers {
		program.AddColumn(lp.Column{Cost: offer.rent, Upper: float64(offer.left)})
	}
	for r, amount := range demand {
		row, most := lp.Row{Upper: math.Inf(1)}, 0.0
		for i, offer := range b.offers {
			row.Terms = append(row.Terms, lp.Term{Column: i, Value: b.m.Kinds[offer.kind].Capacity[r]})
			most += row.Terms[i].Value * float64(offer.left)
		}
		row.Lower = min(most, amount-b.have[r])
		program.Rows = append(program.Rows, row)
	}
	solver := lp.NewSolver(&program)
	if status, _ := solver.Solve(context.Background()); status != lp.Optimal {
		return // addRemainder does without
	}
	type turn struct {
		offer *kindOffer
		at    float64
	}
	var turns []turn
	for i := range b.offers {
		const rounding = 1e-6
		nodes := min(b.offers[i].left, int(solver.Value(i)+rounding))
		// A kind that runs out is better value than those that make up for it.
		start := 0.5
		if nodes == b.offers[i].left {
			start -= float64(nodes)
		}
		if holdBack {
			nodes--
		}
		for j := range nodes {
			turns = append(turns, turn{&b.offers[i], (start + float64(j)) / float64(nodes)})
		}
	}
	slices.SortStableFunc(turns, func(x, y turn) int { return cmp.Compare(x.at, y.at) })
	for _, t := range turns {
		b.add(t.offer)
	}
}

// addCheapest adds the cheapest nodes that a short branch and bound finds to cover the rest of a demand.
func (b *fleetBuilder) addCheapest(demand []float64) {
	// unitRents holds the best rent for a unit of each resource, among the first so many offers.
	resources, offers := len(demand), b.offers
	unitRents := slices.Repeat([]float64{math.Inf(1)}, (len(offers)+1)*resources)
	for i, offer := range offers {
		for r, capacity := range b.m.Kinds[offer.kind].Capacity {
			unitRents[(i+1)*resources+r] = min(unitRents[i*resources+r], offer.rent/capacity)
		}
	}
	lacking, taken := slices.Clone(demand), make([]int, 0, 8)
	addScaled(lacking, b.have, -1)
	var best []int
	least, steps := math.Inf(1), coverSteps
	// extend takes more of the first kinds, which are in order of rent: the dearest first.
	var extend func(kinds int, rent float64)
	extend = func(kinds int, rent float64) {
		if !slices.ContainsFunc(lacking, func(amount float64) bool { return amount > 0 }) {
			best, least = slices.Clone(taken), rent
			return
		}
		for at := kinds - 1; at >= 0 && steps > 0; at-- {
			offer, floor := &offers[at], 0.0
			for r, amount := range lacking {
				if amount > 0 {
					floor = max(floor, amount*unitRents[(at+1)*resources+r])
				}
			}
			if steps--; rent+floor >= least {
				return
			}
			if offer.left > 0 && rent+offer.rent < least {
				offer.left--
				taken = append(taken, at)
				addScaled(lacking, b.m.Kinds[offer.kind].Capacity, -1)
				extend(at+1, rent+offer.rent)
				addScaled(lacking, b.m.Kinds[offer.kind].Capacity, 1)
				taken = taken[:len(taken)-1]
				offer.left++
			}
		}
	}
	extend(len(offers), 0)
	for _, i := range best {
		b.add(&offers[i])
	}
}

// coverSteps bounds the branch and bound for a remainder.
const coverSteps = 4000

// addRemainder adds at least one node, and one at a time the node that covers most of what a demand
// still lacks, for its rent.
func (b *fleetBuilder) addRemainder(demand []float64) {
	for len(b.order) == 0 || !aggregate.Fits(demand, b.have) {
		var best *kindOffer
		most := 0.0
		for i := range b.offers {
			offer, covered := &b.offers[i], 0.0
			for r, amount := range demand {
				covered += min(b.m.Kinds[offer.kind].Capacity[r], max(0, amount-b.have[r]))
			}
			if offer.left > 0 && (covered/offer.rent > most || best == nil && len(b.order) == 0) {
				best, most = offer, covered/offer.rent
			}
		}
		if best == nil {
			return
		}
		b.add(best)
	}
}
