package gqap

import (
	"math"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve/assign/memetic"
)

const (
	raise, lower = 1.1, 0.9 // the factors on a penalty weight, per step
	tenure       = 4        // the spread of a ban's length, in steps
)

// tabu is best-move search over shifts and swaps, in which an operator may not
// return for a while to a node that it has left. Overload is penalised: a node's
// weight rises while it is over, and all fall while none is, so the search keeps
// crossing the border of feasibility, where the good placements are.
type tabu struct {
	state
	banned    []int32   // the step until which, indexed like table
	penalties []float64 // each node's penalty
	// gain is the change of cost of each shift, by operator, then node; +Inf if
	// the shift is banned or idle.
	gain []float64
}

// move sends operator i to a node and, unless j is -1, j from there to i's.
type move struct {
	i, j  int
	node  int32
	delta float64 // of cost and penalties
}

func newTabu(p *problem) tabu {
	return tabu{
		state: newState(p), banned: parallel.Scratch[int32](len(p.linear)),
		penalties: parallel.Scratch[float64](p.nodes), gain: parallel.Scratch[float64](len(p.linear)),
	}
}

// stepWork is the time of one step, in ns.
func (p *problem) stepWork() int {
	n, m := p.operators, p.nodes
	return 200 + 60*m + (n*m*2+n*n/2)*(3+2*p.resources)
}

// search runs from s.at until the task's work is spent.
func (s *tabu) search(t *memetic.Task) {
	s.load()
	clear(s.banned)
	start := math.Exp(-2 * t.Rand.Float64())
	if t.Method == strict {
		start = math.Exp(6 * t.Rand.Float64())
	}
	for c := range s.weight {
		s.weight[c] = start * s.rate[c%s.resources]
	}
	t.Spend(4 * s.stepWork())
	for step := int32(0); ; step++ {
		excess := s.excess()
		// Sums drift, so what looks like a record is evaluated afresh.
		if excess < t.Child.Excess || excess == t.Child.Excess && s.total < t.Child.Cost {
			s.total = s.cost(s.at)
			t.Child.Keep(s.at, s.total, excess)
			t.Spend(s.operators * s.operators)
		}
		if !t.Spend(s.stepWork()) {
			return
		}
		s.adapt(excess == 0)
		if m := s.choose(step); m.i >= 0 {
			from := s.at[m.i]
			s.leave(t, m.i, m.node, step)
			if m.j >= 0 {
				s.leave(t, m.j, from, step)
			}
		}
	}
}

func (s *tabu) leave(t *memetic.Task, i int, to, step int32) {
	s.banned[int(s.at[i])*s.operators+i] = step + 2 + int32(t.Rand.IntN(tenure))
	s.shift(i, to)
}

// adapt moves the penalty weights, within bounds that keep them finite and above 0.
func (s *tabu) adapt(feasible bool) {
	for c, over := range s.over {
		rate := s.rate[c%s.resources]
		switch {
		case over > 0:
			s.weight[c] = min(s.weight[c]*raise, rate*1e9)
		case feasible:
			s.weight[c] = max(s.weight[c]*lower, rate*1e-9)
		}
	}
	for k := range s.penalties {
		s.penalties[k] = s.penalty(int32(k))
	}
}

// choose returns the best move that is not banned; its i is -1 if there is none.
func (s *tabu) choose(step int32) move {
	best := s.bestShift(step)
	n, m := s.operators, s.nodes
	for i, a := range s.at {
		mine, joint, own := s.gain[i*m:][:m], s.joint[i*n:][:n], s.penalties[a]
		for j, b := range s.at[:i] {
			// No penalty falls below 0, so most swaps are dismissed on cost alone.
			delta := mine[b] + s.gain[j*m+int(a)] + joint[j]*(s.distance[int(a)*m+int(b)]+s.distance[int(b)*m+int(a)]) - own - s.penalties[b]
			if delta >= best.delta {
				continue
			}
			if delta += s.penaltyAfter(a, j, i) + s.penaltyAfter(b, i, j); delta < best.delta {
				best = move{i, j, b, delta}
			}
		}
	}
	return best
}

// bestShift fills in s.gain, and returns the best shift that is not banned.
func (s *tabu) bestShift(step int32) move {
	best := move{i: -1, delta: math.Inf(1)}
	n, m := s.operators, s.nodes
	for i, from := range s.at {
		gain, own := s.gain[i*m:][:m], s.table[int(from)*n+i]
		relief := s.penaltyAfter(from, -1, i) - s.penalties[from]
		for k := range gain {
			if int32(k) == from || s.banned[k*n+i] > step {
				gain[k] = math.Inf(1)
				continue
			}
			gain[k] = s.table[k*n+i] - own
			if delta := gain[k] + relief; delta < best.delta {
				if delta += s.penaltyAfter(int32(k), i, -1) - s.penalties[k]; delta < best.delta {
					best = move{i, -1, int32(k), delta}
				}
			}
		}
	}
	return best
}
