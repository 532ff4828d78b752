package overlay

import (
	"context"
	"sync"

	"github.com/berth-placement/berth/internal/overlay/party"
)

// letter is a message, with a context that ends when a later round opens.
type letter struct {
	envelope
	ctx context.Context
	err error
}

// mailbox is a queue from a peer's listener to its worker. Quotas bound its size.
type mailbox struct {
	ring chan struct{}

	mu      sync.Mutex
	letters []letter
	// queued and taken say that the bank wrote one of letters, and one of those that
	// the worker has now.
	queued, taken bool
}

func (m *mailbox) put(l letter) {
	m.mu.Lock()
	m.letters, m.queued = append(m.letters, l), m.queued || l.from == party.Bank
	m.mu.Unlock()
	select {
	case m.ring <- struct{}{}:
	default:
	}
}

// take returns all the letters. The worker has finished with those before.
func (m *mailbox) take() []letter {
	m.mu.Lock()
	defer m.mu.Unlock()
	letters := m.letters
	m.letters, m.taken, m.queued = nil, m.queued, false
	return letters
}

// busy reports whether the worker has yet to finish with a letter from the bank.
// Those of others do not count, or a tenant could make a rival look slow.
func (m *mailbox) busy() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.queued || m.taken
}
