package overlay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/transport"
	"github.com/berth-placement/berth/model"
)

// round is one attempt at a period, at the bank. Between periods, a round with
// no id and nobody present listens for hellos.
type round struct {
	*period
	id     roundID
	opened time.Time
	record *record
	// calling is set during the roll call, whose answers make up present and fresh.
	calling        bool
	present, fresh map[party.ID]bool
	// sameTerms says that the terms and the parties' memories are those of the baseline.
	// changed then lists the tenants whose bids are not.
	sameTerms bool
	changed   []party.ID
}

func newRound(p *period) *round {
	p.rounds = max(p.rounds+1, 1)
	p.report.Rounds++
	p.metrics.Rounds.Inc()
	return &round{
		period: p, id: p.rounds, opened: time.Now(), present: map[party.ID]bool{}, fresh: map[party.ID]bool{},
		record: &record{id: p.rounds, bids: map[party.ID]*subscription{}, cells: map[int]cellRecord{}},
	}
}

// run returns the new plan, or why the round did not finish.
func (r *round) run(ctx context.Context) (*committedPlan, error) {
	if err := r.callRoll(ctx); err != nil {
		return nil, err
	}
	t, err := r.draftTerms()
	if err != nil {
		return nil, err
	}
	if err := r.takeBids(ctx, t); err != nil {
		return nil, err
	}
	return r.clearCells(ctx, t)
}

// parties returns those present, in order.
func (r *round) parties() []party.ID { return slices.Sorted(maps.Keys(r.present)) }

// callRoll finds who takes part. It waits for those that were there last time,
// or have said hello since.
func (r *round) callRoll(ctx context.Context) error {
	if err := r.readRoster(); err != nil {
		return err
	}
	for id, server := range r.plan.Servers {
		r.expected[id] = r.expected[id] || !server.closed()
	}
	maps.DeleteFunc(r.expected, func(id party.ID, expected bool) bool { return !expected || !r.enrolled[id] })
	r.calling, r.offers = true, map[party.ID]*model.Problem{}
	r.Allow(0)
	err := r.awaitRoll(ctx)
	r.calling = false
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(r.expected)) {
		if !r.present[id] && id.Role() == party.Tenant {
			r.exclude(id, "it did not answer the roll call")
		} else if !r.present[id] {
			r.log.Warn("a server did not answer the roll call", "period", r.report.Period, "server", id.Name())
			delete(r.expected, id)
		}
	}
	return nil
}

// awaitRoll calls again on those who are missing. A cluster takes a moment to
// learn of a new subscriber, so a newcomer's hello and the call can both be lost.
func (r *round) awaitRoll(ctx context.Context) error {
	complete := func() bool { return len(r.present) == len(r.expected) } // whoever is present is expected
	pause := max(min(r.options.Timeout/3, 2*time.Second), time.Millisecond)
	r.invite(party.Everyone)
	for left := r.options.Timeout; ; {
		err := r.until(ctx, min(pause, left), complete, r.answerRoll)
		left -= pause
		if err != nil || complete() || left < time.Millisecond {
			return err
		}
		for id := range r.expected {
			if !r.present[id] {
				r.invite(id)
			}
		}
	}
}

func (r *round) invite(to party.ID) { r.tell(to, r.id, open{r.report.Period, r.baseline.id}) }

func (r *round) answerRoll(e envelope) error {
	if e.kind != kindHere {
		return nil
	}
	return handle(e, func(m here) error {
		if e.from.Role() == party.Server {
			if m.Offer == nil {
				return blame("it offered no node", e.from)
			}
			r.offers[e.from] = m.Offer
		}
		if m.Fresh {
			r.fresh[e.from] = true
		}
		if own := r.plan.allocationOf(e.from); m.Behind && own != nil {
			r.tell(e.from, 0, settled{Period: r.last, Allocation: own})
		}
		r.present[e.from], r.heard[e.from], r.idle[e.from] = true, true, m.Idle
		return nil
	})
}

