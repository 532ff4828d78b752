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
	// byMutation is tabu search from the mother, after a kick. It suits traffic
	// without structure, where good placements have too little in common to cross.
	byMutation
	methods
)

func (p *problem) engine() *memetic.Engine {
	pass := float64(p.n * p.stepWork())
	// Without a geometry crossover gains little, and long searches gain more.
	children := 1500
	if shortcuts(p.n, p.distance) > metricShortcuts {
		children = 500
	}
	return &memetic.Engine{
		Size: p.n, Methods: methods, Population: 64, Children: children, Radius: 0.8,
		MinWork: 1.5 * pass, MaxWork: 1000 * pass,
		NewBreeder: func() memetic.Breeder { return newBreeder(p) },
		Distance:   p.newDistance(),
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

type breeder struct {
	state
	tabu     tabu
	annealer annealer
	// The placement and table to go back to.
	savedAt    []int32
	savedTable []float32
	holder     []int32  // the item on each node, or -1
	order      []int32  // the nodes, shuffled
	seen       []bool   // the nodes that an augmenting path has visited
	_          [64]byte // keeps the next breeder off its cache lines
}

func newBreeder(p *problem) *breeder {
	b := &breeder{state: newState(p), holder: parallel.Scratch[int32](p.n), order: parallel.Scratch[int32](p.n), seen: parallel.Scratch[bool](p.n)}
	b.tabu, b.annealer = newTabu(&b.state), newAnnealer(&b.state)
	b.savedAt, b.savedTable = parallel.Scratch[int32](p.n), parallel.Scratch[float32](len(b.table))
	return b
}

// Breed recombines the parents and improves the result.
func (b *breeder) Breed(t *memetic.Task) {
	for i := range b.at {
		b.at[i], b.holder[i], b.order[i] = -1, -1, int32(i)
	}
	mutant := t.Method == byMutation && t.Mother != nil
	if mutant {
		b.inherit(t.Mother, everywhere)
	} else if t.Mother != nil {
		b.cross(t)
	}
	if !b.complete(t.Rand) {
		t.Spend(int(t.Left()))
		return
	}
	t.Spend(b.load() + 4*b.n*b.n)
	if !mutant {
		// The first descent takes the largest steps, whose rounding a load clears.
		if b.annealer.descend(t); t.Stopped() {
			b.forget()
		} else {
			t.Spend(b.load())
		}
	} else if b.active > 0 && t.Leader != nil {
		b.kick(t, 2+t.Rand.IntN(1+b.n*2/5))
		b.forget()
	}
	if b.active > 0 && t.Left() > 0 {
		b.improve(t)
	}
	b.align(b.best, t.Leader)
	t.Child.Keep(b.best, b.cost(b.best), 0)
}

func (b *breeder) improve(t *memetic.Task) {
	switch t.Method {
	case byAnnealing:
		b.annealer.search(t)
	case byIteration:
		b.iterate(t)
	default:
		b.tabu.search(t)
	}
}

// cross gives the child what the mother has on about half the nodes, and then
// whatever still fits of the father and of her. The half is either random or
// the nodes nearest to one, which keeps together what has settled together.
func (b *breeder) cross(t *memetic.Task) {
	r, father := t.Rand, b.savedAt[:copy(b.savedAt, t.Father)]
	b.align(father, t.Mother)
	if r.IntN(2) == 0 {
		from := b.distance[r.IntN(b.n)*b.n:][:b.n]
		x, y, z := from[r.IntN(b.n)], from[r.IntN(b.n)], from[r.IntN(b.n)]
		median := max(min(x, y), min(max(x, y), z))
		b.inherit(t.Mother, func(node int32) bool { return from[node] <= median })
	} else {
		b.inherit(t.Mother, func(int32) bool { return r.IntN(2) == 0 })
	}
	b.inherit(father, everywhere)
	b.inherit(t.Mother, everywhere)
}

func everywhere(int32) bool { return true }

func (b *breeder) inherit(parent []int32, wanted func(node int32) bool) {
	for i, node := range parent {
		if b.at[i] < 0 && b.holder[node] < 0 && wanted(node) {
			b.at[i], b.holder[node] = node, int32(i)
		}
	}
}

// complete puts the items that have no node on random ones that they may use.
// It fails only if no permutation is allowed.
func (b *breeder) complete(r *rand.Rand) bool {
	r.Shuffle(b.n, func(i, j int) { b.order[i], b.order[j] = b.order[j], b.order[i] })
	for i := range b.at {
		if b.at[i] < 0 {
			if clear(b.seen); !b.augment(i) {
				return false
			}
		}
	}
	return true
}

// augment finds a node for the item, displacing others along a path if it must.
func (b *breeder) augment(item int) bool {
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
