package overlay_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/local"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/transport"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// rivals has a and b, worth 10 and 7, win two places that c, worth 4, wants too.
const rivals = `
nodes:
  - {name: left, capacity: {operators: 1}, fixed_cost: 1}
  - {name: right, capacity: {operators: 1}}
queries:
  - {name: a, value: 10, operators: [{name: x}]}
  - {name: b, value: 7, operators: [{name: x}]}
  - {name: c, value: 4, operators: [{name: x}]}
`

// revalue gives one query a new value, in the problem and in its tenant's file.
func revalue(w *world, q *model.Query, value model.Quantity) {
	q.Value = &value
	w.edit(tenant(q.TenantName()), func(file *model.Problem) {
		file.Queries[slices.IndexFunc(file.Queries, func(own model.Query) bool { return own.Name == q.Name })].Value = &value
	})
}

// The random markets use the whole model, so later periods also test move costs.
func TestEveryPeriodMatchesTheMarketInOneProcess(t *testing.T) {
	cases := testkit.Count(16)
	if testing.Short() {
		cases = 6
	}
	for seed := range cases {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c := testkit.Random(seed, testkit.Shape{Nodes: 3, Queries: 5, Replicas: 8, Parallelism: 2, Valued: true})
			if seed%4 == 0 {
				c = testkit.Case{Problem: must(generate.Communities(12, uint64(seed)))}
			}
			if c.MaxMoves, c.From = nil, nil; mdpop.Admit(c.Instance(t)) != nil {
				c.Problem.Rules = nil
			}
			options := []model.Options{
				{}, {Variant: model.HardDPOP}, {Encoding: model.CliqueEncoding}, {Market: model.MarketOptions{Cells: 2, Redistribute: true}},
				{Market: model.MarketOptions{NoReuse: true}}, {Market: model.MarketOptions{Cells: model.EachTenant, Redistribute: true}},
			}[seed%6]
			if seed%4 == 0 {
				options.Encoding = "" // cliques make some communities too wide
			}
			w, random := newWorld(t, c.Problem), rand.New(rand.NewPCG(uint64(seed), 0))
			w.bank.Market = options
			for range 4 {
				report := w.next()
				if agrees(t, report, c.Problem, options); report.Rounds != 1 {
					t.Errorf("it took %d rounds", report.Rounds)
				}
				options.From = &model.Plan{Placement: local.Unqualified(report.Placement)}
				revalue(w, &c.Problem.Queries[random.IntN(len(c.Problem.Queries))], model.Quantity(random.IntN(60)))
			}
		})
	}
}

func TestUnchangedMessagesCarryOver(t *testing.T) {
	problem := must(generate.Communities(40, 1))
	w := newWorld(t, problem)
	first := w.next()
	revalue(w, &problem.Queries[7], 300)
	second := w.next()
	if agrees(t, second, problem, model.Options{}); second.Traffic.Bytes*2 > first.Traffic.Bytes {
		t.Errorf("the first period sent %+v, and the second %+v", first.Traffic, second.Traffic)
	}
}

func TestTenantsJoinLeaveAndEdit(t *testing.T) {
	problem := parse(rivals)
	w, b := newWorld(t, problem), tenant("b")
	agrees(t, w.next(), problem, model.Options{})
	w.stop(b)
	agrees(t, w.next(), problem, model.Options{}, "b")
	w.start(b)
	// The bank waits for a tenant from the period in which its hello arrives.
	for len(w.next().Tenants) < 3 {
		continue
	}
	agrees(t, w.next(), problem, model.Options{})

	for _, slip := range []string{"queries: [{name: b, valeu: 1}]", "queries: [{name: b, value: 1, operators: [{name: x, pin: lefft}]}]"} {
		must(0, os.WriteFile(w.File(b), []byte(slip), 0o600))
		agrees(t, w.next(), problem, model.Options{})
	}
	if log := w.logged(); !strings.Contains(log, "valeu") || !strings.Contains(log, "lefft") {
		t.Error("the log does not name both slips")
	}
	must(0, os.WriteFile(w.File(b), []byte("queries: []"), 0o600))
	agrees(t, w.next(), problem, model.Options{}, "b")

	// It may call its query what a rival does, and pays for its own.
	must(0, os.WriteFile(w.File(b), []byte("queries: [{name: a, value: 9, operators: [{name: x}]}]"), 0o600))
	if r := w.next(); r.Placement["a:a/x"] == "" || r.Placement["b:a/x"] == "" || r.Tenants["b"].Payment != 4 {
		t.Errorf("got %+v", r)
	}
}

