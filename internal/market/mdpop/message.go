package mdpop

import (
	"fmt"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
)

// Kind says what a message is for.
type Kind uint8

// The kinds of message.
const (
	Open   Kind = iota // from the bank: a batch begins
	Util               // to a variable's parent
	Value              // from a variable's parent
	Report             // to the bank: a batch is done
	Token              // of the depth-first search
	kinds
)

func (k Kind) String() string {
	return [...]string{"open", "util", "value", "report", "token", "unknown"}[min(k, kinds)]
}

// Message is passed between parties, and not changed once sent. Messages may
// arrive in any order, but each only once. The transport vouches for From.
type Message struct {
	From, To Party
	Kind     Kind
	Batch    int
	// Variable is the lower end of the edge that a Util or a Value crosses.
	Variable int
	// Channel is the one economy that a Util or a Value carries, past that economy's
	// tenant; or Nobody, if it carries all the others of the batch.
	Channel Party
	// Entries ascend by economy. In the channel of Nobody and in a Report, an economy
	// that has none is as the main one.
	Entries []Entry
	// Values has a value for each of the sender's variables in a Report of batch 0,
	// and the variables visited so far in a Token.
	Values []int
}

// Entry is what a message says of one economy.
type Entry struct {
	Economy Party
	// Table, in a Util, is over the variable's separator.
	Table *dcop.Table
	// Context, in a Value, is a tuple over the variable's separator.
	Context []int
	// Gain, in a Report, is the sender's share of welfare in the main economy, and
	// in any other how much larger its share is there.
	Gain dcop.Cost
}

// FaultError names the party that broke the protocol.
type FaultError struct {
	Party       Party
	Name, Cause string
}

func (e *FaultError) Error() string { return fmt.Sprintf("%q broke the protocol: %s", e.Name, e.Cause) }

func (l *Layout) fault(p Party, format string, args ...any) error {
	return &FaultError{p, l.Name(p), fmt.Sprintf(format, args...)}
}

func (l *Layout) earlyValue(m *Message) error {
	return l.fault(m.From, "a value message before the util message of variable %d", m.Variable)
}

func (l *Layout) forbiddenValue(from Party, id int) error {
	return l.fault(from, "values that the util message of variable %d forbids", id)
}

// onEdge reports whether a Util or a Value names an edge and a channel that its
// batch has, and passes between the parties at the ends.
func (l *Layout) onEdge(m *Message) bool {
	if m.Variable < 0 || m.Variable >= len(l.owner) || l.Tree.Nodes[m.Variable].Parent < 0 || !l.takesPart(m.Variable, m.Batch) {
		return false
	}
	if m.Channel != Nobody && (!l.inBatch(m.Channel, m.Batch) || l.channelOf(m.Channel, m.Variable) != m.Channel) {
		return false
	}
	from, to := l.executor(m.Variable, m.Channel), l.executor(l.Tree.Nodes[m.Variable].Parent, m.Channel)
	if m.Kind == Value {
		from, to = to, from
	}
	return m.From == from && m.To == to
}

// checkEdge returns what is wrong with a Util or a Value of the current batch.
func (l *Layout) checkEdge(m *Message) error {
	if !l.onEdge(m) {
		return l.fault(m.From, "a %v message that is not its to send", m.Kind)
	}
	if (m.Batch == 0 || m.Channel != Nobody) && len(m.Entries) != 1 {
		return l.fault(m.From, "a %v message with %d economies", m.Kind, len(m.Entries))
	}
	separator := l.Tree.Nodes[m.Variable].Separator
	// With reuse, only the absence of a tenant below can change a table.
	changesOnly := m.Kind == Util && m.Batch > 0 && m.Channel == Nobody && !l.Announcement.NoReuse
	for i, e := range m.Entries {
		switch {
		case !l.ordered(m, i) || l.channelOf(e.Economy, m.Variable) != m.Channel || changesOnly && !l.below(e.Economy, m.Variable):
			return l.fault(m.From, "a %v message for an economy that is not its to speak of", m.Kind)
		case m.Kind == Util && !isMessage(e.Table, separator):
			return l.fault(m.From, "a table that is not a UTIL message of variable %d", m.Variable)
		case m.Kind == Value && !isTuple(e.Context, separator):
			return l.fault(m.From, "values that do not fit the separator of variable %d", m.Variable)
		}
	}
	return nil
}

// ordered reports whether an entry is of the message's batch, and follows the one before.
func (l *Layout) ordered(m *Message, i int) bool {
	economy := m.Entries[i].Economy
	return (m.Batch == 0 && economy == Nobody || l.inBatch(economy, m.Batch)) && (i == 0 || m.Entries[i-1].Economy < economy)
}

// isMessage checks a table's scope, and that it lets nothing run: with that, no
// table can make an economy infeasible.
func isMessage(t *dcop.Table, separator dcop.Scope) bool {
	return t != nil && slices.Equal(t.Scope(), separator) && t.At(make([]int, len(separator))) != dcop.Forbidden
}

func isTuple(tuple []int, scope dcop.Scope) bool {
	if len(tuple) != len(scope) {
		return false
	}
	for i, value := range tuple {
		if value < 0 || value >= scope[i].Size {
			return false
		}
	}
	return true
}
