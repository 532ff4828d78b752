package lp

import (
	"math"
	"slices"
)

const (
	// pivotThreshold is the least share of its column's largest entry that a
	// pivot of the elimination may have.
	pivotThreshold = 0.1
	// singular is the magnitude below which an entry is no pivot at all.
	singular = 1e-11
	// searchLimit is how many rows and columns are tried for one pivot.
	searchLimit = 4
	// workPerEntry is what an entry of the factors costs to compute, in visits
	// to it by a solve.
	workPerEntry = 30
)

// eliminator computes factors by sparse Gaussian elimination, choosing pivots
// by Markowitz's count under a threshold. It keeps its storage between uses.
type eliminator struct {
	active         []vector  // each column's entries in rows not yet pivoted
	done           []vector  // and in rows pivoted: its column of U
	pattern        [][]int32 // each row's active columns
	byColumn       buckets
	byRow          buckets
	pivotRow       []int32 // of each column; -1 if it has none
	taken          []bool  // whether each row has been pivoted
	multiplierSlot []int32 // 1 + each row's place in the pivot column, else 0
	hit            []bool
}

// factorise factors the basis whose k-th column is matrix[basis[k]], and
// returns each column's pivot row. A column that depends on the others gets -1,
// and the factors then have a unit column in each row that is left over.
func (e *eliminator) factorise(f *factors, matrix []vector, basis []int32) []int32 {
	m := len(basis)
	f.lower.reset()
	f.updates.reset()
	f.order, f.diagonal = f.order[:0], filled(f.diagonal, m, 1)
	f.columns, f.rows = emptied(f.columns, m), emptied(f.rows, m)
	e.load(f, matrix, basis)
	for len(f.order) < m {
		row, column := e.choose()
		if row < 0 {
			break
		}
		e.eliminate(f, row, column)
	}
	for i, taken := range e.taken {
		if !taken {
			f.order = append(f.order, int32(i))
		}
	}
	size := m + len(f.lower.entries.index)
	for k, p := range e.pivotRow {
		if p < 0 {
			continue
		}
		f.columns[p], e.done[k] = e.done[k], f.columns[p]
		size += len(f.columns[p].index)
		for n, i := range f.columns[p].index {
			f.rows[i].push(p, f.columns[p].value[n])
		}
	}
	f.factorWork, f.added, f.updateWork = workPerEntry*size, 0, 0
	return e.pivotRow
}

// load pivots on the columns with one entry, which are most of a typical basis,
// and sets up the active matrix from the rest.
func (e *eliminator) load(f *factors, matrix []vector, basis []int32) {
	m := len(basis)
	e.active, e.done = emptied(e.active, m), emptied(e.done, m)
	e.pivotRow, e.taken = filled(e.pivotRow, m, -1), filled(e.taken, m, false)
	e.multiplierSlot = filled(e.multiplierSlot, m, 0)
	e.byColumn.reset(m)
	e.byRow.reset(m)
	for len(e.pattern) < m {
		e.pattern = append(e.pattern, nil)
	}
	for k, j := range basis {
		e.pattern[k] = e.pattern[k][:0]
		if c := &matrix[j]; len(c.index) == 1 && !e.taken[c.index[0]] && math.Abs(c.value[0]) > singular {
			e.record(f, c.index[0], int32(k), c.value[0])
		}
	}
	for k, j := range basis {
		if e.pivotRow[k] >= 0 {
			continue
		}
		for n, i := range matrix[j].index {
			if e.taken[i] {
				e.done[k].push(i, matrix[j].value[n])
				continue
			}
			e.active[k].push(i, matrix[j].value[n])
			e.pattern[i] = append(e.pattern[i], int32(k))
		}
		e.byColumn.move(int32(k), len(e.active[k].index))
	}
	for i := range m {
		e.byRow.move(int32(i), len(e.pattern[i]))
	}
}

func (e *eliminator) record(f *factors, row, column int32, pivot float64) {
	e.pivotRow[column], e.taken[row] = row, true
	f.order, f.diagonal[row] = append(f.order, row), pivot
}