func TestMovesCost(t *testing.T) {
	problem := parse(`
nodes: [{name: left}, {name: right}]
queries: [{name: a, value: 10, operators: [{name: x, move_cost: 3, cost: {left: 2, right: 0}}]}]`)
	w := newWorld(t, problem)
	w.bank.Market.From = &model.Plan{Placement: map[string]string{"a:a/x": "left"}}
	if r := w.next(); r.Placement["a:a/x"] != "left" || r.Welfare != 8 {
		t.Errorf("a move that saves 2 and costs 3: %+v", r)
	}
	w.edit(tenant("a"), func(file *model.Problem) { file.Queries[0].Operators[0].Cost.ByNode["left"] = 5 })
	for _, welfare := range []float64{7, 10} {
		if r := w.next(); r.Placement["a:a/x"] != "right" || r.Welfare != welfare {
			t.Errorf("want a welfare of %v on right: %+v", welfare, r)
		}
	}
}

func TestRebatesReachTheLedger(t *testing.T) {
	problem := parse(rivals + "  - {name: d, value: 3, operators: [{name: x}]}")
	w := newWorld(t, problem)
	w.bank.Market.Market = model.MarketOptions{Cells: 2, Redistribute: true}
	report, rebates := w.next(), 0.0
	bankDir := must(overlay.OpenBankDir(w.Bank(), overlay.Change))
	defer bankDir.Close()
	for name, account := range report.Tenants {
		if rebates += account.Rebate; must(bankDir.Statement(tenant(name), 1)).Millionths.Int64() != int64(1e6*(account.Rebate-account.Payment)) {
			t.Errorf("the ledger differs from the account of %s, %+v", name, account)
		}
	}
	if bank := must(bankDir.Statement("", 1)); rebates <= 0 || bank.Millionths.Sign() != 0 || must(bankDir.Statement(w.Servers[0], 1)).Millionths.Int64() != 1e6 {
		t.Errorf("rebates of %v, and %+v", rebates, bank)
	}
}

func TestThePlanRepeatsWhileAServerIsAway(t *testing.T) {
	problem := parse(rivals)
	w := newWorld(t, problem)
	stays, away := w.Servers[0], w.Servers[1]
	first := w.next()
	w.await("the plan adopted", func() bool { return len(w.held(stays)) == 1 })
	resize := func(room model.Quantity) {
		w.edit(stays, func(file *model.Problem) { file.Nodes[0].Capacity[model.OperatorsResource] = room })
	}
	resize(0)
	w.locked(func() { w.tap = func(p *overlay.Packet) bool { p.Leave(away); return true } })
	for period := int64(2); period <= 4; period++ {
		if r := w.next(); !r.Repeated || r.Period != period || !maps.Equal(r.Placement, first.Placement) {
			t.Fatalf("got %+v after %+v", r, first)
		}
	}
	w.await("a server refuse what no longer fits", func() bool { return len(w.held(stays)) == 0 })
	bankDir := must(overlay.OpenBankDir(w.Bank(), overlay.Change))
	defer bankDir.Close()
	if paid := must(bankDir.Statement(tenant("a"), 0)); len(paid.Entries) != 4 || paid.Millionths.Int64() != -4e6 {
		t.Errorf("the statement is %+v", paid)
	}

	resize(1)
	closed := problem.Clone()
	closed.Nodes[1].Capacity[model.OperatorsResource] = 0
	agrees(t, w.next(), closed, model.Options{})
	w.stop(party.Bank)
	w.locked(func() { w.tap = nil })
	agrees(t, w.next(), problem, model.Options{})
}

func TestARepeatedPeriodChargesOnlyThoseWhoStay(t *testing.T) {
	for name, leave := range map[string]func(*world, party.ID){
		"it stops":      (*world).stop,
		"it lists none": func(w *world, id party.ID) { must(0, os.WriteFile(w.File(id), []byte("queries: []"), 0o600)) },
		"it is revoked": func(w *world, id party.ID) {
			bankDir := must(overlay.OpenBankDir(w.Bank(), overlay.Change))
			defer bankDir.Close()
			must(0, bankDir.Revoke(id))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, parse(strings.Replace(rivals, "{name: x}", "{name: x, pin: left}", 1)))
			w.next()
			w.await("the plan adopted", func() bool { return len(w.held(w.Servers[0])) == 1 })
			leave(w, tenant("a"))
			w.locked(func() { w.tap = func(p *overlay.Packet) bool { p.Leave(w.Servers[1]); return true } })
			r := w.next()
			if !r.Repeated || !maps.Equal(r.Placement, map[string]string{"b:b/x": "right"}) || len(r.Tenants) != 2 || r.Hosting != 0 || r.Surplus != 0 {
				t.Errorf("got %+v", r)
			}
			w.await("the operator stop", func() bool { return len(w.held(w.Servers[0])) == 0 })
			bankDir := must(overlay.OpenBankDir(w.Bank(), overlay.Change))
			defer bankDir.Close()
			for id, want := range map[party.ID]int64{tenant("a"): 0, tenant("b"): 0, w.Servers[0]: 0} {
				if got := must(bankDir.Statement(id, 2)).Millionths; got.Int64() != want {
					t.Errorf("%s has %v, want %d", id, got, want)
				}
			}
		})
	}
}

