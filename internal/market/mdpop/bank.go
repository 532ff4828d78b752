package mdpop

import (
	"errors"
	"maps"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/instance"
)

// Outcome is a settled period, in the integer units of its factor.Scale.
type Outcome struct {
	// Placement maps each running replica's name to its node's.
	Placement map[string]string
	// Accounts are in the order of the tenants.
	Accounts []Account
	// Hosting is the cluster's cost in the main economy.
	Hosting dcop.Cost
}

// Account is one tenant's outcome.
type Account struct {
	Tenant string
	// Value is the tenant's share of welfare.
	Value dcop.Cost
	// Payment is the sum of ForOthers, each other tenant's gain from this one's
	// absence where that is not 0, and ForHosting, the cluster's.
	Payment, ForHosting dcop.Cost
	ForOthers           map[string]dcop.Cost
}

// Charge adds to the payment what another tenant would gain.
func (a *Account) Charge(other string, gain dcop.Cost) {
	if gain == 0 {
		return
	}
	if a.ForOthers == nil {
		a.ForOthers = map[string]dcop.Cost{}
	}
	a.ForOthers[other], a.Payment = gain, a.Payment+gain
}

// Bank opens the batches of one period, and sums the reports.
type Bank struct {
	layout  *Layout
	batch   int
	awaited map[Party]bool
	values  []int
	outcome Outcome
}

// NewBank returns the bank and its first messages.
func NewBank(l *Layout) (*Bank, []Message) {
	b := &Bank{layout: l, awaited: map[Party]bool{}, values: make([]int, len(l.owner))}
	b.outcome.Placement = map[string]string{}
	for _, tenant := range l.Instance.Tenants {
		b.outcome.Accounts = append(b.outcome.Accounts, Account{Tenant: tenant})
	}
	return b, b.open()
}

func (b *Bank) open() (out []Message) {
	if b.batch < len(b.layout.parties) {
		for _, p := range b.layout.parties[b.batch] {
			b.awaited[p] = true
			out = append(out, Message{From: TheBank, To: p, Kind: Open, Batch: b.batch, Channel: Nobody})
		}
	}
	return out
}

// Outcome returns the result, or nil until the last report is in.
func (b *Bank) Outcome() *Outcome {
	if len(b.awaited) > 0 {
		return nil
	}
	return &b.outcome
}

// Awaited returns the parties that have yet to report on the current batch.
func (b *Bank) Awaited() []Party { return slices.Sorted(maps.Keys(b.awaited)) }

// Handle takes one report, and returns the messages that open the next batch if
// it was the last of its own. Its errors are *FaultError, or ErrInconsistent with one.
func (b *Bank) Handle(m Message) ([]Message, error) {
	if err := b.check(&m); err != nil {
		return nil, err
	}
	l, accounts := b.layout, b.outcome.Accounts
	for _, e := range m.Entries {
		switch {
		case e.Economy == Nobody && l.IsTenant(m.From):
			accounts[m.From].Value = e.Gain
		case e.Economy == Nobody:
			b.outcome.Hosting -= e.Gain
		case l.IsTenant(m.From):
			accounts[e.Economy].Charge(l.Name(m.From), e.Gain)
		default:
			accounts[e.Economy].ForHosting += e.Gain
			accounts[e.Economy].Payment += e.Gain
		}
	}
	for i, value := range m.Values {
		b.values[l.owned[m.From][i]] = value
	}
	if b.batch == 0 && len(b.awaited) == 1 {
		if err := b.place(); err != nil {
			return nil, err
		}
	}
	delete(b.awaited, m.From)
	if len(b.awaited) > 0 {
		return nil, nil
	}
	b.batch++
	return b.open(), nil
}

func (b *Bank) check(m *Message) error {
	l := b.layout
	if m.Kind != Report || m.Batch != b.batch || !b.awaited[m.From] {
		return l.fault(m.From, "a %v message out of turn", m.Kind)
	}
	var scope dcop.Scope
	if m.Batch == 0 {
		for _, id := range l.owned[m.From] {
			scope = append(scope, l.frame.Problem.Variable(id))
		}
	}
	if !isTuple(m.Values, scope) || m.Batch == 0 && len(m.Entries) != 1 {
		return l.fault(m.From, "a report that does not fit its variables")
	}
	most := maxTotal
	if l.IsTenant(m.From) {
		most = 2 * l.maxTenantTotal()
	}
	for i, e := range m.Entries {
		if !l.ordered(m, i) || e.Economy == m.From || e.Gain < -most || e.Gain > most {
			return l.fault(m.From, "a report on an economy that is not its to speak of, or out of range")
		}
	}
	return nil
}

// ErrInconsistent says that the values reported break a limit. The *FaultError that
// comes with it names the party that handles the limit, which is to blame only if a
// Monitor has seen that it was told the true values.
var ErrInconsistent = errors.New("the placement reported breaks a limit")

// place checks the main economy's values against every public limit.
func (b *Bank) place() error {
	l, in := b.layout, b.layout.Instance
	for id := range l.Tree.Nodes {
		for _, i := range l.Tree.Nodes[id].Relations {
			if r := l.frame.Problem.Relations[i]; i >= l.frame.FirstLimit && r.At(r.Scope().Pick(nil, b.values)) == dcop.Forbidden {
				return errors.Join(ErrInconsistent, l.fault(l.owner[id], "it chose a placement that breaks a limit"))
			}
		}
	}
	a := l.frame.Assignment(b.values)
	for q := range in.Queries {
		for op := range in.Queries[q].Operators.All() {
			replicas := in.Operators[op].Replicas
			if a.Runs(replicas) && slices.Contains(a[replicas.First:replicas.End], instance.None) {
				return errors.Join(ErrInconsistent, l.fault(Party(in.Queries[q].Tenant), "it runs only some replicas of %q", in.OperatorName(op)))
			}
		}
	}
	for replica, node := range a {
		if node != instance.None {
			b.outcome.Placement[in.ReplicaName(int32(replica))] = in.Nodes[node].Name
		}
	}
	return nil
}
