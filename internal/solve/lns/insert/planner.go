// Package insert is the repair step of package lns: it places some replicas of one query at least cost,
// given all the others. The replicas of one operator are taken together, as a unit.
//
//  1. A maximum spanning forest is chosen among the streams between the units (forest.go), and a few
//     dozen candidate nodes (candidates.go).
//  2. A dynamic programme over that forest gives each unit a tentative node (table.go). It is the
//     assignment of a tree to processors (Bokhari, "A shortest tree algorithm for optimal assignments
//     across space and time in a distributed processor system", 1981), with capacity added: each
//     connected set of units on one node, called a piece, must fit that node.
//  3. The replicas are committed (commit.go). This step deals with what the programme cannot see: rules,
//     terms, bandwidth, operators too wide for one node, and two pieces that want the same room.
//
// It is a heuristic, and its caller judges the result by the state's exact score.
package insert

import (
	"math"
	"math/rand/v2"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
)

const (
	none = instance.None
	// chunk is the most operators in one dynamic programme, which bounds its memory.
	chunk = 640
	// attempts is how often the programme is run again for pieces that lost their room.
	attempts = 4
)

var inf = math.Inf(1)

// Style varies how the next Insert decides.
type Style struct {
	// Prices, if not nil, are added PriceScale times to those of the resources, to
	// keep scarce capacity for what gains most by it.
	Prices     []float64
	PriceScale float64
	// FixedScale is the share of an empty node's fixed cost that its first piece bears.
	FixedScale float64
	// MovePrice is added for each replica that leaves its node in the old plan.
	MovePrice float64
	// IgnoreMoveLimit lets replicas move beyond the limit. The caller must then undo other moves.
	IgnoreMoveLimit bool
	// Noise is the most by which chance raises the cost of a piece on a node.
	Noise float64
	// IgnoreLoad treats every node as empty. The caller must then make room.
	IgnoreLoad bool
	// AcceptLoss runs an optional query even at a loss, which others may repay by sharing its operators or
	// nodes.
	AcceptLoss bool
	// IgnoreLatency leaves out the latency limit, whose estimate can rule out a good node.
	IgnoreLatency bool
	// Seeds are nodes worth considering, such as those just vacated.
	Seeds []int32
}

// Planner inserts replicas into one state. It allocates only to grow its buffers.
type Planner struct {
	Style
	*NeighbourIndex
	// Done, once closed, makes the planner finish a large query greedily, without the dynamic programme.
	Done <-chan struct{}

	s      *state.State
	random *rand.Rand

	query *instance.Query
	// unitOf and tentative are indexed by operator, and hold none outside an insertion.
	unitOf, tentative []int32
	all, units        []unit
	deferred          []unit

	candidates, near    nodeSet
	costs               state.InsertionCost
	demanded, termCosts []float64
	forest              forest
	table               table
	rows                rows
	paths               pathEstimate
	clusters            []state.CliqueCount
	replicas            []int32
}

// unit is the replicas of one operator that are to be placed.
type unit struct {
	id       int32
	op       *instance.Operator
	replicas []int32

	// The edge to the parent in the forest: rates up to it and down from it, and
	// whether a stream really joins the two in that direction.
	parent, depth   int32
	up, down        float64
	sends, receives bool
	// traffic is the rate of all its streams.
	traffic float64

	// The programme's result: a candidate, or none if dropped; its label; and the units that
	// share its piece, as a list from the piece's top.
	choice, label, top, next int32
	placed                   int
	violating                bool
}

// droppable reports whether leaving the unit out drops its whole operator.
func (u *unit) droppable() bool { return u.op.Optional && len(u.replicas) == u.op.Replicas.Len() }

// New returns a planner for a state.
func New(index *NeighbourIndex, s *state.State, random *rand.Rand) *Planner {
	in := s.In
	p := &Planner{NeighbourIndex: index, s: s, random: random, unitOf: make([]int32, len(in.Operators)), tentative: make([]int32, len(in.Operators))}
	for op := range p.unitOf {
		p.unitOf[op], p.tentative[op] = none, none
	}
	p.candidates.member, p.near.member = make([]bool, len(in.Nodes)), make([]bool, len(in.Nodes))
	return p
}

