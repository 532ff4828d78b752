package overlay

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/party"
)

// session is the bank's side of a stage.
type session struct {
	*round
	*router
	codec *mdpop.Codec
	// handle is the bank's machine, finished says when the stage is over, and judge
	// returns an error if it has stalled although everybody answers.
	handle   func(mdpop.Message) ([]mdpop.Message, error)
	finished func() bool
	judge    func() error
	// working holds the parties that have yet to say done.
	working map[party.ID]bool
	// statuses answer the last probe.
	statuses map[party.ID]status
	// batches is nil in a tree search.
	batches *batches
}

// begin starts a stage, and waits until every party is ready for its messages.
func (r *round) begin(ctx context.Context, layout *mdpop.Layout, m start, patience time.Duration) (*session, error) {
	s := &session{round: r, router: newRouter(layout), codec: mdpop.NewCodec(layout, mdpop.TheBank, nil), working: map[party.ID]bool{}}
	r.Allow(m.Quota)
	r.tell(party.Everyone, r.id, m)
	late, err := gather(ctx, r, s.ids, patience, func(id party.ID, m ready) error {
		if !m.Idle {
			s.working[id] = true
		}
		return nil
	})
	return s, cmp.Or(err, blameAny("it was not ready in time", late))
}

// drive runs a stage to its end. While that takes long, it probes the parties.
func (s *session) drive(ctx context.Context, first []mdpop.Message) error {
	if err := s.send(first); err != nil {
		return err
	}
	for {
		if err := s.until(ctx, s.options.Timeout/2, s.finished, s.receive); err != nil || s.finished() {
			return err
		}
		s.statuses = map[party.ID]status{}
		s.tell(party.Everyone, s.id, probe{})
		answered := func() bool { return s.finished() || len(s.statuses) == len(s.ids) }
		if err := s.until(ctx, s.options.Timeout, answered, s.receive); err != nil || s.finished() {
			return err
		}
		silent := slices.DeleteFunc(slices.Clone(s.ids), func(id party.ID) bool { _, ok := s.statuses[id]; return ok })
		if err := cmp.Or(blameAny("it stopped answering", silent), s.judge()); err != nil {
			return err
		}
	}
}

func (s *session) send(messages []mdpop.Message) error {
	for _, m := range messages {
		data, err := s.codec.Encode(m)
		if err != nil {
			return err
		}
		s.post(s.partyID(m.To), item{mdpop.TheBank, data})
	}
	return s.flush(s.endpoint, s.id, 0)
}

func (s *session) receive(e envelope) error {
	from, included := s.index[e.from]
	switch {
	case !included:
	case e.kind == kindMarket:
		return s.blamed(s.receiveBundle(from, e))
	case e.kind == kindStatus && s.statuses != nil:
		return handle(e, func(m status) error { s.statuses[e.from] = m; return nil })
	case e.kind == kindDone && s.batches != nil && s.working[e.from]:
		return handle(e, func(m done) error {
			delete(s.working, e.from)
			m.addTo(&s.report.Traffic, &s.batches.work)
			return nil
		})
	}
	return nil
}

func (s *session) receiveBundle(from mdpop.Party, e envelope) error {
	bundle, err := items(e.body, len(s.ids))
	if err != nil {
		return blame(err.Error(), e.from)
	}
	var out []mdpop.Message
	for _, i := range bundle {
		if i.via != mdpop.TheBank {
			if err := s.relay(from, i); err != nil {
				return err
			}
			continue
		}
		m, err := s.codec.Decode(from, i.data)
		if err != nil {
			return err
		}
		answers, err := s.handle(m)
		out = append(out, answers...)
		if err != nil {
			return err
		}
	}
	return s.send(out)
}

// relay checks a message to or from a tenant, and passes it on as a monitor.
func (s *session) relay(from mdpop.Party, i item) error {
	if !s.monitor || s.batches == nil || !s.layout.Sees(from, i.via) {
		return blame("a message that the bank did not offer to pass on", s.partyID(from))
	}
	m, err := mdpop.NewCodec(s.layout, i.via, nil).Decode(from, i.data)
	if err != nil {
		return err
	}
	if err := s.batches.monitor.Pass(&m, s.batches.machine.Batch()); err != nil {
		return err
	}
	s.post(s.partyID(i.via), item{from, i.data})
	return nil
}
