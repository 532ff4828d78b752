package columns

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve/bound"
)

const (
	// mostRegret is that of a column worth keeping, in typical uses.
	mostRegret = 6
	// firstFine is the least fine on an overload, as a share of about its price.
	firstFine = 0.6
	// fewRivals is how many must be willing to change a node's load for it to be soft.
	fewRivals = 6
)

// table is the problem of choosing a column for each query. With capacity priced, a
// choice costs a constant, plus its regrets, plus the price of what it leaves unused.
// It is read-only once built.
type table struct {
	in *instance.Instance
	// found and options hold each query's columns, with rising regret.
	found   [][]bound.Column
	options [][]column
	// limits is indexed by cell: a node and a resource, like Instance.Capacity.
	limits []limit
	hosts  []*host
	// hostOf is by node, and nil for one that no choice of columns bears on.
	hostOf []*host
	// open lists the queries with more than one column.
	open []int32
	// typical is the mean price of a use that has one.
	typical float64
}

// column is what the search needs of a bound.Column.
type column struct {
	regret float64
	uses   []use
}

// use is a load on a cell.
type use struct {
	cell int32
	load float64
}

// limit is what never changes about a cell.
type limit struct {
	capacity, price float64
	// fine is the least that is paid for a unit of overload.
	fine float64
}

// host is a node that the columns can fill.
type host struct {
	cells instance.Span
	// rivals are the queries that can change its load, the most willing first.
	rivals []rival
	// stiffness is the regret within which a few rivals can. It is small on a node
	// with many, whose load can be trimmed to fit at any time.
	stiffness float64
}

// rival is a query's columns, grouped by what they put on one node.
type rival struct {
	query  int32
	pieces []piece // with rising least regret
	// pieceOf is by column.
	pieceOf []uint8
	// reluctance is the least regret of the second piece.
	reluctance float64
}

// piece is the columns that put one load on a node.
type piece struct {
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
			t.options[q][j] = column{c.Regret, uses[first:]}
		}
	})
	t.addLimits(prices)
	t.scale()
	t.shortlist()
	t.addHosts(threads)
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

// scale finds the price of a typical use, and sets the fines from it.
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
	t.typical = total / max(count, 1)
	for i := range t.limits {
		if l := &t.limits[i]; uses[i] > 0 {
			l.fine = firstFine * (0.1*t.typical*uses[i]/loads[i] + l.price)
		}
	}
}

// shortlist drops the columns that no saving of capacity can repay.
func (t *table) shortlist() {
	for q, columns := range t.options {
		if end := slices.IndexFunc(columns, func(c column) bool { return c.regret > mostRegret*t.typical }); end > 0 {
			t.options[q] = columns[:end]
		}
		if len(t.options[q]) > 1 {
			t.open = append(t.open, int32(q))
		}
	}
}

func (t *table) addHosts(threads int) {
	resources := int32(len(t.in.Resources))
	users := make([][]int32, len(t.in.Nodes))
	for _, q := range t.open {
		for _, c := range t.options[q] {
			for _, u := range c.uses {
				if list := &users[u.cell/resources]; len(*list) == 0 || (*list)[len(*list)-1] != q {
					*list = append(*list, q)
				}
			}
		}
	}
	t.hostOf = make([]*host, len(users))
	parallel.For(threads, len(users), func(_, node int) {
		first := int32(node) * resources
		t.hostOf[node] = t.newHost(instance.Span{First: first, End: first + resources}, users[node])
	})
	t.hosts = slices.DeleteFunc(slices.Clone(t.hostOf), func(h *host) bool { return h == nil })
}

// newHost returns nil if none of a node's users can change its load.
func (t *table) newHost(cells instance.Span, users []int32) *host {
	h := &host{cells: cells}
	for _, q := range users {
		if r := newRival(q, t.options[q], cells); len(r.pieces) > 1 {
			h.rivals = append(h.rivals, r)
		}
	}
	if len(h.rivals) == 0 {
		return nil
	}
	slices.SortStableFunc(h.rivals, func(a, b rival) int { return cmp.Compare(a.reluctance, b.reluctance) })
	h.stiffness = h.rivals[min(fewRivals, len(h.rivals))-1].reluctance
	return h
}

func newRival(q int32, columns []column, cells instance.Span) rival {
	r, load := rival{query: q, pieceOf: make([]uint8, len(columns))}, make([]float64, cells.Len())
	for j, c := range columns {
		clear(load)
		for _, u := range c.uses {
			if u.cell >= cells.First && u.cell < cells.End {
				load[u.cell-cells.First] = u.load
			}
		}
		i := slices.IndexFunc(r.pieces, func(p piece) bool { return slices.Equal(p.load, load) })
		if i < 0 {
			if i, r.pieces = len(r.pieces), append(r.pieces, piece{load: slices.Clone(load)}); i == 1 {
				r.reluctance = c.regret
			}
		}
		r.pieces[i].columns, r.pieceOf[j] = append(r.pieces[i].columns, int32(j)), uint8(i)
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
