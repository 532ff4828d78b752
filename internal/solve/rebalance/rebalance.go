// Package rebalance evens out the load of a feasible assignment, by local search: it moves
// replicas from one node to another, or swaps them, as makespan scheduling does.
//
// A change is proposed and judged on the loads of its two nodes alone, which takes a few
// multiplications. Only one that helps is put to package state, for its cost and its other limits.
// Replicas that have a share key in common stay where they are.
package rebalance

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/state"
)

const (
	// workPerEffort is the number of state's steps that take about a millisecond.
	workPerEffort = 150_000
	// proposalWork is that of drawing a change and judging its loads.
	proposalWork = 20
	// mostBundled bounds the replicas that move as one.
	mostBundled = 32
	// rounding is the relative change that is put down to the order of a sum.
	rounding = 1e-12
)

// Task is a feasible assignment to improve, and the work allowed.
type Task struct {
	Instance   *instance.Instance
	Assignment instance.Assignment
	Evaluation *instance.Evaluation
	// Effort is in the units of model.Options.
	Effort int
	Seed   uint64
}

// searcher holds the loads of the nodes. Its state knows every limit but their capacities.
type searcher struct {
	in     *instance.Instance
	s      *state.State
	random *rand.Rand
	ctx    context.Context
	budget int64
	// nextLook is the work at which ctx is next looked at.
	nextLook int64

	resources int
	// fixed and growing add up to the load on each Capacity at the stated rates.
	fixed, growing []float64
	cliques        [][]int32
	// together lists each operator's hard together rules; nil if there are none.
	together map[int32][]*instance.Rule
	// tolerance is the rise in cost that is put down to rounding.
	tolerance float64
}

// line is the load of one node.
type line struct{ fixed, growing []float64 }

// change moves some replicas from one node to another, and perhaps others back.
type change struct {
	from, to  int32
	out, back []int32
	// left and arrived are the loads of the two nodes afterwards.
	left, arrived line
}

// newSearcher keeps the headroom of the links to some factor, or to what they have if that is less.
func newSearcher(ctx context.Context, t Task, linkHeadroom float64) *searcher {
	in := t.Instance
	x := &searcher{
		in: in, ctx: ctx, random: rand.New(rand.NewPCG(t.Seed, 0x726562616c)), resources: len(in.Resources),
		cliques: make([][]int32, len(in.Network.Sites)), together: map[int32][]*instance.Rule{},
		tolerance: rounding * (1 + math.Abs(t.Evaluation.Cost) + in.TotalValue) / 10,
	}
	x.fixed, x.growing = in.LoadAt(t.Assignment, 0), slices.Clone(t.Evaluation.Load)
	for cell, fixed := range x.fixed {
		x.growing[cell] = max(0, x.growing[cell]-fixed)
	}
	for node, clique := range in.Network.CliqueOf {
		x.cliques[clique] = append(x.cliques[clique], int32(node))
	}
	for i := range in.Rules {
		if rule := &in.Rules[i]; rule.Kind == instance.Together {
			for _, op := range rule.Operators {
				x.together[op] = append(x.together[op], rule)
			}
		}
	}
	x.s = state.New(state.NewTables(withoutCapacities(in, t.Evaluation, linkHeadroom)))
	x.s.LoadUnchecked(t.Assignment, t.Evaluation.Load)
	x.budget = x.s.Work + int64(t.Effort)*workPerEffort
	return x
}

func withoutCapacities(in *instance.Instance, e *instance.Evaluation, linkHeadroom float64) *instance.Instance {
	free := *in
	free.Capacity = slices.Repeat([]float64{math.Inf(1)}, len(in.Capacity))
	if !in.Network.Limited {
		return &free
	}
	for link, load := range e.LinkLoad {
		if load > 0 {
			linkHeadroom = min(linkHeadroom, in.Network.Links[link].Bandwidth/load)
		}
	}
	const huge = 1e12 // stands for a headroom without end
	linkHeadroom = min(max(linkHeadroom, in.MinHeadroom), huge)
	free.Network = new(*in.Network)
	free.Network.Links = slices.Clone(in.Network.Links)
	for i := range free.Network.Links {
		if link := &free.Network.Links[i]; linkHeadroom > 0 {
			link.Bandwidth /= linkHeadroom
		} else {
			link.Bandwidth = math.Inf(1)
		}
	}
	return &free
}

