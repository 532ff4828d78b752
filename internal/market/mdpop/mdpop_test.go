package mdpop_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func communities(t testing.TB, tenants int, seed uint64) *model.Problem {
	return must(generate.Communities(tenants, seed))(t)
}

// gains returns each tenant's value less its payment, which no tie affects.
func gains(o *mdpop.Outcome) (gains []dcop.Cost) {
	for _, a := range o.Accounts {
		gains = append(gains, a.Value-a.Payment)
	}
	return gains
}

// randomPeriods yields small markets that use the whole model, and a few larger.
func randomPeriods(t *testing.T, count int, visit func(seed uint64, c testkit.Case, p period)) {
	for seed := range testkit.Count(count) {
		c := testkit.Random(seed, testkit.Shape{Nodes: 3, Queries: 5, Replicas: 8, Parallelism: 2, Valued: true})
		if seed%10 == 0 {
			c = testkit.Case{Problem: communities(t, 15, uint64(seed))}
		}
		if c.MaxMoves = nil; mdpop.Admit(c.Instance(t)) != nil {
			c.Problem.Rules = nil
		}
		announcement := mdpop.Announcement{Sparse: seed%4 == 1, Encoding: []model.Encoding{"", model.CountersEncoding, model.CliqueEncoding}[seed%10%3]}
		visit(uint64(seed), c, newPeriod(t, c.Problem, c.From, announcement))
	}
}

func TestSeparatePartiesMatchOneProcess(t *testing.T) {
	randomPeriods(t, 60, func(seed uint64, c testkit.Case, p period) {
		bids := p.bids
		if c.Problem.Rules == nil { // a tenant alone also takes on its part of a rule across tenants
			bids = must(mdpop.Bids(t.Context(), c.Instance(t), factor.Options{}))(t)
		}
		want, _, err := mdpop.Run(t.Context(), p.layout, bids, 2)
		if err != nil {
			t.Fatal(err)
		}
		n := network{see: func(m mdpop.Message, data []byte) {
			if len(data) > p.layout.MaxBytes(m.From) || m.From == m.To {
				t.Errorf("seed %d: %d bytes from %d to %d", seed, len(data), m.From, m.To)
			}
			for _, e := range m.Entries {
				if e.Economy == m.From || e.Economy == m.To {
					t.Errorf("seed %d: a %v message of the economy without %d passes through it", seed, m.Kind, e.Economy)
				}
			}
		}}
		if got := must(n.run(t, p, seed))(t); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %+v, want %+v", seed, got, want)
		}
	})
}

func TestReuseAndBatchesChangeNothing(t *testing.T) {
	randomPeriods(t, 40, func(seed uint64, _ testkit.Case, p period) {
		want, announcement := must(new(network).run(t, p, seed))(t), p.layout.Announcement
		// So little memory that batches are small.
		announcement.NoReuse, announcement.Memory = seed%4 < 2, int64(32*p.layout.Tree.Stats().TotalSize)+2048*int64(len(announcement.Order))
		if got := must(new(network).run(t, p.announced(t, &announcement), seed))(t); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %+v, want %+v", seed, got, want)
		}
	})
}

func TestUtilMessagesNumberOneFewerThanVariables(t *testing.T) {
	p := newPeriod(t, communities(t, 60, 1), nil, mdpop.Announcement{})
	_, stats, err := mdpop.Run(t.Context(), p.layout, p.bids, 1)
	want := 0
	for _, n := range p.layout.Tree.Nodes {
		if n.Parent >= 0 {
			want++
		}
	}
	if predicted := p.layout.Tree.Stats(); err != nil || stats.Messages != want || float64(stats.TotalSize) != predicted.TotalSize {
		t.Errorf("got %+v, %v; want %d messages and %+v", stats, err, want, predicted)
	}
}

// scramble returns a well-formed message with other numbers.
func scramble(random *rand.Rand, m mdpop.Message) mdpop.Message {
	m.Entries = slices.Clone(m.Entries)
	for i, e := range m.Entries {
		switch m.Kind {
		case mdpop.Util:
			m.Entries[i].Table = dcop.Tabulate(e.Table.Scope(), func(tuple []int) dcop.Cost {
				if e.Table.At(tuple) == dcop.Forbidden {
					return dcop.Forbidden
				}
				return dcop.Cost(random.IntN(3) * 50e6)
			})
			m.Entries[i].Table.Normalize()
		case mdpop.Value:
			if e.Economy != mdpop.Nobody && random.IntN(2) == 0 {
				m.Entries[i].Context = make([]int, len(e.Context))
			}
		default:
		}
	}
	return m
}

