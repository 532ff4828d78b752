package bound

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// coverCost returns a lower bound on what the nodes cost beyond Floor: their fixed costs, and
// their prices above the least. The nodes in use must cover the demand of the operators that
// have to run, so it is the greatest cost of covering any one resource.
func (s *Presolve) coverCost(prices []summary) (cost float64) {
	in := s.in
	if !in.Features().Has(instance.FixedCosts | instance.Prices) {
		return 0
	}
	for k := range in.Resources {
		usable := make([]bool, len(in.Nodes))
		for domain := range s.required[k].domains {
			for _, node := range domain.Nodes {
				usable[node] = true
			}
		}
		var offers []offer
		for node := range usable {
			if cell := node*len(in.Resources) + k; usable[node] && s.limits[cell] > 0 {
				offers = append(offers, offer{s.limits[cell], in.Nodes[node].FixedCost, in.Price[cell] - prices[k].least})
			}
		}
		cost = max(cost, fractionalCover(offers, s.required[k].demand), wholeCover(offers, s.required[k].demand))
	}
	return cost * (1 - roundoff*float64(len(in.Nodes)))
}

// requirement is the least demand for one resource of the operators that have to run, and the
// domains of those that have some.
type requirement struct {
	demand  float64
	domains map[*instance.Domain]bool
}

// offer is one node's capacity of a resource, and what it costs.
type offer struct{ capacity, fixedCost, price float64 }

func (o offer) unitCost() float64 { return o.price + o.fixedCost/o.capacity }

// fractionalCover fills the nodes that are cheapest by the unit, and pays for only a part of the last.
func fractionalCover(offers []offer, demand float64) (cost float64) {
	slices.SortFunc(offers, func(a, b offer) int { return cmp.Compare(a.unitCost(), b.unitCost()) })
	for _, o := range offers {
		taken := min(demand, o.capacity)
		cost, demand = cost+taken*o.unitCost(), demand-taken
	}
	return cost
}

// wholeCover counts how many of the largest nodes the demand needs, and pays for as many of the cheapest.
func wholeCover(offers []offer, demand float64) (cost float64) {
	slices.SortFunc(offers, func(a, b offer) int { return cmp.Compare(b.capacity, a.capacity) })
	needed := 0
	for left := demand; needed < len(offers) && left > instance.Tolerance*demand; needed++ {
		left -= offers[needed].capacity
	}
	slices.SortFunc(offers, func(a, b offer) int { return cmp.Compare(a.fixedCost, b.fixedCost) })
	for _, o := range offers[:needed] {
		cost += o.fixedCost
	}
	return cost
}

// setLimits finds the most of each resource that a feasible plan can use on each node. That is
// no more than all the demand, and is a multiple of the demands' divisor. Rounding down to one
// also keeps the tolerance of capacities from leaving a gap between the bound and the optimum.
func (s *Presolve) setLimits(divisors []divisor) {
	s.limits = make([]float64, len(s.in.Capacity))
	for cell, capacity := range s.in.Capacity {
		k := cell % len(divisors)
		limit := min(capacity, s.demand[k]) * (1 + instance.Tolerance + roundoff)
		if step := divisors[k].value(); step > 0 {
			limit = min(limit, math.Floor(limit/step)*step*(1+instance.Tolerance/20))
		}
		s.limits[cell] = limit
	}
}
