package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-placement/berth/internal/testenv/property"
	"github.com/berth-placement/berth/model"
)

// planContent parses a plan and drops its positions.
func planContent(data []byte) (*model.Plan, error) {
	plan, err := ParsePlan("p", data)
	if err == nil {
		plan.Source = nil
	}
	return plan, err
}

func TestAnyNameSurvivesAPlan(t *testing.T) {
	name := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-z#:*&<,\[{ .1-]{0,4}`),
		rapid.SampledFrom([]string{"null", "~", "<<", "No", "1e3", "[{", strings.Repeat("k", 2000)}))
	property.Check(t, func(t *rapid.T) {
		want := &model.Plan{
			Version:    1,
			Cost:       rapid.Float64().Draw(t, "cost"),
			Placement:  rapid.MapOf(name, name).Draw(t, "placement"),
			Rejected:   rapid.SliceOf(name).Draw(t, "rejected"),
			Violations: []model.Violation{{Subject: name.Draw(t, "subject")}},
		}
		for _, syntax := range []Syntax{YAML, JSON} {
			var out bytes.Buffer
			if err := WritePlan(&out, want, syntax); err != nil {
				t.Fatal(err)
			}
			if got, err := planContent(out.Bytes()); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, %v from:\n%s", got, err, &out)
			}
		}
	})
}

// fill sets everything under v, so that a test covers fields added later.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			fill(v.FieldByIndex(f.Index))
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		fill(element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key").Convert(v.Type().Key()), element)
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

func TestEveryFieldOfAPlanIsReadBack(t *testing.T) {
	var want *model.Plan
	fill(reflect.ValueOf(&want).Elem())
	for _, syntax := range []Syntax{YAML, JSON} {
		var out bytes.Buffer
		if err := WritePlan(&out, want, syntax); err != nil {
			t.Fatal(err)
		}
		if got, err := planContent(out.Bytes()); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v from:\n%s", got, err, &out)
		}
	}
}

func TestLayout(t *testing.T) {
	problem := content(t, "p", []byte(`{nodes: [{name: 1, capacity: {cpu: 100n}}], queries: [{name: q, operators: [{name: a}, {name: b}]}]}`))
	for syntax, want := range map[Syntax]string{
		YAML: `version: 1
nodes:
  - {name: "1", capacity: {cpu: 1.0e-7}}
queries:
  - name: q
    operators:
      - {name: a}
      - {name: b}
`,
		JSON: `{
  "version": 1,
  "nodes": [
    {"name": "1", "capacity": {"cpu": 1e-7}}
  ],
  "queries": [
    {
      "name": "q",
      "operators": [
        {"name": "a"},
        {"name": "b"}
      ]
    }
  ]
}
`,
	} {
		var out strings.Builder
		if err := WriteProblem(&out, problem, syntax); err != nil || out.String() != want {
			t.Errorf("got %v and:\n%s", err, &out)
		}
	}
}

func TestBracketsAndQuotesInANameAreText(t *testing.T) {
	value := map[string][]any{"list": {
		map[string]any{`a"}`: `\`, "b": []any{}, "c": "],"}, map[string]any{"d": "é\x7f", "Off": "of_", "e": []any{nil, true, -1e21}}, 7,
	}}
	want := `list:
  - {"a\"}": "\\", b: [], c: "],"}
  - {"Off": of_, d: "é\x7f", e: [null, true, -1.0e+21]}
  - 7
`
	var out strings.Builder
	if err := Write(&out, value, YAML); err != nil || out.String() != want {
		t.Errorf("got %v and:\n%s", err, &out)
	}
}

func TestALargePlacementIsWrittenInOrder(t *testing.T) {
	plan := &model.Plan{Placement: map[string]string{}}
	var lines strings.Builder
	for i := range 5000 {
		plan.Placement[fmt.Sprintf("q/%04d", i)] = "node"
		fmt.Fprintf(&lines, "  q/%04d: node\n", i)
	}
	var out strings.Builder
	if err := WritePlan(&out, plan, YAML); err != nil || !strings.Contains(out.String(), "placement:\n"+lines.String()+"rejected:") {
		t.Errorf("got %v and:\n%.400s", err, &out)
	}
}

func TestLargeYAMLIsSplitIntoDocuments(t *testing.T) {
	want := &model.Problem{Version: 1, Nodes: []model.Node{{Name: "a"}}, Queries: []model.Query{
		{Name: "large", Operators: make([]model.Operator, documentOperators)},
		{Name: "small", Operators: make([]model.Operator, 1)},
	}}
	var out bytes.Buffer
	if err := WriteProblem(&out, want, YAML); err != nil {
		t.Fatal(err)
	}
	if bytes.Count(out.Bytes(), []byte("\n---\n")) != 1 || !reflect.DeepEqual(content(t, "p", out.Bytes()), want) {
		t.Error("the problem is not two documents that merge into the original")
	}
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "plan"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Symlink(path, link)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		fault error
		want  string
	}{{io.ErrShortWrite, "old"}, {nil, "new"}} {
		err := WriteFile(link, func(w io.Writer) error {
			fmt.Fprint(w, "new")
			return c.fault
		})
		if got := string(must(os.ReadFile(path))); !errors.Is(err, c.fault) || got != c.want {
			t.Errorf("got %q, %v; want %q, %v", got, err, c.want, c.fault)
		}
		if len(must(os.ReadDir(dir))) != 2 || must(os.Stat(path)).Mode().Perm() != 0o600 {
			t.Error("a temporary file is left, or the mode has changed")
		}
	}
}

func BenchmarkParsePlan(b *testing.B) {
	plan := &model.Plan{Placement: map[string]string{}}
	for i := range 100_000 {
		plan.Placement[fmt.Sprint("query/step#", i)] = fmt.Sprint("node-", i%2000)
	}
	for name, syntax := range map[string]Syntax{"yaml": YAML, "json": JSON} {
		var out bytes.Buffer
		if err := WritePlan(&out, plan, syntax); err != nil {
			b.Fatal(err)
		}
		b.Run("syntax="+name, func(b *testing.B) {
			for b.Loop() {
				must(ParsePlan("p", out.Bytes()))
			}
		})
	}
}
