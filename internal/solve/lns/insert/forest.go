package insert

import (
	"github.com/berth-placement/berth/internal/heap"
	"github.com/berth-placement/berth/internal/instance"
)

// forest is a maximum spanning forest of the streams between the units.
type forest struct {
	order []int32 // parents first
	queue *heap.Heap[branch]
}

type branch struct {
	rate          float64
	parent, child int32
}

// spanForest roots the units at random by Prim's method. A stream outside the forest
// adds its rate to the path between its ends, which cannot understate its cost
// where the triangle inequality holds.
func (p *Planner) spanForest() {
	f, units := &p.forest, p.units
	if f.queue == nil {
		f.queue = heap.New(func(a, b branch) bool { return a.rate > b.rate })
	}
	for i := range units {
		u := &units[i]
		*u = unit{id: u.id, op: u.op, replicas: u.replicas, depth: none, label: none, next: none}
		p.unitOf[u.id] = int32(i)
	}
	f.order = f.order[:0]
	start := p.random.IntN(len(units))
	for i := range units {
		for f.queue.Push(branch{parent: none, child: int32((start + i) % len(units))}); f.queue.Len() > 0; {
			if b := f.queue.Pop(); units[b.child].depth == none {
				p.grow(b)
			}
		}
	}
	for i := range units {
		for _, s := range p.StreamsOf(units[i].id) {
			if stream := &p.Streams[s]; stream.From == units[i].id && p.unitOf[stream.To] != none {
				p.route(stream, int32(i), p.unitOf[stream.To])
			}
		}
	}
}

func (p *Planner) grow(b branch) {
	u := &p.units[b.child]
	u.parent, u.depth = b.parent, 0
	if b.parent != none {
		u.depth = p.units[b.parent].depth + 1
	}
	p.forest.order = append(p.forest.order, b.child)
	for _, s := range p.StreamsOf(u.id) {
		p.s.Work += 12
		stream := &p.Streams[s]
		u.traffic += stream.Rate * float64(len(u.replicas)*p.Peers(stream, u.replicas[0]).Len())
		if other := p.unitOf[stream.Other(u.id)]; other != none && p.units[other].depth == none {
			p.forest.queue.Push(branch{between(stream, u, &p.units[other]), b.child, other})
		}
	}
}

// between returns a stream's rate between two units.
func between(s *instance.Stream, a, b *unit) float64 {
	if s.Forward {
		return s.Rate * float64(min(len(a.replicas), len(b.replicas)))
	}
	return s.Rate * float64(len(a.replicas)) * float64(len(b.replicas))
}

func (p *Planner) route(s *instance.Stream, from, to int32) {
	a, b := &p.units[from], &p.units[to]
	rate := between(s, a, b)
	a.sends, b.receives = a.sends || a.parent == to, b.receives || b.parent == from
	for a != b {
		if a.depth >= b.depth {
			a.up, a = a.up+rate, &p.units[a.parent]
		} else {
			b.down, b = b.down+rate, &p.units[b.parent]
		}
	}
}
