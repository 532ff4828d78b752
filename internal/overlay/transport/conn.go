// Package transport carries one-way messages of any size between parties, over
// NATS. Messages from one party to another arrive in order and at most once;
// they are lost only while one of the two is not connected.
package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth-placement/berth/internal/overlay/party"
)

// DefaultQuota is how many bytes a tenant may send a party between two calls
// of Conn.Allow, unless that gives more. The bank and servers have no quota.
const DefaultQuota = 8 << 20

// MessageCharge is what a message takes of a quota beside its bytes, so that tiny messages
// cannot flood a party either.
const MessageCharge = 256

// Event is a message, a fault of its sender, or word of a new connection.
type Event struct {
	From party.ID
	Data []byte
	// Err says that From sent something malformed, or too much. The rest of what
	// it sends is dropped until the next Allow.
	Err error
	// Reconnected says that messages to and from this party may have been lost.
	Reconnected bool
}

// Traffic counts NATS messages, and the bytes of their subjects and payloads.
// An announcement counts once at its sender.
type Traffic struct {
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
}

// Plus returns the sum of two counts.
func (t Traffic) Plus(u Traffic) Traffic { return Traffic{t.Messages + u.Messages, t.Bytes + u.Bytes} }

// Minus returns the difference of two counts.
func (t Traffic) Minus(u Traffic) Traffic { return t.Plus(Traffic{-u.Messages, -u.Bytes}) }

type counter struct{ messages, bytes atomic.Int64 }

func (c *counter) add(subject string, chunk []byte) {
	c.messages.Add(1)
	c.bytes.Add(int64(len(subject) + len(chunk)))
}

// Conn is one party's connection. It reconnects for as long as it is open.
type Conn struct {
	self           party.ID
	nats           *nats.Conn
	events         chan Event
	closed         chan struct{}
	sent, received counter
	sending        sync.Mutex // keeps a message's chunks together

	mu         sync.Mutex
	quota      int64
	spent      map[party.ID]int64 // above quota after a fault
	assemblers map[string]*Assembler
}

// Dial connects. While nothing listens at the address, or the credentials are
// not admitted yet, it tries again until ctx ends.
func Dial(ctx context.Context, address Address, credentials party.Credentials, log *slog.Logger) (*Conn, error) {
	member, err := credentials.Member()
	if err != nil {
		return nil, err
	}
	way, err := address.option()
	if err != nil {
		return nil, err
	}
	c := &Conn{self: member.Party, events: make(chan Event, 256), closed: make(chan struct{}), assemblers: map[string]*Assembler{}}
	c.Allow(0)
	options := append(c.handlers(log), way, nats.Name(string(c.self)), nats.Nkey(member.Key, credentials.Sign),
		nats.Timeout(10*time.Second), nats.PingInterval(5*time.Second), nats.MaxPingsOutstanding(3), nats.IgnoreAuthErrorAbort(),
		nats.MaxReconnects(-1), nats.CustomReconnectDelay(backOff), nats.ReconnectBufSize(-1))
	if c.nats, err = connect(ctx, address.URLs, options, log); err != nil {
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
// takes a moment to notice an enrolment.
const admission = 5 * time.Second

func connect(ctx context.Context, urls string, options []nats.Option, log *slog.Logger) (*nats.Conn, error) {
	var refusedSince time.Time
	for attempt := 1; ; attempt++ {
		conn, err := nats.Connect(urls, options...)
		refused := errors.Is(err, nats.ErrAuthorization)
		if refused && refusedSince.IsZero() {
			refusedSince = time.Now()
		}
		switch {
		case err == nil:
			return conn, nil
		case refused && time.Since(refusedSince) > admission:
			return nil, fmt.Errorf("NATS at %s does not admit these credentials: %w", urls, err)
		case errors.Is(err, nats.ErrNkeysNotSupported):
			return nil, fmt.Errorf("NATS at %s does not check identities; give it the users from 'berth bank permissions'", urls)
		case !refused && !unreachable(err):
			return nil, fmt.Errorf("cannot connect to %s: %w", urls, err)
		case attempt == 10:
			log.Warn("waiting for NATS", "url", urls, "error", err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(backOff(attempt)):
		}
	}
}

func unreachable(err error) bool {
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.EOF)
}

func (c *Conn) handlers(log *slog.Logger) []nats.Option {
	return []nats.Option{
		nats.NoCallbacksAfterClientClose(),
		// Only this handler hears of a refused publication.
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("nats", "error", err) }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("disconnected from NATS", "error", err) }),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			log.Info("reconnected to NATS", "url", conn.ConnectedUrlRedacted())
			c.deliver(Event{Reconnected: true})
		}),
	}
}

