package local_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/ledger"
	"github.com/berth-placement/berth/internal/overlay/local"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/model"
)

// crowded has five tenants for two nodes, with amounts that leave no ties.
func crowded(random *rand.Rand) *model.Problem {
	amount := func(most int) model.Quantity { return model.Quantity(1+random.IntN(most*1000)) / 1000 }
	p := &model.Problem{}
	for _, name := range []string{"left", "right"} {
		p.Nodes = append(p.Nodes, model.Node{Name: name, Capacity: map[string]model.Quantity{"cpu": 4}, FixedCost: amount(2)})
	}
	for i := range 5 {
		p.Queries = append(p.Queries, model.Query{Name: fmt.Sprint("t", i), Value: new(20 + amount(50)), Operators: []model.Operator{{
			Name: "x", Demand: map[string]model.Figure{"cpu": {Value: model.Quantity(2 + i%2)}},
			Cost: model.Figure{ByNode: map[string]model.Quantity{"left": amount(9), "right": amount(9)}},
		}}})
	}
	return p
}

// BERTH_PERIODS=200 runs this in full.
func TestKillsLeaveTheLedgerWholeAndServersWithinCapacity(t *testing.T) {
	t.Run("whole", func(t *testing.T) { killParties(t, "--cells=1") })
	t.Run("each", func(t *testing.T) { killParties(t, "--cells=each") })
}

func killParties(t *testing.T, cells string) {
	periods, random := int64(setting("BERTH_PERIODS", 12)), rand.New(rand.NewPCG(uint64(setting("BERTH_SEED", 1)), 0))
	problem := crowded(random)
	m := newMarket(t, problem, 2, "--period=100ms", "--timeout=1s", "--effort=20", cells)
	start(t, m)
	ctx, stopWatching := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	watching.Go(func() { watchCapacity(ctx, t, m, problem) })
	defer watching.Wait()
	defer stopWatching()

	kills := map[party.Role]int{}
	for report, turn := next(t, m), 0; report.Period < periods; report, turn = next(t, m), turn+1 {
		victim := [][]party.ID{{party.Bank}, m.Tenants, m.Servers}[turn%3]
		id := victim[random.IntN(len(victim))]
		// This delay draws the moment of the kill, and waits for nothing.
		// The next period opens 100 ms after this one did, and takes about as long as it.
		took := time.Duration(report.Seconds * float64(time.Second))
		time.Sleep(100*time.Millisecond - took + time.Duration(random.Float64()*float64(min(took, 100*time.Millisecond))))
		m.Kill(id)
		if kills[id.Role()]++; id != party.Bank && random.IntN(3) == 0 {
			next(t, m) // it stays down until the bank gives up on it
		}
		if err := m.Launch(id); err != nil {
			t.Fatal(err)
		}
	}
	m.Kill(party.Bank)
	t.Logf("kills: %v; periods: %v", kills, checkLedger(t, m, problem, cells == "--cells=each"))
}

// watchCapacity has the evaluator check each server's file, until ctx ends.
func watchCapacity(ctx context.Context, t *testing.T, m *local.Market, problem *model.Problem) {
	seen := map[string]bool{}
	changes := must(fsnotify.NewWatcher())
	defer changes.Close()
	must(0, changes.Add(m.Dir))
	for ctx.Err() == nil {
		select {
		case <-changes.Events:
		case <-ctx.Done():
		}
		for _, id := range m.Servers {
			text, _ := os.ReadFile(m.Plan(id)) // absent before the first plan
			if len(text) == 0 || seen[string(text)] {
				continue
			}
			seen[string(text)] = true
			held := &model.Plan{Placement: local.Unqualified(must(format.ParsePlan("plan.json", text)).Placement)}
			if checked := must(berth.Check(context.Background(), problem, held, model.Options{})); len(checked.Violations) > 0 {
				t.Errorf("%s holds %s: %v", id, text, checked.Violations)
			}
		}
	}
	if t.Logf("the servers held %d different plans", len(seen)); len(seen) == 0 {
		t.Error("no server adopted a plan")
	}
}

// checkLedger requires of each period that it balances, and that it charges either
// no more than the one before did, or what the mechanism allows.
func checkLedger(t *testing.T, m *local.Market, problem *model.Problem, inTurn bool) (counts map[string]int) {
	bankDir := must(overlay.OpenBankDir(m.Bank(), overlay.Change))
	defer bankDir.Close()
	last, _, err := bankDir.Last()
	must(0, err)
	counts = map[string]int{}
	var before map[string]int64
	for period := int64(1); period <= last; period++ {
		statement, charged := must(bankDir.Statement("", period)), map[string]int64{}
		for _, e := range statement.Entries {
			if e.Role == party.Tenant && e.Kind == ledger.Payment {
				charged[e.Name] -= e.Millionths
			} else if e.Role == party.Server {
				charged["hosting"] += e.Millionths
			}
		}
		outcome := fmt.Sprintf("%d charges", len(charged))
		repeated := len(statement.Entries) > 0 && statement.Entries[0].Repeated
		if repeated {
			outcome = "repeated"
		}
		right := repeated || inTurn && withinValues(problem, charged) || !inTurn && isOutcome(t, problem, charged)
		if statement.Millionths.Sign() != 0 || repeated && !repeats(charged, before) || !repeated && !right {
			t.Errorf("period %d (%s) charges %v, after %v", period, outcome, charged, before)
		}
		counts[outcome], before = counts[outcome]+1, charged
	}
	return counts
}

// repeats reports whether charges are those before, less those of tenants that have gone
// or are on an absent server.
func repeats(charged, before map[string]int64) bool {
	for name, amount := range charged {
		if old, was := before[name]; !was || amount > old || amount < old && amount != 0 && name != "hosting" {
			return false
		}
	}
	return true
}

// withinValues reports whether nobody is charged over its value, and the charges cover the hosting.
func withinValues(problem *model.Problem, charged map[string]int64) bool {
	var income int64
	for _, q := range problem.Queries {
		if income += charged[q.Name]; float64(charged[q.Name]) > 1e6*float64(*q.Value) {
			return false
		}
	}
	return income >= charged["hosting"]
}

// isOutcome reports whether charges are those of the market among the tenants
// charged, with every node open or with one closed.
func isOutcome(t *testing.T, whole *model.Problem, charged map[string]int64) bool {
	for closed := -1; closed < len(whole.Nodes); closed++ {
		p := whole.Clone()
		p.Queries = slices.DeleteFunc(p.Queries, func(q model.Query) bool { _, in := charged[q.Name]; return !in })
		if len(p.Queries) == 0 {
			return len(charged) == 0
		}
		if closed >= 0 {
			p.Nodes[closed].Capacity[model.OperatorsResource] = 0
		}
		plan := must(berth.Market(t.Context(), p, model.Options{}))
		want := map[string]int64{"hosting": int64(math.Round(*plan.Hosting * 1e6))}
		for name, account := range plan.Tenants {
			want[name] = int64(math.Round(account.Payment * 1e6))
		}
		if maps.Equal(charged, want) {
			return true
		}
	}
	return false
}
