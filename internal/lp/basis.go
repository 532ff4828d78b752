package lp

import (
	"math"
	"slices"
)

// refactor factors the basis, swapping any dependent column for a slack.
func (s *Solver) refactor() {
	old, variables := slices.Clone(s.basis), make([]int32, len(s.basis))
	for p, b := range old {
		variables[p] = b.variable
		s.basis[p].variable = -1
	}
	for k, p := range s.eliminator.factorise(&s.factors, s.columns, variables) {
		s.position[variables[k]] = p
		if p < 0 {
			s.setNonbasic(variables[k], false)
		} else {
			s.basis[p] = old[k]
		}
	}
	for p, j := range s.slack {
		if s.basis[p].variable < 0 {
			s.basis[p], s.position[j], s.move[j] = s.newBasic(j, 1), int32(p), stays
		}
	}
	s.factored, s.priced = true, false
}

// computePrimal sets the basic variables from the nonbasic ones.
func (s *Solver) computePrimal() {
	clear(s.scratch)
	for _, j := range s.active {
		if x := s.x[j]; x != 0 && s.position[j] < 0 {
			s.columns[j].addTo(s.scratch, -x)
		}
	}
	s.factors.solve(s.scratch, false)
	for p, x := range s.scratch {
		s.basis[p].x = x
	}
}

// computeDuals sets the duals, and the reduced costs of the active variables.
func (s *Solver) computeDuals() {
	for p, b := range s.basis {
		s.duals[p] = s.cost[b.variable]
	}
	s.factors.solveTransposed(s.duals)
	s.combineRows(s.duals)
	for slot, j := range s.active {
		s.reduced[j], s.dense[slot] = s.cost[j]-s.dense[slot], 0
	}
	s.priced = true
}

// combineRows sets dense to y A, and returns how many entries that took.
func (s *Solver) combineRows(y []float64) int {
	entries := 0
	for i, v := range y {
		if math.Abs(v) > negligible {
			s.rows[i].addTo(s.dense, v)
			entries += len(s.rows[i].index)
		}
	}
	return entries
}

// computeRho sets rho to row p of B⁻¹, and the row's weight to its true value.
func (s *Solver) computeRho(p int32) {
	clear(s.rho)
	s.rho[p] = 1
	s.factors.solveTransposed(s.rho)
	norm := 0.0
	for _, v := range s.rho {
		norm += v * v
	}
	s.basis[p].weight = norm
}

// computePivotRow sets pivotRow to rho A, over the variables that can move. It
// visits only the rows where rho is not zero, and if those are short, only
// their columns.
func (s *Solver) computePivotRow() {
	entries := s.combineRows(s.rho)
	most := min(entries, len(s.active))
	index, value := slices.Grow(s.pivotRow.index[:0], most)[:most], slices.Grow(s.pivotRow.value[:0], most)[:most]
	n, dense, active, move := 0, s.dense, s.active, s.move
	gather := func(slot int32) {
		if v := dense[slot]; v != 0 {
			dense[slot] = 0
			if j := active[slot]; move[j] != stays {
				index[n], value[n] = j, v
				n++
			}
		}
	}
	if 2*entries > len(active) {
		for slot := range active {
			gather(int32(slot))
		}
	} else {
		for i, v := range s.rho {
			if math.Abs(v) > negligible {
				for _, slot := range s.rows[i].index {
					gather(slot)
				}
			}
		}
	}
	s.pivotRow = vector{index[:n], value[:n]}
}

// computeEntering sets entering to B⁻¹ times column q.
func (s *Solver) computeEntering(q int32) {
	clear(s.entering)
	s.columns[q].addTo(s.entering, 1)
	s.factors.solve(s.entering, true)
}

// stable reports whether the pivot, computed once by row and once by column,
// came out the same.
func (s *Solver) stable(p, q int32) bool {
	byRow, byColumn := s.columns[q].dot(s.rho), s.entering[p]
	return math.Abs(byRow-byColumn) <= 1e-7*math.Abs(byColumn) && byColumn != 0
}

// advance raises nonbasic variable q by step, and the basic ones with it.
func (s *Solver) advance(q int32, step float64) {
	s.x[q] += step
	for p, v := range s.entering {
		s.basis[p].x -= step * v
	}
}

