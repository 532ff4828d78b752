package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth-placement/berth/internal/overlay/party"
)

// ErrRefused says that NATS does not admit a party.
var ErrRefused = errors.New("NATS does not admit these credentials: they were revoked, or are not those of this market")

// ErrClosed says that a connection has ended and will not be made again.
var ErrClosed = errors.New("NATS has closed the connection for good")

// Dial connects. While the address cannot be reached it tries again, until ctx ends.
func Dial(ctx context.Context, address Address, credentials party.Credentials, log *slog.Logger) (*Conn, error) {
	member, err := credentials.Member()
	if err != nil {
		return nil, err
	}
	way, err := address.option()
	if err != nil {
		return nil, err
	}
	c := &Conn{
		self: member.Party, events: make(chan Event, 256), closed: make(chan struct{}), lost: make(chan error, 1),
		assemblers: map[string]*assembler{},
	}
	c.Allow(0)
	options := append(c.handlers(log), way, nats.Name(string(c.self)), nats.Nkey(member.Key, credentials.Sign),
		nats.Timeout(10*time.Second), nats.PingInterval(5*time.Second), nats.MaxPingsOutstanding(3), nats.IgnoreAuthErrorAbort(),
		nats.MaxReconnects(-1), nats.CustomReconnectDelay(backOff), nats.ReconnectBufSize(-1))
	if c.nats, err = c.connect(ctx, address.URLs, options, log); err != nil {
		return nil, err
	}
	if err := c.subscribe(); err != nil {
		c.Close()
		return nil, fmt.Errorf("cannot subscribe: %w", err)
	}
	return c, nil
}

func backOff(attempts int) time.Duration {
	return time.Duration(min(attempts, 100)) * 20 * time.Millisecond
}

// admission is how long credentials may stay unknown to NATS: a running bank
// takes a moment to notice an enrolment, and a cluster to reload its users.
const admission = 5 * time.Second

// refusals times a run of attempts to connect.
type refusals struct{ since time.Time }

// final notes why an attempt failed, and reports whether to give up on the credentials.
func (r *refusals) final(err error) bool {
	if !errors.Is(err, nats.ErrAuthorization) {
		return false
	}
	if r.since.IsZero() {
		r.since = time.Now()
	}
	return time.Since(r.since) > admission
}

func (c *Conn) refusal() error { return fmt.Errorf("%s: %w", c.self, ErrRefused) }

func (c *Conn) lose(cause error) {
	select {
	case c.lost <- cause:
	default: // the first cause stands
	}
}

func (c *Conn) connect(ctx context.Context, urls string, options []nats.Option, log *slog.Logger) (*nats.Conn, error) {
	const quietAttempts = 10 // about a second, in which parties that start together find the bank
	var refused refusals
	began := time.Now()
	for attempt := 1; ; attempt++ {
		conn, err := nats.Connect(urls, options...)
		switch {
		case err == nil:
			return conn, nil
		case refused.final(err):
			return nil, c.refusal()
		case errors.Is(err, nats.ErrNkeysNotSupported):
			return nil, fmt.Errorf("NATS at %s does not check identities; give it the users from 'berth bank permissions'", urls)
		case !errors.Is(err, nats.ErrAuthorization) && !unreachable(err):
			return nil, fmt.Errorf("cannot connect to %s: %w", urls, err)
		case attempt == quietAttempts || time.Since(began) > time.Second && attempt == 1:
			log.Warn("waiting for NATS", "url", urls, "error", err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(backOff(attempt)):
		}
	}
}

// unreachable reports whether a failure may pass: a name that does not resolve, or a dial or a
// greeting that is refused, cut off or timed out. A TLS alert from the server will not.
func unreachable(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "remote error"
	}
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, nats.ErrTimeout) || errors.Is(err, io.EOF)
}

// handlers returns the callbacks of a connection, which nats.go calls one at a time.
func (c *Conn) handlers(log *slog.Logger) []nats.Option {
	var refused refusals
	return []nats.Option{
		nats.NoCallbacksAfterClientClose(),
		// Only this handler hears of a refused publication.
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if refused.since.IsZero() {
				log.Warn("nats", "error", err)
			}
		}),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("disconnected from NATS", "error", err) }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
			if refused.final(err) {
				c.lose(c.refusal())
			}
		}),
		// nats.go closes a connection for good after an error from the server that it does not know.
		nats.ClosedHandler(func(conn *nats.Conn) { c.lose(errors.Join(ErrClosed, conn.LastError())) }),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			refused = refusals{}
			log.Info("reconnected to NATS", "url", conn.ConnectedUrlRedacted())
			c.deliver(Event{Reconnected: true})
		}),
	}
}
