package mdpop

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
)

// Monitor checks one period's messages to and from tenants, in the order in which
// it passes them on. It finds every fault that an Agent could find in them, so a
// complaint of a message that it has passed is false. It holds the tables of the
// main economy, and those of a batch until its VALUE phase.
type Monitor struct {
	layout *Layout
	passed map[MessageID]bool
	// utils holds the entries of each Util that its Value has yet to answer.
	utils map[MessageID][]Entry
	// main has the Table and the Context of the main economy above each variable.
	main []Entry
	// values has each variable's value in the main economy, or dcop.Unset.
	values []int
}

// NewMonitor returns a monitor that has seen nothing.
func NewMonitor(l *Layout) *Monitor {
	n := len(l.owner)
	return &Monitor{l, map[MessageID]bool{}, map[MessageID][]Entry{}, make([]Entry, n), slices.Repeat([]int{dcop.Unset}, n)}
}

// Sees reports whether a monitor must be shown the messages between two parties.
func (l *Layout) Sees(from, to Party) bool {
	return from != TheBank && to != TheBank && (l.IsTenant(from) || l.IsTenant(to))
}

// Passed reports whether a message has been passed on.
func (w *Monitor) Passed(s MessageID) bool { return w.passed[s] }

// Progress returns how many messages have been passed on.
func (w *Monitor) Progress() int { return len(w.passed) }

// Pass returns a *FaultError unless a message may go on during a batch.
func (w *Monitor) Pass(m *Message, batch int) error {
	l, messageID := w.layout, m.ID()
	if m.Kind != Util && m.Kind != Value || m.Batch != batch || w.passed[messageID] || m.From == m.To {
		return l.fault(m.From, "a %v message out of turn", m.Kind)
	}
	if err := l.checkEdge(m); err != nil {
		return err
	}
	w.passed[messageID] = true
	if m.Kind == Value {
		return w.passValue(m)
	}
	w.utils[messageID] = m.Entries
	if batch == 0 {
		w.main[m.Variable].Table = m.Entries[0].Table
	}
	return nil
}

func (w *Monitor) passValue(m *Message) error {
	l, main, util := w.layout, &w.main[m.Variable], MessageID{Util, m.Batch, m.Variable, m.Channel}
	if !w.passed[util] {
		return l.earlyValue(m)
	}
	tables := w.utils[util]
	delete(w.utils, util)
	if m.Batch == 0 {
		main.Context = m.Entries[0].Context
		for i, v := range l.Tree.Nodes[m.Variable].Separator {
			if err := w.agree(m.From, v.ID, main.Context[i]); err != nil {
				return err
			}
		}
	}
	for _, e := range slices.Concat(tables, m.Entries) {
		if entryOf(tables, e.Economy, *main).Table.At(entryOf(m.Entries, e.Economy, *main).Context) == dcop.Forbidden {
			return l.forbiddenValue(m.From, m.Variable)
		}
	}
	return nil
}

// entryOf returns an economy's entry, or main if it has none.
func entryOf(entries []Entry, economy Party, main Entry) Entry {
	if at, found := slices.BinarySearchFunc(entries, economy, func(e Entry, p Party) int { return cmp.Compare(e.Economy, p) }); found {
		return entries[at]
	}
	return main
}

// Compare returns a *FaultError if a report on the main economy contradicts the
// values passed on. The Bank checks the rest of it.
func (w *Monitor) Compare(report *Message) error {
	owned := w.layout.owned[report.From]
	if report.Kind != Report || report.Batch != 0 || len(report.Values) != len(owned) {
		return nil
	}
	for i, id := range owned {
		if err := w.agree(report.From, id, report.Values[i]); err != nil {
			return err
		}
	}
	return nil
}

// agree notes a party's word on a variable's value. A tenant learns of another's
// variable only through the monitor, so it cannot be the first to speak of one.
func (w *Monitor) agree(from Party, id, value int) error {
	l := w.layout
	if w.values[id] == dcop.Unset && (l.owner[id] == from || !l.IsTenant(from)) {
		w.values[id] = value
	}
	if w.values[id] != value {
		return l.fault(from, "a value that variable %d does not have", id)
	}
	return nil
}
