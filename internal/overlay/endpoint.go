package overlay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/telemetry"
	"github.com/berth-placement/berth/internal/overlay/transport"
)

// Environment is what every role needs.
type Environment struct {
	NATS    transport.Address
	Log     *slog.Logger
	Metrics *telemetry.Metrics

	// wrap, if set, stands between a role and its connection.
	wrap func(link) link
}

// link is a *transport.Conn.
type link interface {
	Send(to party.ID, message []byte) error
	Events() <-chan transport.Event
	Allow(extra int64)
	Sent() transport.Traffic
	Close()
}

// endpoint is a connected party.
type endpoint struct {
	link
	self    party.ID
	log     *slog.Logger
	metrics *telemetry.Metrics
}

func (env Environment) connect(ctx context.Context, credentials party.Credentials) (endpoint, error) {
	log := env.Log.With("party", credentials.Party)
	conn, err := transport.Dial(ctx, env.NATS, credentials, log)
	if err != nil {
		return endpoint{}, err
	}
	env.Metrics.Watch(conn)
	e := endpoint{conn, credentials.Party, log, env.Metrics}
	if env.wrap != nil {
		e.link = env.wrap(conn)
	}
	return e, nil
}

// tell sends a message. One that cannot be sent stalls the round, like one that is lost.
func (e endpoint) tell(to party.ID, round roundID, m message) {
	if err := e.Send(to, seal(m.kind(), round, encode(m))); err != nil {
		e.log.Error("cannot send", "to", to, "error", err)
	}
}

// committed counts a period in the metrics.
func (e endpoint) committed(period int64, repeated bool, replicas int) {
	outcome := "solved"
	if repeated {
		outcome = "repeated"
	}
	e.metrics.Period.Set(float64(period))
	e.metrics.Periods.WithLabelValues(outcome).Inc()
	e.metrics.Replicas.Set(float64(replicas))
}

// unlessStopped returns nil for the error of a role that was asked to stop.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

// blameError names the parties that broke a round.
type blameError struct {
	parties []party.ID
	cause   string
}

func blame(cause string, parties ...party.ID) error { return &blameError{parties, cause} }

func (e *blameError) Error() string { return fmt.Sprintf("%v: %s", e.parties, e.cause) }

// table seats the parties of a layout, and posts their market messages.
type table struct {
	layout *mdpop.Layout
	ids    []party.ID
	index  map[party.ID]mdpop.Party
	// outbox holds a batch for each receiver.
	outbox map[party.ID][]byte
}

func newTable(l *mdpop.Layout) *table {
	t := &table{layout: l, index: map[party.ID]mdpop.Party{party.Bank: mdpop.TheBank}, outbox: map[party.ID][]byte{}}
	for p := range mdpop.Party(l.Parties()) {
		role := party.Server
		if l.IsTenant(p) {
			role = party.Tenant
		}
		id := party.Named(role, l.Name(p))
		t.ids, t.index[id] = append(t.ids, id), p
	}
	return t
}

func (t *table) partyID(p mdpop.Party) party.ID {
	if p == mdpop.TheBank {
		return party.Bank
	}
	return t.ids[p]
}

// blamed turns an *mdpop.FaultError into a *blameError, and passes other errors on.
func (t *table) blamed(err error) error {
	if fault, ok := errors.AsType[*mdpop.FaultError](err); ok {
		return blame(fault.Cause, t.partyID(fault.Party))
	}
	return err
}

// post adds to the batch for a party.
func (t *table) post(to party.ID, i item) { t.outbox[to] = i.appendTo(t.outbox[to]) }

// batchBytes is the size from which a batch does not wait for more.
const batchBytes = 1 << 16

// flush sends each batch of at least so many bytes.
func (t *table) flush(e endpoint, round roundID, least int) error {
	for to, batch := range t.outbox {
		if len(batch) >= least {
			delete(t.outbox, to)
			if err := e.Send(to, seal(kindMarket, round, batch)); err != nil {
				return err
			}
		}
	}
	return nil
}

// withRole returns the parties of one role.
func withRole(role party.Role, ids []party.ID) []party.ID {
	return slices.DeleteFunc(slices.Clone(ids), func(id party.ID) bool { return id.Role() != role })
}

// QueryName returns the name that a tenant's query has in the market, where two
// tenants may use the same one. It also serves for names that start with the query's.
func QueryName(tenant, query string) string { return party.Escape(tenant) + ":" + query }
