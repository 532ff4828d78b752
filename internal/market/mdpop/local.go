package mdpop

import (
	"cmp"
	"context"
	"errors"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/parallel"
	"github.com/berth-placement/berth/model"
)

// NewAgents returns the agent of every party, given the tenants' bids in order.
func NewAgents(ctx context.Context, l *Layout, bids []*Bid, threads int) ([]*Agent, error) {
	agents, errs := make([]*Agent, l.Parties()), make([]error, l.Parties())
	parallel.For(threads, len(agents), func(_, p int) {
		if p < len(bids) {
			agents[p], errs[p] = NewTenant(ctx, l, Party(p), bids[p])
		} else {
			agents[p] = NewServer(l, Party(p))
		}
		if errs[p] == nil {
			agents[p].Threads = threads
		}
	})
	return agents, cmp.Or(errs...)
}

// Run carries a period's messages in memory, and returns its outcome with the
// sum of the agents' Stats. Each round, the agents that have mail work in
// parallel. The result does not depend on threads.
func Run(ctx context.Context, l *Layout, bids []*Bid, threads int) (*Outcome, Stats, error) {
	agents, err := NewAgents(ctx, l, bids, threads)
	if err != nil {
		return nil, Stats{}, err
	}
	bank, first := NewBank(l)
	p := localNetwork{bank: bank, agents: agents, mail: make([][]Message, len(agents))}
	for err = p.route(first); err == nil && len(p.due) > 0; {
		if err = p.round(ctx, threads); err == nil && p.held > l.Announcement.Memory && l.Announcement.Sparse {
			err = &dcop.TooLargeError{Variant: dcop.Hard, Memory: float64(p.held), MemoryLimit: l.Announcement.Memory, AtLeast: true}
		}
	}
	if err != nil {
		return nil, Stats{}, err
	}
	if bank.Outcome() == nil {
		return nil, Stats{}, errors.New("the market's agents fell silent before their last report")
	}
	var total Stats
	for _, a := range agents {
		total.Add(a.stats)
	}
	return bank.Outcome(), total, nil
}

// Stats returns a plan's figures, given the sum of the agents'.
func (l *Layout) Stats(work Stats) *model.Stats {
	stats := l.Tree.Stats().Report(model.PlainDPOP)
	if l.Announcement.Sparse {
		stats.Variant = model.HardDPOP
	}
	stats.Messages, stats.LargestMessage, stats.TotalSize = work.Messages, float64(work.LargestMessage), float64(work.TotalSize)
	if all := float64(work.Messages) * float64(l.Tenants()); all > 0 {
		stats.Reused = 1 - float64(work.Recomputed)/all
	}
	return &stats
}

// localNetwork holds the messages in transit.
type localNetwork struct {
	bank   *Bank
	agents []*Agent
	mail   [][]Message // by party
	due    []Party     // those with mail
	held   int64       // bytes of tables
}

// route queues messages for the next round; the bank answers at once.
func (p *localNetwork) route(messages []Message) error {
	for _, m := range messages {
		if m.To == TheBank {
			answer, err := p.bank.Handle(m)
			if err = cmp.Or(err, p.route(answer)); err != nil {
				return err
			}
			continue
		}
		if len(p.mail[m.To]) == 0 {
			p.due = append(p.due, m.To)
		}
		p.mail[m.To] = append(p.mail[m.To], m)
	}
	return nil
}

func (p *localNetwork) round(ctx context.Context, threads int) error {
	due := p.due
	p.due = nil
	sent, errs, grown := make([][]Message, len(due)), make([]error, len(due)), make([]int64, len(due))
	parallel.For(threads, len(due), func(_, i int) {
		a, mail := p.agents[due[i]], p.mail[due[i]]
		before := a.stats.mainBytes + a.stats.batchBytes
		for _, m := range mail {
			out, err := a.Handle(ctx, m)
			if errs[i] = err; err != nil {
				return
			}
			if sent[i] == nil {
				sent[i] = out
			} else {
				sent[i] = append(sent[i], out...)
			}
		}
		clear(mail)
		p.mail[due[i]], grown[i] = mail[:0], a.stats.mainBytes+a.stats.batchBytes-before
	})
	if err := cmp.Or(cmp.Or(errs...), ctx.Err()); err != nil {
		return err
	}
	for i, messages := range sent {
		p.held += grown[i]
		if err := p.route(messages); err != nil {
			return err
		}
	}
	return nil
}
