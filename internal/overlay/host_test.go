package overlay

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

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
	placement := map[string]string{"a:q/x": "n"}
	run := func(period int64) {
		h.apply(period, placement)
		h.runCommand(t.Context(), <-h.due)
	}
	if run(1); !h.failed.Load() {
		t.Fatal("the command did not fail")
	}
	if err := os.Mkdir(filepath.Dir(copied), 0o700); err != nil {
		t.Fatal(err)
	}
	run(2)
	if text, _ := os.ReadFile(copied); !bytes.Contains(text, []byte("a:q/x")) {
		t.Errorf("the command copied %q", text)
	}
	if err := os.Remove(plan); err != nil {
		t.Fatal(err)
	}
	h.apply(3, placement)
	if _, err := os.Stat(plan); err == nil {
		t.Error("an unchanged plan was handed over again")
	}
}