// spent reports whether the work is done, or the context has ended.
func (x *searcher) spent() bool {
	if x.s.Work >= x.nextLook {
		x.nextLook = x.s.Work + workPerEffort/10
		if x.ctx.Err() != nil {
			x.budget = 0
		}
	}
	return x.s.Work >= x.budget
}

func (x *searcher) line(node int32) line {
	first := int(node) * x.resources
	return line{x.fixed[first : first+x.resources], x.growing[first : first+x.resources]}
}

func (x *searcher) capacity(node int32) []float64 {
	return x.in.Capacity[int(node)*x.resources:][:x.resources]
}

// holds reports whether a node can carry a load that has grown by a factor.
func (x *searcher) holds(node int32, l line, factor float64) bool {
	for r, capacity := range x.capacity(node) {
		if l.fixed[r]+factor*l.growing[r] > capacity*(1+instance.Tolerance/2) {
			return false
		}
	}
	return true
}

// peak returns the greatest share of a node's capacity that a load uses.
func (x *searcher) peak(node int32, l line) (peak float64) {
	for r, capacity := range x.capacity(node) {
		if use := l.fixed[r] + l.growing[r]; use > peak*capacity && capacity > 0 {
			peak = use / capacity
		}
	}
	return peak
}

// strain returns 1 over a node's headroom under a load. Where that is 0, the strain is finite,
// and less for less load.
func (x *searcher) strain(node int32, l line) (strain float64) {
	const leastRoom = 1e-100
	for r, capacity := range x.capacity(node) {
		if room := max(capacity-l.fixed[r], leastRoom); l.growing[r] > strain*room {
			strain = l.growing[r] / room
		}
	}
	return strain
}

func (x *searcher) newChange() *change {
	space := func() []float64 { return make([]float64, x.resources) }
	return &change{left: line{space(), space()}, arrived: line{space(), space()}}
}

// propose draws a change that takes a replica off a node, to the lighter by some measure of two
// others. It reports whether the change keeps the nodes within their capacities.
func (x *searcher) propose(c *change, from int32, measure []float64) bool {
	x.s.Work += proposalWork
	hosted := x.s.Hosted(from)
	if len(hosted) == 0 {
		return false
	}
	// Each choice takes bits of its own from one draw.
	draw := x.random.Uint64()
	local, swap, bundled := draw&1 == 0, draw&2 == 0, draw&12 == 0
	replica := hosted[x.random.IntN(len(hosted))]
	nodes := x.in.Operator(replica).Domain.Nodes
	if clique := x.cliques[x.in.Network.CliqueOf[from]]; local && len(clique) > 1 {
		nodes = clique
	}
	c.from, c.to = from, nodes[x.random.IntN(len(nodes))]
	if other := nodes[x.random.IntN(len(nodes))]; c.to == from || measure[other] < measure[c.to] {
		c.to = other
	}
	if c.to == from {
		return false
	}
	c.out, c.back = x.bundle(c.out[:0], replica, bundled), c.back[:0]
	if there := x.s.Hosted(c.to); swap && len(there) > 0 {
		c.back = x.bundle(c.back, there[x.random.IntN(len(there))], draw&48 == 0 || bundled && draw&16 == 0)
	}
	here, there := x.line(from), x.line(c.to)
	for r := range x.resources {
		c.left.fixed[r], c.left.growing[r] = here.fixed[r], here.growing[r]
		c.arrived.fixed[r], c.arrived.growing[r] = there.fixed[r], there.growing[r]
	}
	return x.shift(c.out, from, c.to, c.left, c.arrived) && x.shift(c.back, c.to, from, c.arrived, c.left) &&
		x.holds(c.to, c.arrived, x.in.MinHeadroom) && x.holds(from, c.left, x.in.MinHeadroom)
}