// exchange brings variable q into position p of the basis, and sends the one
// there to a bound. It needs rho, pivotRow and entering.
func (s *Solver) exchange(p, q int32, atUpper bool) {
	leaving, pivot := s.basis[p], s.entering[p]
	bound := leaving.lower
	if atUpper {
		bound = leaving.upper
	}
	s.advance(q, (leaving.x-bound)/pivot)

	step := s.reduced[q] / pivot
	if step != 0 {
		s.pivotRow.addTo(s.reduced, -step)
	}
	s.reduced[q], s.reduced[leaving.variable] = 0, -step

	// Steepest-edge weights (Forrest and Goldfarb, 1992).
	const leastWeight = 1e-4
	tau, inverse := s.scratch, 1/pivot
	copy(tau, s.rho)
	s.factors.solve(tau, false)
	for i, v := range s.entering {
		b, ratio := &s.basis[i], v*inverse
		b.weight += ratio * (ratio*leaving.weight - 2*tau[i])
		if b.weight < leastWeight {
			b.weight = leastWeight
		}
	}

	s.basis[p] = s.newBasic(q, max(leaving.weight*inverse*inverse, leastWeight))
	s.position[q], s.position[leaving.variable], s.move[q] = p, -1, stays
	s.setNonbasic(leaving.variable, atUpper)
	s.factors.update(p, pivot)
	s.factored = !s.factors.needsRefactoring()
}

// gain returns how fast the cost falls as nonbasic variable j leaves its value.
func (s *Solver) gain(j int32) float64 {
	if s.move[j] == either {
		return math.Abs(s.reduced[j])
	}
	return -float64(s.move[j]) * s.reduced[j]
}

// verified checks the conditions of optimality over the active variables
// against the matrix itself, so that they hold whatever errors the factors
// carry. Its comparisons fail on NaN.
func (s *Solver) verified() bool {
	s.computeDuals()
	residual, size := s.scratch, s.rho
	clear(residual)
	clear(size)
	for _, j := range s.active {
		if s.gain(j) > 4*dualTolerance {
			return false
		}
		x := s.x[j]
		if x == 0 {
			continue
		}
		for k, i := range s.columns[j].index {
			term := x * s.columns[j].value[k]
			residual[i] += term
			size[i] += math.Abs(term)
		}
	}
	for i := range s.basis {
		b := &s.basis[i]
		ok := math.Abs(residual[i]) <= residualTolerance*(1+size[i]) && !math.IsInf(size[i], 0) &&
			b.violation() <= 2*primalTolerance &&
			math.Abs(s.reduced[b.variable]) <= residualTolerance*(1+math.Abs(s.cost[b.variable])+math.Abs(s.duals[i]))
		if !ok {
			return false
		}
	}
	return true
}

// Bound returns a lower bound on the cost, from the duals of the optimum that Solve last found. It
// is the Lagrangian of those duals, less an allowance for rounding, which is a bound whatever their
// error, provided that the columns' bounds are finite. Where one is not, a column whose reduced cost
// is within the tolerance is taken to stay within 1 of its value.
func (s *Solver) Bound() float64 {
	duals := s.scratch
	for i, j := range s.slack {
		y := s.duals[i]
		if y > 0 && math.IsInf(s.upper[j], 1) || y < 0 && math.IsInf(s.lower[j], -1) {
			y = 0
		}
		duals[i] = y
	}
	const roundoff = 1e-14
	sum, magnitude := 0.0, 0.0
	for j, c := range s.cost {
		reduced, at := c-s.columns[j].dot(duals), s.lower[j]
		if reduced < 0 {
			at = s.upper[j]
		}
		if math.IsInf(at, 0) && math.Abs(reduced) <= residualTolerance {
			at = s.x[j] + math.Copysign(1, at)
		}
		sum += reduced * at
		magnitude += math.Abs(c) + math.Abs(c-reduced) + math.Abs(reduced*at)
	}
	return s.offset + sum/s.costScale - roundoff*(math.Abs(s.offset)+magnitude/s.costScale)
}
