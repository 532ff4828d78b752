package refine

import (
	"github.com/berth-placement/berth/internal/heap"
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
)

// A border is the cost of the traffic between a bin and one of its neighbours.
type border struct {
	bin  int32
	cost float64
}

// borders lists the neighbours of each bin, given the vertices of its boundary.
func (r *Refiner) borders(members [][]int32) [][]border {
	all, slot := make([][]border, r.Bins()), make([]int, r.Bins())
	for a := range r.Bins() {
		var list []border
		for _, v := range members[a] {
			for _, e := range r.ArcsOf(v) {
				if b := r.Part[e.To]; b != a {
					if slot[b] >= len(list) || list[slot[b]].bin != b {
						slot[b], list = len(list), append(list, border{bin: b})
					}
					list[slot[b]].cost += float64(e.Weight) * (r.Distance(a, b) + graph.Tolerance)
				}
			}
			r.Work += int64(r.Degree(v))
		}
		all[a] = list
	}
	return all
}

// A Region is some bins and the vertices in them, bin by bin.
type Region struct{ Bins, Vertices []int32 }

// Regions cuts the bins in use into random, disjoint groups of up to size bins that share much traffic. A
// group also gets an idle bin if there is one, so that the choice of bins can change. A group that is
// overfull or alone gets the bins that it lacks from anywhere.
func (r *Refiner) Regions(size int) (regions []Region) {
	members := graph.Buckets(r.Part, r.Bins())
	g := r.newGrouper(r.borders(r.byBin(r.boundary())))
	r.Work += 2 * int64(r.Order())
	order := graph.UpTo(r.Bins())
	r.Shuffle(order)
	var idle, busy []int32
	for _, b := range order {
		if len(members[b]) == 0 {
			idle = append(idle, b)
		} else {
			busy = append(busy, b)
		}
	}
	for _, seed := range busy {
		if g.taken[seed] {
			continue
		}
		bins := g.grow(seed, size)
		if len(idle) > 0 {
			bins = append(bins, g.takeIdleBin(&idle, members[seed]))
		}
		for i := 0; i < len(busy) && (len(bins) == 1 || len(bins) < size && r.excessOf(seed) > 0); i++ {
			if b := busy[i]; !g.taken[b] {
				g.taken[b], bins = true, append(bins, b)
			}
		}
		if len(bins) > 1 {
			c := Region{Bins: bins}
			for _, b := range bins {
				c.Vertices = append(c.Vertices, members[b]...)
			}
			regions = append(regions, c)
		}
	}
	return regions
}

// A grouper hands out groups of neighbouring bins.
type grouper struct {
	*Refiner
	borders  [][]border
	taken    []bool
	frontier heap.Indexed
}

func (r *Refiner) newGrouper(borders [][]border) *grouper {
	return &grouper{Refiner: r, borders: borders, taken: make([]bool, r.Bins()), frontier: heap.NewIndexed(r.Bins())}
}

// grow takes free bins around seed, mostly those with the costliest borders to the ones taken.
func (g *grouper) grow(seed int32, size int) (bins []int32) {
	for g.frontier.Set(seed, 0); len(bins) < size && !g.frontier.Empty(); {
		a := g.frontier.Pop()
		g.taken[a], bins = true, append(bins, a)
		for _, n := range g.borders[a] {
			if !g.taken[n.bin] {
				pull := n.cost * g.Between(0.1, 1)
				if g.frontier.Has(n.bin) {
					pull += g.frontier.Priority(n.bin)
				}
				g.frontier.Set(n.bin, pull)
			}
		}
	}
	g.frontier.Clear()
	return bins
}

// takeIdleBin removes from idle the best of a few bins for one of the vertices: the one with the least
// unary cost, or failing that the nearest.
func (g *grouper) takeIdleBin(idle *[]int32, vertices []int32) int32 {
	list, v := *idle, vertices[g.Below(int32(len(vertices)))]
	merit := func(b int32) graph.Score {
		s := graph.Score{Cost: g.UnaryCost(v, b) + g.Distance(g.Part[v], b)*g.Between(0, 0.5)}
		if !g.Allows(v, b) || !g.fits(v, b) {
			s.Excess = 1
		}
		return s
	}
	best := merit(list[0])
	for range 1 << g.Below(7) {
		i := g.Below(int32(len(list)))
		if s := merit(list[i]); s.Better(best) {
			best, list[0], list[i] = s, list[i], list[0]
		}
	}
	*idle = list[1:]
	return list[0]
}

// Apply moves each vertex of a region to the bin at position part[i] of the region's bins. It takes the
// change back if that worsens the true score, and returns by how much the cost fell.
func (r *Refiner) Apply(c Region, part []int32) (gain float64) {
	excess := func() (sum float64) {
		for _, b := range c.Bins {
			sum += r.excessOf(b)
		}
		return sum
	}
	before := graph.Score{Excess: excess()}
	r.history = r.history[:0]
	for i, v := range c.Vertices {
		if b := c.Bins[part[i]]; b != r.Part[v] {
			r.sumLinks(v)
			gain += r.costAt(v, r.Part[v]) - r.costAt(v, b)
			r.try(v, b)
		}
	}
	if before.Better(graph.Score{Excess: excess(), Cost: -gain}) {
		r.rewind(0)
		return 0
	}
	return gain
}
