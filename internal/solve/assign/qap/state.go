package qap

import (
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/internal/solve/kernel"
)

// state is a permutation with the tables that price any swap in O(1).
type state struct {
	*problem
	at []int32
	// table[i*width+k] is what item i would cost on node k, the others staying put.
	table []float32
	own   []float32 // table at each item's own node
	// offset is the cost in table units, from an arbitrary origin.
	offset float64
	// A swap adds, for each term, the outer product of u and v to the table.
	u, v [2][]float32

	best       []int32
	bestOffset float64
}

func newState(p *problem) state {
	row := func() []float32 { return parallel.Scratch[float32](p.width) }
	return state{
		problem: p, at: parallel.Scratch[int32](p.n), best: parallel.Scratch[int32](p.n),
		table: parallel.Scratch[float32](p.n * p.width), own: row(),
		u: [2][]float32{row(), row()}, v: [2][]float32{row(), row()},
	}
}

// load builds the tables for s.at, free of rounding drift, and returns its work.
func (s *state) load() int {
	copy(s.table, s.base)
	w := s.width
	for _, t := range s.terms {
		for j, k := range s.at {
			kernel.AddOuter(s.table, t.flow[j*w:][:s.n], t.distance[int(k)*w:][:w])
		}
	}
	s.readOwn()
	s.resetBest()
	return s.n * s.swapWork() * 3 / 4
}

// resetBest makes the present placement the best one, at offset 0.
func (s *state) resetBest() {
	s.offset, s.bestOffset = 0, 0
	copy(s.best, s.at)
}

func (s *state) readOwn() {
	own, table, row := s.own[:len(s.at)], s.table, 0
	for i, k := range s.at {
		own[i] = table[row+int(k)]
		row += s.width
	}
}

// delta is the change of cost, in table units, if items i and j swap. It is
// +Inf if they may not, and NaN if they are equivalent items.
func (s *state) delta(i, j int) float32 {
	w, a, b := s.width, int(s.at[i]), int(s.at[j])
	return s.table[i*w+b] - s.own[i] + (s.table[j*w+a] - s.own[j]) + s.joint[i*w+j]*s.terms[0].distance[a*w+b]
}

// deltas sets out[j] = delta(i, j) for every j from first on.
func (s *state) deltas(out []float32, i, first int) {
	w, a, mine := s.width, int(s.at[i]), s.own[i]
	at := s.at[first:]
	out, own, joint := out[first:][:len(at)], s.own[first:][:len(at)], s.joint[i*w+first:][:len(at)]
	row, distance := s.table[i*w:][:w], s.terms[0].distance[a*w:][:w]
	table, cell := s.table, first*w+a
	for j, b := range at {
		out[j] = row[b] - mine + (table[cell] - own[j]) + joint[j]*distance[b]
		cell += w
	}
}

// swap exchanges items i and j, whose delta is given, in O(n^2 / Lanes).
func (s *state) swap(i, j int, delta float32) {
	w, a, b := s.width, int(s.at[i]), int(s.at[j])
	for k, t := range s.terms {
		u, v := s.u[k], s.v[k]
		copy(u, t.flow[i*w:])
		kernel.AddScaled(u, t.flow[j*w:], -1)
		copy(v, t.distance[b*w:])
		kernel.AddScaled(v, t.distance[a*w:], -1)
		kernel.AddOuter(s.table, u[:s.n], v)
	}
	s.at[i], s.at[j] = int32(b), int32(a)
	s.readOwn()
	if s.offset += float64(delta); s.offset < s.bestOffset {
		s.bestOffset = s.offset
		copy(s.best, s.at)
	}
}

// swapWork is the time of a swap, in ns.
func (p *problem) swapWork() int { return len(p.terms) * (50 + 3*p.n + p.n*p.width/9) }
