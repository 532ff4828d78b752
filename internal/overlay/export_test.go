package overlay

import (
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/transport"
)

// Packet is a message on its way out of a party.
type Packet struct {
	From, To party.ID
	Kind     byte
	Body     []byte
	// Forge, if set, is sent as well, to the same party and in the same round.
	Forge *Packet
}

// The kinds that tests look for.
const (
	KindOpen      = byte(kindOpen)
	KindMarket    = byte(kindMarket)
	KindStart     = byte(kindStart)
	KindSubscribe = byte(kindSubscribe)
	KindComplaint = byte(kindComplaint)
	KindAnswer    = byte(kindAnswer)
	KindReady     = byte(kindReady)
)

// Start is the body of KindStart.
type Start = start

// Tapped has tap see each message that a party sends. It may change the message,
// or return false to drop it.
func (env Environment) Tapped(from party.ID, tap func(*Packet) bool) Environment {
	env.wrap = func(l link) link { return tapped{l, from, tap} }
	return env
}

type tapped struct {
	link
	from party.ID
	tap  func(*Packet) bool
}

func (t tapped) Send(to party.ID, data []byte) error {
	e, err := unseal(transport.Event{Data: data})
	p := &Packet{From: t.from, To: to, Kind: byte(e.kind), Body: e.body}
	if err != nil || !t.tap(p) {
		return err
	}
	for ; p != nil && err == nil; p = p.Forge {
		err = t.link.Send(to, seal(kind(p.Kind), e.round, p.Body))
	}
	return err
}

// Rewrite decodes a bundle of a first period, and encodes it again after visit.
func (p *Packet) Rewrite(l *mdpop.Layout, visit func(*mdpop.Message)) error {
	t := newRouter(l)
	bundle, err := items(p.Body, l.Parties())
	p.Body = nil
	for _, i := range bundle {
		m, err := mdpop.NewCodec(l, t.index[p.To], nil).Decode(t.index[p.From], i.data)
		if err != nil {
			return err
		}
		visit(&m)
		if i.data, err = mdpop.NewCodec(l, m.From, nil).Encode(m); err != nil {
			return err
		}
		p.Body = i.appendTo(p.Body)
	}
	return err
}

// Leave has a party say goodbye to whatever it is asked, so that it is absent
// without costing the bank a timeout.
func (p *Packet) Leave(id party.ID) {
	if p.From == id {
		p.Kind, p.Body = byte(kindGoodbye), nil
	}
}