// until passes the round's messages to take, until finished or out of patience.
// It returns whatever ends the round.
func (r *round) until(ctx context.Context, patience time.Duration, finished func() bool, take func(envelope) error) error {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	// What has arrived by the deadline is still read, since the bank itself may be late.
	for backlog := -1; !finished() && backlog != 0; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
			backlog = len(r.Events())
		case <-r.roster.C:
			if err := r.readRoster(); err != nil {
				r.log.Error("cannot read who is enrolled", "error", err)
			}
		case event := <-r.Events():
			backlog--
			if backlog < 0 {
				backlog = -1
			}
			if err := r.dispatch(event, take); err != nil {
				return err
			}
		}
	}
	return nil
}

// dispatch deals with what may come at any time, and passes the rest to take.
func (r *round) dispatch(event transport.Event, take func(envelope) error) error {
	if event.Reconnected && r.id != 0 {
		return restartError{party.Bank}
	}
	from := event.From
	e, err := unseal(event)
	switch {
	case !r.enrolled[from]:
		return nil
	case r.excluded(from):
		if err == nil && (e.kind == kindHello || e.kind == kindHere || e.kind == kindGoodbye) {
			r.returning[from] = e.kind != kindGoodbye
		}
		return nil
	case err != nil && (r.present[from] || r.calling):
		return blame(err.Error(), from)
	case err != nil:
		r.log.Warn("ignored a message", "from", from, "error", err)
		return nil
	case e.kind == kindHello || e.kind == kindGoodbye:
		return r.noteArrival(from, e.kind == kindHello)
	case e.kind == kindHere:
		r.expected[from] = true
	}
	switch {
	case r.id == 0 || e.round != r.id || !r.present[from] && !r.calling:
		return nil
	case e.kind == kindComplaint && !r.calling:
		return handle(e, func(m complaint) error { return r.judgeComplaint(from, m) })
	}
	return take(e)
}

// noteArrival takes a hello or a goodbye.
func (r *round) noteArrival(id party.ID, arrives bool) error {
	if arrives {
		r.expected[id] = true
	} else {
		r.log.Debug("a party left", "who", id)
		delete(r.expected, id)
	}
	switch {
	case r.calling:
		delete(r.present, id)
		delete(r.offers, id)
		if arrives {
			r.invite(id)
		}
	case r.present[id]:
		return restartError{id}
	}
	return nil
}

// judgeComplaint decides who is at fault. A server is believed; a tenant only about itself. As a
// monitor the bank has checked all that a tenant was sent, so the complaint is false.
func (r *round) judgeComplaint(from party.ID, m complaint) error {
	cause := fmt.Sprintf("%.200s", m.Cause)
	switch {
	case m.TooLarge && (r.options.Market.Variant == model.HardDPOP || r.canSplit()):
		return fmt.Errorf("%w at %s: %s", ErrTooWide, from, cause)
	case m.Against == "":
		return blame(cause, from)
	case !r.present[m.Against] && m.Against != party.Bank:
		return nil
	case from.Role() == party.Server:
		return blame(cause, m.Against)
	case !r.monitor:
		return disputeError(fmt.Sprintf("%s says of %s: %s", from, m.Against, cause))
	}
	return blame(fmt.Sprintf("it complained of %s, whose messages the bank has seen to be sound", m.Against), from)
}

// gather waits for a message of one kind from each of some parties, and returns
// those from which none came.
func gather[M message](ctx context.Context, r *round, from []party.ID, patience time.Duration, take func(party.ID, M) error) ([]party.ID, error) {
	var wanted M
	awaited := setOf(from)
	err := r.until(ctx, patience, func() bool { return len(awaited) == 0 }, func(e envelope) error {
		if e.kind != wanted.kind() || !awaited[e.from] {
			return nil
		}
		delete(awaited, e.from)
		return handle(e, func(m M) error { return take(e.from, m) })
	})
	return slices.Sorted(maps.Keys(awaited)), err
}

func setOf(ids []party.ID) map[party.ID]bool {
	set := make(map[party.ID]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// blameAny is blame, or nil if there is nobody.
func blameAny(cause string, parties []party.ID) error {
	if len(parties) == 0 {
		return nil
	}
	return blame(cause, parties...)
}

// withRole returns the parties of one role.
func withRole(role party.Role, ids []party.ID) []party.ID {
	return slices.DeleteFunc(slices.Clone(ids), func(id party.ID) bool { return id.Role() != role })
}