func TestNoTenantAffectsTheEconomyWithoutIt(t *testing.T) {
	// without is the others' welfare in the economy without a tenant.
	without := func(o *mdpop.Outcome, tenant int) dcop.Cost {
		welfare := o.Accounts[tenant].Payment - o.Accounts[tenant].Value - o.Hosting
		for _, a := range o.Accounts {
			welfare += a.Value
		}
		return welfare
	}
	swayed := 0
	randomPeriods(t, 30, func(seed uint64, _ testkit.Case, p period) {
		honest, random := must(new(network).run(t, p, seed))(t), rand.New(rand.NewPCG(seed, 1))
		for liar := range p.layout.Tenants() {
			n := network{tamper: func(m mdpop.Message) mdpop.Message {
				if m.From == mdpop.Party(liar) {
					return scramble(random, m)
				}
				return m
			}}
			got := must(n.run(t, p, seed))(t)
			if without(got, liar) != without(honest, liar) {
				t.Fatalf("seed %d: tenant %d moved the welfare without it from %d to %d", seed, liar, without(honest, liar), without(got, liar))
			}
			if !reflect.DeepEqual(got.Placement, honest.Placement) {
				swayed++
			}
		}
	})
	if swayed == 0 {
		t.Error("no lie changed even the main economy")
	}
}

func TestFaultsNameTheSender(t *testing.T) {
	p := newPeriod(t, communities(t, 10, 1), nil, mdpop.Announcement{})
	for name, c := range map[string]struct {
		kind  mdpop.Kind
		spoil func(*mdpop.Message)
	}{
		"a later batch":     {mdpop.Util, func(m *mdpop.Message) { m.Batch += 5 }},
		"no table":          {mdpop.Util, func(m *mdpop.Message) { m.Entries = nil }},
		"a table too small": {mdpop.Util, func(m *mdpop.Message) { m.Entries = []mdpop.Entry{{Economy: mdpop.Nobody, Table: dcop.Constant(0)}} }},
		"its own economy":   {mdpop.Util, func(m *mdpop.Message) { m.Channel = m.From }},
		"a table that forbids all": {mdpop.Util, func(m *mdpop.Message) {
			m.Entries = []mdpop.Entry{{Economy: mdpop.Nobody, Table: dcop.Tabulate(m.Entries[0].Table.Scope(), func([]int) dcop.Cost { return dcop.Forbidden })}}
		}},
		"a value out of range": {mdpop.Value, func(m *mdpop.Message) { m.Entries[0].Context[0] = 99 }},
		"an open":              {mdpop.Value, func(m *mdpop.Message) { m.Kind, m.Entries = mdpop.Open, nil }},
		"a report on itself": {mdpop.Report, func(m *mdpop.Message) {
			if m.Batch > 0 {
				m.Entries = []mdpop.Entry{{Economy: m.From, Gain: -1}}
			}
		}},
		"a huge report": {mdpop.Report, func(m *mdpop.Message) { m.Entries[0].Gain = dcop.Limit - 1 }},
	} {
		culprit := mdpop.Nobody
		n := network{tamper: func(m mdpop.Message) mdpop.Message {
			if m.Kind == c.kind && p.layout.IsTenant(m.From) && (culprit == mdpop.Nobody || culprit == m.From) {
				culprit = m.From
				c.spoil(&m)
			}
			return m
		}}
		_, err := n.run(t, p, 1)
		if fault, ok := errors.AsType[*mdpop.FaultError](err); !ok || fault.Party != culprit {
			t.Errorf("%s from party %d: got %v", name, culprit, err)
		}
	}
}

func TestDeclarationsHoldNothingPrivate(t *testing.T) {
	for seed := range 50 {
		c := testkit.Random(seed, testkit.Shape{Nodes: 3, Queries: 1, Replicas: 6, Parallelism: 2, Valued: true})
		bids := must(mdpop.Bids(t.Context(), must(instance.Compile(c.Problem))(t), factor.Options{}))(t)
		text := strings.ReplaceAll(string(must(json.Marshal(bids[0].Declaration))(t)), `"value":0,`, "")
		for _, word := range []string{"value", "cost", "utility", "latency", "rules"} {
			if strings.Contains(text, word) {
				t.Fatalf("%q is in %s", word, text)
			}
		}
	}
}

func TestOneChangedValueSendsLittle(t *testing.T) {
	problem, n := communities(t, 120, 1), network{}
	must(n.run(t, newPeriod(t, problem, nil, mdpop.Announcement{}), 1))(t)
	first := n.bytes
	*problem.Queries[7].Value += 13
	p := newPeriod(t, problem, nil, mdpop.Announcement{})
	got := must(n.run(t, p, 2))(t)
	t.Logf("%d bytes, then %d", first, n.bytes)
	if want := must(new(network).run(t, p, 3))(t); n.bytes > first/4 || !reflect.DeepEqual(got, want) {
		t.Errorf("%d bytes after %d, for %+v; want %+v", n.bytes, first, got, want)
	}
}