// Insert places replicas of one query, which are in ascending order and not
// running. It may leave out optional operators, or all of an optional query.
func (p *Planner) Insert(replicas []int32) {
	s, q := p.s, p.in.Operator(replicas[0]).Query
	p.query = &p.in.Queries[q]
	rejectable := s.Rejectable(q)
	keep := len(s.Changes())
	before, excessBefore := s.Score()
	p.makeUnits(replicas)

	budget := inf
	if rejectable && !p.AcceptLoss && len(p.all) <= chunk {
		budget = p.maxCost(q, before)
	}
	if !p.placeAll(budget) && rejectable {
		s.Rollback(keep)
		return
	}
	if after, excess := s.Score(); rejectable && (excess > excessBefore+1e-9 && !p.IgnoreLoad || after > before && !p.AcceptLoss) {
		s.Rollback(keep)
	}
}

// makeUnits groups replicas into units, and places at once those that have no choice.
func (p *Planner) makeUnits(replicas []int32) {
	p.all = p.all[:0]
	for len(replicas) > 0 {
		id, n := p.in.OperatorOf[replicas[0]], 1
		for n < len(replicas) && p.in.OperatorOf[replicas[n]] == id {
			n++
		}
		u := unit{id: id, op: &p.in.Operators[id], replicas: replicas[:n]}
		replicas = replicas[n:]
		switch nodes := u.op.Domain.Nodes; {
		case len(nodes) == 1 && !u.droppable():
			for _, replica := range u.replicas {
				p.s.Set(replica, nodes[0])
			}
		case len(nodes) > 0:
			p.all = append(p.all, u)
		}
	}
}

// maxCost returns the most that the units of a rejected query may cost if running it is to gain, given the
// state's cost before its pins were placed.
func (p *Planner) maxCost(q int32, before float64) float64 {
	pinned, _ := p.s.Score()
	value := before - pinned
	if !p.s.Runs(q) {
		value += p.query.Value
	}
	for i := range p.all {
		value += p.all[i].op.Value
	}
	return value
}

// placeAll reports false, having placed nothing, if the dynamic programme's cost exceeds the budget.
func (p *Planner) placeAll(budget float64) bool {
	if len(p.all) > chunk {
		p.orderByStreams()
	}
	keep := len(p.s.Changes())
	for first := 0; first < len(p.all); first += chunk {
		if first > 0 && p.canceled() {
			p.units = append(p.units[:0], p.all[first:]...)
			p.commit(false, true)
			break
		}
		p.units = append(p.units[:0], p.all[first:min(first+chunk, len(p.all))]...)
		for attempt := 1; len(p.units) > 0; attempt++ {
			cost := p.solveForest()
			if attempt == 1 && cost > budget {
				p.release()
				return false
			}
			p.commit(cost < inf, attempt == attempts)
			p.release()
			p.units, p.deferred = p.deferred, p.units[:0]
		}
	}
	if p.limitsLatency() && len(p.all) <= smallQuery && p.isLate() {
		// Stepwise placement sees the whole path, where the programme sees only pairs.
		p.s.Rollback(keep)
		p.units = append(p.units[:0], p.all...)
		p.commit(false, true)
		p.release()
	}
	return true
}

func (p *Planner) canceled() bool {
	select {
	case <-p.Done:
		return true
	default:
		return false
	}
}

func (p *Planner) isLate() bool {
	p.s.Score()
	return len(p.all) > 0 && p.s.Excess(state.BrokenQuery, p.all[0].op.Query) > 0
}

func (p *Planner) release() {
	for i := range p.units {
		p.unitOf[p.units[i].id], p.tentative[p.units[i].id] = none, none
	}
}

// orderByStreams sorts the units depth first, so that chunks are connected.
func (p *Planner) orderByStreams() {
	for i := range p.all {
		p.unitOf[p.all[i].id] = int32(i)
	}
	ordered, stack := p.units[:0], []int32(nil)
	for i := range p.all {
		for stack = append(stack, p.all[i].id); len(stack) > 0; {
			op := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			if p.unitOf[op] == none {
				continue
			}
			ordered, p.unitOf[op] = append(ordered, p.all[p.unitOf[op]]), none
			for _, s := range p.StreamsOf(op) {
				stack = append(stack, p.Streams[s].Other(op))
			}
		}
	}
	p.all, p.units = ordered, p.all
}

// sized returns a slice of length n in buffer's space if it fits, with any contents.
func sized[T any](buffer []T, n int) []T {
	if cap(buffer) < n {
		return make([]T, n, 2*n)
	}
	return buffer[:n]
}
