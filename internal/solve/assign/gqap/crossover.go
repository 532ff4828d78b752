package gqap

import (
	"math/rand/v2"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve/assign/memetic"
)

// strict is the method that begins with high penalty weights, for where little is feasible.
// Method 0 begins with low ones.
const strict = 1

func (p *problem) engine() *memetic.Engine {
	pass := float64(p.operators * p.stepWork())
	return &memetic.Engine{
		Size: p.operators, Methods: strict + 1, Population: 32, Children: 1000, Radius: 0.5,
		MinWork: 3 * pass, MaxWork: 100 * pass,
		NewWorker: func() memetic.Worker { return &worker{tabu: newTabu(p), fromFirst: parallel.Scratch[bool](p.nodes)} },
	}
}

type worker struct {
	tabu
	fromFirst []bool   // scratch, by node
	_         [64]byte // keeps the next worker off its cache lines
}

// MakeChild recombines the parents and improves the result.
func (b *worker) MakeChild(t *memetic.Task) {
	if t.First == nil {
		for i := range b.at {
			b.at[i] = b.randomNode(i, t.Rand)
		}
	} else {
		b.cross(t)
		if t.Rand.IntN(2) == 0 {
			b.exchange(int32(t.Rand.IntN(b.nodes)), b.at[t.Rand.IntN(b.operators)])
		}
	}
	b.search(t)
}

func (b *worker) randomNode(i int, r *rand.Rand) int32 {
	node := int32(r.IntN(b.nodes))
	for !b.allowed(i, node) {
		node = (node + 1) % int32(b.nodes)
	}
	return node
}

// cross hands down whole nodes: a random half hold what they hold in the first
// parent, and the other operators go where the second parent has them.
func (b *worker) cross(t *memetic.Task) {
	for k := range b.fromFirst {
		b.fromFirst[k] = t.Rand.IntN(2) == 0
	}
	for i, node := range t.First {
		if !b.fromFirst[node] && (!b.fromFirst[t.Second[i]] || t.Rand.IntN(2) == 0) {
			node = t.Second[i]
		}
		b.at[i] = node
	}
}

// exchange swaps the contents of two nodes, as far as they may go. Traffic
// binds a node's operators together, so single moves never get there.
func (b *worker) exchange(x, y int32) {
	for i, node := range b.at {
		if (node == x || node == y) && b.allowed(i, x+y-node) {
			b.at[i] = x + y - node
		}
	}
}