func TestARepeatedPeriodChargesNobodyOverItsPresentBid(t *testing.T) {
	problem := parse(`
nodes: [{name: gpu, capacity: {operators: 2}, fixed_cost: 2}, {name: spare, capacity: {operators: 0}}]
queries:
  - {name: a, value: 100, operators: [{name: x}]}
  - {name: b, value: 90, operators: [{name: x}]}
  - {name: c, value: 80, operators: [{name: x}]}`)
	w := newWorld(t, problem)
	w.next()
	revalue(w, &problem.Queries[0], 1)
	revalue(w, &problem.Queries[1], 85)
	w.locked(func() { w.tap = func(p *overlay.Packet) bool { p.Leave(w.Servers[1]); return true } })
	r := w.next()
	if b := r.Tenants["b"]; !r.Repeated || !maps.Equal(r.Placement, map[string]string{"b:b/x": "gpu"}) || b.Value != 85 || b.Payment != 80 || r.Surplus != 78 {
		t.Errorf("got %+v", r)
	}
	w.awaitLog(`"msg":"the period repeats the last plan","party":"tenant:a","period":2,"cause":"server:server-2 is absent"`)
}

func TestARevokedAgentStops(t *testing.T) {
	t.Parallel()
	w, a := newWorld(t, parse(rivals)), tenant("a")
	connected, ended := make(chan struct{}), make(chan error)
	signal := sync.OnceFunc(func() { close(connected) })
	go func() { ended <- w.run(t.Context(), a, w.environment(a, signal)) }()
	<-connected
	bankDir := must(overlay.OpenBankDir(w.Bank(), overlay.Change))
	defer bankDir.Close()
	must(0, bankDir.Revoke(a))
	must(0, w.broker.Admit(must(bankDir.Users())))
	if err := <-ended; !errors.Is(err, transport.ErrRefused) {
		t.Errorf("got %v", err)
	}
}

func TestChargesEndWhenEveryServerIsClosed(t *testing.T) {
	problem := parse(rivals)
	w := newWorld(t, problem)
	w.next()
	w.locked(func() {
		w.tap = func(p *overlay.Packet) bool {
			for _, server := range w.Servers {
				p.Leave(server)
			}
			return true
		}
	})
	for period := 2; period <= 6; period++ {
		if r := w.next(); !r.Repeated || (len(r.Placement) == 0) != (period > 4) {
			t.Fatalf("period %d is %+v", period, r)
		}
	}
	bankDir := must(overlay.OpenBankDir(w.Bank(), overlay.Change))
	defer bankDir.Close()
	if paid := must(bankDir.Statement(tenant("a"), 0)); len(paid.Entries) != 4 {
		t.Errorf("the statement is %+v", paid)
	}
}

func TestASecondBankIsRefused(t *testing.T) {
	w := newWorld(t, parse(rivals))
	w.next()
	if err := overlay.RunBank(t.Context(), w.bank); err == nil || !strings.Contains(err.Error(), "another bank is running") {
		t.Errorf("got %v", err)
	}
}

// anyNode has tenants that all want the same nodes.
func anyNode(tenants, nodes int) *model.Problem {
	text := fmt.Sprintf("nodes: [{name: n, count: %d, capacity: {cpu: 8}}]\nqueries:\n", nodes)
	for i := range tenants {
		text += fmt.Sprintf("  - {name: t%d, value: %d, streams: [{from: x, to: y, rate: 0}],\n", i, 5+i*7%11)
		text += fmt.Sprintf("     operators: [{name: x, demand: {cpu: %d}}, {name: y, demand: {cpu: 2}}]}\n", 1+i%3)
	}
	return must(instance.Compile(parse(text))).Problem
}

