// Package greedy holds two one-pass construction heuristics for a first plan. PlaceTrees partitions large
// trees into pieces that fit a node (Kundu and Misra, "A linear tree partitioning algorithm", 1977), and
// FirstFit packs any query along the way from its sources to its sink. The plans are rough, and may break
// limits that the heuristics do not look at.
package greedy

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/kernel"
	"github.com/berth-placement/berth/internal/solve/state"
)

const none = instance.None

var inf = math.Inf(1)

// treeSupport lists what PlaceTrees heeds, and what it can ignore and still give a useful start.
var treeSupport = instance.Support{
	Exact: instance.Restrictions | instance.Prices,
	Relaxed: instance.Parallelism | instance.FixedCosts | instance.Sharing | instance.OptionalQueries |
		instance.OptionalOperators | instance.MoveCosts | instance.MoveLimit,
}

// PlaceTrees cuts each large tree that must run into pieces that about fill a node, and
// gives each piece its cheapest node with room. It takes time in proportion to operators
// times nodes, and does nothing on a large cluster.
func PlaceTrees(s *state.State) {
	const (
		largeTree = 48   // operators; first fit serves smaller queries well
		mostNodes = 1024 // beyond these, a scan of every node for each piece is too slow for a first plan
	)
	in := s.In
	if len(in.Nodes) > mostNodes || !treeSupport.Admits(in) {
		return
	}
	var c *partitioner
	for q := range in.Queries {
		query := &in.Queries[q]
		if operators := query.Operators.Len(); query.Optional || operators < largeTree || operators < query.Replicas.Len() || operators <= query.Streams.Len() {
			continue
		}
		if c == nil {
			c = newPartitioner(s)
		}
		c.place(query)
	}
}

// partitioner works on one query at a time.
type partitioner struct {
	s  *state.State
	in *instance.Instance
	// largeCapacity is, by resource, a capacity that a quarter of the nodes have.
	largeCapacity []float64
	// order lists the operators, parents first, and vertices is indexed like the instance's.
	order    []int32
	vertices []vertex
	piece    []int32
	cost     []float64 // of the piece, by node
}

type vertex struct {
	// rate is that of the stream to the parent; weight is the share of a large node that
	// the vertex takes, with the descendants that stay in its piece.
	rate, weight float32
	parent       int32
	seen, cut    bool
}

func newPartitioner(s *state.State) *partitioner {
	in := s.In
	c := &partitioner{s: s, in: in, vertices: make([]vertex, len(in.Operators)), cost: make([]float64, len(in.Nodes))}
	for r := range in.Resources {
		for node := range c.cost {
			c.cost[node] = in.Capacity[node*len(in.Resources)+r]
		}
		slices.Sort(c.cost)
		c.largeCapacity = append(c.largeCapacity, c.cost[len(c.cost)*3/4])
	}
	return c
}

func (c *partitioner) place(query *instance.Query) {
	c.order = slices.Grow(c.order[:0], query.Operators.Len())
	for id := range query.Operators.All() {
		if op := &c.in.Operators[id]; len(op.Domain.Nodes) == 1 {
			c.s.Set(op.Replicas.First, op.Domain.Nodes[0])
		}
		if !c.vertices[id].seen {
			c.root(id)
		}
	}
	for _, id := range slices.Backward(c.order) {
		c.trim(id)
	}
	for _, id := range c.order {
		if op := &c.in.Operators[id]; c.s.Node[op.Replicas.First] == none && len(op.Domain.Nodes) > 0 {
			c.listPiece(id)
			c.costPiece()
			c.placePiece()
		}
		c.s.Forget()
	}
}

// root adds an operator's component to the order, parents first.
func (c *partitioner) root(id int32) {
	c.vertices[id] = vertex{parent: none, seen: true}
	c.order = append(c.order, id)
	for i := len(c.order) - 1; i < len(c.order); i++ {
		for _, s := range c.in.StreamsOf(c.order[i]) {
			stream := &c.in.Streams[s]
			if child := stream.Other(c.order[i]); !c.vertices[child].seen {
				c.vertices[child] = vertex{rate: float32(stream.Rate), parent: c.order[i], seen: true}
				c.order = append(c.order, child)
			}
		}
	}
}

