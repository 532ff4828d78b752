package mdpop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
)

// Agent runs the variables of one tenant or server for one period. It is not
// safe for concurrent use, and is of no use after an error.
type Agent struct {
	// Threads is the number of cores that a large step may use; 1 if 0.
	Threads int

	layout    *Layout
	self      Party
	worth     dcop.Cost
	variables map[variableKey]*variableAgent
	all       []*variableAgent // its own variables in order, then those for which it is the proxy
	stats     Stats

	batches []int // those still to do; the first is under way
	opened  bool
	pending int // variable agents that have not finished the batch
	gains   map[Party]dcop.Cost
	local   []Message // between its own variable agents
	out     []Message
}

// Stats count an agent's work. Messages between its own variables count too.
type Stats struct {
	// Messages, LargestMessage and TotalSize are of the main economy's UTIL phase.
	Messages, LargestMessage, TotalSize int
	// Recomputed counts the UTIL messages computed for marginal economies.
	Recomputed int
	// mainBytes and batchBytes are those of the tables that it has sent and others hold.
	mainBytes, batchBytes int64
}

// Add adds another count of work.
func (s *Stats) Add(other Stats) {
	s.Messages += other.Messages
	s.TotalSize += other.TotalSize
	s.Recomputed += other.Recomputed
	s.LargestMessage = max(s.LargestMessage, other.LargestMessage)
}

// NewTenant returns the agent of the tenant with a bid.
func NewTenant(ctx context.Context, l *Layout, self Party, bid *Bid) (*Agent, error) {
	if !l.IsTenant(self) || l.Name(self) != bid.Declaration.Tenant || !l.describes(self, bid) {
		return nil, fmt.Errorf("the announcement does not hold the declaration of tenant %q", bid.Declaration.Tenant)
	}
	private, err := bid.part.Relations(ctx, l.owned[self])
	if err != nil {
		return nil, err
	}
	if max(magnitude(private), bid.part.Worth) > l.maxTenantTotal() {
		return nil, fmt.Errorf("tenant %q, whose amounts may total %.3g in this market: %w", l.Name(self), l.frame.Scale.Amount(l.maxTenantTotal()), factor.ErrOverflow)
	}
	own := bid.part.Rounding
	if err := cmp.Or(own.Check(own.Largest), l.frame.Rounding.Check(own.Largest)); err != nil {
		return nil, fmt.Errorf("tenant %q: %w", l.Name(self), err)
	}
	a := newAgent(l, self, private)
	a.worth = bid.part.Worth
	return a, nil
}

// describes reports whether the layout gives a tenant the variables and scopes of a bid.
func (l *Layout) describes(tenant Party, bid *Bid) bool {
	return slices.EqualFunc(l.owned[tenant], bid.part.Sizes(), func(id, size int) bool { return l.frame.Problem.Domains[id] == size }) &&
		slices.EqualFunc(l.Announcement.Declarations[tenant].Shape.Scopes, bid.Declaration.Shape.Scopes, slices.Equal)
}

// NewServer returns the agent of a server: a party from Tenants up to Parties.
func NewServer(l *Layout, self Party) *Agent { return newAgent(l, self, nil) }

func newAgent(l *Layout, self Party, private []dcop.Relation) *Agent {
	a := &Agent{layout: l, self: self, variables: map[variableKey]*variableAgent{}, batches: l.batches[self], gains: map[Party]dcop.Cost{}}
	add := func(id int, absent Party) {
		s := newVariableAgent(a, id, absent, private)
		a.variables[variableKey{id, absent}] = s
		a.all = append(a.all, s)
	}
	for _, id := range l.owned[self] {
		add(id, Nobody)
	}
	for _, tenant := range l.clients[self] {
		for _, id := range l.owned[tenant] {
			add(id, tenant)
		}
	}
	a.beginBatch()
	return a
}

// Done reports whether the agent has made its last report.
func (a *Agent) Done() bool { return len(a.batches) == 0 }

// Stats returns the agent's work so far.
func (a *Agent) Stats() Stats { return a.stats }

// Handle takes one message and returns those to send. It returns a *FaultError
// if another party is to blame, and otherwise a *dcop.TooLargeError or ctx's error.
func (a *Agent) Handle(ctx context.Context, m Message) ([]Message, error) {
	if a.Done() || m.Batch != a.batches[0] || m.To != a.self {
		return nil, a.layout.fault(m.From, "a %v message out of turn", m.Kind)
	}
	if err := a.receive(ctx, &m); err != nil {
		return nil, err
	}
	for i := 0; i < len(a.local); i++ {
		if err := a.deliver(ctx, &a.local[i]); err != nil {
			return nil, err
		}
	}
	clear(a.local)
	a.local = a.local[:0]
	if a.opened && a.pending == 0 {
		a.report()
	}
	out := a.out
	a.out = nil
	return out, nil
}

// errSaturated guards against what the limits on totals and ceilings rule out.
var errSaturated = errors.New("the costs in UTIL messages are out of range")

func (a *Agent) receive(ctx context.Context, m *Message) error {
	switch {
	case m.Kind == Util || m.Kind == Value:
		if err := a.layout.checkEdge(m); err != nil {
			return err
		}
		return a.deliver(ctx, m)
	case m.Kind != Open || m.From != TheBank || a.opened:
		return a.layout.fault(m.From, "an unexpected %v message", m.Kind)
	}
	a.opened = true
	for _, s := range a.all {
		if s.takesPart() && len(s.utils) == 0 {
			if err := s.sendUtil(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// deliver hands a well-formed Util or Value to its variable agent.
func (a *Agent) deliver(ctx context.Context, m *Message) error {
	key := variableKey{m.Variable, Nobody}
	if m.Kind == Util {
		key.variable = a.layout.Tree.Nodes[m.Variable].Parent
	}
	if a.layout.owner[key.variable] == m.Channel {
		key.absent = m.Channel
	}
	if m.Kind == Util {
		return a.variables[key].takeUtil(ctx, m)
	}
	return a.variables[key].takeValue(m)
}

func (a *Agent) send(m Message) {
	m.From, m.Batch = a.self, a.batches[0]
	if m.To == a.self {
		a.local = append(a.local, m)
	} else {
		a.out = append(a.out, m)
	}
}

func (a *Agent) beginBatch() {
	a.opened, a.stats.batchBytes = false, 0
	clear(a.gains)
	for _, s := range a.all {
		if !a.Done() && s.takesPart() {
			s.begin()
			a.pending++
		}
	}
}

// report tells the bank what the batch's economies are worth to the agent.
func (a *Agent) report() {
	m := Message{To: TheBank, Kind: Report, Channel: Nobody}
	if a.batches[0] == 0 {
		share := a.worth
		for _, s := range a.all[:len(a.layout.owned[a.self])] {
			share = share - s.main.cost
			m.Values = append(m.Values, s.main.value)
		}
		m.Entries = []Entry{{Economy: Nobody, Gain: share}}
	}
	for _, economy := range slices.Sorted(maps.Keys(a.gains)) {
		if gain := a.gains[economy]; gain != 0 {
			m.Entries = append(m.Entries, Entry{Economy: economy, Gain: gain})
		}
	}
	a.send(m)
	a.batches = a.batches[1:]
	a.beginBatch()
}
