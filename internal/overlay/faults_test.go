package overlay_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/local"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// patiently runs a test that needs timeouts to expire, with longer ones until the
// machine is not too loaded for honest parties to meet them.
func patiently(t *testing.T, test func(timeout time.Duration) (failure string)) {
	var failure string
	for timeout := 250 * time.Millisecond; timeout < 20*time.Second; timeout *= 4 {
		if failure = test(timeout); failure == "" {
			return
		}
		t.Logf("at %v: %s", timeout, failure)
	}
	t.Fatal(failure)
}

func TestTheFaultyTenantAloneIsLeftOut(t *testing.T) {
	market := func(p *overlay.Packet) bool { return p.Kind == overlay.KindMarket }
	complains := func(against string) func(*overlay.Packet, bool) bool {
		return func(p *overlay.Packet, _ bool) bool {
			if p.Kind == overlay.KindReady {
				p.Forge = &overlay.Packet{Kind: overlay.KindComplaint, Body: fmt.Appendf(nil, `{"against": %q}`, against)}
			}
			return true
		}
	}
	for name, fault := range map[string]func(p *overlay.Packet, started bool) (pass bool){
		"silent from the start": func(*overlay.Packet, bool) bool { return false },
		"dead once ready":       func(_ *overlay.Packet, started bool) bool { return !started },
		"answers but withholds": func(p *overlay.Packet, _ bool) bool { return !market(p) },
		"garbles market messages": func(p *overlay.Packet, _ bool) bool {
			if market(p) {
				p.Body = append(slices.Clone(p.Body[:len(p.Body)-1]), 0xff)
			}
			return true
		},
		"repeats market messages": func(p *overlay.Packet, _ bool) bool {
			if market(p) {
				p.Body = slices.Concat(p.Body, p.Body)
			}
			return true
		},
		"sends an unknown kind": func(p *overlay.Packet, _ bool) bool {
			if p.Kind == overlay.KindSubscribe {
				p.Kind = 200
			}
			return true
		},
		"declares in a rival's name": func(p *overlay.Packet, _ bool) bool {
			p.Body = bytes.ReplaceAll(p.Body, []byte(`"b:b"`), []byte(`"a:a"`))
			return true
		},
		"complains of a server": complains("server:server-1"),
		"complains of a rival":  complains("tenant:a"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			patiently(t, func(timeout time.Duration) string {
				problem := parse(rivals)
				w, started := newWorld(t, problem), false
				// With cliques, tenants are each other's neighbours.
				w.bank.Timeout, w.bank.Market.Encoding = timeout, model.CliqueEncoding
				w.tap = func(p *overlay.Packet) bool {
					if p.From != tenant("b") {
						return true
					}
					pass := fault(p, started)
					started = started || p.Kind == overlay.KindReady
					return pass
				}
				r := w.next()
				serverLate := strings.Contains(w.logged(), "a server did not answer the roll call")
				if r.Repeated || serverLate || !slices.Equal(slices.Collect(maps.Keys(r.Excluded)), []string{"b"}) {
					return fmt.Sprintf("got %+v", r)
				}
				if agrees(t, r, problem, model.Options{}, "b"); !strings.Contains(w.logged(), `"msg":"left out a tenant","party":"bank","period":1,"tenant":"b"`) {
					t.Error("the log does not name the tenant")
				}
				return ""
			})
		})
	}
}

func TestATenantThatTakesWhatIsNotLeftIsLeftOut(t *testing.T) {
	for _, answer := range []string{
		`{"choice": {"nodes": [7], "value": 9}}`, `{"choice": {"nodes": [0, 0], "value": 9}}`, `{"choice": {"nodes": [-1], "value": 1e300}}`,
		`{"choice": {"nodes": [0], "value": 0.5}}`, `{"choice": {"nodes": [-1]}, "menus": [[{"welfare": 1, "loads": [{"index": 99, "amount": 1}]}]]}`,
	} {
		problem := parse(rivals)
		w := newWorld(t, problem)
		w.bank.Market.Market.Cells = model.EachTenant
		w.tap = func(p *overlay.Packet) bool {
			if p.From == tenant("b") && p.Kind == overlay.KindAnswer {
				p.Body = []byte(answer)
			}
			return true
		}
		r := w.next()
		if agrees(t, r, problem, w.bank.Market, "b"); len(r.Excluded) != 1 {
			t.Errorf("%s: got %+v", answer, r)
		}
	}
}

func TestOneAccusationLeavesNobodyOut(t *testing.T) {
	problem := must(generate.Communities(8, 1))
	accuser, accused := tenant(problem.Queries[0].TenantName()), tenant(problem.Queries[1].TenantName())
	for _, options := range []model.Options{{}, {Encoding: model.CliqueEncoding, Variant: model.HardDPOP}, {Market: model.MarketOptions{Cells: 2, NoReuse: true}}} {
		w, accuses := newWorld(t, problem), false
		w.bank.Market = options
		w.tap = func(p *overlay.Packet) bool {
			if p.From == accuser && p.Kind == overlay.KindReady && accuses {
				accuses, p.Forge = false, &overlay.Packet{Kind: overlay.KindComplaint, Body: fmt.Appendf(nil, `{"against": %q}`, accused)}
			}
			return true
		}
		// A monitored round serves as the baseline of the next, and follows one that was not.
		for _, rounds := range []int{2, 1, 2} {
			w.locked(func() { accuses = rounds == 2 })
			r := w.next()
			if agrees(t, r, problem, options); r.Rounds != rounds {
				t.Errorf("%+v: it took %d rounds, want %d", options, r.Rounds, rounds)
			}
			options.From = &model.Plan{Placement: local.Unqualified(r.Placement)}
		}
	}
}