// walk runs the depth-first search, and returns the announcement that it leaves.
func walk(t *testing.T, l *mdpop.Layout, seed uint64, tamper func(*mdpop.Message)) (mdpop.Announcement, error) {
	searches := map[mdpop.Party]*mdpop.TokenSearch{}
	for party := mdpop.TheBank; int(party) < l.Parties(); party++ {
		searches[party] = mdpop.NewTokenSearch(l, party, seed)
	}
	for flying := searches[mdpop.TheBank].Start(); len(flying) > 0; flying = flying[1:] {
		m := flying[0]
		m = must(mdpop.NewCodec(l, m.To, nil).Decode(m.From, must(mdpop.NewCodec(l, m.From, nil).Encode(m))(t)))(t)
		tamper(&m)
		out, err := searches[m.To].Handle(m)
		if err != nil {
			return mdpop.Announcement{}, err
		}
		flying = append(flying, out...)
	}
	if !searches[mdpop.TheBank].Done() {
		t.Fatal("a token was lost")
	}
	return searches[mdpop.TheBank].Announcement(), nil
}

func TestSearchFromAnyRootIsNoWider(t *testing.T) {
	widest := func(l *mdpop.Layout) (cells float64) {
		for _, n := range l.Tree.Nodes {
			cells = max(cells, n.Separator.Cells()*float64(n.Variable.Size))
		}
		return cells
	}
	randomPeriods(t, 30, func(seed uint64, _ testkit.Case, p period) {
		announcement := must(walk(t, p.layout, seed, func(*mdpop.Message) {}))(t)
		walked := p.announced(t, &announcement)
		if widest(walked.layout) > widest(p.layout) {
			t.Errorf("seed %d: the largest join grew from %v to %v", seed, widest(p.layout), widest(walked.layout))
		}
		got, want := must(new(network).run(t, walked, seed))(t), must(new(network).run(t, p, seed))(t)
		if !slices.Equal(gains(got), gains(want)) {
			t.Errorf("seed %d: gains %v, want %v", seed, gains(got), gains(want))
		}
	})
}

func TestSearchCannotBeSteered(t *testing.T) {
	l, culprit := newPeriod(t, communities(t, 10, 1), nil, mdpop.Announcement{}).layout, mdpop.Nobody
	_, err := walk(t, l, 1, func(m *mdpop.Message) {
		if len(m.Values) > 3 && l.IsTenant(m.From) && culprit == mdpop.Nobody {
			culprit, m.Values[1], m.Values[2] = m.From, m.Values[2], m.Values[1]
		}
	})
	if fault, ok := errors.AsType[*mdpop.FaultError](err); !ok || fault.Party != culprit {
		t.Errorf("party %d changed a token: got %v", culprit, err)
	}
}

func FuzzMessage(f *testing.F) {
	p := newPeriod(f, communities(f, 3, 1), nil, mdpop.Announcement{})
	n := network{see: func(m mdpop.Message, data []byte) { f.Add(uint8(m.From+1), uint8(m.To+1), data) }}
	must(n.run(f, p, 1))(f)
	f.Fuzz(func(t *testing.T, from, to uint8, data []byte) {
		party := func(x uint8) mdpop.Party { return mdpop.Party(int(x)%(p.layout.Parties()+1) - 1) }
		m, err := mdpop.NewCodec(p.layout, party(to), nil).Decode(party(from), data)
		switch bank, _ := mdpop.NewBank(p.layout); {
		case err != nil:
		case m.Kind == mdpop.Token:
			_, err = mdpop.NewTokenSearch(p.layout, m.To, 1).Handle(m)
		case m.To == mdpop.TheBank:
			_, err = bank.Handle(m)
		default:
			_, err = must(mdpop.NewAgents(t.Context(), p.layout, p.bids, 1))(t)[m.To].Handle(t.Context(), m)
		}
		if fault, ok := errors.AsType[*mdpop.FaultError](err); ok && fault.Party != m.From {
			t.Errorf("a message from %d: %v", m.From, err)
		}
	})
}

// A field that is added to the model is public unless func public clears it.
func TestEveryFieldOfAQueryIsKnownToBePublicOrPrivate(t *testing.T) {
	known := strings.Fields(`Name Tenant Operators Streams Parallelism Pin Nodes Require Demand Share From To Rate Partitioning Inferred
		Load LoadPerRate MaxLoad Weights MaxParallelism Selectivity
		Value MaxLatency Rules Cost Utility Latency MoveCost`)
	for _, part := range []reflect.Type{reflect.TypeFor[model.Query](), reflect.TypeFor[model.Operator](), reflect.TypeFor[model.Stream]()} {
		for field := range part.Fields() {
			if !slices.Contains(known, field.Name) {
				t.Errorf("decide whether a tenant's declaration may hold %s.%s", part.Name(), field.Name)
			}
		}
	}
}
