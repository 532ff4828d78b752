// Package transport carries one-way messages of any size between parties, over
// NATS. Messages from one party to another arrive in order and at most once;
// they are lost only while one of the two is not connected.
package transport

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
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

// Conn is one party's connection. It reconnects for as long as NATS admits the party.
type Conn struct {
	self           party.ID
	nats           *nats.Conn
	events         chan Event
	closed         chan struct{}
	lost           chan error
	sent, received counter
	sending        sync.Mutex // keeps a message's chunks together

	mu         sync.Mutex
	quota      int64
	spent      map[party.ID]int64 // above quota after a fault
	assemblers map[string]*assembler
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
	if c.assemblers[m.Subject] == nil {
		c.assemblers[m.Subject] = &assembler{}
	}
	limit := int64(MaxMessage)
	if from.Role() == party.Tenant {
		limit = c.quota - c.spent[from] - MessageCharge
	}
	data, whole, err := c.assemblers[m.Subject].add(m.Data, limit)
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

// Lost gives ErrRefused or ErrClosed once the connection is gone for good.
func (c *Conn) Lost() <-chan error { return c.lost }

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