func TestAfterATooWidePeriodEachTenantHasACell(t *testing.T) {
	problem, rivalsTold := anyNode(16, 6), 0
	w := newWorld(t, problem)
	w.tap = func(p *overlay.Packet) bool {
		if p.From.Role() == party.Tenant && p.To.Role() == party.Tenant {
			rivalsTold++
		}
		return true
	}
	if r := w.next(); !r.Repeated || !strings.Contains(r.Cause, "too wide") {
		t.Fatalf("got %+v", r)
	}
	w.awaitLog("from the next period each tenant has a cell of its own")
	options, turns := model.Options{Market: model.MarketOptions{Cells: model.EachTenant}}, map[int]bool{}
	for range 4 {
		r := w.next()
		options.Seed = r.Seed
		want := must(berth.Market(t.Context(), problem, options))
		if !maps.Equal(local.Unqualified(r.Placement), want.Placement) || r.Surplus < 0 || len(r.Moves) > 0 || r.Cells.Count != 16 {
			t.Fatalf("got %+v, want %+v", r, want)
		}
		agrees(t, r, problem, options)
		options.From, turns[r.Tenants["t0"].Cell] = want, true
	}
	if w.locked(func() {}); len(turns) < 2 || rivalsTold > 0 {
		t.Errorf("a tenant had the turns %v, and %d messages passed between rivals", turns, rivalsTold)
	}
}

func TestTheReportListsMoves(t *testing.T) {
	w := newWorld(t, parse(`
nodes: [{name: left}, {name: right}]
queries: [{name: a, value: 10, operators: [{name: x, cost: {left: 2, right: 0}}]}]`))
	w.bank.Market = model.Options{Market: model.MarketOptions{Cells: model.EachTenant}, From: &model.Plan{Placement: map[string]string{"a:a/x": "left"}}}
	if r := w.next(); !slices.Equal(r.Moves, []model.Move{{Operator: "a:a/x", From: "left", To: "right"}}) {
		t.Errorf("got %+v", r)
	}
}

func TestAServerMayCountItsNodes(t *testing.T) {
	w := newWorld(t, parse(rivals))
	w.edit(w.Servers[1], func(file *model.Problem) { file.Nodes[0].Count = new(2) })
	if r := w.next(); len(r.Placement) != 3 {
		t.Fatalf("got %+v", r)
	}
	w.await("both nodes in use", func() bool { return len(w.held(w.Servers[1])) == 2 })
}

func TestAMarketTooWideBlamesNobody(t *testing.T) {
	w := newWorld(t, must(generate.Communities(12, 1)))
	w.bank.Market.Memory = 64
	if r := w.next(); !r.Repeated || len(r.Excluded) > 0 || !strings.Contains(r.Cause, "memory") || w.held(w.Servers[0]) != nil {
		t.Errorf("got %+v", r)
	}
}

func TestKeepCellsForbidsACellForEachTenant(t *testing.T) {
	w := newWorld(t, anyNode(16, 6))
	w.bank.KeepCells = true
	if first, second := w.next(), w.next(); !first.Repeated || !second.Repeated || len(second.Excluded) > 0 {
		t.Errorf("got %+v, then %+v", first, second)
	}
}

// The file was written by the first release, and is never to be written again.
func TestALedgerOfVersion1GoesOn(t *testing.T) {
	w := newWorld(t, parse(rivals+"  - {name: d, value: 3, operators: [{name: x}]}"))
	must(0, os.WriteFile(filepath.Join(w.Bank(), "ledger.db"), must(os.ReadFile("testdata/ledger-v1.db")), 0o600))
	bankDir := must(overlay.OpenBankDir(w.Bank(), overlay.Change))
	defer bankDir.Close()
	// It has the same members, under keys whose secret halves were not kept.
	for _, id := range slices.Concat(w.Servers, w.Tenants) {
		must(0, bankDir.Revoke(id))
		must(0, bankDir.Enroll(must(must(party.Load(w.Credentials(id), id.Role())).Member()), func() error { return nil }))
	}
	w.tap = func(p *overlay.Packet) bool { p.Leave(w.Servers[0]); return true }
	report := w.next()
	if !report.Repeated || report.Period != 2 || len(report.Placement) != 2 || report.Cause != "server:server-1 is absent" {
		t.Errorf("got %+v", report)
	}
	// The second period has no rebates, and nothing for the absent server.
	for account, want := range map[party.ID]int64{tenant("a"): -7e6, tenant("d"): 2e6, party.Named(party.Server, "server-1"): 1e6} {
		if got := must(bankDir.Statement(account, 0)).Millionths; got.Int64() != want {
			t.Errorf("%s has %v, want %d", account, got, want)
		}
	}
}
