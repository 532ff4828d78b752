package lp

import (
	"math"
	"slices"
)

// negligible is the magnitude below which a computed entry counts as zero.
const negligible = 1e-12

// factors holds a basis B as R L⁻¹ B = U, where L comes from elimination and R
// has one row operation for each Forrest-Tomlin update since. The basis's
// columns are numbered by the row in which they were pivoted, so U is
// triangular once its rows and columns are both taken in the sequence order.
type factors struct {
	lower, updates etas
	order          []int32 // -1 where an update moved a pivot to the end
	diagonal       []float64
	columns, rows  []vector // U off its diagonal, both ways

	factorWork int // the work of computing the factors
	added      int // entries that updates have added
	updateWork int // the work that those have cost

	spike      vector // R L⁻¹ a for the last entering column a
	multiplier vector // U⁻ᵀ e for the last leaving row's unit vector e
}

// solve overwrites x with B⁻¹x. If x is the entering column, it keeps what
// update needs.
func (f *factors) solve(x []float64, entering bool) {
	for k, p := range f.lower.pivot {
		if math.Abs(x[p]) > negligible {
			eta := f.lower.at(k)
			eta.addTo(x, -x[p])
		}
	}
	for k, p := range f.updates.pivot {
		eta := f.updates.at(k)
		x[p] += eta.dot(x)
	}
	if entering {
		f.spike.reset()
		for i, v := range x {
			if math.Abs(v) > negligible {
				f.spike.push(int32(i), v)
			}
		}
	}
	for k := len(f.order) - 1; k >= 0; k-- {
		p := f.order[k]
		if p < 0 {
			continue
		}
		if math.Abs(x[p]) <= negligible {
			x[p] = 0
			continue
		}
		x[p] /= f.diagonal[p]
		f.columns[p].addTo(x, -x[p])
	}
}

// solveTransposed overwrites y with B⁻ᵀy, and keeps what update needs.
func (f *factors) solveTransposed(y []float64) {
	f.multiplier.reset()
	for _, p := range f.order {
		if p < 0 {
			continue
		}
		if math.Abs(y[p]) <= negligible {
			y[p] = 0
			continue
		}
		y[p] /= f.diagonal[p]
		f.rows[p].addTo(y, -y[p])
		f.multiplier.push(p, y[p])
	}
	for k := len(f.updates.pivot) - 1; k >= 0; k-- {
		if v := y[f.updates.pivot[k]]; v != 0 {
			eta := f.updates.at(k)
			eta.addTo(y, v)
		}
	}
	for k := len(f.lower.pivot) - 1; k >= 0; k-- {
		eta := f.lower.at(k)
		y[f.lower.pivot[k]] -= eta.dot(y)
	}
}

// update replaces column p of the basis by the entering column, whose entry p
// after solve was pivot. The last solveTransposed must have been of unit vector
// p: its multipliers give the row operation that clears row p of U, which then
// moves to the end (Forrest and Tomlin, 1972).
func (f *factors) update(p int32, pivot float64) {
	for _, i := range f.columns[p].index {
		f.rows[i].remove(p)
	}
	for _, j := range f.rows[p].index {
		f.columns[j].remove(p)
	}
	f.columns[p].reset()
	f.rows[p].reset()
	for k, i := range f.spike.index {
		if i != p {
			f.columns[p].push(i, f.spike.value[k])
			f.rows[i].push(p, f.spike.value[k])
		}
	}
	for k, i := range f.multiplier.index {
		if i != p {
			f.updates.entries.push(i, f.multiplier.value[k]*f.diagonal[p])
		}
	}
	f.updates.close(p)
	f.diagonal[p] *= pivot
	f.added += len(f.spike.index) + len(f.multiplier.index)
	f.updateWork += solvesPerStep * f.added
	for k := len(f.order) - 1; ; k-- {
		if f.order[k] == p {
			f.order[k] = -1
			break
		}
	}
	f.order = append(f.order, p)
}

// extend adds a row, with the given entries in the basis's columns, and a unit
// column for it. Put first in the order, they leave U triangular.
func (f *factors) extend(row vector) {
	p := int32(len(f.diagonal))
	for k, j := range row.index {
		f.columns[j].push(p, row.value[k])
	}
	f.columns, f.rows = append(f.columns, vector{}), append(f.rows, row)
	f.order, f.diagonal = slices.Insert(f.order, 0, p), append(f.diagonal, 1)
}

// solvesPerStep is how often a simplex step uses the factors.
const solvesPerStep = 3

// needsRefactoring reports whether the factors should be computed afresh: when updates have
// cost as much as that would, or are so many that errors could build up.
func (f *factors) needsRefactoring() bool {
	const maxUpdates = 200
	return f.updateWork > f.factorWork || f.age() >= maxUpdates
}

// age counts the updates since the factors were computed.
func (f *factors) age() int { return len(f.order) - len(f.diagonal) }
