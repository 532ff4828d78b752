package overlay

import (
	"context"
	"sync"

	"github.com/berth-placement/berth/internal/overlay/party"
)

// delivery is a message, with a context that ends when a later round opens.
type delivery struct {
	envelope
	ctx context.Context
	err error
}

// mailbox is a queue from a peer's listener to its worker. Quotas bound its size.
type mailbox struct {
	wake chan struct{}

	mu         sync.Mutex
	deliveries []delivery
	// queued and taken say that the bank wrote one of deliveries, and one of those that
	// the worker has now.
	queued, taken bool
}

func (m *mailbox) put(l delivery) {
	m.mu.Lock()
	m.deliveries = append(m.deliveries, l)
	m.queued = m.queued || l.from == party.Bank
	m.mu.Unlock()
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// take returns all the deliveries. The worker has finished with those before.
func (m *mailbox) take() []delivery {
	m.mu.Lock()
	defer m.mu.Unlock()
	deliveries := m.deliveries
	m.deliveries, m.taken, m.queued = nil, m.queued, false
	return deliveries
}

// busy reports whether the worker has yet to finish with a delivery from the bank.
// Those of others do not count, or a tenant could make a rival look slow.
func (m *mailbox) busy() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.queued || m.taken
}
