package overlay

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/transport"
)

// role is what sets an agent apart from a server.
type role interface {
	// reload reads the party's files again, once a period.
	reload()
	// introduce returns what the party's files add to its answer to the roll call.
	introduce() here
	// negotiate takes the messages between here and start.
	negotiate(ctx context.Context, e envelope) error
	// machine returns the party's side of a stage's batches.
	machine(ctx context.Context, l *mdpop.Layout, self mdpop.Party) (*mdpop.Agent, error)
	// adopt takes the party's allocation of a committed period.
	adopt(period int64, s *allocation)
}

// peer is an agent or a server. One goroutine listens, so that probes are always
// answered, and another does the work.
type peer struct {
	endpoint
	role    role
	mail    mailbox
	awaited atomic.Pointer[mdpop.MessageID]

	// The rest belongs to the worker.
	baseline, round *memory
	period          int64 // that of the round
	opened          time.Time
	failed          bool // the party has complained of this round
	stage           *stage
	settled         int64 // the period of allocation
	allocation      *allocation
	told            transport.Traffic
}

// memory is what a party keeps of a round.
type memory struct {
	id    roundID
	terms terms
	cells map[int]*cellMemory
	// declaration and private are an agent's, and subscribers a server's.
	declaration []byte
	private     []byte
	subscribers map[party.ID]subscribe
}

type cellMemory struct {
	layout *mdpop.Layout
	cache  *mdpop.Cache
	// utils holds the UTIL messages received.
	utils []mdpop.Message
}

// run takes part in rounds until ctx ends.
func (p *peer) run(ctx context.Context, e endpoint) error {
	p.endpoint, p.mail.wake, p.baseline, p.round = e, make(chan struct{}, 1), &memory{}, &memory{}
	p.log.Info("connected")
	p.tell(party.Bank, 0, hello{})
	var worker sync.WaitGroup
	worker.Go(func() { p.work(ctx) })
	p.listen(ctx)
	worker.Wait()
	p.tell(party.Bank, 0, goodbye{})
	return nil
}

// roundContext is the time for which a round is the latest.
type roundContext struct {
	round roundID
	ctx   context.Context
	end   context.CancelFunc
}

func newRoundContext(ctx context.Context, round roundID) roundContext {
	ctx, end := context.WithCancel(ctx)
	return roundContext{round, ctx, end}
}

func (p *peer) listen(ctx context.Context) {
	latest := newRoundContext(ctx, 0)
	defer func() { latest.end() }()
	for {
		var event transport.Event
		select {
		case <-ctx.Done():
			return
		case event = <-p.Events():
		}
		if event.Reconnected {
			p.tell(party.Bank, 0, hello{})
			continue
		}
		e, err := unseal(event)
		switch e.from = event.From; {
		case e.from == party.Bank && e.kind == kindProbe:
			p.tell(party.Bank, e.round, status{Busy: p.mail.busy(), Awaited: p.awaited.Load()})
			continue
		case e.from == party.Bank && e.kind == kindOpen && e.round != latest.round:
			latest.end()
			p.Allow(0)
			latest = newRoundContext(ctx, e.round)
		case e.from == party.Bank && e.kind == kindRevalue:
			latest.end() // the round has failed, and its work must not delay the answer
		}
		p.mail.put(delivery{e, latest.ctx, err})
	}
}

func (p *peer) work(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.mail.wake:
		}
		for deliveries := p.mail.take(); len(deliveries) > 0; deliveries = p.mail.take() {
			for _, l := range deliveries {
				if err := p.read(l); l.ctx.Err() == nil {
					p.complain(err)
				}
			}
			if p.stage != nil {
				p.complain(p.stage.flushAll())
			}
		}
	}
}