func TestALostCallIsRepeated(t *testing.T) {
	problem := parse(rivals)
	w := newWorld(t, problem)
	w.next()
	w.locked(func() {
		w.tap = func(p *overlay.Packet) bool { return p.Kind != overlay.KindOpen || p.To != party.Everyone }
	})
	agrees(t, w.next(), problem, model.Options{})
}

// decoding returns a tap that lays out what the bank announces, and has visit see
// each market message of a first period. Others go to rest.
func decoding(t *testing.T, visit func(*mdpop.Layout, *mdpop.Message), rest func(*overlay.Packet)) func(*overlay.Packet) bool {
	var layout *mdpop.Layout
	return func(p *overlay.Packet) bool {
		if p.Kind == overlay.KindMarket {
			must(0, p.Rewrite(layout, func(m *mdpop.Message) { visit(layout, m) }))
			return true
		}
		if p.Kind == overlay.KindStart {
			var start overlay.Start
			if must(0, json.Unmarshal(p.Body, &start)); start.Announcement == nil {
				start.Announcement = new(layout.Announcement)
				start.Announcement.Order = start.Order
			}
			layout = must(mdpop.NewLayout(t.Context(), *start.Announcement))
		}
		rest(p)
		return true
	}
}

func TestPrivateAmountsStayInUtilMessagesAndReports(t *testing.T) {
	// Each private amount holds the digits 7919.
	problem := parse(`
nodes: [{name: left, capacity: {operators: 2}}, {name: right, capacity: {operators: 1}}]
network: {default: {cost: 1, latency: 1}}
queries:
  - name: a
    value: 1791901
    max_latency: 791902
    operators:
      - {name: x, cost: {left: 791903, right: 7919.04}, latency: 7919.05, move_cost: 791906}
      - {name: y, utility: 791907, value: 791908}
    streams: [{from: x, to: y, rate: 2}]
    rules:
      - {over: [x, y], utility: 'x.name == y.name ? 791909 : 0'}
      - {apart: [x, y], penalty: 791910}
  - {name: b, value: 2791911, operators: [{name: x}], rules: [{over: [x], table: [{at: [right], utility: 791912}], otherwise: 7919.13}]}
  - {name: c, value: 791914, operators: [{name: x}]}`)
	w, seen := newWorld(t, problem), map[mdpop.Kind]int{}
	w.tap = decoding(t, func(_ *mdpop.Layout, m *mdpop.Message) {
		seen[m.Kind]++
		for _, e := range m.Entries {
			switch {
			case e.Table != nil && m.Kind != mdpop.Util, e.Gain != 0 && (m.Kind != mdpop.Report || m.To != mdpop.TheBank):
				t.Errorf("an amount in %+v", m)
			case e.Economy == m.From || e.Economy == m.To:
				t.Errorf("the economy without a tenant passes through it: %+v", m)
			}
		}
	}, func(p *overlay.Packet) {
		// A tenant is told its own payment, which is made of others' amounts.
		if text := string(p.Body); strings.Contains(text, "7919") && (p.From != party.Bank || p.To.Role() != party.Tenant || !strings.Contains(text, "payment")) {
			t.Errorf("from %s to %s: %s", p.From, p.To, text)
		}
	})
	agrees(t, w.next(), problem, model.Options{})
	w.locked(func() {
		if len(seen) != 5 {
			t.Errorf("saw only %v", seen)
		}
	})
}

func TestNothingATenantSendsMovesTheWelfareWithoutIt(t *testing.T) {
	without := func(r *overlay.Report, name string) float64 {
		return r.Welfare - r.Tenants[name].Value + r.Tenants[name].Payment
	}
	problem := must(generate.Communities(10, 2))
	honest, swayed := newWorld(t, problem).next(), 0
	for i, q := range problem.Queries {
		t.Run(q.Name, func(t *testing.T) {
			w, random := newWorld(t, problem), rand.New(rand.NewPCG(uint64(i), 0))
			w.bank.Market.Seed = uint64(i)
			w.tap = decoding(t, func(l *mdpop.Layout, m *mdpop.Message) {
				if !l.IsTenant(m.From) || l.Name(m.From) != q.TenantName() {
					return
				}
				for i := range m.Entries {
					if e := &m.Entries[i]; m.Kind == mdpop.Report {
						e.Gain = dcop.Cost(random.IntN(1e9))
					} else if table := e.Table; m.Kind == mdpop.Util {
						e.Table = dcop.Tabulate(table.Scope(), func(tuple []int) dcop.Cost { return table.At(tuple).Plus(dcop.Cost(random.IntN(1e9))) })
						e.Table.Normalize()
					}
				}
			}, func(*overlay.Packet) {})
			r := w.next()
			if name := q.TenantName(); r.Rounds != 1 || r.Repeated || !testkit.Close(without(r, name), without(honest, name)) {
				t.Errorf("the welfare without it is %v, not %v: %+v", without(r, name), without(honest, name), r)
			}
			if !maps.Equal(r.Placement, honest.Placement) {
				swayed++
			}
		})
	}
	if swayed == 0 {
		t.Error("no lie changed a plan")
	}
}
