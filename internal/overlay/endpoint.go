package overlay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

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
}

// endpoint is a connected party.
type endpoint struct {
	link
	self    party.ID
	log     *slog.Logger
	metrics *telemetry.Metrics
}

// connected runs a role on a new connection. The role's context also ends if the
// connection is lost for good, which is then the error. It is nil once ctx has ended.
func (env Environment) connected(ctx context.Context, credentials party.Credentials, role func(context.Context, endpoint) error) error {
	log := env.Log.With("party", credentials.Party)
	conn, err := transport.Dial(ctx, env.NATS, credentials, log)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer conn.Close()
	env.Metrics.Watch(conn)
	e := endpoint{conn, credentials.Party, log, env.Metrics}
	if env.wrap != nil {
		e.link = env.wrap(conn)
	}
	admitted, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		select {
		case err := <-conn.Lost():
			end(err)
		case <-admitted.Done():
		}
	}()
	err = role(admitted, e)
	if cause := context.Cause(admitted); errors.Is(cause, transport.ErrRefused) || errors.Is(cause, transport.ErrClosed) {
		return cause
	}
	// ctx ends a moment before admitted does, and a callback may have seen that.
	return unlessStopped(ctx, err)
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
