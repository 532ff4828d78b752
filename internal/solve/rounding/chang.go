package rounding

import (
	"context"
	"math"

	"github.com/berth-placement/berth/internal/encode/milp"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lp"
)

// chang linearises traffic after Chang (2000). With x[t,p] the part of replica t
// on node p, and S[t,p] half the cost of t's streams were it there, which is
// linear in its peers' x, it charges h[t,p] subject to
//
//	h[t,p] >= 0,   h[t,p] >= S[t,p] - B[t,p] (1 - x[t,p]),
//
// where B is the most that S can be. Each end of a stream bears half of it:
// if one end bore it all, nothing would draw the other, and rounding would be far
// worse. A row can be broken only where x is not 0, so rows are added as
// that happens.
type chang struct {
	*polytope
	// By the column of x[t,p]: B, and the column of h/B. Both are 0 until needed.
	most []float64
	h    []int

	terms  []lp.Term
	offset map[int]int // of each column in terms, if a peer has several streams
}

// rowTolerance is how far, as a share of B, a row may be broken and not added.
const rowTolerance = 1e-6

func newChang(ctx context.Context, in *instance.Instance) (*chang, error) {
	p, err := newPolytope(ctx, in)
	if err != nil {
		return nil, err
	}
	return &chang{polytope: p, most: make([]float64, len(p.replicaOf)), h: make([]int, len(p.replicaOf)), offset: map[int]int{}}, nil
}

func (c *chang) Solve(ctx context.Context) (bool, error) {
	return solved(c.solver.SolveLazily(ctx, c.separate))
}

func (c *chang) Bound() float64 { return c.solver.Bound() }

// separate adds the rows that the solver's optimum breaks.
func (c *chang) separate() (added bool) {
	c.readFractions(c.solver.Nonzeros())
	for r, fractions := range c.fractions {
		replica := int32(r)
		for _, f := range fractions {
			if f.Node == instance.None {
				continue
			}
			x, _ := c.program.Choices[replica].Column(f.Node)
			traffic := c.trafficOn(replica, f.Node) / 2
			if traffic == 0 {
				continue
			}
			if c.most[x] == 0 {
				c.most[x] = c.mostTraffic(replica, f.Node)
			}
			excess := traffic/c.most[x] - (1 - f.Part)
			if c.h[x] != 0 {
				excess -= c.solver.Value(c.h[x])
			}
			if excess > rowTolerance {
				c.addRow(replica, f.Node, x)
				added = true
			}
		}
	}
	return added
}

// mostTraffic returns B.
func (c *chang) mostTraffic(replica, node int32) (total float64) {
	op := c.in.OperatorOf[replica]
	for _, s := range c.left[op] {
		peers := c.in.Peers(s, replica)
		total += float64(peers.Len()) * c.mostPairCost(s, op, node, peers.First) / 2
	}
	return total
}

// mostPairCost returns the most that a stream to one peer can cost.
func (c *chang) mostPairCost(s *instance.Stream, op, node, peer int32) (cost float64) {
	for _, peerNode := range c.program.Choices[peer].Nodes {
		cost = max(cost, c.pairCost(s, op, node, peerNode))
	}
	return cost
}

// addRow writes S as B less what each peer saves against its dearest node. Where
// most nodes are equally far, that leaves few entries.
func (c *chang) addRow(replica, node int32, x int) {
	most, op := c.most[x], c.in.OperatorOf[replica]
	if c.h[x] == 0 {
		c.h[x] = c.solver.AddColumn(lp.Column{Cost: most, Upper: math.Inf(1)})
	}
	c.terms = append(c.terms[:0], lp.Term{Column: c.h[x], Value: 1}, lp.Term{Column: x, Value: -1})
	clear(c.offset)
	// termsOf returns the terms of some consecutive columns, which it adds at 0 if
	// no earlier stream has.
	termsOf := func(first, count int) []lp.Term {
		at, ok := c.offset[first]
		if !ok {
			at, c.offset[first] = len(c.terms), len(c.terms)
			for k := range count {
				c.terms = append(c.terms, lp.Term{Column: first + k})
			}
		}
		return c.terms[at : at+count]
	}
	lower := 0.0
	for _, s := range c.left[op] {
		peers := c.in.Peers(s, replica)
		dearest := c.mostPairCost(s, op, node, peers.First)
		for peer := range peers.All() {
			choices := c.program.Choices[peer]
			if len(choices.Nodes) > 0 {
				terms := termsOf(choices.First, len(choices.Nodes))
				for k, peerNode := range choices.Nodes {
					terms[k].Value += (dearest - c.pairCost(s, op, node, peerNode)) / (2 * most)
				}
			}
			if runs := c.program.Runs[s.Other(op)]; runs != milp.Always {
				termsOf(runs, 1)[0].Value -= dearest / (2 * most)
				lower -= dearest / (2 * most)
			}
		}
	}
	c.solver.AddRow(lp.Row{Terms: c.terms, Lower: lower, Upper: math.Inf(1)})
}
