package qap

import (
	"math/rand/v2"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve/assign/memetic"
)

// The methods that improve a child.
const (
	byTabu = iota
	byAnnealing
	byIteration
	// byMutation is tabu search from the first parent, after a perturbation. It suits traffic
	// without structure, where good placements have too little in common to cross.
	byMutation
	methods
)

func (p *problem) engine() *memetic.Engine {
	pass := float64(p.n * p.stepWork())
	// Without a geometry crossover gains little, and long searches gain more.
	children := 1500
	if triangleViolations(p.n, p.distance) > metricViolations {
		children = 500
	}
	return &memetic.Engine{
		Size: p.n, Methods: methods, Population: 64, Children: children, Radius: 0.8,
		MinWork: 1.5 * pass, MaxWork: 1000 * pass,
		NewWorker: func() memetic.Worker { return newWorker(p) },
		Distance:  p.newDistance(),
	}
}

// newDistance returns a count of the nodes that hold different kinds of item.
func (p *problem) newDistance() func(a, b []int32) int {
	kindAt := make([]int32, p.n)
	return func(a, b []int32) (count int) {
		for i, node := range a {
			kindAt[node] = p.kind[i]
		}
		for i, node := range b {
			if kindAt[node] != p.kind[i] {
				count++
			}
		}
		return count
	}
}

type worker struct {
	state
	tabu     tabu
	annealer annealer
	// The placement and table to go back to.
	savedAt    []int32
	savedTable []float32
	holder     []int32  // the item on each node, or -1
	order      []int32  // the nodes, shuffled
	seen       []bool   // the nodes that an augmenting path has visited
	_          [64]byte // keeps the next worker off its cache lines
}

func newWorker(p *problem) *worker {
	b := &worker{state: newState(p), holder: parallel.Scratch[int32](p.n), order: parallel.Scratch[int32](p.n), seen: parallel.Scratch[bool](p.n)}
	b.tabu, b.annealer = newTabu(&b.state), newAnnealer(&b.state)
	b.savedAt, b.savedTable = parallel.Scratch[int32](p.n), parallel.Scratch[float32](len(b.table))
	return b
}

// MakeChild recombines the parents and improves the result.
func (b *worker) MakeChild(t *memetic.Task) {
	for i := range b.at {
		b.at[i], b.holder[i], b.order[i] = -1, -1, int32(i)
	}
	mutant := t.Method == byMutation && t.First != nil
	if mutant {
		b.inherit(t.First, everywhere)
	} else if t.First != nil {
		b.cross(t)
	}
	if !b.complete(t.Rand) {
		t.Spend(int(t.Left()))
		return
	}
	t.Spend(b.load() + 4*b.n*b.n)
	if !mutant {
		// The first descent takes the largest steps, whose rounding a load clears.
		b.annealer.descend(t)
		if t.Stopped() {
			b.resetBest()
		} else {
			t.Spend(b.load())
		}
	} else if b.active > 0 && t.Best != nil {
		b.perturb(t, 2+t.Rand.IntN(1+b.n*2/5))
		b.resetBest()
	}
	if b.active > 0 && t.Left() > 0 {
		b.improve(t)
	}
	b.align(b.best, t.Best)
	t.Child.Keep(b.best, b.cost(b.best), 0)
}

func (b *worker) improve(t *memetic.Task) {
	switch t.Method {
	case byAnnealing:
		b.annealer.search(t)
	case byIteration:
		b.iterate(t)
	default:
		b.tabu.search(t)
	}
}

// cross gives the child what the first parent has on about half the nodes, and then
// whatever still fits of the second parent and of the first. The half is either random or
// the nodes nearest to one, which keeps together what has settled together.
func (b *worker) cross(t *memetic.Task) {
	r, second := t.Rand, b.savedAt[:copy(b.savedAt, t.Second)]
	b.align(second, t.First)
	if r.IntN(2) == 0 {
		from := b.distance[r.IntN(b.n)*b.n:][:b.n]
		x, y, z := from[r.IntN(b.n)], from[r.IntN(b.n)], from[r.IntN(b.n)]
		median := max(min(x, y), min(max(x, y), z))
		b.inherit(t.First, func(node int32) bool { return from[node] <= median })
	} else {
		b.inherit(t.First, func(int32) bool { return r.IntN(2) == 0 })
	}
	b.inherit(second, everywhere)
	b.inherit(t.First, everywhere)
}

func everywhere(int32) bool { return true }

func (b *worker) inherit(parent []int32, wanted func(node int32) bool) {
	for i, node := range parent {
		if b.at[i] < 0 && b.holder[node] < 0 && wanted(node) {
			b.at[i], b.holder[node] = node, int32(i)
		}
	}
}

// complete puts the items that have no node on random ones that they may use.
// It fails only if no permutation is allowed.
func (b *worker) complete(r *rand.Rand) bool {
	r.Shuffle(b.n, func(i, j int) { b.order[i], b.order[j] = b.order[j], b.order[i] })
	for i := range b.at {
		if b.at[i] < 0 {
			clear(b.seen)
			if !b.augment(i) {
				return false
			}
		}
	}
	return true
}

// augment finds a node for the item, displacing others along a path if it must.
func (b *worker) augment(item int) bool {
	for _, displace := range [2]bool{false, true} {
		for _, node := range b.order {
			other := b.holder[node]
			if (other >= 0) != displace || b.seen[node] || !b.allowed(item, node) {
				continue
			}
			b.seen[node] = true
			if other < 0 || b.augment(int(other)) {
				b.at[item], b.holder[node] = node, int32(item)
				return true
			}
		}
	}
	return false
}

// iterate is iterated local search: perturb, descend, and go back unless that paid.
// Where a few flows dominate, it crosses barriers that the other methods cannot.
func (b *worker) iterate(t *memetic.Task) {
	for t.Left() > 0 {
		offset := b.offset
		copy(b.savedAt, b.at)
		copy(b.savedTable, b.table)
		b.perturb(t, 2+t.Rand.IntN(1+b.n/2))
		b.annealer.descend(t)
		if b.offset > offset {
			b.at, b.savedAt = b.savedAt, b.at
			b.table, b.savedTable = b.savedTable, b.table
			b.offset = offset
			b.readOwn()
		}
		t.Spend(len(b.table) / 8)
	}
}
