package gqap

import (
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve/kernel"
)

// state is a placement, which may overload nodes, with the tables that price
// any shift or swap in O(resources).
type state struct {
	*problem
	at []int32
	// table[k*operators+i] is what operator i would cost on node k, the others
	// staying put.
	table  []float64
	total  float64   // the cost, without penalties
	over   []float64 // load less capacity, by node, then resource
	weight []float64 // the penalty for a unit of overload, likewise
}

func newState(p *problem) state {
	return state{
		problem: p, at: parallel.Scratch[int32](p.operators), table: parallel.Scratch[float64](len(p.linear)),
		over: parallel.Scratch[float64](len(p.capacity)), weight: parallel.Scratch[float64](len(p.capacity)),
	}
}

// load builds the tables for s.at.
func (s *state) load() {
	copy(s.table, s.linear)
	for c, capacity := range s.capacity {
		s.over[c] = -capacity
	}
	for i, k := range s.at {
		s.account(i, k, 1)
	}
	s.total = s.cost(s.at)
}

// account adds operator i to a node's load and to the table, or with sign -1
// takes it off.
func (s *state) account(i int, node int32, sign float64) {
	n, m := s.operators, s.nodes
	for r, d := range s.demandOf(i, node) {
		s.over[int(node)*s.resources+r] += sign * d
	}
	for k := range m {
		row, to, from := s.table[k*n:][:n], s.distance[k*m+int(node)], s.distance[int(node)*m+k]
		if s.directed {
			kernel.AddScaled(row, s.inflow[i*n:], sign*to)
			kernel.AddScaled(row, s.flow[i*n:], sign*from)
		} else {
			kernel.AddScaled(row, s.joint[i*n:], sign*(to+from)/2)
		}
	}
}

// shift moves operator i to a node, in O(operators * nodes).
func (s *state) shift(i int, node int32) {
	s.total += s.shiftCost(i, node)
	s.account(i, s.at[i], -1)
	s.account(i, node, 1)
	s.at[i] = node
}

// shiftCost is the change of cost if operator i moves to a node.
func (s *state) shiftCost(i int, node int32) float64 {
	return s.table[int(node)*s.operators+i] - s.table[int(s.at[i])*s.operators+i]
}

// penalty is what a node pays for its overload.
func (s *state) penalty(node int32) float64 {
	sum := 0.0
	for c := int(node) * s.resources; c < (int(node)+1)*s.resources; c++ {
		sum += s.weight[c] * positive(s.over[c])
	}
	return sum
}

// penaltyAfter is what a node would pay if one operator came and one left.
// Either may be -1, for none.
func (s *state) penaltyAfter(node int32, comes, leaves int) float64 {
	sum, k := 0.0, int(node)
	for r := range s.resources {
		over := s.over[k*s.resources+r]
		if comes >= 0 {
			over += s.demand[(k*s.operators+comes)*s.resources+r]
		}
		if leaves >= 0 {
			over -= s.demand[(k*s.operators+leaves)*s.resources+r]
		}
		sum += s.weight[k*s.resources+r] * positive(over)
	}
	return sum
}

// excess is the overload of all nodes, at the resources' fixed rates.
func (s *state) excess() float64 {
	sum := 0.0
	for c, over := range s.over {
		if over > 0 {
			sum += over * s.rate[c%s.resources]
		}
	}
	return sum
}

func positive(x float64) float64 {
	if x > 0 {
		return x
	}
	return 0
}
