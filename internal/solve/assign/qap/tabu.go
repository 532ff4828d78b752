package qap

import (
	"math"

	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve/assign/memetic"
	"github.com/berth-placement/berth/internal/solve/kernel"
)

// tabu is best-swap search in which two items that have just swapped may not
// swap back for a while, unless that beats the best placement.
type tabu struct {
	*state
	// pairs is the triangular table of deltas. A banned pair's cell is NaN.
	pairs []float32
	least []float32 // the minimum of each column of pairs
	bans  []ban
	row   []float32 // scratch
}

type ban struct{ i, j, until int }

func newTabu(s *state) tabu {
	return tabu{
		state: s, pairs: parallel.Scratch[float32](kernel.PairCells(s.n)), bans: make([]ban, 0, s.n+8),
		least: parallel.Scratch[float32](s.width), row: parallel.Scratch[float32](s.width),
	}
}

// search runs until the task's work is spent, with a perturbation whenever it stalls.
func (s *tabu) search(t *memetic.Task) {
	work := s.stepWork()
	patience := 20 * s.n
	s.fill()
	low, lowStep := s.offset, 0
	for step := 0; t.Spend(work); step++ {
		i, j, delta := s.choose(step)
		if step-lowStep > patience {
			s.perturb(t, 2+s.n/6)
			s.fill()
			low, lowStep = s.offset, step
			continue
		}
		if i < 0 {
			continue
		}
		s.forbid(i, j, step+2+s.n/50+t.Rand.IntN(3+s.n/7))
		s.move(i, j, delta)
		if s.offset < low {
			low, lowStep = s.offset, step
		}
	}
}

// forbid bans a pair, or prolongs its ban.
func (s *tabu) forbid(i, j, until int) {
	for k := range s.bans {
		if b := &s.bans[k]; b.i == i && b.j == j {
			b.until = until
			return
		}
	}
	s.bans = append(s.bans, ban{i, j, until})
}

// perturb makes random swaps.
func (s *state) perturb(t *memetic.Task, swaps int) {
	for range swaps {
		i, j := t.Rand.IntN(s.active), t.Rand.IntN(s.n)
		if delta := s.delta(i, j); delta < math.MaxFloat32 {
			s.swap(i, j, delta)
		}
	}
	t.Spend(swaps * s.swapWork())
}

// fill prices every pair afresh and lifts all bans.
func (s *tabu) fill() {
	for c := range s.pairs {
		s.pairs[c] = never
	}
	for j := range s.least {
		s.least[j] = float32(math.Inf(1))
	}
	s.bans = s.bans[:0]
	for i := range s.active {
		s.deltas(s.row, i, i+1)
		for j := i + 1; j < s.n; j++ {
			s.set(i, j, s.row[j])
		}
	}
}

func (s *tabu) set(i, j int, delta float32) {
	s.pairs[kernel.PairIndex(i, j)] = delta
	if delta < s.least[j] {
		s.least[j] = delta
	}
}

// choose lifts the bans that have run out and returns the best swap allowed, or
// a negative i if there is none.
func (s *tabu) choose(step int) (i, j int, delta float32) {
	i, j, delta = -1, -1, float32(math.Inf(1))
	record := float32(s.bestOffset - s.offset)
	kept := s.bans[:0]
	for _, b := range s.bans {
		d := s.delta(b.i, b.j)
		if b.until <= step {
			s.set(b.i, b.j, d)
			continue
		}
		kept = append(kept, b)
		if d < record && d < delta {
			i, j, delta = b.i, b.j, d
		}
	}
	s.bans = kept
	column := -1
	for c, d := range s.least {
		if d < delta {
			column, delta = c, d
		}
	}
	if column < 0 {
		return i, j, delta
	}
	cells := s.pairs[kernel.PairIndex(0, column):]
	for i = 0; cells[i*kernel.Lanes] != delta; {
		i++
	}
	return i, column, s.delta(i, column)
}

// move swaps i and j. Each pair that holds neither changes by one product a
// term; the others are priced afresh.
func (s *tabu) move(i, j int, delta float32) {
	s.swap(i, j, delta)
	for k := range s.terms {
		u, v, byItem := s.u[k], s.v[k], s.row[:len(s.at)]
		for item, node := range s.at {
			byItem[item] = v[node]
		}
		u[i], u[j] = never, never // keeps their stale cells out of least
		kernel.UpdatePairs(s.pairs, u, s.row, s.least)
	}
	s.reprice(i)
	s.reprice(j)
}

func (s *tabu) reprice(item int) {
	row := s.row[:s.n]
	s.deltas(row, item, 0)
	for _, b := range s.bans {
		if b.i == item || b.j == item {
			row[b.i+b.j-item] = never
		}
	}
	pairs, least := s.pairs, s.least[:len(row)]
	cell, low := kernel.PairIndex(0, item), least[item]
	for _, d := range row[:item] {
		pairs[cell] = d
		cell += kernel.Lanes
		if d < low {
			low = d
		}
	}
	least[item] = low
	for j := item + 1; j < len(row); j++ {
		d := row[j]
		pairs[kernel.PairIndex(item, j)] = d
		if d < least[j] {
			least[j] = d
		}
	}
}

// stepWork is the time of one step of tabu search, in ns.
func (p *problem) stepWork() int { return p.swapWork() + 100 + 20*p.n + len(p.terms)*p.n*p.width/24 }
