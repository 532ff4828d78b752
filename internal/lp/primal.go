package lp

import (
	"context"
	"math"
)

// primal runs the primal simplex from a feasible basis. It has little to do, so
// it prices by Dantzig's rule, and at random while it stalls so that it cannot
// cycle.
func (s *Solver) primal(ctx context.Context, limit int) (Status, error) {
	for stalled := 0; ; {
		if !s.factored {
			s.refactor()
			s.computePrimal()
		}
		if !s.priced {
			s.computeDuals()
		}
		q := s.chooseImproving(stalled > stallLimit)
		if q < 0 {
			return Optimal, nil
		}
		if err := s.interrupted(ctx, limit); err != nil {
			return Unsolved, err
		}
		direction := -math.Copysign(1, s.reduced[q])
		s.computeEntering(q)
		p, step := s.chooseBlocking(direction)
		switch span := s.upper[q] - s.lower[q]; {
		case p < 0 && math.IsInf(span, 1):
			if s.factors.age() == 0 {
				return Unbounded, nil
			}
			s.factored = false
		case span <= step:
			s.advance(q, direction*span)
			s.setNonbasic(q, direction > 0)
		default:
			s.computeRho(p)
			if !s.stable(p, q) && s.factors.age() > 0 {
				s.factored = false
				continue
			}
			s.computePivotRow()
			s.exchange(p, q, direction*s.entering[p] < 0)
		}
		stalled++
		if step > primalTolerance {
			stalled = 0
		}
	}
}

// chooseImproving returns a variable whose move lowers the cost, or -1.
func (s *Solver) chooseImproving(atRandom bool) int32 {
	best, most := int32(-1), 0.0
	for _, j := range s.active {
		gain := s.gain(j)
		if gain <= 2*dualTolerance {
			continue
		}
		if atRandom {
			gain = 1 + s.random.Float64()
		}
		if gain > most {
			best, most = j, gain
		}
	}
	return best
}

// chooseBlocking is Harris's ratio test: of the basic variables that reach a
// bound first, within the tolerance, it returns the one with the largest pivot,
// and the step to that bound. It returns -1 and +Inf if none does.
func (s *Solver) chooseBlocking(direction float64) (int32, float64) {
	room := func(p int) float64 {
		b := &s.basis[p]
		if direction*s.entering[p] > 0 {
			return max(b.x-b.lower, 0)
		}
		return max(b.upper-b.x, 0)
	}
	reach := math.Inf(1)
	for p, v := range s.entering {
		if rate := math.Abs(v); rate > pivotTolerance {
			reach = min(reach, (room(p)+primalTolerance/2)/rate)
		}
	}
	best, largest, step := int32(-1), pivotTolerance, math.Inf(1)
	if math.IsInf(reach, 1) {
		return best, step
	}
	for p, v := range s.entering {
		if rate := math.Abs(v); rate > largest && room(p)/rate <= reach {
			best, largest, step = int32(p), rate, room(p)/rate
		}
	}
	return best, step
}
