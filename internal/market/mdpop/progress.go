package mdpop

import (
	"encoding/binary"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
)

// This file serves a driver whose parties may stall or lie, over many periods.

// MessageID names one Util or Value of a period.
type MessageID struct {
	Kind     Kind  `json:"kind"`
	Batch    int   `json:"batch"`
	Variable int   `json:"variable"`
	Channel  Party `json:"channel"`
}

// ID names a Util or a Value.
func (m *Message) ID() MessageID { return MessageID{m.Kind, m.Batch, m.Variable, m.Channel} }

// senderOf returns the sender of a message whose variable has a parent.
func (l *Layout) senderOf(s MessageID) Party {
	if s.Kind == Value {
		return l.executor(l.Tree.Nodes[s.Variable].Parent, s.Channel)
	}
	return l.executor(s.Variable, s.Channel)
}

// Sender returns who owes a party a message, if anyone does.
func (l *Layout) Sender(s MessageID, to Party) (Party, bool) {
	if s.Kind != Util && s.Kind != Value || s.Variable < 0 || s.Variable >= len(l.owner) || l.Tree.Nodes[s.Variable].Parent < 0 {
		return Nobody, false
	}
	from := l.senderOf(s)
	return from, from != to && l.onEdge(&Message{From: from, To: to, Kind: s.Kind, Batch: s.Batch, Variable: s.Variable, Channel: s.Channel})
}

// Rank orders the messages of a period, so that a message depends only on messages
// of lower rank. Of all the messages awaited, the sender of the lowest therefore
// has what it needs.
func (l *Layout) Rank(s MessageID) int {
	n, rank := len(l.owner), l.position[s.Variable]
	if s.Kind == Value {
		rank = 2*n - 1 - rank
	}
	return 2*n*s.Batch + rank
}

// Awaited returns the message of lowest Rank that another party has yet to send in
// the batch under way, or nil.
func (a *Agent) Awaited() *MessageID {
	if !a.opened {
		return nil
	}
	var first MessageID
	consider := func(kind Kind, edges []edge) {
		for _, e := range edges {
			messageID := MessageID{kind, a.batches[0], e.child, e.channel}
			if a.layout.senderOf(messageID) != a.self && (first.Kind == Open || a.layout.Rank(messageID) < a.layout.Rank(first)) {
				first = messageID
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

// Batch returns the batch under way.
func (b *Bank) Batch() int { return b.batch }

// Traffic bounds the bytes of each party's encoded Util, Value and Report
// messages in a period, given what the transport adds to each message.
func (l *Layout) Traffic(overhead int) []float64 {
	const number = binary.MaxVarintLen64
	batches, economies := float64(len(l.economies)), float64(l.Tenants()+1)
	header := float64(overhead + 7*number)
	bytes := slices.Repeat([]float64{batches*header + 2*number*economies}, l.Parties())
	add := func(id int, amount float64) {
		owner := l.owner[id]
		bytes[owner] += amount
		if l.IsTenant(owner) {
			bytes[l.proxy[owner]] += amount
		}
	}
	for id := range l.Tree.Nodes {
		add(id, number)
		if n := &l.Tree.Nodes[id]; n.Parent >= 0 {
			cells := min(n.Separator.Cells(), float64(l.Announcement.Memory/cellBytes))
			table := float64(2*number + dcop.MaxWireBytes(len(n.Separator), int(cells)))
			add(id, (batches+2)*header+float64(l.tables[id]+2)*table)
			add(n.Parent, (batches+2)*header+economies*number*float64(len(n.Separator)+1))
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
