package overlay

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/telemetry"
	"github.com/berth-placement/berth/internal/testenv"
)

func TestTheCommandFollowsChangesAndIsRetried(t *testing.T) {
	dir := t.TempDir()
	// A shell would take the name apart.
	plan, copied := filepath.Join(dir, "plan.yaml"), filepath.Join(dir, "later", "$(copy); *.yaml")
	env := Environment{Log: slog.New(slog.DiscardHandler), Metrics: telemetry.New()}
	h := newHost(plan, []string{testenv.Program(t, "cp"), plan, copied}, env, party.Bank)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go h.runCommands(ctx)
	await := func(holds func() bool) {
		for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the command did not run")
			}
		}
	}
	placement := map[string]string{"a:q/x": "n"}
	h.hand(1, placement)
	await(h.failed.Load)
	if err := os.Mkdir(filepath.Dir(copied), 0o700); err != nil {
		t.Fatal(err)
	}
	h.hand(2, placement)
	await(func() bool { text, _ := os.ReadFile(copied); return bytes.Contains(text, []byte("a:q/x")) })
	if err := os.Remove(plan); err != nil {
		t.Fatal(err)
	}
	h.hand(3, placement)
	if _, err := os.Stat(plan); err == nil {
		t.Error("an unchanged plan was handed over again")
	}
}
