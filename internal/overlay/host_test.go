package overlay

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/telemetry"
	"github.com/berth-placement/berth/internal/testenv"
)

func TestTheCommandFollowsChangesAndIsRetried(t *testing.T) {
	dir := t.TempDir()
	// The name would come apart if the arguments were joined into a line for a shell.
	plan, copied := filepath.Join(dir, "plan.yaml"), filepath.Join(dir, "later", "$(copy); *.yaml")
	env := Environment{Log: slog.New(slog.DiscardHandler), Metrics: telemetry.New()}
	// The command fails, without a word, until the folder exists.
	h := newHost(plan, []string{testenv.Program(t, "sh"), "-c", `exec cp "$0" "$1" 2>/dev/null`, plan, copied}, env, party.Bank)
	var commands sync.WaitGroup
	commands.Go(func() { h.runCommands(t.Context()) })
	t.Cleanup(commands.Wait)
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
