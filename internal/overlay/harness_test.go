package overlay_test

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/broker"
	"github.com/berth-placement/berth/internal/overlay/local"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/telemetry"
	"github.com/berth-placement/berth/internal/overlay/transport"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text string) *model.Problem { return must(format.Parse("test.yaml", []byte(text))) }

func tenant(name string) party.ID { return party.Named(party.Tenant, name) }

// world is a market whose parties are goroutines, on a real NATS server. Between
// two calls of next, its bank stands still.
type world struct {
	*local.Files
	t    *testing.T
	bank overlay.BankOptions
	// tap, if set before the first period, sees every message, one at a time.
	tap func(*overlay.Packet) bool

	broker  *broker.Broker
	stops   map[party.ID]func()
	reports chan *overlay.Report
	resume  chan struct{}
	mu      sync.Mutex
	log     strings.Builder
	wrote   chan struct{}
}

func newWorld(t *testing.T, problem *model.Problem) *world {
	w := &world{t: t, Files: must(local.Divide(t.TempDir(), problem, 2)), stops: map[party.ID]func(){}, wrote: make(chan struct{}, 1)}
	w.bank = overlay.BankOptions{Dir: w.Bank(), Timeout: time.Minute}
	bankDir := must(overlay.OpenBankDir(w.Bank(), overlay.Change))
	defer bankDir.Close()
	w.broker = must(broker.Start(broker.Options{Listen: "127.0.0.1:0"}, must(bankDir.Users()), slog.New(slog.DiscardHandler)))
	t.Cleanup(func() {
		for id := range w.stops {
			w.stop(id)
		}
		if w.broker.Close(); t.Failed() {
			t.Log(w.logged())
		}
	})
	return w
}

func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case w.wrote <- struct{}{}:
	default:
	}
	return w.log.Write(line)
}

func (w *world) logged() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

// awaitLog waits until some party has logged a text.
func (w *world) awaitLog(text string) {
	w.t.Helper()
	w.await(text, func() bool { return strings.Contains(w.logged(), text) })
}

// locked runs a function that shares state with the tap.
func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// environment calls signal at each message that the party sends.
func (w *world) environment(id party.ID, signal func()) overlay.Environment {
	return overlay.Environment{
		NATS: transport.Address{URLs: w.broker.URL()}, Log: slog.New(slog.NewJSONHandler(w, nil)), Metrics: telemetry.New(),
	}.Tapped(id, func(p *overlay.Packet) (pass bool) {
		w.locked(func() { pass = w.tap == nil || w.tap(p) })
		signal()
		return pass
	})
}

// start returns once the party has sent its first message.
func (w *world) start(id party.ID) {
	ctx, cancel := context.WithCancel(context.Background())
	ended, connected := make(chan struct{}), make(chan struct{})
	signal := sync.OnceFunc(func() { close(connected) })
	env := w.environment(id, signal)
	if id == party.Bank {
		w.reports, w.resume = make(chan *overlay.Report, 1), make(chan struct{})
	}
	go func() {
		defer close(ended)
		defer signal()
		if err := w.run(ctx, id, env); err != nil {
			w.t.Errorf("%s: %v", id, err)
		}
	}()
	<-connected
	w.stops[id] = func() { cancel(); <-ended }
}

func (w *world) run(ctx context.Context, id party.ID, env overlay.Environment) error {
	files := []string{w.File(id)}
	switch id.Role() {
	case party.Server:
		return overlay.RunServer(ctx, overlay.ServerOptions{
			Environment: env, Credentials: must(party.Load(w.Credentials(id), party.Server)), Files: files, Output: w.Plan(id),
		})
	case party.Tenant:
		return overlay.RunAgent(ctx, overlay.AgentOptions{Environment: env, Credentials: must(party.Load(w.Credentials(id), party.Tenant)), Files: files})
	}
	o := w.bank
	o.Environment, o.Report = env, func(r *overlay.Report) error {
		w.reports <- r
		select {
		case <-w.resume:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return overlay.RunBank(ctx, o)
}

func (w *world) stop(id party.ID) {
	w.stops[id]()
	delete(w.stops, id)
}

// next runs one period. The first call starts every party.
func (w *world) next() *overlay.Report {
	w.t.Helper()
	if w.reports == nil {
		for _, id := range slices.Concat(w.Servers, w.Tenants) {
			w.start(id)
		}
	}
	if w.stops[party.Bank] == nil {
		w.start(party.Bank)
	} else {
		w.resume <- struct{}{}
	}
	select {
	case report := <-w.reports:
		return report
	case <-time.After(3 * time.Minute):
		w.t.Fatal("the period did not end")
		return nil
	}
}

// edit changes a party's file.
func (w *world) edit(id party.ID, change func(*model.Problem)) {
	file := must(format.Load(nil, w.File(id)))
	change(file)
	must(0, w.Files.Write(id, file))
}

// held returns the placement that a server has adopted.
func (w *world) held(id party.ID) map[string]string {
	if _, err := os.Stat(w.Plan(id)); err != nil {
		return nil
	}
	return must(berth.LoadPlan(w.Plan(id))).Placement
}

// await tests a condition after each line that a party logs.
func (w *world) await(what string, holds func() bool) {
	w.t.Helper()
	for timeout := time.After(time.Minute); !holds(); {
		select {
		case <-w.wrote:
		case <-timeout:
			w.t.Fatalf("never saw %s", what)
		}
	}
}

// agrees checks a report against the market in one process, less some tenants.
func agrees(t *testing.T, got *overlay.Report, problem *model.Problem, options model.Options, absent ...string) {
	t.Helper()
	problem = problem.Clone()
	problem.Queries = slices.DeleteFunc(problem.Queries, func(q model.Query) bool { return slices.Contains(absent, q.TenantName()) })
	options.Seed = got.Seed
	want := must(berth.Market(t.Context(), problem, options))
	if got.Repeated || options.Market.Cells < 2 && !testkit.Close(got.Welfare, want.Welfare) || len(got.Tenants) != len(want.Tenants) {
		t.Fatalf("got %+v, want a welfare of %v among %d tenants", got, want.Welfare, len(want.Tenants))
	}
	for name, a := range want.Tenants {
		if b := got.Tenants[name]; !testkit.Close(a.Value-a.Payment, b.Value-b.Payment) || a.Cell != b.Cell {
			t.Errorf("tenant %s: got %+v, want %+v", name, b, a)
		}
	}
	checked := must(berth.Check(t.Context(), problem, &model.Plan{Placement: local.Unqualified(got.Placement)}, options))
	if !checked.Status.Usable() || options.Market.Cells < 2 && !testkit.Close(checked.Welfare, want.Welfare) {
		t.Errorf("the placement is %s, with a welfare of %v", checked.Status, checked.Welfare)
	}
}
