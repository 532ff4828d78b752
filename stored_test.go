package berth_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// The files under testdata/v1 are what users of format version 1 have stored. They are
// never edited: every later berth must open them whole.
func TestOpensStoredProblemsAndPlans(t *testing.T) {
	for planFile, problemFile := range map[string]string{
		"plan.yaml": "problem.yaml", "plan.json": "problem.yaml", "market-plan.json": "market.yaml",
		"free-link-plan.yaml": "free-link.yaml", "free-link-plan.json": "free-link.json",
	} {
		path := filepath.Join("testdata", "v1", planFile)
		problem, err := berth.Load(filepath.Join("testdata", "v1", problemFile))
		if err != nil {
			t.Fatal(err)
		}
		plan, err := berth.LoadPlan(path)
		if err != nil {
			t.Fatal(err)
		}
		checked, err := berth.Check(t.Context(), problem, plan, model.Options{})
		if err != nil || checked.Status != model.Feasible || !testkit.Close(checked.Cost, plan.Cost) {
			t.Errorf("%s costs %v, but checks as %+v, %v", path, plan.Cost, checked, err)
		}
		stored, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		read, err := json.Marshal(plan)
		if err != nil {
			t.Fatal(err)
		}
		now := fields(t, read)
		for name, value := range fields(t, stored) {
			if !reflect.DeepEqual(now[name], value) {
				t.Errorf("%s: %s was %v, and is read as %v", path, name, value, now[name])
			}
		}
	}
}

// fields decodes YAML, and so JSON, without berth's reader.
func fields(t *testing.T, text []byte) (decoded map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal(text, &decoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}
