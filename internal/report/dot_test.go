package report

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestGraphvizDrawsNamesAsTheyAre(t *testing.T) {
	p := market(t)
	for _, c := range []struct {
		plan  *model.Plan
		texts []string
	}{{nil, []string{"first", hostile, "2"}}, {p.Plan, []string{`"\&lt;`, "first/" + hostile, "2"}}} {
		var graph strings.Builder
		if err := WriteDOT(&graph, Page{Problem: p.Problem, Plan: c.plan}); err != nil {
			t.Fatal(err)
		}
		dot := exec.CommandContext(t.Context(), testenv.Program(t, "dot"), "-Tjson")
		dot.Stdin = strings.NewReader(graph.String())
		output, err := dot.Output()
		var drawn struct {
			Objects, Edges []struct {
				Label []struct{ Text string } `json:"_ldraw_"`
			}
		}
		if err != nil || json.Unmarshal(output, &drawn) != nil {
			t.Fatalf("dot: %v\n%s", err, graph.String())
		}
		var texts []string
		for _, object := range append(drawn.Objects, drawn.Edges...) {
			for _, step := range object.Label {
				texts = append(texts, step.Text)
			}
		}
		for _, want := range c.texts {
			if !slices.Contains(texts, want) {
				t.Errorf("dot drew %q, without %q", texts, want)
			}
		}
	}
}

func TestAWideOrUnevenStreamPassesThroughAJunction(t *testing.T) {
	problem := problemOf(`nodes: [{name: n, count: 50}]
queries:
  - name: q
    operators: [{name: x, parallelism: 100}, {name: y, parallelism: 100}, {name: z, parallelism: 2, weights: [3, 1]}]
    streams: [{from: x, to: y, rate: 1000}, {from: y, to: z, selectivity: 0.1}]`)
	in := testkit.Case{Problem: problem}.Instance(t)
	at := in.Empty()
	for replica := range at {
		at[replica] = int32(replica % len(in.Nodes))
	}
	var graph strings.Builder
	if err := WriteDOT(&graph, Page{Problem: problem, Plan: in.Plan(at), Options: model.Options{Scale: 2}}); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{" -> ": 152, `"shuffle 2000"`: 1, `[label="40"]`: 100, `[label="4"]`: 50, `op2_on0 [label="150"]`: 1} {
		if got := strings.Count(graph.String(), text); got != want {
			t.Errorf("%s is there %d times, want %d", text, got, want)
		}
	}
}
