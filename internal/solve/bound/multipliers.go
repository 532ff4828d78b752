package bound

import (
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// layout says where each multiplier is in the vector u. Those of capacity come first, by cell.
// Those of links begin at firstLink, and that of the limit on moves, if any, is at moves. These
// are never negative. Those of the knapsacks, from firstFree up to size, may have any sign.
type layout struct {
	firstLink, moves, firstFree, size int
	// scales make the steps of the multipliers before firstFree independent of units.
	scales []float64
	// links lists those with a bandwidth. routes gives, for each pair of locations, the
	// multipliers of the links between them.
	links  []int32
	routes [][]int32
}

func (l *layout) limitsMoves() bool { return l.moves < l.firstFree }

func (r *Relaxation) addMultipliers() {
	in := r.in
	add := func(limit, typicalUse float64) {
		scale := 0.0
		if typicalUse > 0 {
			scale = 1 / (max(limit, typicalUse) * typicalUse)
		}
		r.scales = append(r.scales, scale)
	}
	for cell, capacity := range r.capacity[:int(r.nowhere)*r.resources] {
		add(capacity, r.demand[cell%r.resources]/float64(in.Replicas()))
	}
	r.firstLink = len(r.scales)
	if r.features.Has(instance.Bandwidths) && len(r.edges) > 0 && r.classPerLocation() {
		meanRate := 0.0
		for _, e := range r.edges {
			meanRate += e.rate / float64(len(r.edges))
		}
		r.addRoutes()
		for _, link := range r.links {
			add(in.Network.Links[link].Bandwidth, meanRate)
		}
	}
	r.moves = len(r.scales)
	if r.features.Has(instance.MoveLimit) {
		add(float64(in.MaxMoves), 1)
	}
	r.firstFree, r.size = len(r.scales), len(r.scales)
	for i := range r.vertices {
		v := &r.vertices[i]
		v.isolated = len(v.edges)+len(v.rules) == 0 && !r.limitsMoves() && !in.Operators[v.op].Optional && !r.queries[v.query].Optional
		v.multiplier = int32(r.size)
		if v.isolated {
			r.size++
		} else {
			r.size += len(v.options)
		}
	}
}

func (r *Relaxation) addRoutes() {
	net, multiplier := r.in.Network, map[int32]int32{}
	r.routes = make([][]int32, r.classes*r.classes)
	for a, from := range r.nodeOf[:r.nowhere] {
		for b, to := range r.nodeOf[:r.nowhere] {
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
				r.routes[a*r.classes+b] = append(r.routes[a*r.classes+b], multiplier[link])
			}
		}
	}
	r.pricedCost = table{slices.Clone(r.cost.forward), slices.Clone(r.cost.backward), r.cost.most}
}

// setMultipliers adds multipliers to the prices of capacity and to the costs of routes.
func (r *Relaxation) setMultipliers(multipliers []float64) {
	r.multipliers, r.withKnapsacks = multipliers, len(multipliers) > r.firstFree
	for cell, u := range multipliers[:r.firstLink] {
		r.dualPrice[cell] = r.price[cell] + u
	}
	r.pricedCost.most = r.cost.most
	for pair, route := range r.routes {
		if len(route) > 0 {
			cost := r.cost.forward[pair]
			for _, link := range route {
				cost += multipliers[link]
			}
			r.pricedCost.set(r.classes, pair/r.classes, pair%r.classes, cost)
		}
	}
	r.work += 100 + 2*len(multipliers) + 5*len(r.routes)
}
