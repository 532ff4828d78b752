package lp

import "math"

// maxUpdates is how many updates the factors take before they are computed
// afresh.
const maxUpdates = 100

// refactor factors the basis, swapping any dependent column for a slack.
func (s *Solver) refactor() {
	pivotRows := s.eliminator.factorise(&s.factors, s.columns, s.basis)
	for k, j := range s.basis {
		if s.position[j] = pivotRows[k]; pivotRows[k] < 0 {
			s.rest(j, false)
		}
	}
	old := append(s.pivotRow.index[:0], s.basis...)
	copy(s.basis, s.slack)
	for _, j := range old {
		if p := s.position[j]; p >= 0 {
			s.basis[p] = j
		}
	}
	for p, j := range s.basis {
		s.position[j], s.move[j] = int32(p), stays
	}
	s.factored = true
}

// computePrimal sets the basic variables from the nonbasic ones.
func (s *Solver) computePrimal() {
	clear(s.scratch)
	for j, x := range s.x {
		if x != 0 && s.position[j] < 0 {
			s.columns[j].addTo(s.scratch, -x)
		}
	}
	s.factors.solve(s.scratch, false)
	for p, j := range s.basis {
		s.x[j] = s.scratch[p]
	}
}

// computeDuals sets the duals, and the reduced costs of all but hidden columns.
func (s *Solver) computeDuals() {
	for p, j := range s.basis {
		s.duals[p] = s.cost[j]
	}
	s.factors.solveTransposed(s.duals)
	copy(s.reduced, s.cost)
	for i, y := range s.duals {
		if math.Abs(y) > negligible {
			s.rows[i].addTo(s.reduced, -y)
		}
	}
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
	s.weight[s.basis[p]] = norm
}

// computePivotRow sets pivotRow to rho A, over the variables that can move. It
// visits only the rows where rho is not zero, and if those are short, only
// their columns.
func (s *Solver) computePivotRow() {
	work := 0
	for i, v := range s.rho {
		if math.Abs(v) > negligible {
			s.rows[i].addTo(s.dense, v)
			work += len(s.rows[i].index)
		}
	}
	s.pivotRow.reset()
	gather := func(j int32) {
		if v := s.dense[j]; v != 0 {
			s.dense[j] = 0
			if s.move[j] != stays {
				s.pivotRow.push(j, v)
			}
		}
	}
	if work > len(s.dense) {
		for j := range s.dense {
			gather(int32(j))
		}
		return
	}
	for i, v := range s.rho {
		if math.Abs(v) > negligible {
			for _, j := range s.rows[i].index {
				gather(j)
			}
		}
	}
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
		if v != 0 {
			s.x[s.basis[p]] -= step * v
		}
	}
}

// exchange brings variable q into position p of the basis, and sends the one
// there to a bound. It needs rho, pivotRow and entering.
func (s *Solver) exchange(p, q int32, atUpper bool) {
	leaving, pivot := s.basis[p], s.entering[p]
	bound := s.lower[leaving]
	if atUpper {
		bound = s.upper[leaving]
	}
	s.advance(q, (s.x[leaving]-bound)/pivot)

	step := s.reduced[q] / pivot
	if step != 0 {
		s.pivotRow.addTo(s.reduced, -step)
	}
	s.reduced[q], s.reduced[leaving] = 0, -step

	// Steepest-edge weights (Forrest and Goldfarb, 1992).
	tau := s.scratch
	copy(tau, s.rho)
	s.factors.solve(tau, false)
	weight := s.weight[leaving]
	for i, v := range s.entering {
		if v != 0 {
			j, ratio := s.basis[i], v/pivot
			s.weight[j] = max(s.weight[j]+ratio*(ratio*weight-2*tau[i]), 1e-4)
		}
	}
	s.weight[q] = max(weight/(pivot*pivot), 1e-4)

	s.factors.update(p, pivot)
	s.basis[p], s.position[q], s.position[leaving], s.move[q] = q, p, -1, stays
	s.rest(leaving, atUpper)
	s.factored = s.factors.age() < maxUpdates
}

// violation returns how far variable j is outside its bounds, or a number that
// is not positive.
func (s *Solver) violation(j int32) float64 {
	if below := s.lower[j] - s.x[j]; below > 0 {
		return below
	}
	return s.x[j] - s.upper[j]
}

// gain returns how fast the cost falls as nonbasic variable j leaves its value.
func (s *Solver) gain(j int) float64 {
	if s.move[j] == either {
		return math.Abs(s.reduced[j])
	}
	return -float64(s.move[j]) * s.reduced[j]
}

// verified checks the conditions of optimality against the matrix itself, so
// that they hold whatever errors the factors carry. The reduced costs must be
// fresh, with none of the wrong sign. Its comparisons fail on NaN.
func (s *Solver) verified() bool {
	if !s.factored {
		return false
	}
	s.computePrimal()
	residual, size := s.scratch, s.rho
	clear(residual)
	clear(size)
	for j, x := range s.x {
		if x == 0 {
			continue
		}
		for k, i := range s.columns[j].index {
			term := x * s.columns[j].value[k]
			residual[i] += term
			size[i] += math.Abs(term)
		}
	}
	for i, j := range s.basis {
		priced := s.columns[j].dot(s.duals)
		ok := math.Abs(residual[i]) <= residualTolerance*(1+size[i]) && !math.IsInf(size[i], 0) &&
			s.violation(j) <= 2*primalTolerance &&
			math.Abs(s.cost[j]-priced) <= residualTolerance*(1+math.Abs(s.cost[j])+math.Abs(s.duals[i]))
		if !ok {
			return false
		}
	}
	return true
}

// Bound returns a lower bound on the cost, from the duals of the optimum that
// Solve last found. It is the Lagrangian of those duals, which is a bound
// whatever their error, provided that the columns' bounds are finite. Where one
// is not, a reduced cost within the tolerance is taken as zero.
func (s *Solver) Bound() float64 {
	duals := s.scratch
	for i, j := range s.slack {
		y := s.duals[i]
		if y > 0 && math.IsInf(s.upper[j], 1) || y < 0 && math.IsInf(s.lower[j], -1) {
			y = 0
		}
		duals[i] = y
	}
	sum := 0.0
	for j, c := range s.cost {
		reduced, at := c-s.columns[j].dot(duals), s.lower[j]
		if reduced < 0 {
			at = s.upper[j]
		}
		if math.IsInf(at, 0) && math.Abs(reduced) <= residualTolerance {
			at = s.x[j]
		}
		sum += reduced * at
	}
	return s.offset + sum/s.costScale
}
