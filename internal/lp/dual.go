package lp

import (
	"context"
	"fmt"
	"math"
)

// stallLimit is how many steps in a row may gain nothing before the costs are
// perturbed.
const stallLimit = 50

// candidate is a variable that could enter the basis. Its reduced cost reaches
// zero at the dual step slack/rate.
type candidate struct {
	variable    int32
	rate, slack float64
}

// dual runs the dual simplex until the basis is primal feasible. It shifts
// costs as it must, so Optimal holds for the shifted ones.
func (s *Solver) dual(ctx context.Context, limit int) (Status, error) {
	s.refresh()
	for stalled := 0; ; {
		if !s.factored {
			s.refresh()
		}
		p := s.chooseLeaving()
		if p < 0 {
			return Optimal, nil
		}
		if err := s.interrupted(ctx, limit); err != nil {
			return Unsolved, err
		}
		leaving := &s.basis[p]
		above := leaving.x > leaving.upper
		s.computePivotRow()
		q, flips := s.chooseEntering(leaving.violation(), above)
		if q >= 0 {
			s.computeEntering(q)
		}
		if q < 0 || !s.stable(p, q) {
			if q < 0 && s.provesInfeasible() {
				return Infeasible, nil
			}
			if q < 0 && s.showBlocking(above) || s.factors.age() > 0 {
				s.factored = false
				continue
			}
			if q < 0 || math.Abs(s.entering[p]) < pivotTolerance/2 {
				return Unsolved, fmt.Errorf("%w: no usable pivot", ErrNumerical)
			}
		}
		s.flip(flips)
		if s.gain(q) > 0 {
			s.shift(q, -s.reduced[q])
		}
		stalled++
		if math.Abs(s.reduced[q]) > dualTolerance {
			stalled = 0
		}
		s.exchange(p, q, above)
		if stalled >= stallLimit {
			s.perturb()
			stalled = 0
		}
	}
}

// refresh recomputes the solution, and makes the basis dual feasible by moving
// variables to their other bound or, failing that, shifting their costs.
func (s *Solver) refresh() {
	if !s.factored {
		s.refactor()
	}
	if !s.priced {
		s.computeDuals()
	}
	for _, j := range s.active {
		if s.gain(j) <= dualTolerance {
			continue
		}
		switch move := s.move[j]; {
		case move == either:
			s.shift(j, -s.reduced[j])
		case math.IsInf(s.upper[j]-s.lower[j], 1):
			s.shift(j, s.perturbation(j)-s.reduced[j])
		default:
			s.setNonbasic(j, move == rises)
		}
	}
	s.computePrimal()
}

func (s *Solver) shift(j int32, by float64) {
	s.cost[j] += by
	s.reduced[j] += by
	s.shifted = true
}

// perturbation returns a small random cost that holds j more firmly at its bound.
func (s *Solver) perturbation(j int32) float64 {
	return float64(s.move[j]) * 5e-7 * (1 + math.Abs(s.cost[j])) * (1 + s.random.Float64())
}

// perturb breaks the ties between reduced costs that make the method stall.
func (s *Solver) perturb() {
	for _, j := range s.active {
		if s.move[j] == rises || s.move[j] == falls {
			s.shift(j, s.perturbation(j))
		}
	}
}

// chooseLeaving returns the position whose violation is steepest, with its rho
// computed, or -1 if there is none. A choice that rested on much too small a
// weight is made again.
func (s *Solver) chooseLeaving() int32 {
	for {
		best, steepest := int32(-1), 0.0
		for p := range s.basis {
			b := &s.basis[p]
			if v := b.violation(); v > primalTolerance && (best < 0 || v*v > steepest*b.weight) {
				best, steepest = int32(p), v*v/b.weight
			}
		}
		if best < 0 {
			return -1
		}
		assumed := s.basis[best].weight
		s.computeRho(best)
		if underrated := s.basis[best].weight > 4*assumed; !underrated {
			return best
		}
	}
}

