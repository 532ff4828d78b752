// Package refine improves a solution of a graph.Problem by moving vertices between bins, on each level
// from the coarsest to the finest. On a level it runs, in order:
//
//   - simulated annealing of the boundary vertices (anneal.go);
//   - rebalancing of overfull bins, by diffusion (balance.go) and then to any bin (balance_far.go);
//   - the local search of Fiduccia and Mattheyses ("A linear-time heuristic for improving network
//     partitions", 1982), for two bins (bisect.go) or many (fm.go);
//   - if asked, minimum cuts between pairs of bins (mincut.go).
//
// With many bins, workers refine disjoint sets of them at the same time (workers.go).
package refine

import (
	"math"
	"math/bits"

	"github.com/berth-placement/berth/internal/heap"
	"github.com/berth-placement/berth/internal/solve/multilevel/graph"
	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

// A Refiner holds a solution that is changed one vertex at a time, with the sums that make a move
// cost time in the vertex's degree. One refiner serves all levels of a hierarchy in turn.
type Refiner struct {
	*job.Job
	graph.Problem
	Part       []int32
	used       []float64    // by bin and resource
	limit      []float64    // by bin and resource: the capacity, relaxed on coarse levels
	degrees    []degrees    // by vertex
	onBoundary graph.Bitset // the vertices with a neighbour in another bin

	// multiConstraint is set when several resources are scarce. Excess is then hard to be rid of, so none is allowed.
	multiConstraint bool

	// owner is, by bin, the worker that may move vertices into and out of it, and self is this one's number.
	// It is nil unless the refiner is a worker.
	owner   []int32
	self    int32
	workers []*Refiner

	queues  [2]heap.Indexed // a vertex is in at most one
	locked  []int32         // by vertex, the last pass that moved it
	pass    int32
	history []step
	seeds   []int32

	links    []link  // the bins beside the vertex last passed to sumLinks
	linkSlot []int32 // by bin, one more than its index in links while sumLinks runs; otherwise 0
}

// degrees compares a vertex's external degree, towards other bins, with its internal one.
type degrees struct {
	netExternal float64 // the weight to other bins less the weight within its own
	cutArcs     int32   // the number of arcs to other bins
}

// A step records a move so that it can be undone.
type step struct{ vertex, from int32 }

// A link sums a vertex's arcs to one bin.
type link struct {
	bin             int32
	weight, netRate float64
}

// New allocates for p and for any coarsening of it.
func New(j *job.Job, p graph.Problem) *Refiner {
	n := p.Order()
	queue := heap.NewIndexed(n)
	return &Refiner{
		Job: j, Problem: p,
		used: make([]float64, len(p.Capacity)), limit: make([]float64, len(p.Capacity)),
		degrees: make([]degrees, n), onBoundary: graph.NewBitset(n), locked: make([]int32, n),
		queues:          [2]heap.Indexed{queue, queue.Sibling()},
		multiConstraint: p.ScarceResources() > 1,
		linkSlot:        make([]int32, p.Bins()),
	}
}

// SetLevel makes part, which the refiner will change in place, its solution on g. Each bin may exceed its
// capacity by imbalance, though by no more than a quarter.
func (r *Refiner) SetLevel(g *graph.Graph, part []int32, imbalance float64) {
	r.Graph, r.Part = g, part
	r.onBoundary = r.onBoundary[:(g.Order()+63)/64]
	clear(r.onBoundary)
	clear(r.used)
	if r.multiConstraint && r.Bins() > 2 {
		imbalance = 0
	}
	for i, c := range r.Capacity {
		r.limit[i] = c + min(imbalance, c/4)
	}
	for v, b := range part {
		graph.AddTo(r.used[int(b)*g.Resources:], g.LoadOf(int32(v)))
	}
	r.EachBlock(g.Order(), r.TasksFor(g.PassWork()/2), func(_ *job.Job, _ int, b job.Block) {
		for v := b.First; v < b.End; v++ {
			a, t := part[v], degrees{}
			for _, e := range g.ArcsOf(v) {
				if part[e.To] == a {
					t.netExternal -= float64(e.Weight)
				} else {
					t.netExternal += float64(e.Weight)
					t.cutArcs++
				}
			}
			r.degrees[v] = t
			if t.cutArcs > 0 {
				r.onBoundary.Add(v)
			}
		}
	})
	r.Work += g.PassWork()
}

// move puts v in bin b, which is not its own.
func (r *Refiner) move(v, b int32) {
	a := r.Part[v]
	r.Part[v] = b
	for i, x := range r.LoadOf(v) {
		r.used[int(a)*r.Resources+i] -= x
		r.used[int(b)*r.Resources+i] += x
	}
	own, arcs := r.degrees[v], r.ArcsOf(v)
	for _, e := range arcs {
		t, w := &r.degrees[e.To], 2*float64(e.Weight)
		switch r.Part[e.To] {
		case a:
			t.netExternal, own.netExternal = t.netExternal+w, own.netExternal+w
			t.cutArcs++
			own.cutArcs++
			r.onBoundary.Add(e.To)
		case b:
			t.netExternal, own.netExternal = t.netExternal-w, own.netExternal-w
			t.cutArcs--
			own.cutArcs--
			if t.cutArcs == 0 {
				r.onBoundary.Remove(e.To)
			}
		}
	}
	r.degrees[v] = own
	if own.cutArcs > 0 {
		r.onBoundary.Add(v)
	} else {
		r.onBoundary.Remove(v)
	}
	r.Work += int64(len(arcs)) + 4
}

// try moves v, locks it for this pass and records the step.
func (r *Refiner) try(v, b int32) {
	r.history = append(r.history, step{v, r.Part[v]})
	r.locked[v] = r.pass
	r.move(v, b)
}

// rewind undoes all but the first keep steps of the history.
func (r *Refiner) rewind(keep int) {
	for i := len(r.history) - 1; i >= keep; i-- {
		r.move(r.history[i].vertex, r.history[i].from)
	}
	r.history = r.history[:keep]
}

// boundary lists the vertices with a neighbour in another bin. The next call reuses the list.
func (r *Refiner) boundary() []int32 {
	list := r.seeds[:0]
	for i, word := range r.onBoundary {
		for ; word != 0; word &= word - 1 {
			list = append(list, int32(i<<6+bits.TrailingZeros64(word)))
		}
	}
	r.seeds = list
	r.Work += int64(len(list))
	return list
}

// byBin sorts some vertices into a list for each bin.
func (r *Refiner) byBin(vertices []int32) [][]int32 {
	bins := make([]int32, len(vertices))
	for i, v := range vertices {
		bins[i] = r.Part[v]
	}
	members := graph.Buckets(bins, r.Bins())
	for _, list := range members {
		for i, at := range list {
			list[i] = vertices[at]
		}
	}
	return members
}

// sumLinks sums v's arcs by bin into links. The first link is to v's own bin.
func (r *Refiner) sumLinks(v int32) {
	links, arcs := append(r.links[:0], link{bin: r.Part[v]}), r.ArcsOf(v)
	r.linkSlot[r.Part[v]] = 1
	for i, e := range arcs {
		b := r.Part[e.To]
		if r.linkSlot[b] == 0 {
			links = append(links, link{bin: b})
			r.linkSlot[b] = int32(len(links))
		}
		l := &links[r.linkSlot[b]-1]
		l.weight += float64(e.Weight)
		if r.NetRate != nil {
			l.netRate += float64(r.NetRate[int(r.Start[v])+i])
		}
	}
	for _, l := range links {
		r.linkSlot[l.bin] = 0
	}
	r.links = links
	r.Work += int64(len(arcs)) + 10
}

// costAt is what vertex v, whose links were summed last, and its edges would cost in bin b.
func (r *Refiner) costAt(v, b int32) float64 {
	cost := 0.0
	for _, l := range r.links {
		cost += l.weight * r.Distance(b, l.bin)
	}
	if r.NetRate != nil {
		for _, l := range r.links {
			cost += l.netRate * r.Asymmetry(b, l.bin)
		}
	}
	if r.HasUnaryCosts() {
		cost += r.UnaryCost(v, b)
	}
	r.Work += int64(len(r.links))
	return cost
}

// gainAt is the fall in cost if vertex v, whose links were summed last, moves to the bin of link l.
func (r *Refiner) gainAt(v int32, l link) float64 {
	if r.Flat() && !r.HasUnaryCosts() {
		return (l.weight - r.links[0].weight) * r.Distances[0]
	}
	return r.costAt(v, r.Part[v]) - r.costAt(v, l.bin)
}

// bestMove finds the best bin with room for v among those of its neighbours and those it prefers.
// The bin is -1 if there is none.
func (r *Refiner) bestMove(v int32) (bin int32, gain float64) {
	r.sumLinks(v)
	bin, gain = -1, math.Inf(-1)
	for _, l := range r.links[1:] {
		if !r.owns(l.bin) || !r.fits(v, l.bin) || !r.Allows(v, l.bin) {
			continue
		}
		if g := r.gainAt(v, l); g > gain || g == gain && r.room(l.bin) > r.room(bin) {
			bin, gain = l.bin, g
		}
	}
	preferred := graph.Bias{Bin: -1}
	for _, b := range r.BiasesOf(v) {
		if (preferred.Bin < 0 || b.Cost < preferred.Cost) && b.Bin != r.Part[v] && r.fits(v, b.Bin) && r.Allows(v, b.Bin) {
			preferred = b
		}
	}
	if preferred.Bin >= 0 {
		if g := r.costAt(v, r.Part[v]) - r.costAt(v, preferred.Bin); g > gain {
			bin, gain = preferred.Bin, g
		}
	}
	return bin, gain
}
