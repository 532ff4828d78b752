package columns

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve/bound"
)

const (
	// maxReducedCost is that of a column worth keeping, in units of meanUsePrice.
	maxReducedCost = 6
	// firstPenalty is the least penalty on an overload, as a share of about its price.
	firstPenalty = 0.6
	// fewUsers is about how many it takes to trim a bin's load to its capacity.
	fewUsers = 6
)

// table is the knapsack problem of the package's comment. It is read-only once built.
type table struct {
	in *instance.Instance
	// found and options hold each query's columns, by rising reduced cost.
	found   [][]bound.Column
	options [][]column
	// limits is indexed by cell: a node and a resource, like Instance.Capacity.
	limits []limit
	bins   []*bin
	// binOf is by node, and nil for one that is not a bin.
	binOf []*bin
	// undecided lists the queries with more than one column.
	undecided []int32
	// meanUsePrice is the mean price of a use that has one.
	meanUsePrice float64
}

// column is what the search needs of a bound.Column.
type column struct {
	reducedCost float64
	uses        []use
}

// use is a load on a cell.
type use struct {
	cell int32
	load float64
}

// limit is what never changes about a cell.
type limit struct {
	capacity, price float64
	// penalty is the least that is paid for a unit of overload.
	penalty float64
}

// bin is a node that the columns can fill.
type bin struct {
	cells instance.Span
	// users are the queries that can change its load, by rising changeCost.
	users []user
	// changeCost is the greatest among its first fewUsers. It is small on a bin with many users.
	changeCost float64
}

// user is a query's columns, grouped by the load that they put on one bin.
type user struct {
	query   int32
	classes []loadClass // by rising least reduced cost
	// classOf is by column.
	classOf []uint8
	// changeCost is the least reduced cost in its second class.
	changeCost float64
}

// loadClass is the columns that put one load on a bin.
type loadClass struct {
	load    []float64 // by resource
	columns []int32
}

func newTable(in *instance.Instance, found [][]bound.Column, prices []float64, threads int) *table {
	t := &table{in: in, found: found, options: make([][]column, len(found)), limits: make([]limit, len(prices))}
	parallel.For(threads, len(found), func(_, q int) {
		columns := found[q]
		t.options[q] = make([]column, len(columns))
		uses := make([]use, 0, 2*len(columns)*len(in.Resources))
		for j, c := range columns {
			first := len(uses)
			uses = appendUses(uses, in, &in.Queries[q], c.Nodes)
			t.options[q][j] = column{c.ReducedCost, uses[first:]}
		}
	})
	t.addLimits(prices)
	t.scale()
	t.dropDearColumns()
	t.addBins(threads)
	return t
}

func appendUses(uses []use, in *instance.Instance, query *instance.Query, nodes instance.Assignment) []use {
	first := len(uses)
	for i, node := range nodes {
		if node == instance.None {
			continue
		}
		for k, demand := range in.Operator(query.Replicas.First + int32(i)).Demand {
			u := use{node*int32(len(in.Resources)) + int32(k), demand.On(node)}
			if j := slices.IndexFunc(uses[first:], func(v use) bool { return v.cell == u.cell }); j >= 0 {
				uses[first+j].load += u.load
			} else if u.load > 0 {
				uses = append(uses, u)
			}
		}
	}
	return uses
}

// addLimits also drops the uses of cells that are free and cannot fill.
func (t *table) addLimits(prices []float64) {
	most, largest := make([]float64, len(prices)), make([]float64, len(prices))
	for _, columns := range t.options {
		for _, c := range columns {
			for _, u := range c.uses {
				largest[u.cell] = max(largest[u.cell], u.load)
			}
		}
		for _, c := range columns {
			for _, u := range c.uses {
				most[u.cell], largest[u.cell] = most[u.cell]+largest[u.cell], 0
			}
		}
	}
	for i, price := range prices {
		t.limits[i] = limit{capacity: min(most[i], t.in.Capacity[i]) * (1 + instance.Tolerance/2), price: price}
	}
	for _, columns := range t.options {
		for j := range columns {
			columns[j].uses = slices.DeleteFunc(columns[j].uses, func(u use) bool {
				return most[u.cell] <= t.in.Capacity[u.cell] && prices[u.cell] == 0
			})
		}
	}
}

