package mdpop

import (
	"cmp"
	"context"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/parallel"
)

// variableKey names a variable's owner (absent is Nobody), or its proxy for the
// economy without that owner.
type variableKey struct {
	variable int
	absent   Party
}

// variableAgent runs DPOP for one variable, in every economy of the current batch. It waits
// for its children's UTIL messages, sends its own, waits for its parent's VALUE messages, and
// sends its children theirs.
type variableAgent struct {
	agent  *Agent
	node   *dcop.Node
	absent Party
	// relations are the step's inputs besides messages. The first own of them are
	// the agent's own costs.
	relations []dcop.Relation
	own       int
	filters   []dcop.Relation
	// picks gives, for each child, where each variable of its separator is in this
	// one's; -1 for this variable itself.
	picks [][]int

	main economyState // empty in a proxy
	// others holds the batch's economies whose inputs or context differ from main's.
	others []*economyState // ascending
	// utils and values are the messages still awaited.
	utils, values []edge
}

// edge names one channel above a variable.
type edge struct {
	child   int
	channel Party
}

// economyState is a variable agent's part in one economy.
type economyState struct {
	economy  Party
	received []*dcop.Table // by child
	sent     *dcop.Table
	context  []int
	value    int
	cost     dcop.Cost // of the agent's own relations
}

func newVariableAgent(a *Agent, id int, absent Party, private []dcop.Relation) *variableAgent {
	l, frame := a.layout, a.layout.frame
	s := &variableAgent{agent: a, node: &l.Tree.Nodes[id], absent: absent}
	s.main = economyState{economy: Nobody, received: make([]*dcop.Table, len(s.node.Children))}
	var limits []dcop.Relation
	for _, i := range s.node.Relations {
		switch {
		case i >= frame.FirstCharge:
			s.relations = append(s.relations, frame.Problem.Relations[i])
		case i >= frame.FirstLimit:
			limits = append(limits, frame.Problem.Relations[i])
		case absent == Nobody:
			s.relations = append(s.relations, private[i-frame.Tenants[a.self].FirstRelation])
		}
	}
	if absent != Nobody {
		idle := slices.Repeat([]dcop.Cost{dcop.Forbidden}, s.node.Variable.Size)
		idle[0] = 0
		limits = append(limits, dcop.NewTable(dcop.Scope{s.node.Variable}, idle))
	}
	s.own = len(s.relations)
	s.relations = append(s.relations, limits...)
	s.filters = l.filters(s.node)
	for _, child := range s.node.Children {
		var picks []int
		for _, v := range l.Tree.Nodes[child].Separator {
			picks = append(picks, s.node.Separator.Index(v.ID))
		}
		s.picks = append(s.picks, picks)
	}
	return s
}

func (s *variableAgent) batch() int { return s.agent.batches[0] }

func (s *variableAgent) takesPart() bool {
	if s.absent != Nobody {
		return s.agent.layout.inBatch(s.absent, s.batch())
	}
	return s.agent.layout.takesPart(s.node.Variable.ID, s.batch())
}

// edges appends the channels above this variable or a child that end here.
func (s *variableAgent) edges(edges []edge, child int) []edge {
	l := s.agent.layout
	if l.Tree.Nodes[child].Parent < 0 {
		return edges
	}
	for _, channel := range l.channels(make([]Party, 0, 3), s.batch(), child) {
		if (channel == l.owner[s.node.Variable.ID]) == (s.absent != Nobody) {
			edges = append(edges, edge{child, channel})
		}
	}
	return edges
}

func (s *variableAgent) begin() {
	for _, child := range s.node.Children {
		s.utils = s.edges(s.utils, child)
	}
	s.values = s.edges(s.values, s.node.Variable.ID)
	switch l := s.agent.layout; {
	case s.batch() == 0:
		s.others = []*economyState{&s.main}
	case s.absent != Nobody:
		s.stateIn(s.absent)
	case l.Announcement.NoReuse:
		for _, economy := range l.economies[s.batch()] {
			if economy != s.agent.self {
				s.stateIn(economy)
			}
		}
	}
}

// stateIn returns the state in an economy, which starts as a copy of main.
func (s *variableAgent) stateIn(economy Party) *economyState {
	at, found := slices.BinarySearchFunc(s.others, economy, func(o *economyState, e Party) int { return cmp.Compare(o.economy, e) })
	if !found {
		o := s.main
		o.economy, o.received = economy, slices.Clone(o.received)
		s.others = slices.Insert(s.others, at, &o)
	}
	return s.others[at]
}

// expect crosses a message off those awaited.
func (s *variableAgent) expect(awaited *[]edge, m *Message) error {
	at := slices.Index(*awaited, edge{m.Variable, m.Channel})
	if at < 0 {
		return s.agent.layout.fault(m.From, "a second %v message for variable %d", m.Kind, m.Variable)
	}
	*awaited = slices.Delete(*awaited, at, at+1)
	return nil
}

func (s *variableAgent) takeUtil(ctx context.Context, m *Message) error {
	if err := s.expect(&s.utils, m); err != nil {
		return err
	}
	child := slices.Index(s.node.Children, m.Variable)
	for _, e := range m.Entries {
		if main := s.main.received[child]; main == nil || !main.Equal(e.Table) {
			s.stateIn(e.Economy).received[child] = e.Table
		}
	}
	// Until the bank opens a batch, the parent may still be in the one before.
	if len(s.utils) > 0 || !s.agent.opened {
		return nil
	}
	return s.sendUtil(ctx)
}

func (s *variableAgent) step(o *economyState) dcop.Step {
	inputs := append(make([]dcop.Relation, 0, len(s.relations)+len(o.received)), s.relations...)
	for _, table := range o.received {
		inputs = append(inputs, table)
	}
	return dcop.Step{Variable: s.node.Variable, Separator: s.node.Separator, Inputs: inputs}
}

