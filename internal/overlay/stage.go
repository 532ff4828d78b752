package overlay

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/party"
)

// stage is a peer's side of one cell's tree search, or of its batches.
type stage struct {
	*router
	peer    *peer
	codec   *mdpop.Codec
	monitor bool
	memory  *cellMemory
	// affected is nil unless the stage replays. Then a UTIL message is sent only above
	// the variables that it marks, and replayed holds the rest.
	affected []bool
	replayed []mdpop.Message
	// early holds messages for a batch whose replays are still to come.
	early  []mdpop.Message
	opened int // batches so far
	// Either search is set, or agent until it is done.
	search *mdpop.TokenSearch
	agent  *mdpop.Agent
}

// start begins a stage, if the peer has a part in it.
func (p *peer) start(ctx context.Context, m start) error {
	p.stage = nil
	layout, err := p.layoutOf(ctx, m)
	if layout == nil {
		return err
	}
	s := &stage{router: newRouter(layout), peer: p, monitor: m.Monitor}
	self := s.index[p.self]
	s.codec = mdpop.NewCodec(layout, self, p.cache(m))
	s.memory = &cellMemory{layout: layout, cache: s.codec.Cache()}
	p.round.cells[m.Cell] = s.memory
	if m.Replay {
		s.replay(p.baseline.cells[m.Cell], m.Changed)
	}
	if m.Search != nil {
		s.search = mdpop.NewTokenSearch(layout, self, *m.Search)
	} else if s.agent, err = p.role.machine(ctx, layout, self); err != nil {
		return err
	} else {
		s.agent.Threads = runtime.GOMAXPROCS(0)
	}
	idle := s.agent != nil && s.agent.Done()
	if idle {
		s.agent = nil
	}
	p.stage = s
	p.Allow(m.Quota)
	p.tell(party.Bank, p.round.id, ready{Idle: idle})
	return nil
}

// layoutOf returns a stage's layout, or nil if the peer has no part in it.
func (p *peer) layoutOf(ctx context.Context, m start) (*mdpop.Layout, error) {
	if m.Announcement != nil {
		if !isAnnounced(p.self, m.Announcement) {
			return nil, nil
		}
		return mdpop.NewLayout(ctx, *m.Announcement)
	}
	known := p.baseline.cells[m.Cell]
	if m.Order != nil {
		known = p.round.cells[m.Cell]
	}
	switch {
	case known == nil:
		return nil, nil
	case m.Order == nil:
		return known.layout, nil
	}
	announcement := known.layout.Announcement
	announcement.Order = m.Order
	return mdpop.NewLayout(ctx, announcement)
}

func isAnnounced(id party.ID, announcement *mdpop.Announcement) bool {
	name := id.Name()
	if id.Role() == party.Server {
		return slices.ContainsFunc(announcement.Servers, func(s mdpop.Server) bool { return s.Name == name })
	}
	return slices.ContainsFunc(announcement.Declarations, func(d mdpop.Declaration) bool { return d.Tenant == name })
}

// cache returns the tables of the baseline that the peer may refer to in a stage.
func (p *peer) cache(m start) *mdpop.Cache {
	last := p.baseline.cells[m.Cell]
	if last == nil || m.Monitor {
		return nil
	}
	for _, id := range m.Fresh {
		last.cache.Forget(id.Name(), id.Role() == party.Tenant)
	}
	return last.cache
}

func (s *stage) replay(last *cellMemory, changed []party.ID) {
	var tenants []mdpop.Party
	for _, id := range changed {
		if s.includes(id) {
			tenants = append(tenants, s.index[id])
		}
	}
	s.affected = s.layout.Affected(tenants)
	s.replayed = slices.DeleteFunc(slices.Clone(last.utils), func(m mdpop.Message) bool { return s.affected[m.Variable] })
}

// unsent reports whether a message is one that its receiver replays.
func (s *stage) unsent(m *mdpop.Message) bool {
	return m.Kind == mdpop.Util && s.affected != nil && !s.affected[m.Variable]
}

func (s *stage) includes(id party.ID) bool {
	_, included := s.index[id]
	return included
}

// receive takes a bundle.
func (s *stage) receive(ctx context.Context, e envelope) error {
	sender, included := s.index[e.from]
	if !included || s.monitor && s.layout.Sees(sender, s.index[s.peer.self]) {
		return nil
	}
	bundle, err := items(e.body, len(s.ids))
	if err != nil {
		return blame(err.Error(), e.from)
	}
	for _, i := range bundle {
		from := sender
		if sender == mdpop.TheBank {
			from = i.via
		}
		if err := s.step(ctx, from, i.data); err != nil {
			return s.blamed(err)
		}
	}
	return s.flush(s.peer.endpoint, s.peer.round.id, bundleBytes)
}

// step takes one message from another party.
func (s *stage) step(ctx context.Context, from mdpop.Party, data []byte) error {
	m, err := s.codec.Decode(from, data)
	if err != nil {
		return err
	}
	if s.unsent(&m) {
		return blame("a util message although no bid below it has changed", s.partyID(from))
	}
	if s.affected != nil && m.Kind != mdpop.Open && m.Batch >= s.opened {
		s.early = append(s.early, m)
		return nil
	}
	if err := s.handle(ctx, m); err != nil || m.Kind != mdpop.Open {
		return err
	}
	return s.catchUp(ctx, m.Batch)
}

// catchUp gives the machine a batch's replays, and then what came before it opened.
func (s *stage) catchUp(ctx context.Context, batch int) (err error) {
	for _, old := range s.replayed {
		if old.Batch == batch && err == nil {
			err = cmp.Or(s.codec.Keep(&old), s.handle(ctx, old))
		}
	}
	for i := 0; i < len(s.early) && err == nil; i++ {
		err = s.handle(ctx, s.early[i])
	}
	s.opened, s.early = batch+1, nil
	return err
}

// handle hands a message to the machine, and posts its answers.
func (s *stage) handle(ctx context.Context, m mdpop.Message) (err error) {
	var answers []mdpop.Message
	if s.search != nil {
		answers, err = s.search.Handle(m)
	} else if s.agent != nil {
		answers, err = s.agent.Handle(ctx, m)
	}
	if m.Kind == mdpop.Util && s.agent != nil {
		s.memory.utils = append(s.memory.utils, m)
	}
	for i := 0; i < len(answers) && err == nil; i++ {
		err = s.send(&answers[i])
	}
	return err
}

func (s *stage) send(m *mdpop.Message) error {
	if s.unsent(m) {
		return s.codec.Keep(m)
	}
	data, err := s.codec.Encode(*m)
	if err != nil {
		return err
	}
	if s.monitor && s.layout.Sees(m.From, m.To) {
		s.post(party.Bank, item{m.To, data})
	} else {
		s.post(s.partyID(m.To), item{mdpop.TheBank, data})
	}
	return nil
}

// flushAll sends what has been posted, once the peer has read all its mail.
func (s *stage) flushAll() error {
	p := s.peer
	if err := s.flush(p.endpoint, p.round.id, 0); err != nil || s.agent == nil {
		return err
	}
	p.awaited.Store(s.agent.Awaited())
	if s.agent.Done() {
		work, sent := s.agent.Stats(), p.Sent()
		p.metrics.Carried.Add(float64(s.codec.Carried()))
		p.tell(party.Bank, p.round.id, newDone(sent.Minus(p.told), work))
		p.told, s.agent = sent, nil
	}
	return nil
}