// backlog is how many chunks may wait for the party; NATS drops any more.
const backlog = 1 << 16

// subscribe has both inboxes share one queue, which keeps a sender's
// announcements in order with its other messages.
func (c *Conn) subscribe() error {
	arrivals := make(chan *nats.Msg, backlog)
	for _, to := range []party.ID{c.self, party.Everyone} {
		if _, err := c.nats.ChanSubscribe(party.Inbox(to), arrivals); err != nil {
			return err
		}
	}
	go func() {
		for {
			select {
			case <-c.closed:
				return
			case m := <-arrivals:
				c.received.add(m.Subject, m.Data)
				if event, ok := c.assemble(m); ok {
					c.deliver(event)
				}
			}
		}
	}()
	// A connection that drops here subscribes again when it is back.
	if c.nats.Flush() == nil && errors.Is(c.nats.LastError(), nats.ErrPermissionViolation) {
		return c.nats.LastError()
	}
	return nil
}

func (c *Conn) assemble(m *nats.Msg) (Event, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	from, _ := party.Ends(m.Subject)
	if c.spent[from] > c.quota {
		return Event{}, false
	}
	limit, assembler := int64(MaxMessage), c.assemblers[m.Subject]
	if assembler == nil {
		assembler = &Assembler{}
		c.assemblers[m.Subject] = assembler
	}
	if from.Role() == party.Tenant {
		limit = c.quota - c.spent[from] - MessageCharge
	}
	data, whole, err := assembler.Add(m.Data, limit)
	if from.Role() == party.Tenant {
		if whole {
			c.spent[from] += int64(len(data) + MessageCharge)
		} else if err != nil {
			c.spent[from] = c.quota + 1
		}
	}
	return Event{From: from, Data: data, Err: err}, whole || err != nil
}

func (c *Conn) deliver(event Event) {
	select {
	case c.events <- event:
	case <-c.closed:
	}
}

// Allow gives each tenant a new quota: DefaultQuota and extra bytes.
func (c *Conn) Allow(extra int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.quota, c.spent = DefaultQuota+extra, map[party.ID]int64{}
}

// Events returns what arrives. The channel is never closed.
func (c *Conn) Events() <-chan Event { return c.events }

// Send sends a message to a party, or to party.Everyone. While the connection is
// down the message is lost, which the next Reconnected event covers.
func (c *Conn) Send(to party.ID, message []byte) error {
	if int64(len(message)) > MaxMessage {
		return fmt.Errorf("a message of %d bytes is above the limit of %d", len(message), int64(MaxMessage))
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	subject := party.Subject(c.self, to)
	for chunk := range chunks(message, max(int(c.nats.MaxPayload()), 2*chunkHeader)) {
		if err := c.nats.Publish(subject, chunk); errors.Is(err, nats.ErrMaxPayload) {
			return err
		} else if err != nil {
			break
		}
		c.sent.add(subject, chunk)
	}
	return nil
}

// Sent returns the traffic from this party so far.
func (c *Conn) Sent() Traffic { return Traffic{c.sent.messages.Load(), c.sent.bytes.Load()} }

// Received returns the traffic to this party so far.
func (c *Conn) Received() Traffic {
	return Traffic{c.received.messages.Load(), c.received.bytes.Load()}
}

// Close sends what is buffered, if it soon can, and disconnects.
func (c *Conn) Close() {
	close(c.closed)
	if c.nats.IsConnected() {
		_ = c.nats.FlushTimeout(time.Second) // what is left is lost, as in a crash
	}
	c.nats.Close()
}
