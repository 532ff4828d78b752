package lp

import (
	"math"
	"slices"
)

// In a wide program most columns never enter the basis, yet each step pays for
// them. So columns that are nonbasic at 0 with a large reduced cost are hidden, and
// looked at again only when the rest has been solved (sifting: Bixby, Gregory,
// Lustig, Marsten and Shanno, 1992).

const (
	// sparePerRow is how many columns at 0 are kept active for each row.
	sparePerRow = 3
	// nearShare is the share of the threshold for hiding a column below which
	// its reduced cost brings it back.
	nearShare = 0.25
)

// shrink hides the columns that are fixed or have a large reduced cost, and drops the lazy rows
// that do not bind, if that takes out a good part of either. It goes by the last solve.
func (s *Solver) shrink() {
	if s.iterations == 0 {
		return
	}
	redundant := 0
	for i := range s.rows {
		if s.isRedundant(i) {
			redundant++
		}
	}
	// A column with one entry costs little, and is often all that lets its row hold.
	idle := func(j int32) bool { return s.x[j] == 0 && s.position[j] < 0 && len(s.columns[j].index) != 1 }
	fixed, reducedCosts := 0, s.pivotRow.value[:0]
	for _, j := range s.active {
		switch {
		case !idle(j):
		case s.move[j] == stays:
			fixed++
		default:
			reducedCosts = append(reducedCosts, -s.gain(j))
		}
	}
	s.pivotRow.value = reducedCosts
	keep := sparePerRow * (len(s.rows) - redundant)
	if 5*(fixed+max(len(reducedCosts)-keep, 0)) <= len(s.active) && 8*redundant <= len(s.rows) {
		return
	}
	if 8*redundant > len(s.rows) {
		s.dropRedundant()
	}
	threshold := math.Inf(1)
	if keep < len(reducedCosts) {
		slices.Sort(reducedCosts)
		threshold = max(reducedCosts[keep], dualTolerance)
		s.hidingThreshold = threshold
	}
	was := slices.Sorted(slices.Values(s.active))
	s.active, s.rows = s.active[:0], emptied(s.rows, len(s.rows))
	for _, j := range was {
		s.slot[j] = -1
		if !idle(j) || s.move[j] != stays && -s.gain(j) <= threshold {
			s.show(j)
		}
	}
}

// isRedundant reports whether row i is lazy and does not bind.
func (s *Solver) isRedundant(i int) bool {
	p := s.position[s.slack[i]]
	return s.lazy[i] && p >= 0 && s.basis[p].violation() <= 0
}

// dropRedundant takes the redundant rows out of the columns and the basis. Their
// slacks become empty columns fixed at 0. The caller must list rows afresh.
func (s *Solver) dropRedundant() {
	renamed, kept := make([]int32, len(s.rows)), int32(0)
	for i, j := range s.slack {
		if s.isRedundant(i) {
			renamed[i], s.position[j] = -1, -1
			s.x[j], s.lower[j], s.upper[j] = 0, 0, 0
			continue
		}
		renamed[i], s.slack[kept], s.lazy[kept] = kept, j, s.lazy[i]
		kept++
	}
	s.rows, s.slack, s.lazy = s.rows[:kept], s.slack[:kept], s.lazy[:kept]
	s.resizeWorkSpace()
	s.basis = slices.DeleteFunc(s.basis, func(b basic) bool { return s.position[b.variable] < 0 })
	for p, b := range s.basis {
		s.position[b.variable] = int32(p)
	}
	for j := range s.columns {
		c, n := &s.columns[j], 0
		for k, i := range c.index {
			if renamed[i] >= 0 {
				c.index[n], c.value[n] = renamed[i], c.value[k]
				n++
			}
		}
		c.truncate(n)
	}
	s.factored = false
}

// show makes variable j active.
func (s *Solver) show(j int32) {
	s.slot[j], s.active = int32(len(s.active)), append(s.active, j)
	for k, i := range s.columns[j].index {
		s.rows[i].push(s.slot[j], s.columns[j].value[k])
	}
}

// showImproving prices the hidden columns at an optimum of the active ones, and
// reports whether any would improve on it. It shows those, and the ones that are
// close.
func (s *Solver) showImproving() bool {
	improving := false
	for j, slot := range s.slot {
		if slot >= 0 || s.move[j] == stays {
			continue
		}
		s.reduced[j] = s.cost[j] - s.columns[j].dot(s.duals)
		if gain := s.gain(int32(j)); gain > -nearShare*s.hidingThreshold {
			s.show(int32(j))
			improving = improving || gain > 2*dualTolerance
		}
	}
	return improving
}

// showBlocking shows the hidden columns that could lessen the violation of the
// leaving row, and reports whether there were any.
func (s *Solver) showBlocking(above bool) bool {
	before := len(s.active)
	for j, slot := range s.slot {
		if slot >= 0 || s.move[j] == stays {
			continue
		}
		alpha := s.columns[j].dot(s.rho)
		if math.Abs(alpha) > negligible && (s.move[j] == either || (alpha*float64(s.move[j]) > 0) == above) {
			s.show(int32(j))
		}
	}
	return len(s.active) > before
}