// joined returns the other end of a stream if it is a child in an operator's piece, or none.
func (c *partitioner) joined(id, stream int32) int32 {
	if child := c.in.Streams[stream].Other(id); c.vertices[child].parent == id && !c.vertices[child].cut {
		return child
	}
	return none
}

// trim weighs an operator's piece, and cuts off children until it fits: first those that shed most weight
// for their rate.
func (c *partitioner) trim(id int32) {
	v, op := &c.vertices[id], &c.in.Operators[id]
	if len(op.Domain.Nodes) == 0 {
		v.cut = true
		return
	}
	for r, demand := range op.Demand {
		if amount := demand.On(op.Domain.Nodes[0]); amount > 0 {
			v.weight = max(v.weight, float32(min(1, amount/c.largeCapacity[r])))
		}
	}
	children := c.piece[:0]
	for _, s := range c.in.StreamsOf(id) {
		if child := c.joined(id, s); child != none {
			if c.vertices[child].cut = c.in.Operators[child].Domain != op.Domain; !c.vertices[child].cut {
				v.weight, children = v.weight+c.vertices[child].weight, append(children, child)
			}
		}
	}
	c.piece = children
	if v.weight <= 1 {
		return
	}
	slices.SortFunc(children, func(a, b int32) int {
		x, y := &c.vertices[a], &c.vertices[b]
		return cmp.Compare(x.rate*y.weight, y.rate*x.weight)
	})
	for _, child := range children {
		if v.weight > 1 {
			c.vertices[child].cut, v.weight = true, v.weight-c.vertices[child].weight
		}
	}
}

// listPiece lists the piece under an operator, parents first.
func (c *partitioner) listPiece(top int32) {
	c.piece = append(c.piece[:0], top)
	for i := 0; i < len(c.piece); i++ {
		for _, s := range c.in.StreamsOf(c.piece[i]) {
			if child := c.joined(c.piece[i], s); child != none {
				c.piece = append(c.piece, child)
			}
		}
	}
}

// costPiece costs the piece on every node, with the streams to what is placed.
func (c *partitioner) costPiece() {
	in := c.in
	clear(c.cost)
	for _, id := range c.piece {
		op := &in.Operators[id]
		c.add(op.Cost, 1)
		c.add(op.Utility, -1)
		if c.s.Features.Has(instance.Prices) {
			for node := range c.cost {
				c.cost[node] += in.PriceOn(op, int32(node))
			}
		}
		for _, s := range in.StreamsOf(id) {
			stream := &in.Streams[s]
			if there := c.s.Node[in.Operators[stream.Other(id)].Replicas.First]; there != none {
				for node := range c.cost {
					c.cost[node] += stream.Rate * in.Network.Cost(there, int32(node))
				}
			}
		}
	}
}

// add adds a figure to the piece's cost, unless it is the same on every node.
func (c *partitioner) add(figure instance.Figure, sign float64) {
	if table := figure.Table(); table != nil {
		kernel.AddScaled(c.cost, table, sign)
	} else if _, uniform := figure.Uniform(); !uniform {
		for node := range c.cost {
			c.cost[node] += sign * figure.On(int32(node))
		}
	}
}

// placePiece puts the piece on the cheapest node that seems to have room for it, or else on
// the one with most room. What does not fit there is left to start pieces of its own.
func (c *partitioner) placePiece() {
	in, top := c.in, &c.in.Operators[c.piece[0]]
	weight := float64(c.vertices[c.piece[0]].weight)
	best, least, most := top.Domain.Nodes[0], inf, -inf
	for _, node := range top.Domain.Nodes {
		if c.cost[node] >= least {
			continue
		}
		room := inf
		for r, large := range c.largeCapacity {
			if left := c.s.Room(node, r); left < room*large {
				room = left / large
			}
		}
		if room >= weight && c.s.Overload(top.Replicas.First, top, node) == 0 {
			best, least = node, c.cost[node]
		} else if least == inf && room > most {
			best, most = node, room
		}
	}
	for i, id := range c.piece {
		op := &in.Operators[id]
		if i == 0 || c.s.Node[in.Operators[c.vertices[id].parent].Replicas.First] == best && c.s.Overload(op.Replicas.First, op, best) == 0 {
			c.s.Set(op.Replicas.First, best)
		}
	}
}
