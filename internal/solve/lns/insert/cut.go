package insert

import (
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/kernel"
)

// costCuts fills table.cut with the least cost of a unit's subtree, its stream
// to the parent included, for each candidate of a parent that it does not join.
func (p *Planner) costCuts(i int32) {
	t, u := &p.table, &p.units[i]
	best, parent := row(t, t.best, i), row(t, t.cells, u.parent)
	ceiling := t.dropped[i]
	for k := range t.cut {
		t.cut[k] = ceiling
		if parent[k].first == parent[k].end {
			t.cut[k] = -inf // nothing improves on this, so the loops below pass over it
		}
	}
	oneRow := p.symmetric || u.up == 0 && !u.sends || u.down == 0 && !u.receives
	kind, rate := costFrom, u.up+u.down
	if !p.symmetric && !u.sends {
		kind = costTo
	}
	plain := oneRow && !p.limitsLatency() && !p.s.Features.Has(instance.Bandwidths)
	for m, cost := range best {
		switch {
		case cost >= ceiling:
			continue
		case plain:
			p.s.Work += int64(4 + t.width/10)
			kernel.MinPlusScaled(t.cut, p.row(kind, m), rate, cost)
		case oneRow:
			p.s.Work += int64(4 + t.width/2)
			for k, unit := range p.row(kind, m) {
				if c := cost + rate*unit; c < t.cut[k] && p.canCut(i, m, k) {
					t.cut[k] = c
				}
			}
		default:
			p.s.Work += int64(4 * t.width)
			for k := range t.cut {
				t.cut[k] = min(t.cut[k], p.cutCost(i, m, k))
			}
		}
		if t.siteFits[m] {
			t.cut[m] = min(t.cut[m], p.cutCost(i, m, m))
		}
	}
}

// cutCost returns the cost of a unit's subtree on candidate m under a parent on
// candidate k. If they are one, the unit is meant for another node of that site.
func (p *Planner) cutCost(i int32, m, k int) float64 {
	t, u, network := &p.table, &p.units[i], p.in.Network
	cost := row(t, t.best, i)[m]
	if m == k {
		if !t.siteFits[m] {
			return inf
		}
		return cost + (u.up+u.down)*network.WithinCost
	}
	own, other := p.candidates.list[m], p.candidates.list[k]
	for _, flow := range [...]struct {
		used       bool
		rate, unit float64
	}{{u.sends || u.up > 0, u.up, network.Cost(own, other)}, {u.receives || u.down > 0, u.down, network.Cost(other, own)}} {
		if flow.used && flow.unit == inf {
			return inf
		} else if flow.used {
			cost += flow.rate * flow.unit
		}
	}
	if cost == inf || !p.canCut(i, m, k) {
		return inf
	}
	return cost
}

// canCut reports whether the stream between a unit on candidate m and its parent
// on candidate k leaves the query in time and finds bandwidth.
func (p *Planner) canCut(i int32, m, k int) bool {
	t, u := &p.table, &p.units[i]
	p.s.Work += 3
	if p.limitsLatency() {
		own, other := int(i)*t.width+m, int(u.parent)*t.width+k
		if u.sends && !instance.Within(t.head[own]+p.row(latencyFrom, m)[k]+t.tail[other], p.query.MaxLatency) ||
			u.receives && !instance.Within(t.head[other]+p.row(latencyTo, m)[k]+t.tail[own], p.query.MaxLatency) {
			return false
		}
	}
	if !p.s.Features.Has(instance.Bandwidths) {
		return true
	}
	own, other := p.candidates.list[m], p.candidates.list[k]
	return (!u.sends || p.s.Congestion(own, other, u.up) == 0) && (!u.receives || p.s.Congestion(other, own, u.down) == 0)
}

// bestCut returns the candidate for a unit that tops a piece, once its parent's is
// known; none if it is best dropped.
func (p *Planner) bestCut(i int32) int32 {
	t, parent := &p.table, none
	if u := &p.units[i]; u.parent != none {
		parent = p.units[u.parent].choice
	}
	choice, least := none, t.dropped[i]
	p.s.Work += int64(2 * t.width)
	for m, cost := range row(t, t.best, i) {
		if cost < least && parent != none {
			cost = p.cutCost(i, m, int(parent))
		}
		if cost < least {
			choice, least = int32(m), cost
		}
	}
	return choice
}