// shift moves the load of some replicas between the lines of two nodes, if they may move.
func (x *searcher) shift(replicas []int32, from, to int32, leaves, arrives line) bool {
	for _, replica := range replicas {
		op := x.in.Operator(replica)
		if x.in.ShareOf[replica] != instance.None || !op.Domain.Has(to) {
			return false
		}
		x.s.Work += int64(2 * x.resources)
		for r := range x.resources {
			load := x.in.LoadOf(replica, r)
			leaves.fixed[r] = less(leaves.fixed[r], less(op.DemandOf(replica, r, from), load))
			leaves.growing[r] = less(leaves.growing[r], load)
			arrives.fixed[r] += less(op.DemandOf(replica, r, to), load)
			arrives.growing[r] += load
		}
	}
	return true
}

// less subtracts, and takes what rounding leaves of equal amounts as 0.
func less(whole, part float64) float64 {
	if left := whole - part; left > rounding*whole {
		return left
	}
	return 0
}

// bundle lists a replica and, if asked, those on its node that streams or together rules join it to.
func (x *searcher) bundle(list []int32, replica int32, joined bool) []int32 {
	list = append(list, replica)
	node := x.s.Node[replica]
	add := func(peers instance.Span) {
		x.s.Work += int64(min(peers.Len(), mostBundled))
		for peer := peers.First; peer < peers.End && peers.Len() <= mostBundled && len(list) < mostBundled; peer++ {
			if x.s.Node[peer] == node && !slices.Contains(list, peer) {
				list = append(list, peer)
			}
		}
	}
	for i := 0; joined && i < len(list); i++ {
		op := x.in.OperatorOf[list[i]]
		for _, stream := range x.in.StreamsOf(op) {
			add(x.in.Peers(&x.in.Streams[stream], list[i]))
		}
		for _, rule := range x.together[op] {
			for _, member := range rule.Operators {
				add(x.in.Operators[member].Replicas)
			}
		}
	}
	return list
}

// try makes a change in the state, and returns the rise in cost, or +Inf if it breaks a limit.
// The caller must commit the change, or roll it back.
func (x *searcher) try(c *change) float64 {
	before, excess := x.s.Score()
	for _, replica := range c.out {
		x.s.Set(replica, c.to)
	}
	for _, replica := range c.back {
		x.s.Set(replica, c.from)
	}
	after, excessAfter := x.s.Score()
	if excessAfter > excess {
		return math.Inf(1)
	}
	return after - before
}

// commit records the loads of a change that was tried.
func (x *searcher) commit(c *change) {
	here, there := x.line(c.from), x.line(c.to)
	copy(here.fixed, c.left.fixed)
	copy(here.growing, c.left.growing)
	copy(there.fixed, c.arrived.fixed)
	copy(there.growing, c.arrived.growing)
}

// tryFree makes a change if it adds no cost and no move, and reports whether it did.
func (x *searcher) tryFree(c *change) bool {
	mark, moves := len(x.s.Changes()), x.s.Moves
	if x.try(c) > x.tolerance || x.s.Moves > moves {
		x.s.Rollback(mark)
		return false
	}
	x.commit(c)
	return true
}

// heavier returns the heavier, by some measure, of the nodes of two random replicas.
func (x *searcher) heavier(measure []float64) int32 {
	a, b := x.s.Node[x.random.IntN(len(x.s.Node))], x.s.Node[x.random.IntN(len(x.s.Node))]
	if a == instance.None || b != instance.None && measure[b] > measure[a] {
		a = b
	}
	return max(a, 0)
}