func (s *variableAgent) sendUtil(ctx context.Context) error {
	if s.node.Parent < 0 {
		return s.sendValues()
	}
	if err := s.join(ctx); err != nil {
		return err
	}
	l, id := s.agent.layout, s.node.Variable.ID
	for _, e := range s.edges(make([]edge, 0, 3), id) {
		m := Message{To: l.executor(s.node.Parent, e.channel), Kind: Util, Variable: id, Channel: e.channel}
		for _, o := range s.carried(e) {
			if o.sent != s.main.sent || s.sendsAll(e) {
				m.Entries = append(m.Entries, Entry{Economy: o.economy, Table: o.sent})
			}
		}
		s.agent.send(m)
	}
	return nil
}

// carried returns the states of which a channel may have to tell.
func (s *variableAgent) carried(e edge) (states []*economyState) {
	if e.channel != Nobody {
		return []*economyState{s.stateIn(e.channel)}
	}
	for _, o := range s.others {
		if s.agent.layout.channelOf(o.economy, e.child) == Nobody {
			states = append(states, o)
		}
	}
	return states
}

// sendsAll reports whether a channel carries even what equals the main economy's.
func (s *variableAgent) sendsAll(e edge) bool {
	return e.channel != Nobody || s.batch() == 0 || s.agent.layout.Announcement.NoReuse
}

// parallelCells is the work from which a step repays more goroutines.
const parallelCells = 1 << 16

// join computes the UTIL message of each economy whose inputs have changed.
func (s *variableAgent) join(ctx context.Context) error {
	if len(s.others) == 0 {
		return nil
	}
	announcement, stats := &s.agent.layout.Announcement, &s.agent.stats
	threads := 1
	if s.node.Separator.Cells()*float64(s.node.Variable.Size*len(s.others)) > parallelCells {
		threads = max(s.agent.Threads, 1)
	}
	options := dcop.StepOptions{Sparse: announcement.Sparse, Filters: s.filters, Memory: announcement.Memory, Work: announcement.Work, Threads: max(threads/len(s.others), 1)}
	errs := make([]error, len(s.others))
	parallel.For(threads, len(s.others), func(_, i int) {
		o := s.others[i]
		table, err := s.step(o).Util(ctx, options)
		if err != nil {
			errs[i] = err
			return
		}
		table.Normalize()
		if !isMessage(table, s.node.Separator) {
			errs[i] = errSaturated
		} else if o.sent == nil || announcement.NoReuse || !o.sent.Equal(table) {
			o.sent = table
		}
	})
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	if size := s.others[0].sent.Len(); s.batch() == 0 {
		stats.Add(Stats{Messages: 1, LargestMessage: size, TotalSize: size})
		stats.mainBytes += s.main.sent.Bytes()
	}
	for _, o := range s.others {
		if o != &s.main {
			stats.Recomputed++
			if o.sent != s.main.sent {
				stats.batchBytes += o.sent.Bytes()
			}
		}
	}
	return nil
}

func (s *variableAgent) takeValue(m *Message) error {
	if len(s.utils) > 0 || !s.agent.opened {
		return s.agent.layout.earlyValue(m)
	}
	if err := s.expect(&s.values, m); err != nil {
		return err
	}
	for _, e := range m.Entries {
		if !slices.Equal(e.Context, s.main.context) {
			s.stateIn(e.Economy).context = e.Context
		}
	}
	if len(s.values) > 0 {
		return nil
	}
	return s.sendValues()
}

// sendValues chooses the variable's value in each economy, tells the children,
// and ends the batch for this variable.
func (s *variableAgent) sendValues() error {
	l := s.agent.layout
	for _, o := range s.others {
		if err := s.choose(o); err != nil {
			return err
		}
	}
	for i, child := range s.node.Children {
		for _, e := range s.edges(make([]edge, 0, 3), child) {
			m := Message{To: l.executor(child, e.channel), Kind: Value, Variable: child, Channel: e.channel}
			for _, o := range s.carried(e) {
				if s.sendsAll(e) || slices.ContainsFunc(s.picks[i], func(at int) bool { return o.pick(at) != s.main.pick(at) }) {
					m.Entries = append(m.Entries, Entry{Economy: o.economy, Context: o.tuple(s.picks[i])})
				}
			}
			s.agent.send(m)
		}
	}
	s.others = nil
	s.agent.pending--
	return nil
}

func (s *variableAgent) choose(o *economyState) error {
	var least dcop.Cost
	o.value, least = s.step(o).Best(o.context)
	if least == dcop.Forbidden {
		if s.node.Parent < 0 {
			return errSaturated
		}
		l := s.agent.layout
		return l.forbiddenValue(l.executor(s.node.Parent, o.economy), s.node.Variable.ID)
	}
	o.cost = 0
	for _, r := range s.relations[:s.own] {
		tuple := make([]int, len(r.Scope()))
		for i, v := range r.Scope() {
			tuple[i] = o.pick(s.node.Separator.Index(v.ID))
		}
		o.cost += r.At(tuple)
	}
	if o.cost != s.main.cost {
		s.agent.gains[o.economy] += s.main.cost - o.cost
	}
	return nil
}

// pick returns the value at a place in the context, or this variable's at -1.
func (o *economyState) pick(at int) int {
	if at < 0 {
		return o.value
	}
	return o.context[at]
}

func (o *economyState) tuple(picks []int) []int {
	tuple := make([]int, len(picks))
	for i, at := range picks {
		tuple[i] = o.pick(at)
	}
	return tuple
}
