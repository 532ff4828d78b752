package mdpop

import (
	"encoding/binary"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
)

// This file serves a driver whose parties may stall or lie, over many periods.

// Slot names one Util or Value of a period.
type Slot struct {
	Kind     Kind  `json:"kind"`
	Wave     int   `json:"wave"`
	Variable int   `json:"variable"`
	Lane     Party `json:"lane"`
}

// Slot returns the slot that a Util or a Value fills.
func (m *Message) Slot() Slot { return Slot{m.Kind, m.Wave, m.Variable, m.Lane} }

// filler returns the sender of a slot whose variable has a parent.
func (l *Layout) filler(s Slot) Party {
	if s.Kind == Value {
		return l.speaker(l.Tree.Nodes[s.Variable].Parent, s.Lane)
	}
	return l.speaker(s.Variable, s.Lane)
}

// Sender returns who owes a party the message of a slot, if anyone does.
func (l *Layout) Sender(s Slot, to Party) (Party, bool) {
	if s.Kind != Util && s.Kind != Value || s.Variable < 0 || s.Variable >= len(l.owner) || l.Tree.Nodes[s.Variable].Parent < 0 {
		return Nobody, false
	}
	from := l.filler(s)
	return from, from != to && l.onEdge(&Message{From: from, To: to, Kind: s.Kind, Wave: s.Wave, Variable: s.Variable, Lane: s.Lane})
}

// Rank orders the slots of a period, so that a message depends only on messages
// of lower rank. Of all the messages awaited, the sender of the lowest therefore
// has what it needs.
func (l *Layout) Rank(s Slot) int {
	n, rank := len(l.owner), l.position[s.Variable]
	if s.Kind == Value {
		rank = 2*n - 1 - rank
	}
	return 2*n*s.Wave + rank
}

// Awaited returns the slot of lowest Rank that another party has yet to fill in
// the wave under way, or nil.
func (a *Agent) Awaited() *Slot {
	if !a.opened {
		return nil
	}
	var first Slot
	consider := func(kind Kind, edges []edge) {
		for _, e := range edges {
			slot := Slot{kind, a.waves[0], e.child, e.lane}
			if a.layout.filler(slot) != a.self && (first.Kind == Open || a.layout.Rank(slot) < a.layout.Rank(first)) {
				first = slot
			}
		}
	}
	for _, s := range a.all {
		consider(Util, s.utils)
		consider(Value, s.values)
	}
	if first.Kind == Open {
		return nil
	}
	return &first
}

// Wave returns the wave under way.
func (b *Bank) Wave() int { return b.wave }

// Traffic bounds the bytes of each party's encoded Util, Value and Report
// messages in a period, given what the transport adds to each message.
func (l *Layout) Traffic(overhead int) []float64 {
	const number = binary.MaxVarintLen64
	waves, economies := float64(len(l.economies)), float64(l.Tenants()+1)
	header := float64(overhead + 7*number)
	bytes := slices.Repeat([]float64{waves*header + 2*number*economies}, l.Parties())
	add := func(id int, amount float64) {
		owner := l.owner[id]
		if bytes[owner] += amount; l.IsTenant(owner) {
			bytes[l.standIn[owner]] += amount
		}
	}
	for id := range l.Tree.Nodes {
		add(id, number)
		if n := &l.Tree.Nodes[id]; n.Parent >= 0 {
			cells := min(n.Separator.Cells(), float64(l.Board.Memory/cellBytes))
			table := float64(2*number + dcop.MaxWireBytes(len(n.Separator), int(cells)))
			add(id, (waves+2)*header+float64(l.tables[id]+2)*table)
			add(n.Parent, (waves+2)*header+economies*number*float64(len(n.Separator)+1))
		}
	}
	return bytes
}

// Affected returns, by variable, whether one of some tenants has a variable in its
// subtree. No Util above any other variable depends on those tenants' bids.
func (l *Layout) Affected(tenants []Party) []bool {
	affected := make([]bool, len(l.owner))
	for _, t := range tenants {
		for _, id := range l.owned[t] {
			for ; id >= 0 && !affected[id]; id = l.Tree.Nodes[id].Parent {
				affected[id] = true
			}
		}
	}
	return affected
}