// choose returns a stable pivot that causes little fill, or -1 if the active
// matrix is zero.
func (e *eliminator) choose() (row, column int32) {
	row, column = -1, -1
	best, tried := math.MaxInt, 0
	consider := func(j, only int32) {
		c := &e.active[j]
		largest := 0.0
		for _, v := range c.value {
			v = math.Abs(v)
			if v > largest {
				largest = v
			}
		}
		least := max(pivotThreshold*largest, singular)
		for n, i := range c.index {
			if only >= 0 && i != only || math.Abs(c.value[n]) < least {
				continue
			}
			if fill := (len(c.index) - 1) * (len(e.pattern[i]) - 1); fill < best {
				best, row, column = fill, i, j
			}
		}
	}
	enough := func(count int) bool {
		tried++
		return row >= 0 && (tried >= searchLimit || best <= (count-1)*(count-1))
	}
	for count := 1; count <= len(e.taken); count++ {
		for j := e.byColumn.first[count]; j >= 0; j = e.byColumn.next[j] {
			consider(j, -1)
			if enough(count) {
				return row, column
			}
		}
		for i := e.byRow.first[count]; i >= 0; i = e.byRow.next[i] {
			for _, j := range e.pattern[i] {
				consider(j, i)
			}
			if enough(count) {
				return row, column
			}
		}
	}
	return row, column
}

func (e *eliminator) eliminate(f *factors, row, column int32) {
	multipliers := &e.active[column]
	pivot := multipliers.remove(row)
	e.record(f, row, column, pivot)
	e.byColumn.move(column, 0)
	e.byRow.move(row, 0)
	for n, i := range multipliers.index {
		multipliers.value[n] /= pivot
		f.lower.entries.push(i, multipliers.value[n])
		e.multiplierSlot[i] = int32(n + 1)
		columns := e.pattern[i]
		columns[slices.Index(columns, column)] = columns[len(columns)-1]
		e.pattern[i] = columns[:len(columns)-1]
	}
	f.lower.close(row)
	e.hit = filled(e.hit, len(multipliers.index), false)
	for _, j := range e.pattern[row] {
		if j == column {
			continue
		}
		v := e.active[j].remove(row)
		e.done[j].push(row, v)
		if len(multipliers.index) > 0 && math.Abs(v) > negligible {
			e.subtract(j, v, multipliers)
		}
		e.byColumn.move(j, len(e.active[j].index))
	}
	for _, i := range multipliers.index {
		e.multiplierSlot[i] = 0
		e.byRow.move(i, len(e.pattern[i]))
	}
}

// subtract takes scale times the multipliers from active column j.
func (e *eliminator) subtract(j int32, scale float64, multipliers *vector) {
	c := &e.active[j]
	for n, i := range c.index {
		if slot := e.multiplierSlot[i]; slot > 0 {
			c.value[n] -= scale * multipliers.value[slot-1]
			e.hit[slot-1] = true
		}
	}
	for n, i := range multipliers.index {
		if !e.hit[n] {
			c.push(i, -scale*multipliers.value[n])
			e.pattern[i] = append(e.pattern[i], j)
		}
		e.hit[n] = false
	}
}

// buckets keeps items in doubly linked lists by their count. An item of count 0
// is in no list.
type buckets struct {
	first, next, previous, count []int32
}

func (b *buckets) reset(n int) {
	b.first, b.count = filled(b.first, n+1, -1), filled(b.count, n, 0)
	b.next, b.previous = filled(b.next, n, -1), filled(b.previous, n, -1)
}

func (b *buckets) move(item int32, count int) {
	if old := b.count[item]; old > 0 {
		next, previous := b.next[item], b.previous[item]
		if previous >= 0 {
			b.next[previous] = next
		} else {
			b.first[old] = next
		}
		if next >= 0 {
			b.previous[next] = previous
		}
	}
	b.count[item] = int32(count)
	if count > 0 {
		next := b.first[count]
		b.first[count], b.next[item], b.previous[item] = item, next, -1
		if next >= 0 {
			b.previous[next] = item
		}
	}
}
