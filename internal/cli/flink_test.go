package cli

import (
	"bytes"
	"fmt"
	"math"
	"os/exec"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/platform/flink/flinktest"
	"github.com/berth-placement/berth/internal/testenv"
)

func TestRealFlinkSendsWhatTheAuditPredicts(t *testing.T) {
	if testing.Short() {
		t.Skip("starts six JVMs")
	}
	if _, err := flinktest.Library(); err != nil {
		testenv.Missing(t, err.Error())
	}
	outcome, err := flinktest.Walk(t.Context(), t.TempDir(), 12*time.Second, func(args ...string) ([]byte, error) {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), "berth", args...)
		cmd.Stderr = &stderr
		stdout, err := cmd.Output()
		if err != nil {
			err = fmt.Errorf("berth %q: %w: %s", args, err, &stderr)
		}
		return stdout, err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("before %+v, after %+v, audit %+v", outcome.Before, outcome.After, outcome.Audit)
	if !(math.Abs(outcome.Before.Miss()) <= 0.15 && math.Abs(outcome.After.Miss()) <= 0.15) {
		t.Error("a prediction is more than 15% from numBytesInRemote")
	}
	// The filter keeps a tenth, and at least half crossed before.
	if outcome.After.Measured > outcome.Before.Measured/3 {
		t.Error("the traffic did not fall to a third")
	}
	if outcome.Audit.OneZoneAsGood {
		t.Error("one zone cannot hold a source and a sink that are pinned apart")
	}
}