// scale finds the price of a typical use, and sets the penalties from it.
func (t *table) scale() {
	total, count := 0.0, 0.0
	loads, uses := make([]float64, len(t.limits)), make([]float64, len(t.limits))
	for _, columns := range t.options {
		for _, c := range columns {
			for _, u := range c.uses {
				loads[u.cell] += u.load
				uses[u.cell]++
				if price := t.limits[u.cell].price; price > 0 {
					total, count = total+price*u.load, count+1
				}
			}
		}
	}
	t.meanUsePrice = total / max(count, 1)
	for i := range t.limits {
		if l := &t.limits[i]; uses[i] > 0 {
			l.penalty = firstPenalty * (0.1*t.meanUsePrice*uses[i]/loads[i] + l.price)
		}
	}
}

// dropDearColumns drops the columns that cost more than any saving of capacity can repay.
func (t *table) dropDearColumns() {
	for q, columns := range t.options {
		if end := slices.IndexFunc(columns, func(c column) bool { return c.reducedCost > maxReducedCost*t.meanUsePrice }); end > 0 {
			t.options[q] = columns[:end]
		}
		if len(t.options[q]) > 1 {
			t.undecided = append(t.undecided, int32(q))
		}
	}
}

func (t *table) addBins(threads int) {
	resources := int32(len(t.in.Resources))
	queries := make([][]int32, len(t.in.Nodes))
	for _, q := range t.undecided {
		for _, c := range t.options[q] {
			for _, u := range c.uses {
				if list := &queries[u.cell/resources]; len(*list) == 0 || (*list)[len(*list)-1] != q {
					*list = append(*list, q)
				}
			}
		}
	}
	t.binOf = make([]*bin, len(queries))
	parallel.For(threads, len(queries), func(_, node int) {
		first := int32(node) * resources
		t.binOf[node] = t.newBin(instance.Span{First: first, End: first + resources}, queries[node])
	})
	t.bins = slices.DeleteFunc(slices.Clone(t.binOf), func(h *bin) bool { return h == nil })
}

// newBin returns nil if none of some queries can change a node's load.
func (t *table) newBin(cells instance.Span, queries []int32) *bin {
	h := &bin{cells: cells}
	for _, q := range queries {
		if r := newUser(q, t.options[q], cells); len(r.classes) > 1 {
			h.users = append(h.users, r)
		}
	}
	if len(h.users) == 0 {
		return nil
	}
	slices.SortStableFunc(h.users, func(a, b user) int { return cmp.Compare(a.changeCost, b.changeCost) })
	h.changeCost = h.users[min(fewUsers, len(h.users))-1].changeCost
	return h
}

func newUser(q int32, columns []column, cells instance.Span) user {
	r, load := user{query: q, classOf: make([]uint8, len(columns))}, make([]float64, cells.Len())
	for j, c := range columns {
		clear(load)
		for _, u := range c.uses {
			if u.cell >= cells.First && u.cell < cells.End {
				load[u.cell-cells.First] = u.load
			}
		}
		i := slices.IndexFunc(r.classes, func(p loadClass) bool { return slices.Equal(p.load, load) })
		if i < 0 {
			i, r.classes = len(r.classes), append(r.classes, loadClass{load: slices.Clone(load)})
			if i == 1 {
				r.changeCost = c.reducedCost
			}
		}
		r.classes[i].columns, r.classOf[j] = append(r.classes[i].columns, int32(j)), uint8(i)
	}
	return r
}

func (t *table) plan(chosen []int32) instance.Assignment {
	plan := make(instance.Assignment, 0, t.in.Replicas())
	for q, j := range chosen {
		plan = append(plan, t.found[q][j].Nodes...)
	}
	return plan
}