// chooseEntering is the bound-flipping ratio test with Harris's tolerance. The
// dual step passes one candidate after another, sending each to its other
// bound, for as long as that leaves some of the violation. It returns the
// entering variable and those to flip, or -1 if the step has no end.
func (s *Solver) chooseEntering(violation float64, above bool) (int32, []candidate) {
	candidates, step := s.listCandidates(above)

	// Keep only those that can matter, in rounds of a much longer step each.
	kept, absorbed := 0, 0.0
	for reach := step; kept < len(candidates) && absorbed < violation; reach = 8*reach + dualTolerance {
		kept, absorbed, _ = s.pass(candidates, kept, absorbed, reach)
	}
	if absorbed < violation-primalTolerance {
		return -1, nil
	}
	candidates = candidates[:kept]

	// Split those into groups that tie within the tolerance.
	s.groups = append(s.groups[:0], 0)
	for kept, absorbed = 0, 0; kept < len(candidates) && absorbed < violation; {
		before := kept
		kept, absorbed, step = s.pass(candidates, kept, absorbed, step)
		if kept == before {
			break
		}
		s.groups = append(s.groups, kept)
	}

	// Take the last group that has a pivot of fair size.
	fair := 0.0
	for _, c := range candidates[:kept] {
		fair = max(fair, min(0.1*c.rate, 1))
	}
	for g := len(s.groups) - 1; g > 0; g-- {
		var best candidate
		for _, c := range candidates[s.groups[g-1]:s.groups[g]] {
			if c.rate > best.rate {
				best = c
			}
		}
		if best.rate >= fair {
			return best.variable, candidates[:s.groups[g-1]]
		}
	}
	return -1, nil
}

// listCandidates also returns the longest step that leaves every reduced cost
// within the tolerance.
func (s *Solver) listCandidates(above bool) ([]candidate, float64) {
	sign := -1.0
	if above {
		sign = 1
	}
	candidates, step := s.candidates[:0], math.Inf(1)
	for k, j := range s.pivotRow.index {
		alpha, move := sign*s.pivotRow.value[k], float64(s.move[j])
		if s.move[j] == either {
			move = math.Copysign(1, alpha)
		}
		rate := alpha * move
		if rate <= pivotTolerance {
			continue
		}
		slack := s.reduced[j] * move
		if slack < 0 {
			slack = 0
		}
		candidates = append(candidates, candidate{j, rate, slack})
		if slack+dualTolerance < step*rate {
			step = (slack + dualTolerance) / rate
		}
	}
	s.candidates = candidates
	return candidates, step
}

// pass moves the candidates that a step reaches to just after the first kept,
// and adds the violation that flipping them would absorb. It also returns the
// longest step that the others allow.
func (s *Solver) pass(candidates []candidate, kept int, absorbed, step float64) (int, float64, float64) {
	next := math.Inf(1)
	for k := kept; k < len(candidates); k++ {
		c := candidates[k]
		if c.slack <= step*c.rate*(1+negligible) {
			absorbed += c.rate * (s.upper[c.variable] - s.lower[c.variable])
			candidates[k], candidates[kept] = candidates[kept], c
			kept++
		} else if c.slack+dualTolerance < next*c.rate {
			next = (c.slack + dualTolerance) / c.rate
		}
	}
	if math.IsInf(step, 1) && kept < len(candidates) {
		return len(candidates), absorbed, next // the rest are NaN, which verified will catch
	}
	return kept, absorbed, next
}

// flip sends variables to their other bound.
func (s *Solver) flip(flips []candidate) {
	if len(flips) == 0 {
		return
	}
	clear(s.scratch)
	for _, c := range flips {
		j, before := c.variable, s.x[c.variable]
		s.setNonbasic(j, s.move[j] == rises)
		s.columns[j].addTo(s.scratch, s.x[j]-before)
	}
	s.factors.solve(s.scratch, false)
	for p, v := range s.scratch {
		s.basis[p].x -= v
	}
}

// provesInfeasible checks against the matrix that rho A x = 0, which every
// solution must meet, cannot hold within the bounds (Farkas's lemma).
func (s *Solver) provesInfeasible() bool {
	least, most := 0.0, 0.0
	for j := range s.columns {
		alpha := s.columns[j].dot(s.rho)
		if math.Abs(alpha) <= pivotTolerance && math.IsInf(s.upper[j]-s.lower[j], 1) {
			continue
		}
		least += min(alpha*s.lower[j], alpha*s.upper[j])
		most += max(alpha*s.lower[j], alpha*s.upper[j])
	}
	return least > primalTolerance/2 || most < -primalTolerance/2
}