func (p *peer) read(l delivery) error {
	fromBank := l.from == party.Bank
	switch {
	case l.err != nil && p.self.Role() == party.Server:
		return blame(l.err.Error(), l.from)
	case l.err != nil:
		// No tenant is believed about another. If it needs the message, it will stall.
		p.log.Warn("ignored a message", "from", l.from, "error", l.err)
		return nil //nolint:nilerr // ignored on purpose
	case fromBank && l.kind == kindSettled:
		return handle(l.envelope, func(m settled) error { p.settle(l.round, m); return nil })
	case fromBank && l.kind == kindOpen:
		return handle(l.envelope, func(m open) error { p.open(l.round, m); return nil })
	case fromBank && l.kind == kindRevalue:
		return p.role.negotiate(l.ctx, l.envelope)
	case l.round != p.round.id || l.round == 0 || p.failed || l.ctx.Err() != nil:
		return nil //nolint:nilerr // the round is over, and its messages with it
	case fromBank && l.kind == kindStart:
		return handle(l.envelope, func(m start) error { return p.start(l.ctx, m) })
	case l.kind == kindMarket && p.stage != nil:
		return p.stage.receive(l.ctx, l.envelope)
	}
	return p.role.negotiate(l.ctx, l.envelope)
}

// complain tells the bank of an error, if there is one, and gives up the round.
func (p *peer) complain(err error) {
	if err == nil || p.failed {
		return
	}
	// The error's own text may hold private amounts, so it stays in this party's log.
	c := complaint{Cause: "it cannot go on; see its log"}
	if b, ok := errors.AsType[*blameError](err); ok {
		c = complaint{Against: b.parties[0], Cause: b.cause}
	} else if _, c.TooLarge = errors.AsType[*dcop.TooLargeError](err); c.TooLarge {
		c.Cause = err.Error()
	}
	p.log.Warn("complained", "period", p.period, "error", err)
	p.metrics.Faults.WithLabelValues("complaint").Inc()
	p.tell(party.Bank, p.round.id, c)
	// The bank ignores a complaint against a party that is not in the round.
	if c.Against == "" || p.stage != nil && p.stage.includes(c.Against) {
		p.failed, p.stage = true, nil
	}
}

func (p *peer) open(round roundID, m open) {
	if round != p.round.id {
		if p.baseline.id != m.Baseline {
			p.baseline = &memory{}
		}
		if m.Period != p.period {
			p.role.reload()
		}
		p.round = &memory{round, p.baseline.terms, map[int]*cellMemory{}, p.baseline.declaration, nil, maps.Clone(p.baseline.subscribers)}
		p.period, p.opened, p.failed, p.stage = m.Period, time.Now(), false, nil
		p.awaited.Store(nil)
		p.metrics.Rounds.Inc()
	}
	answer := p.role.introduce()
	answer.Fresh, answer.Behind = p.baseline.id == 0, p.behind(m.Period)
	p.tell(party.Bank, round, answer)
}

// behind reports whether the party lacks the settlement of the period before one.
func (p *peer) behind(period int64) bool { return p.allocation == nil || p.settled != period-1 }

func (p *peer) settle(round roundID, m settled) {
	if m.Repeated {
		p.log.Warn("the period repeats the last plan", "period", m.Period, "cause", m.Cause)
	}
	if m.Allocation == nil && p.behind(m.Period) {
		return // the next roll call will find the party behind
	}
	if m.Baseline && round == p.round.id {
		p.baseline = p.round
		p.metrics.Seconds.Observe(time.Since(p.opened).Seconds())
	}
	if m.Allocation != nil {
		p.allocation = m.Allocation
	}
	if m.Period != p.settled {
		p.committed(m.Period, m.Repeated, len(p.allocation.Replicas))
	}
	p.settled = m.Period
	p.role.adopt(m.Period, p.allocation)
}

func (p *peer) badFile(err error) {
	p.log.Error("cannot use the file; its last good version stands, if there is one", "error", err)
	p.metrics.Faults.WithLabelValues("file").Inc()
}
