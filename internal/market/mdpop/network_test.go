package mdpop_test

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/model"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// period is a market in which each tenant's bid comes from a file of its own, and
// the announcement has been through JSON.
type period struct {
	layout *mdpop.Layout
	bids   []*mdpop.Bid
}

func newPeriod(t testing.TB, p *model.Problem, from *model.Plan, announcement mdpop.Announcement) period {
	t.Helper()
	announcement.Cluster = &model.Problem{Nodes: p.Nodes, Network: p.Network, Rules: p.Rules}
	var bids []*mdpop.Bid
	for _, tenant := range must(instance.Compile(p))(t).Tenants {
		file := new(*announcement.Cluster)
		for _, q := range p.Queries {
			if q.TenantName() == tenant {
				file.Queries = append(file.Queries, q)
			}
		}
		file.Rules = mdpop.RulesAmong(file.Rules, file.Queries)
		own := must(instance.Compile(file))(t)
		bid := must(mdpop.Bids(t.Context(), own.Replacing(from, nil), factor.Options{}))(t)[0]
		bids, announcement.Declarations = append(bids, bid), append(announcement.Declarations, bid.Declaration)
	}
	return period{must(mdpop.NewLayout(t.Context(), announcement))(t), bids}.announced(t, nil)
}

// announced returns the period as one who is sent its announcement, or another, sees it.
func (p period) announced(t testing.TB, announcement *mdpop.Announcement) period {
	if announcement == nil {
		announcement = &p.layout.Announcement
	}
	var sent mdpop.Announcement
	if err := json.Unmarshal(must(json.Marshal(announcement))(t), &sent); err != nil {
		t.Fatal(err)
	}
	return period{must(mdpop.NewLayout(t.Context(), sent))(t), p.bids}
}

// network carries a period's messages as bytes, in random order.
type network struct {
	// tamper may replace a message on its way out, and see watches each that arrives.
	tamper func(mdpop.Message) mdpop.Message
	see    func(m mdpop.Message, data []byte)
	carry  map[mdpop.Party]*mdpop.Cache
	bytes  int
	// monitor, if set, is shown what the bank would be. finder is who found a fault.
	monitor *mdpop.Monitor
	finder  mdpop.Party
}

func (n *network) run(t testing.TB, p period, seed uint64) (*mdpop.Outcome, error) {
	t.Helper()
	agents := must(mdpop.NewAgents(t.Context(), p.layout, p.bids, 1))(t)
	codecs := map[mdpop.Party]*mdpop.Codec{}
	for party := mdpop.TheBank; int(party) < len(agents); party++ {
		codecs[party] = mdpop.NewCodec(p.layout, party, n.carry[party])
	}
	random := rand.New(rand.NewPCG(seed, 0))
	bank, flying := mdpop.NewBank(p.layout)
	for n.bytes = 0; len(flying) > 0; {
		at := random.IntN(len(flying))
		m := flying[at]
		flying[at], flying = flying[len(flying)-1], flying[:len(flying)-1]
		if n.tamper != nil {
			m = n.tamper(m)
		}
		data := must(codecs[m.From].Encode(m))(t)
		if n.bytes += len(data); n.see != nil {
			n.see(m, data)
		}
		var out []mdpop.Message
		m, err := codecs[m.To].Decode(m.From, data)
		if n.finder = m.To; n.monitor != nil {
			if err = cmp.Or(err, n.show(p.layout, &m, bank.Batch())); err != nil {
				n.finder = mdpop.TheBank
			}
		}
		if err == nil && m.To == mdpop.TheBank {
			out, err = bank.Handle(m)
		} else if err == nil {
			out, err = agents[m.To].Handle(t.Context(), m)
		}
		if err != nil {
			return nil, err
		}
		flying = append(flying, out...)
	}
	n.carry = map[mdpop.Party]*mdpop.Cache{}
	for party, agent := range agents {
		if n.carry[mdpop.Party(party)] = codecs[mdpop.Party(party)].Cache(); !agent.Done() {
			t.Fatalf("party %d still waits for %v", party, agent.Awaited())
		}
	}
	return bank.Outcome(), nil
}

func (n *network) show(l *mdpop.Layout, m *mdpop.Message, batch int) error {
	if l.Sees(m.From, m.To) {
		return n.monitor.Pass(m, batch)
	} else if m.To == mdpop.TheBank {
		return n.monitor.Compare(m)
	}
	return nil
}
