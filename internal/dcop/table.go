package dcop

import (
	"fmt"
	"iter"
	"slices"

	"github.com/berth-placement/berth/internal/memory"
)

// Table is a relation that stores its costs: all of them (dense), or those
// that differ from a default (sparse). UTIL messages are tables.
type Table struct {
	scope Scope
	// costs has, if the table is dense, a cell for each tuple with the last
	// variable fastest; if sparse, the cost that goes with each key.
	costs []Cost

	sparse bool
	// keys ascend. In a key the first variable is the fastest, the reverse of
	// the dense layout: a separator starts with the variable eliminated next,
	// which the dense join wants outermost and the sparse join innermost.
	keys      []uint64
	otherwise Cost
}

// maxKeys bounds the tuples over the scope of a sparse table.
const maxKeys = 1 << 63

// NewTable returns a dense table that owns costs, which has a cell for each
// tuple with the last variable fastest. It panics on another length.
func NewTable(scope Scope, costs []Cost) *Table {
	if float64(len(costs)) != scope.Cells() {
		panic(fmt.Sprintf("dcop: %d costs for %g tuples", len(costs), scope.Cells()))
	}
	return &Table{scope: scope, costs: costs}
}

// allocate returns memory for a large table. It asks for huge pages, as the
// first touch of small ones takes several times longer than the join itself.
func allocate(cells int) []Cost {
	const hugeCells = 4 << 20 / cellBytes
	costs := make([]Cost, cells)
	if cells >= hugeCells {
		memory.AdviseHugePages(costs)
	}
	return costs
}

// Constant returns a table over no variables.
func Constant(cost Cost) *Table { return &Table{costs: []Cost{cost}} }

// Tabulate returns the dense table of a function, which must not keep or change
// its argument. The caller checks scope.Cells first.
func Tabulate(scope Scope, cost func(tuple []int) Cost) *Table {
	costs := make([]Cost, int(scope.Cells()))
	tuple := make([]int, len(scope))
	for i := range costs {
		costs[i] = cost(tuple)
		scope.Next(tuple)
	}
	return &Table{scope: scope, costs: costs}
}

func keyOf(scope Scope, tuple []int) (key uint64) {
	for i := len(scope) - 1; i >= 0; i-- {
		key = key*uint64(scope[i].Size) + uint64(tuple[i])
	}
	return key
}

// unkey sets tuple to the one that has a key.
func unkey(scope Scope, tuple []int, key uint64) {
	for i, v := range scope {
		key, tuple[i] = key/uint64(v.Size), int(key%uint64(v.Size))
	}
}

func cellOf(scope Scope, tuple []int) (cell int) {
	for i, v := range scope {
		cell = cell*v.Size + tuple[i]
	}
	return cell
}

// Scope returns the table's variables.
func (t *Table) Scope() Scope { return t.scope }

// Len returns the number of costs stored: a message's size in valuations.
func (t *Table) Len() int { return len(t.costs) }

// Bytes returns the memory that the costs and their keys take.
func (t *Table) Bytes() int64 { return cellBytes * int64(len(t.costs)+len(t.keys)) }

// The memory of one stored cost in a dense table, and in a sparse one.
const cellBytes, tupleBytes = 8, 16

// At returns the cost of a tuple.
func (t *Table) At(tuple []int) Cost {
	if !t.sparse {
		return t.costs[cellOf(t.scope, tuple)]
	}
	if i, ok := slices.BinarySearch(t.keys, keyOf(t.scope, tuple)); ok {
		return t.costs[i]
	}
	return t.otherwise
}

// Default returns the cost of the tuples that Rows leaves out, if there are any.
func (t *Table) Default() (Cost, bool) {
	return t.otherwise, t.sparse && float64(len(t.keys)) < t.scope.Cells()
}

// Rows yields the stored tuples with their costs. It reuses the tuple.
func (t *Table) Rows() iter.Seq2[[]int, Cost] {
	return func(yield func([]int, Cost) bool) {
		tuple := make([]int, len(t.scope))
		for i, cost := range t.costs {
			if t.sparse {
				unkey(t.scope, tuple, t.keys[i])
			} else if i > 0 {
				t.scope.Next(tuple)
			}
			if !yield(tuple, cost) {
				return
			}
		}
	}
}

// Over returns the same costs, not copied, over other variables. It panics
// unless they have the same sizes.
func (t *Table) Over(scope Scope) *Table {
	if !slices.EqualFunc(t.scope, scope, func(a, b Variable) bool { return a.Size == b.Size }) {
		panic("dcop: a table moved to variables of other sizes")
	}
	moved := *t
	moved.scope = scope
	return &moved
}

// Equal reports whether two tables have the same scope, form and costs, as two
// results of Step.Util have for equal inputs and options.
func (t *Table) Equal(u *Table) bool {
	return t == u || t.sparse == u.sparse && t.otherwise == u.otherwise &&
		slices.Equal(t.scope, u.scope) && slices.Equal(t.keys, u.keys) && slices.Equal(t.costs, u.costs)
}

// Fix implements Relation.
func (t *Table) Fix(value func(id int) int) Relation {
	free := t.scope.free(value)
	if len(free) == len(t.scope) {
		return t
	}
	if !t.sparse {
		fixed := t.scope.values(value)
		whole := make([]int, len(fixed))
		return Tabulate(free, func(tuple []int) Cost { return t.At(merge(whole, fixed, tuple)) })
	}
	listing := Listing{scope: free, otherwise: t.otherwise}
	var rest []int
next:
	for tuple, cost := range t.Rows() {
		rest = rest[:0]
		for i, v := range t.scope {
			if fixed := value(v.ID); fixed == Unset {
				rest = append(rest, tuple[i])
			} else if fixed != tuple[i] {
				continue next
			}
		}
		listing.Set(rest, cost)
	}
	return listing.Table()
}

// values returns the tuple that a function gives to the scope.
func (s Scope) values(value func(id int) int) []int {
	tuple := make([]int, len(s))
	for i, v := range s {
		tuple[i] = value(v.ID)
	}
	return tuple
}

// merge fills whole with fixed, taking the values that it lacks from rest.
func merge(whole, fixed, rest []int) []int {
	for i, value := range fixed {
		if value == Unset {
			value, rest = rest[0], rest[1:]
		}
		whole[i] = value
	}
	return whole
}

func (t *Table) dense() *Table {
	if !t.sparse {
		return t
	}
	costs := slices.Repeat([]Cost{t.otherwise}, int(t.scope.Cells()))
	for tuple, cost := range t.Rows() {
		costs[cellOf(t.scope, tuple)] = cost
	}
	return &Table{scope: t.scope, costs: costs}
}

func (t *Table) span() span {
	s := span{least: Forbidden, most: -Forbidden}
	include := func(c Cost) {
		if c == Forbidden {
			s.hard = true
		} else {
			s.least, s.most = min(s.least, c), max(s.most, c)
		}
	}
	for _, c := range t.costs {
		include(c)
	}
	if c, ok := t.Default(); ok {
		include(c)
	}
	if s.least > s.most {
		return span{hard: true}
	}
	return s
}

// Normalize lowers the finite costs of a message, which nobody else may hold
// yet, so that the least is 0. That changes no choice above it, and makes equal
// the messages that differ by a constant.
func (t *Table) Normalize() {
	if len(t.costs) == 0 {
		return
	}
	if least := slices.Min(t.costs); least != 0 {
		for i, c := range t.costs {
			if c != Forbidden {
				t.costs[i] = c - least
			}
		}
	}
}
