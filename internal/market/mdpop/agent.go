package mdpop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/model"
)

// Agent runs the variables of one tenant or server for one period. It is not
// safe for concurrent use, and is of no use after an error.
type Agent struct {
	// Threads is the number of cores that a large step may use; 1 if 0.
	Threads int

	layout *Layout
	self   Party
	worth  dcop.Cost
	seats  map[seatKey]*seat
	all    []*seat // its own variables in order, then those it stands in for
	stats  Stats

	waves   []int // those still to do; the first is under way
	opened  bool
	pending int // seats that have not finished the wave
	gains   map[Party]dcop.Cost
	local   []Message // between its own seats
	out     []Message
}

// Stats count an agent's work. Messages between its own variables count too.
type Stats struct {
	// Messages, LargestMessage and TotalSize are of the main economy's UTIL phase.
	Messages, LargestMessage, TotalSize int
	// Recomputed counts the UTIL messages computed for marginal economies.
	Recomputed int
	// mainBytes and waveBytes are those of the tables that it has sent and others hold.
	mainBytes, waveBytes int64
}

// NewTenant returns the agent of the tenant with a bid.
func NewTenant(ctx context.Context, l *Layout, self Party, bid *Bid) (*Agent, error) {
	if !l.IsTenant(self) || l.Name(self) != bid.Declaration.Tenant || !l.describes(self, bid) {
		return nil, fmt.Errorf("the board does not hold the declaration of tenant %q", bid.Declaration.Tenant)
	}
	private, err := bid.part.Relations(ctx, l.owned[self])
	if err != nil {
		return nil, err
	}
	if max(magnitude(private), bid.part.Worth) > l.tenantAllowance() {
		return nil, &model.InputError{Cause: fmt.Sprintf(
			"the values and costs of tenant %q are too large to be added exactly in units of 10^-6: in this market they may total %.3g",
			l.Name(self), factor.Amount(l.tenantAllowance()))}
	}
	a := newAgent(l, self, private)
	a.worth = bid.part.Worth
	return a, nil
}

// describes reports whether the layout gives a tenant the variables and scopes of a bid.
func (l *Layout) describes(tenant Party, bid *Bid) bool {
	return slices.EqualFunc(l.owned[tenant], bid.part.Sizes(), func(id, size int) bool { return l.frame.Problem.Domains[id] == size }) &&
		slices.EqualFunc(l.Board.Declarations[tenant].Shape.Scopes, bid.Declaration.Shape.Scopes, slices.Equal)
}

// NewServer returns the agent of a server: a party from Tenants up to Parties.
func NewServer(l *Layout, self Party) *Agent { return newAgent(l, self, nil) }

func newAgent(l *Layout, self Party, private []dcop.Relation) *Agent {
	a := &Agent{layout: l, self: self, seats: map[seatKey]*seat{}, waves: l.waves[self], gains: map[Party]dcop.Cost{}}
	add := func(id int, absent Party) {
		s := newSeat(a, id, absent, private)
		a.seats[seatKey{id, absent}], a.all = s, append(a.all, s)
	}
	for _, id := range l.owned[self] {
		add(id, Nobody)
	}
	for _, tenant := range l.clients[self] {
		for _, id := range l.owned[tenant] {
			add(id, tenant)
		}
	}
	a.beginWave()
	return a
}

// Done reports whether the agent has made its last report.
func (a *Agent) Done() bool { return len(a.waves) == 0 }

// Stats returns the agent's work so far.
func (a *Agent) Stats() Stats { return a.stats }

// Handle takes one message and returns those to send. It returns a *FaultError
// if another party is to blame, and otherwise a *dcop.TooLargeError or ctx's error.
func (a *Agent) Handle(ctx context.Context, m Message) ([]Message, error) {
	if a.Done() || m.Wave != a.waves[0] || m.To != a.self {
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

// errSaturated guards against what the allowances and ceilings rule out.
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

// deliver hands a well-formed Util or Value to its seat.
func (a *Agent) deliver(ctx context.Context, m *Message) error {
	key := seatKey{m.Variable, Nobody}
	if m.Kind == Util {
		key.variable = a.layout.Tree.Nodes[m.Variable].Parent
	}
	if a.layout.owner[key.variable] == m.Lane {
		key.absent = m.Lane
	}
	if m.Kind == Util {
		return a.seats[key].takeUtil(ctx, m)
	}
	return a.seats[key].takeValue(m)
}

func (a *Agent) send(m Message) {
	if m.From, m.Wave = a.self, a.waves[0]; m.To == a.self {
		a.local = append(a.local, m)
	} else {
		a.out = append(a.out, m)
	}
}

func (a *Agent) beginWave() {
	a.opened, a.stats.waveBytes = false, 0
	clear(a.gains)
	for _, s := range a.all {
		if !a.Done() && s.takesPart() {
			s.begin()
			a.pending++
		}
	}
}

// report tells the bank what the wave's economies are worth to the agent.
func (a *Agent) report() {
	m := Message{To: TheBank, Kind: Report, Lane: Nobody}
	if a.waves[0] == 0 {
		share := a.worth
		for _, s := range a.all[:len(a.layout.owned[a.self])] {
			share, m.Values = share-s.main.cost, append(m.Values, s.main.value)
		}
		m.Entries = []Entry{{Economy: Nobody, Gain: share}}
	}
	for _, economy := range slices.Sorted(maps.Keys(a.gains)) {
		if gain := a.gains[economy]; gain != 0 {
			m.Entries = append(m.Entries, Entry{Economy: economy, Gain: gain})
		}
	}
	a.send(m)
	a.waves = a.waves[1:]
	a.beginWave()
}
