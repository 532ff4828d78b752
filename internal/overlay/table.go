package overlay

import (
	"errors"

	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/party"
)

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
