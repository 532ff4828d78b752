package relax

import (
	"cmp"
	"fmt"
	"slices"
)

// span is the whole numbers from low to high.
type span struct{ low, high int32 }

func (s span) meet(other span) span { return span{max(s.low, other.low), min(s.high, other.high)} }

// holds reports whether a number that is whole but for rounding is in the span.
func (s span) holds(x float64) bool { return x > float64(s.low)-0.5 && x < float64(s.high)+0.5 }

// fleet is the block that chooses how many nodes of each kind to rent.
type fleet struct {
	r *relaxation
	// capacity is indexed by kind, and then by resource.
	capacity [][]float64
	// types lists the rented kinds that have one size and rent, in whatever pool. Branching on a
	// type's total first spares trying every way to share that total among equal zones.
	types [][]int32
	// nodes bounds the number of each kind, and totals that of each type.
	nodes, totals []span
	reduced       []float64
}

func newFleet(r *relaxation) fleet {
	kinds := len(r.m.Kinds)
	f := fleet{r: r, capacity: make([][]float64, kinds), nodes: make([]span, kinds), reduced: make([]float64, kinds)}
	typeOf := map[string]int{}
	for k, kind := range r.m.Kinds {
		for resource := range r.m.Resources + 1 {
			f.capacity[k] = append(f.capacity[k], r.capacity(int32(k), resource))
		}
		if kind.Rent == 0 {
			continue
		}
		key := fmt.Sprint(kind.Rent, kind.Capacity)
		if _, known := typeOf[key]; !known {
			typeOf[key] = len(f.types)
			f.types = append(f.types, nil)
		}
		f.types[typeOf[key]] = append(f.types[typeOf[key]], int32(k))
	}
	f.totals = make([]span, len(f.types))
	f.release()
	return f
}

// release takes off every branch.
func (f *fleet) release() {
	replicas := f.r.m.In.Replicas()
	for k, kind := range f.r.m.Kinds {
		if f.nodes[k] = (span{0, int32(min(len(kind.Nodes), replicas))}); kind.Rent == 0 {
			f.nodes[k].low = f.nodes[k].high
		}
	}
	for t := range f.totals {
		f.totals[t] = span{0, int32(replicas)}
	}
}

// feasible reports whether some fleet is within the bounds.
func (f *fleet) feasible() bool {
	for t, kinds := range f.types {
		var sum span
		for _, k := range kinds {
			if f.nodes[k].low > f.nodes[k].high {
				return false
			}
			sum.low += f.nodes[k].low
			sum.high += f.nodes[k].high
		}
		if sum = sum.meet(f.totals[t]); sum.low > sum.high {
			return false
		}
	}
	return true
}

// solve writes the cheapest fleet at some prices to a column.
func (f *fleet) solve(prices []float64, c *column) {
	kinds := f.r.m.Kinds
	c.values = make([]float64, len(kinds))
	for k, kind := range kinds {
		f.reduced[k], c.values[k] = kind.Rent, float64(f.nodes[k].low)
		for resource, i := range f.r.rowsOf(kind.Pool) {
			if i >= 0 {
				f.reduced[k] -= prices[i] * f.capacity[k][resource]
			}
		}
	}
	for t, members := range f.types {
		slices.SortFunc(members, func(a, b int32) int { return cmp.Or(cmp.Compare(f.reduced[a], f.reduced[b]), cmp.Compare(a, b)) })
		total := int32(sumOver(members, c.values))
		for _, k := range members {
			wanted := f.totals[t].low
			if f.reduced[k] < 0 {
				wanted = f.totals[t].high
			}
			more := max(0, min(wanted-total, f.nodes[k].high-f.nodes[k].low))
			c.values[k] += float64(more)
			total += more
		}
	}
	for k, kind := range kinds {
		c.cost += kind.Rent * c.values[k]
		for resource, i := range f.r.rowsOf(kind.Pool) {
			if i >= 0 {
				c.usage[i] -= c.values[k] * f.capacity[k][resource]
			}
		}
	}
	const workPerKind = 60
	f.r.work += workPerKind * int64(len(kinds))
}

// admits reports whether a column is within the bounds.
func (f *fleet) admits(c *column) bool {
	for t, kinds := range f.types {
		if !f.totals[t].holds(sumOver(kinds, c.values)) || slices.ContainsFunc(kinds, func(k int32) bool { return !f.nodes[k].holds(c.values[k]) }) {
			return false
		}
	}
	return true
}

func sumOver(indices []int32, values []float64) (sum float64) {
	for _, i := range indices {
		sum += values[i]
	}
	return sum
}
