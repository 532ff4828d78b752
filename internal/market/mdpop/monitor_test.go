package mdpop_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// falsify returns a message of the right shape with one thing untrue.
func falsify(random *rand.Rand, l *mdpop.Layout, m mdpop.Message) mdpop.Message {
	m.Entries, m.Values = slices.Clone(m.Entries), slices.Clone(m.Values)
	if len(m.Values) > 0 {
		m.Values[random.IntN(len(m.Values))] = random.IntN(2)
	}
	if m.Kind == mdpop.Report || len(m.Entries) == 0 {
		return m
	}
	e := &m.Entries[random.IntN(len(m.Entries))]
	switch {
	case m.Batch > 0 && random.IntN(4) == 0:
		e.Economy = mdpop.Party(random.IntN(l.Tenants()))
	case m.Kind == mdpop.Value:
		at := random.IntN(len(e.Context))
		e.Context = slices.Clone(e.Context)
		e.Context[at] = random.IntN(l.Tree.Nodes[m.Variable].Separator[at].Size)
	default:
		most := (dcop.Limit - 1) >> random.IntN(12)
		e.Table = dcop.Tabulate(e.Table.Scope(), func([]int) dcop.Cost { return most * dcop.Cost(random.IntN(2)) })
		e.Table.Normalize()
	}
	return m
}

func TestNoLieGetsAnotherTenantBlamed(t *testing.T) {
	caught := map[bool]int{}
	randomPeriods(t, 40, func(seed uint64, _ testkit.Case, p period) {
		l, random := p.layout, rand.New(rand.NewPCG(seed, 2))
		if _, err := (&network{monitor: mdpop.NewMonitor(l)}).run(t, p, seed); err != nil {
			t.Fatalf("seed %d, without a lie: %v", seed, err)
		}
		for try := range 16 {
			liar, monitored := mdpop.Party(random.IntN(l.Tenants())), try%2 == 0
			n := network{tamper: func(m mdpop.Message) mdpop.Message {
				if m.From == liar && random.IntN(4) == 0 {
					return falsify(random, l, m)
				}
				return m
			}}
			if monitored {
				n.monitor = mdpop.NewMonitor(l)
			}
			_, err := n.run(t, p, seed)
			// The liar's own complaint is not believed, and an inconsistency calls for a monitor.
			if err == nil || n.finder == liar || !monitored && errors.Is(err, mdpop.ErrInconsistent) {
				continue
			}
			fault, ok := errors.AsType[*mdpop.FaultError](err)
			if !ok || fault.Party != liar || monitored && n.finder != mdpop.TheBank {
				t.Fatalf("seed %d, try %d: party %d lied, and party %d found: %v", seed, try, liar, n.finder, err)
			}
			caught[monitored]++
		}
	})
	if len(caught) < 2 {
		t.Errorf("lies caught, with and without a monitor: %v", caught)
	}
}

func TestAnAgentSendsNothingBeforeABatchOpens(t *testing.T) {
	p := newPeriod(t, communities(t, 10, 1), nil, mdpop.Announcement{})
	var utils []mdpop.Message
	must((&network{see: func(m mdpop.Message, _ []byte) {
		if m.Kind == mdpop.Util && m.Batch == 0 {
			utils = append(utils, m)
		}
	}}).run(t, p, 1))(t)
	agents := must(mdpop.NewAgents(t.Context(), p.layout, p.bids, 1))(t)
	for _, m := range utils {
		if out := must(agents[m.To].Handle(t.Context(), m))(t); len(out) > 0 {
			t.Fatalf("party %d sent %+v", m.To, out)
		}
	}
}

func TestABidBeyondItsShareOfTheCeilingIsRefused(t *testing.T) {
	for value, fits := range map[model.Quantity]bool{1e11: true, 2e11: false} {
		p := newPeriod(t, &model.Problem{Nodes: []model.Node{{Name: "n"}}, Queries: []model.Query{
			{Name: "q", Value: &value, Operators: []model.Operator{{Name: "x", Parallelism: 8}}},
		}}, nil, mdpop.Announcement{})
		if err := must(mdpop.NewTenant(t.Context(), p.layout, 0, p.bids[0]))(t).CheckRanges(); (err == nil) != fits {
			t.Errorf("a value of %v: %v", value, err)
		}
	}
}
