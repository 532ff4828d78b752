package dcop

import (
	"cmp"
	"fmt"
	"slices"
)

// Listing collects the rows of a table that has a default cost.
type Listing struct {
	scope     Scope
	otherwise Cost
	entries   []entry
}

type entry struct {
	key  uint64
	cost Cost
}

// NewListing starts a table in which unlisted tuples cost otherwise. It fails
// if the scope has 2^63 tuples or more.
func NewListing(scope Scope, otherwise Cost) (*Listing, error) {
	if scope.Cells() >= maxKeys {
		return nil, fmt.Errorf("a table over %d variables has %.3g tuples; the limit is 2^63", len(scope), scope.Cells())
	}
	return &Listing{scope: scope, otherwise: otherwise}, nil
}

// Set gives a tuple its cost. The last call for a tuple holds.
func (l *Listing) Set(tuple []int, cost Cost) {
	l.entries = append(l.entries, entry{keyOf(l.scope, tuple), cost})
}

// Table ends the listing. The table is dense if that takes little more memory.
func (l *Listing) Table() *Table {
	if l.scope.Cells() > float64(16*(len(l.entries)+4)) {
		return l.sparseTable()
	}
	costs, tuple := slices.Repeat([]Cost{l.otherwise}, int(l.scope.Cells())), make([]int, len(l.scope))
	for _, e := range l.entries {
		unkey(l.scope, tuple, e.key)
		costs[cellOf(l.scope, tuple)] = e.cost
	}
	return &Table{scope: l.scope, costs: costs}
}

func (l *Listing) sparseTable() *Table {
	slices.SortStableFunc(l.entries, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	t := &Table{scope: l.scope, sparse: true, otherwise: l.otherwise}
	t.keys, t.costs = make([]uint64, 0, len(l.entries)), make([]Cost, 0, len(l.entries))
	for i, e := range l.entries {
		overwritten := i+1 < len(l.entries) && l.entries[i+1].key == e.key
		if !overwritten && e.cost != l.otherwise {
			t.keys = append(t.keys, e.key)
			t.costs = append(t.costs, e.cost)
		}
	}
	return t
}
