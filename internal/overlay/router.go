package overlay

import (
	"errors"

	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/party"
)

// router numbers the parties of a layout, and posts their market messages.
type router struct {
	layout *mdpop.Layout
	ids    []party.ID
	index  map[party.ID]mdpop.Party
	// outbox holds a bundle for each receiver.
	outbox map[party.ID][]byte
}

func newRouter(l *mdpop.Layout) *router {
	t := &router{layout: l, index: map[party.ID]mdpop.Party{party.Bank: mdpop.TheBank}, outbox: map[party.ID][]byte{}}
	for p := range mdpop.Party(l.Parties()) {
		role := party.Server
		if l.IsTenant(p) {
			role = party.Tenant
		}
		id := party.Named(role, l.Name(p))
		t.ids = append(t.ids, id)
		t.index[id] = p
	}
	return t
}

func (t *router) partyID(p mdpop.Party) party.ID {
	if p == mdpop.TheBank {
		return party.Bank
	}
	return t.ids[p]
}

// blamed turns an *mdpop.FaultError into a *blameError, and passes other errors on.
func (t *router) blamed(err error) error {
	if fault, ok := errors.AsType[*mdpop.FaultError](err); ok {
		return blame(fault.Cause, t.partyID(fault.Party))
	}
	return err
}

// post adds to the bundle for a party.
func (t *router) post(to party.ID, i item) { t.outbox[to] = i.appendTo(t.outbox[to]) }

// bundleBytes is the size from which a bundle does not wait for more.
const bundleBytes = 1 << 16

// flush sends each bundle of at least so many bytes.
func (t *router) flush(e endpoint, round roundID, least int) error {
	for to, bundle := range t.outbox {
		if len(bundle) >= least {
			delete(t.outbox, to)
			if err := e.Send(to, seal(kindMarket, round, bundle)); err != nil {
				return err
			}
		}
	}
	return nil
}
