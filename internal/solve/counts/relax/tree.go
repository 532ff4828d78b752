package relax

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/heap"
	"github.com/berth-placement/berth/internal/solve/counts/aggregate"
)

// precision is the relative difference in cost below which two costs count as equal.
const precision = 1e-11

// mostCells bounds the memory of the open nodes, in numbers.
const mostCells = 16 << 20

// Prover is a best-first branch and price that can be stopped and resumed.
type Prover struct {
	*relaxation
	master *master
	open   *heap.Heap[*node]
	// closed is the least bound of the nodes that need no more branching.
	closed, bound float64
	cells         int
}

// node is a subproblem, with what its parent, or an earlier try, learned.
type node struct {
	last    *branch
	depth   int
	bound   float64
	prices  []float64
	columns []*column
	cells   int
}

// New returns a prover that has proved nothing yet.
func New(m *aggregate.Model) *Prover {
	p := &Prover{relaxation: newRelaxation(m), closed: math.Inf(1), bound: math.Inf(-1)}
	p.master = newMaster(p.rows, len(p.blocks), &p.work)
	p.open = heap.New(func(a, b *node) bool { return a.bound < b.bound || a.bound == b.bound && a.depth > b.depth })
	root := &node{bound: math.Inf(-1), prices: make([]float64, len(p.rows))}
	for resource := range m.Resources + 1 {
		prices := p.unitRents(resource)
		if _, bound := p.price(prices); bound > root.bound {
			root.bound, root.prices = bound, prices
		}
	}
	p.bound = root.bound
	p.open.Push(root)
	return p
}

// Bound returns the best lower bound so far; +Inf if there is no plan. It never falls.
func (p *Prover) Bound() float64 {
	if p.excludes(p.bound) {
		return math.Inf(1)
	}
	return p.bound
}

// excludes reports whether a bound is above the cost of any plan.
func (p *Prover) excludes(bound float64) bool {
	const margin = 1e-6
	return bound > p.ceiling+margin*p.scale
}

// Done reports whether more work cannot raise the bound.
func (p *Prover) Done() bool { return p.open.Len() == 0 }

// Work returns the work so far, in units of about a nanosecond.
func (p *Prover) Work() int64 { return p.work }

// Start returns counts to start a search from, which may overload some pools. It must be called
// before Advance.
func (p *Prover) Start(stop func() bool) []Share {
	root := p.open.Pop()
	if p.apply(nil) {
		p.generateColumns(root, math.Inf(1), looseGap, stop)
	} else {
		root.bound = math.Inf(1)
	}
	p.open.Push(root)
	p.bound = root.bound
	return p.round(root.prices)
}

// Advance works until stop reports true or nothing is left. cutoff is the cost of the best plan
// known, or +Inf, and must not rise from call to call.
func (p *Prover) Advance(cutoff float64, stop func() bool) {
	if !math.IsInf(cutoff, 1) {
		cutoff -= 10 * precision * math.Abs(cutoff)
	}
	for p.open.Len() > 0 {
		n := p.open.Pop()
		p.bound = max(p.bound, min(n.bound, p.closed))
		if n.bound >= min(p.closed, cutoff) || p.cells > mostCells {
			p.open = heap.New[*node](nil)
			return
		}
		if stop() {
			p.open.Push(n)
			return
		}
		p.cells -= n.cells
		p.expand(n, cutoff, stop)
	}
	p.bound = max(p.bound, p.closed)
}

// looseGap is the relative gap at which a node's prices are good enough to branch on.
const looseGap = 1e-5

func (p *Prover) expand(n *node, cutoff float64, stop func() bool) {
	if !p.apply(n.last) {
		return
	}
	for _, gap := range []float64{looseGap, precision} {
		mix, finished := p.generateColumns(n, cutoff, gap, stop)
		switch {
		case p.excludes(n.bound):
			return
		case n.bound >= cutoff:
		case !finished:
			n.cells = 0
			p.open.Push(n)
			return
		default:
			s := p.chooseSplit(mix, precision*p.scale)
			if s.gain == 0 {
				continue
			}
			for _, last := range s.children(n.last) {
				child := &node{last: last, depth: n.depth + 1, bound: n.bound, prices: n.prices, columns: n.columns}
				const overhead = 16
				child.cells = overhead + len(p.rows) + min(len(mix), len(p.rows)+1)*(overhead+len(p.rows)) + len(mix)
				p.cells += child.cells
				p.open.Push(child)
			}
			return
		}
		break
	}
	p.closed = min(p.closed, n.bound)
}

// generateColumns raises a node's bound until it is within a relative gap of the master's cost, or
// reaches the cutoff. It returns the master's solution, and whether it ended before stop said to.
func (p *Prover) generateColumns(n *node, cutoff, gap float64, stop func() bool) (mix []weighted, finished bool) {
	// mostRounds ends the work on a node that rounding errors keep from converging.
	const mostRounds = 1000
	try := func(prices []float64) []*column {
		columns, bound := p.price(prices)
		if bound > n.bound {
			n.bound, n.prices = bound, slices.Clone(prices)
		}
		return columns
	}
	columns := try(n.prices)
	for _, c := range n.columns {
		if p.admits(n.last, c) {
			columns = append(columns, c)
		}
	}
	m, prices := p.master, make([]float64, len(p.rows))
	m.reset(columns)
	finished = true
	for round := 0; round < mostRounds && n.bound < cutoff && !p.excludes(n.bound); round++ {
		tolerance := precision * max(math.Abs(n.bound), precision*p.scale) / float64(len(p.blocks))
		cost := m.solve(tolerance)
		if cost-n.bound <= gap*math.Abs(cost) {
			break
		}
		if finished = !stop(); !finished {
			break
		}
		m.prices(prices)
		// Far from the best prices the master's jump about, so the root tries halfway first (Wentges, 1997).
		if n.last == nil && m.add(try(halfway(prices, n.prices)), tolerance) {
			continue
		}
		if !m.add(try(prices), tolerance) {
			break
		}
	}
	if finished && n.bound < cutoff && m.exceeds() {
		p.followRay(n)
	}
	mix, n.columns = m.solution(), nil
	for _, w := range mix {
		n.columns = append(n.columns, w.column)
	}
	return mix, finished
}

func halfway(a, b []float64) []float64 {
	mid := make([]float64, len(a))
	for i := range mid {
		mid[i] = (a[i] + b[i]) / 2
	}
	return mid
}

// followRay tries far higher prices than the master allows, for a node whose capacities seem not
// to suffice. If they do not, the bound rises without end.
func (p *Prover) followRay(n *node) {
	const factor = 1e6
	prices := slices.Clone(n.prices)
	for i, row := range p.rows {
		if !row.soft {
			prices[i] *= factor
		}
	}
	_, bound := p.price(prices)
	n.bound = max(n.bound, bound)
}
