package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// layout places the multipliers in one vector: those of capacity, by place and
// resource, then of links, then of moves, all never negative; then of packing.
type layout struct {
	firstLink, moves, signed, size int
	// weights scale the steps of the multipliers that are never negative, so that
	// they do not depend on units.
	weights []float64
	// links lists those with a bandwidth; routes gives, by pair of places, the
	// multipliers on the way.
	links  []int32
	routes [][]int32
}

func (r *Relaxation) addMultipliers() {
	in := r.in
	weigh := func(limit, typical float64) {
		weight := 0.0
		if typical > 0 {
			weight = 1 / (max(limit, typical) * typical)
		}
		r.weights = append(r.weights, weight)
	}
	for cell, capacity := range r.capacity[:int(r.off)*r.resources] {
		weigh(capacity, r.demand[cell%r.resources]/float64(in.Replicas()))
	}
	r.firstLink = len(r.weights)
	if r.features.Has(instance.Bandwidths) && r.ownZones() {
		rate := 0.0
		for _, e := range r.edges {
			rate += e.rate / float64(len(r.edges))
		}
		r.addRoutes()
		for _, link := range r.links {
			weigh(in.Network.Links[link].Bandwidth, rate)
		}
	}
	r.moves = len(r.weights)
	if r.features.Has(instance.MoveLimit) {
		weigh(float64(in.MaxMoves), 1)
	}
	r.signed, r.size = len(r.weights), len(r.weights)
	for i := range r.vertices {
		v := &r.vertices[i]
		v.lone = len(v.edges)+len(v.rules) == 0 && r.moves == r.signed && !in.Operators[v.op].Optional && !r.queries[v.query].Optional
		if v.slot = int32(r.size); v.lone {
			r.size++
		} else {
			r.size += len(v.options)
		}
	}
}

func (r *Relaxation) addRoutes() {
	net, multiplier := r.in.Network, map[int32]int32{}
	r.routes = make([][]int32, r.zones*r.zones)
	for a, from := range r.nodeOf[:r.off] {
		for b, to := range r.nodeOf[:r.off] {
			if net.SiteOf[from] == net.SiteOf[to] || net.Cost(from, to) == inf {
				continue
			}
			for link := range net.Route(from, to) {
				if net.Links[link].Bandwidth == inf {
					continue
				}
				if _, known := multiplier[link]; !known {
					multiplier[link], r.links = int32(r.firstLink+len(r.links)), append(r.links, link)
				}
				r.routes[a*r.zones+b] = append(r.routes[a*r.zones+b], multiplier[link])
			}
		}
	}
	r.tariff = table{slices.Clone(r.cost.forward), slices.Clone(r.cost.backward), r.cost.most}
}

// charge puts multipliers into the tolls and tariffs.
func (r *Relaxation) charge(multipliers []float64) {
	r.multipliers, r.packing = multipliers, len(multipliers) > r.signed
	for cell, x := range multipliers[:r.firstLink] {
		r.toll[cell] = r.price[cell] + x
	}
	r.tariff.most = r.cost.most
	for pair, route := range r.routes {
		if len(route) > 0 {
			tariff := r.cost.forward[pair]
			for _, link := range route {
				tariff += multipliers[link]
			}
			r.tariff.set(r.zones, pair/r.zones, pair%r.zones, tariff)
		}
	}
	r.work += 100 + 2*len(multipliers) + 5*len(r.routes)
}
