package rebalance

import (
	"context"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/heap"
	"github.com/berth-placement/berth/internal/instance"
)

// Aim says what MinMax lowers on the worst node, and how far.
type Aim struct {
	// Peak asks for a low peak in place of a high headroom.
	Peak bool
	// Enough is the peak or the headroom at which to stop.
	Enough float64
	// Free allows only the changes that add no cost and no move.
	Free bool
}

// minMax is the search for an Aim. A node's pressure is its peak, or 1 over its headroom.
type minMax struct {
	*searcher
	free       bool
	pressureOf func(node int32, l line) float64
	pressure   []float64
	worst      heap.Indexed
	// next is drawn into, best is the best of a batch, and chosen the best of the batches.
	next, best, chosen *change
}

// MinMax returns an assignment that is no worse at an aim than the task's, and the effort spent. It takes
// load off the worst node, by the changes that cost the least for what they gain. When there is none, it makes
// random changes elsewhere that keep every node better than the worst, and tries again.
func MinMax(ctx context.Context, t Task, aim Aim) (_ instance.Assignment, effort int) {
	linkHeadroom, enough := aim.Enough, 1/aim.Enough
	if aim.Peak {
		linkHeadroom, enough = 0, aim.Enough
	}
	x := newSearcher(ctx, t, linkHeadroom)
	m := &minMax{
		searcher: x, free: aim.Free, pressureOf: x.strain, pressure: make([]float64, len(x.in.Nodes)),
		worst: heap.NewIndexed(int32(len(x.in.Nodes))), next: x.newChange(), best: x.newChange(), chosen: x.newChange(),
	}
	if aim.Peak {
		m.pressureOf = x.peak
	}
	for node := range int32(len(m.pressure)) {
		m.measure(node)
	}
	// Patience is in failures in a row. A toy problem has few changes to try.
	const mostFailures = 200
	patience := min(x.in.Replicas(), mostFailures)
	for failures := 0; failures <= patience && m.worst.Max() > enough*(1+rounding) && !x.spent(); failures++ {
		node := m.worst.Pop()
		m.measure(node)
		if m.relieve(node) {
			x.s.Forget()
			failures = 0
		} else {
			m.shake(m.pressure[node])
		}
	}
	x.s.Rollback(0) // the shakes that led nowhere
	return slices.Clone(x.s.Node), int(x.s.Work / workPerEffort)
}

func (m *minMax) measure(node int32) {
	m.pressure[node] = m.pressureOf(node, m.line(node))
	m.worst.Set(node, m.pressure[node])
}

// after returns the greater pressure of a change's two nodes.
func (m *minMax) after(c *change) float64 {
	return max(m.pressureOf(c.from, c.left), m.pressureOf(c.to, c.arrived))
}

// leastGain is the share of a pressure that a change must take off. It ends the search's long tail.
const leastGain = 1e-5

// relieve looks for a change that leaves both its nodes under the pressure that one has now.
func (m *minMax) relieve(node int32) bool {
	// Batches go on until enoughFound have given a change that keeps every limit.
	const batch, enoughFound, mostBatches = 8, 3, 64
	batches := min(mostBatches, 4+m.in.Replicas())
	mark, top := len(m.s.Changes()), m.pressure[node]
	found, leastPrice := 0, math.Inf(1)
	for i := 0; i < batches && found < enoughFound; i++ {
		gain := leastGain
		for range batch {
			if !m.propose(m.next, node, m.pressure) {
				continue
			}
			if g := 1 - m.after(m.next)/top; g > gain {
				gain, m.best, m.next = g, m.next, m.best
			}
		}
		if gain == leastGain {
			continue
		}
		moves := m.s.Moves
		rise := m.try(m.best)
		allowed := !math.IsInf(rise, 1) && (!m.free || rise <= m.tolerance && m.s.Moves <= moves)
		if m.s.Rollback(mark); !allowed {
			continue
		}
		found++
		if price := (rise + 2*m.tolerance) / gain; price < leastPrice {
			leastPrice, m.chosen, m.best = price, m.best, m.chosen
		}
	}
	if found == 0 {
		return false
	}
	m.try(m.chosen)
	m.commit(m.chosen)
	m.measure(m.chosen.from)
	m.measure(m.chosen.to)
	return true
}

// shake makes some random changes that keep their nodes under a pressure.
func (m *minMax) shake(top float64) {
	const proposals, mostChanges = 64, 4
	c := m.next
	for i, changes := 0, 0; i < proposals && changes < mostChanges; i++ {
		if !m.propose(c, m.heavier(m.pressure), m.pressure) || m.after(c) > top*(1-leastGain) {
			continue
		}
		mark := len(m.s.Changes())
		switch {
		case m.free && !m.tryFree(c):
			continue
		case m.free:
		case math.IsInf(m.try(c), 1):
			m.s.Rollback(mark)
			continue
		default:
			m.commit(c)
		}
		m.measure(c.from)
		m.measure(c.to)
		changes++
	}
}
