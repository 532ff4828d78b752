package multilevel

import (
	"math"
	"slices"
	"sync"
)

// A target is what a graph is placed on. A bin is a node, or a group of nodes taken as one.
type target struct {
	network
	capacity []float64 // by bin and resource; finite
	price    []float64 // by bin and resource; nil if all bins charge the same
	domains  []bitset  // sets of allowed bins; domains[0] stands for all and is not read

	once sync.Once
	tree *hierarchy // built on first use
}

// A problem asks for a bin for each vertex. It is immutable, so that threads may share it.
type problem struct {
	*graph
	*target
}

func (p problem) capacityOf(b int32) []float64 {
	return p.capacity[int(b)*p.resources:][:p.resources]
}

func (p problem) allows(v, b int32) bool {
	return p.domain == nil || p.domain[v] == 0 || p.domains[p.domain[v]].has(b)
}

// firstAllowed returns the first bin from b onwards, cyclically, that v may use.
func (p problem) firstAllowed(v, b int32) int32 {
	for !p.allows(v, b) {
		b = (b + 1) % p.bins()
	}
	return b
}

// hasRent reports whether any vertex pays for its bin apart from traffic.
func (p problem) hasRent() bool { return p.price != nil || p.biasStart != nil }

// rent is what v pays in bin b apart from traffic.
func (p problem) rent(v, b int32) float64 {
	cost := 0.0
	if p.price != nil {
		for r, x := range p.loadOf(v) {
			cost += x * p.price[int(b)*p.resources+r]
		}
	}
	list := p.biasesOf(v)
	for len(list) > 1 {
		if half := len(list) / 2; list[half].bin <= b {
			list = list[half:]
		} else {
			list = list[:half]
		}
	}
	if len(list) == 1 && list[0].bin == b {
		cost += list[0].cost
	}
	return cost
}

// scarceResources counts those of which the load takes most of the capacity.
func (p problem) scarceResources() (count int) {
	for r, load := range p.totalLoad() {
		if load > 0.8*p.totalCapacity(r) {
			count++
		}
	}
	return count
}

func (p problem) totalCapacity(resource int) (total float64) {
	for b := range p.bins() {
		total += p.capacityOf(b)[resource]
	}
	return total
}

// tolerance absorbs the rounding of running sums of loads and gains, whose unit is an average vertex or edge.
const tolerance = 1e-10

// A score ranks solutions: first by the load beyond capacity, then by cost.
type score struct{ excess, cost float64 }

func (s score) better(t score) bool {
	if math.Abs(s.excess-t.excess) > tolerance {
		return s.excess < t.excess
	}
	return s.cost < t.cost-tolerance
}

// A solution gives each vertex a bin that its domain allows.
type solution struct {
	part []int32
	score
}

// evaluate scores part from nothing, in time linear in the graph.
func (p problem) evaluate(part []int32) solution {
	s := solution{part: part}
	used := make([]float64, len(p.capacity))
	rents := p.hasRent()
	for v := range p.order() {
		a := part[v]
		addTo(used[int(a)*p.resources:], p.loadOf(v))
		if rents {
			s.cost += p.rent(v, a)
		}
		for i, e := range p.arcsOf(v) {
			if b := part[e.to]; a < b {
				s.cost += float64(e.weight) * p.distance(a, b)
				if p.skew != nil {
					s.cost += float64(p.skew[int(p.start[v])+i]) * p.drift(a, b)
				}
			}
		}
	}
	for i, x := range used {
		s.excess += beyond(x, p.capacity[i])
	}
	return s
}

// score is evaluate with its work counted.
func (j *job) score(p problem, part []int32) solution {
	j.work += p.extent() / 2
	return p.evaluate(part)
}

func beyond(used, capacity float64) float64 {
	if used > capacity {
		return used - capacity
	}
	return 0
}

// rank sorts solutions, best first.
func rank(solutions []solution) {
	slices.SortStableFunc(solutions, func(a, b solution) int {
		switch {
		case a.better(b.score):
			return -1
		case b.better(a.score):
			return 1
		}
		return 0
	})
}

// anywhere gives each vertex the first bin that it may use.
func (p problem) anywhere() []int32 {
	part := make([]int32, p.order())
	for v := range p.order() {
		part[v] = p.firstAllowed(v, 0)
	}
	return part
}
