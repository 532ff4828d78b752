package cli

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/model"
)

// execute runs a command in this process, and fails the test if it fails.
func execute(t *testing.T, stdin string, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, messages bytes.Buffer
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&messages)
	if err := root.ExecuteContext(t.Context()); err != nil {
		t.Fatalf("berth %q: %v", args, err)
	}
	return out.String(), messages.String()
}

func TestWorkloadsMeetLatencyLimitsOnPublicNetworks(t *testing.T) {
	dir := testenv.Data(t, "networks")
	for _, c := range []struct{ kind, file, flags, warning string }{
		{"graphml", "Abilene.graphml", "", ""},
		{"graphml", "Geant2012.graphml", "", "3 of 40 nodes have no coordinates"},
		{"graphml", "Kdl.graphml", "", "28 of 754 nodes have no coordinates"},
		{"graphml", "DialtelecomCz.graphml", "", "parts that cannot exchange streams"},
		{"matrix", "azure-latency.csv", "--round-trip --cost 1", "98 of 2550 directions are missing"},
		{"matrix", "skyplane-latency.csv", "--repeats min --cost 1", "from a site to itself"},
		{"matrix", "skyplane-aws-transfer-costs.csv", "", "28 of 702 directions are missing"},
	} {
		t.Run(c.file, func(t *testing.T) {
			network, warnings := execute(t, "", append([]string{"import", c.kind, filepath.Join(dir, c.file), "--json"}, strings.Fields(c.flags)...)...)
			if !strings.Contains(warnings, c.warning) {
				t.Errorf("the warnings %q lack %q", warnings, c.warning)
			}
			planted := filepath.Join(t.TempDir(), "planted.json")
			problem, _ := execute(t, network, "generate", "workload", "--network", "-", "--queries", "60", "--planted", planted, "--json")
			if limits := strings.Count(problem, "max_latency"); limits != 60 && strings.Contains(network, "latency") {
				t.Errorf("%d of 60 queries have a latency limit", limits)
			}
			execute(t, problem, "check", "-", "--plan", planted)
			written, _ := execute(t, problem, "place", "-", "--effort", "100", "--json")
			var plan model.Plan
			if err := json.Unmarshal([]byte(written), &plan); err != nil || !plan.Status.Usable() || len(plan.Rejected) > 0 {
				t.Errorf("status %q, rejected %v, error %v", plan.Status, plan.Rejected, err)
			}
		})
	}
}
