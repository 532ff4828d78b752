package graph

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/berth-placement/berth/internal/solve/multilevel/job"
)

// A Target is what a graph is placed on. A bin is a node, or a group of nodes taken as one.
type Target struct {
	Network
	Capacity []float64 // by bin and resource; finite
	Price    []float64 // by bin and resource; nil if all bins charge the same
	Domains  []Bitset  // sets of allowed bins; Domains[0] stands for all and is not read

	once sync.Once
	tree *Hierarchy // built on first use
}

// A Problem asks for a bin for each vertex. It is immutable, so that threads may share it.
type Problem struct {
	*Graph
	*Target
}

// CapacityOf returns a bin's capacity, by resource.
func (p Problem) CapacityOf(b int32) []float64 {
	return p.Capacity[int(b)*p.Resources:][:p.Resources]
}

// Allows reports whether vertex v may use bin b.
func (p Problem) Allows(v, b int32) bool {
	return p.Domain == nil || p.Domain[v] == 0 || p.Domains[p.Domain[v]].Has(b)
}

// FirstAllowed returns the first bin from b onwards, cyclically, that v may use.
func (p Problem) FirstAllowed(v, b int32) int32 {
	for !p.Allows(v, b) {
		b = (b + 1) % p.Bins()
	}
	return b
}

// HasUnaryCosts reports whether any vertex pays for its bin apart from traffic.
func (p Problem) HasUnaryCosts() bool { return p.Price != nil || p.BiasStart != nil }

// UnaryCost is what v pays in bin b apart from traffic.
func (p Problem) UnaryCost(v, b int32) float64 {
	cost := 0.0
	if p.Price != nil {
		for r, x := range p.LoadOf(v) {
			cost += x * p.Price[int(b)*p.Resources+r]
		}
	}
	list := p.BiasesOf(v)
	for len(list) > 1 {
		if half := len(list) / 2; list[half].Bin <= b {
			list = list[half:]
		} else {
			list = list[:half]
		}
	}
	if len(list) == 1 && list[0].Bin == b {
		cost += list[0].Cost
	}
	return cost
}

// ScarceResources counts those of which the load takes most of the capacity.
func (p Problem) ScarceResources() (count int) {
	const most = 0.8
	for r, load := range p.TotalLoad() {
		if load > most*p.TotalCapacity(r) {
			count++
		}
	}
	return count
}

// TotalCapacity sums a resource over all bins.
func (p Problem) TotalCapacity(resource int) (total float64) {
	for b := range p.Bins() {
		total += p.CapacityOf(b)[resource]
	}
	return total
}

// Tolerance absorbs the rounding of running sums of loads and gains, whose unit is an average vertex or edge.
const Tolerance = 1e-10

// A Score ranks solutions: first by the load beyond capacity, then by cost.
type Score struct{ Excess, Cost float64 }

// Better reports whether s ranks before t by more than Tolerance.
func (s Score) Better(t Score) bool {
	if math.Abs(s.Excess-t.Excess) > Tolerance {
		return s.Excess < t.Excess
	}
	return s.Cost < t.Cost-Tolerance
}

// A Solution gives each vertex a bin that its domain allows.
type Solution struct {
	Part []int32
	Score
}

// Evaluate scores part from nothing, in time linear in the graph.
func (p Problem) Evaluate(part []int32) Solution {
	s := Solution{Part: part}
	used := make([]float64, len(p.Capacity))
	unary := p.HasUnaryCosts()
	for v := range p.Order() {
		a := part[v]
		AddTo(used[int(a)*p.Resources:], p.LoadOf(v))
		if unary {
			s.Cost += p.UnaryCost(v, a)
		}
		for i, e := range p.ArcsOf(v) {
			if b := part[e.To]; a < b {
				s.Cost += float64(e.Weight) * p.Distance(a, b)
				if p.NetRate != nil {
					s.Cost += float64(p.NetRate[int(p.Start[v])+i]) * p.Asymmetry(a, b)
				}
			}
		}
	}
	for i, x := range used {
		s.Excess += Overflow(x, p.Capacity[i])
	}
	return s
}

// Evaluate is Problem.Evaluate with its work counted against a job.
func Evaluate(j *job.Job, p Problem, part []int32) Solution {
	j.Work += p.PassWork() / 2
	return p.Evaluate(part)
}

// Overflow returns the load beyond a capacity.
func Overflow(used, capacity float64) float64 {
	if used > capacity {
		return used - capacity
	}
	return 0
}

// Rank sorts solutions, best first.
func Rank(solutions []Solution) {
	slices.SortStableFunc(solutions, func(a, b Solution) int {
		switch {
		case a.Better(b.Score):
			return -1
		case b.Better(a.Score):
			return 1
		}
		return 0
	})
}

// FirstBins gives each vertex the first bin that it may use.
func (p Problem) FirstBins() []int32 {
	part := make([]int32, p.Order())
	for v := range p.Order() {
		part[v] = p.FirstAllowed(v, 0)
	}
	return part
}

// A DomainTable numbers distinct sets of bins. The set of all bins is number 0.
type DomainTable struct {
	Sets []Bitset
	ids  map[string]int32
}

// NewDomainTable returns a table that holds only the set of all bins.
func NewDomainTable(bins int32) *DomainTable {
	t, all := &DomainTable{ids: map[string]int32{}}, NewBitset(bins)
	for b := range bins {
		all.Add(b)
	}
	t.Intern(all)
	return t
}

// Intern returns the number of a set, which it adds if it is new.
func (t *DomainTable) Intern(set Bitset) int32 {
	key := make([]byte, 0, 8*len(set))
	for _, word := range set {
		key = binary.LittleEndian.AppendUint64(key, word)
	}
	id, ok := t.ids[string(key)]
	if !ok {
		id = int32(len(t.Sets))
		t.ids[string(key)], t.Sets = id, append(t.Sets, set)
	}
	return id
}
