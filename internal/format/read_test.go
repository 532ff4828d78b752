package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/berth-placement/berth/model"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func everyField() []byte { return must(os.ReadFile("testdata/every-field.yaml")) }

// content parses a problem and drops its positions, so that two compare equal.
func content(t testing.TB, name string, data []byte) *model.Problem {
	t.Helper()
	problem, err := Parse(name, data)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, data)
	}
	problem.Source = nil
	return problem
}

func wantFault(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*model.InputError](err); !ok || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an input error with %q", err, want)
	}
}

func TestValuesAreReadAsWritten(t *testing.T) {
	p := content(t, "p.yaml", everyField())
	detect := p.Queries[0].Operators[1]
	for i, c := range [][2]any{
		{p.Nodes[0].Labels, map[string]string{"zone": "a", "arch": "arm", "camera": "true", "kernel": "6.10"}},
		{p.Nodes[0].Capacity["memory"], model.Quantity(8 << 30)},
		{p.Nodes[0].Price["cpu"], model.Quantity(0.03)},
		{p.Nodes[1].Name, "2"},
		{*p.Network.WithinSite.Latency, model.Millis(0.2)},
		{*p.Network.Default.Latency, model.Millis(80)},
		{*p.Network.Links[0].Latency, model.Millis(18)},
		{*p.Network.Links[0].Bandwidth, model.Quantity(1000)},
		{detect.Require, map[string]model.Values{"camera": {"true"}, "zone": {"a", "b"}}},
		{detect.Demand["cpu"], model.Figure{ByNode: map[string]model.Quantity{"gate": 4, "*": 2}}},
		{p.Queries[0].Rules[5].Table[1].At, []model.Location{"gate", model.Dropped}},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("case %d: got %v, want %v", i, c[0], c[1])
		}
	}
}

func TestEveryEncodingGivesTheSameProblem(t *testing.T) {
	want := content(t, "p.yaml", everyField())
	plain := must(json.Marshal(want))
	forms := map[string][]byte{
		"crlf.yaml":      bytes.ReplaceAll(everyField(), []byte("\n"), []byte("\r\n")),
		"utf16.yaml":     must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(everyField())),
		"documents.yaml": []byte("---\n" + strings.Replace(string(everyField()), "queries:", "---\n---\nqueries:", 1)),
		"yaml.json":      everyField(),
		"bom.json":       append([]byte("\ufeff"), plain...),
		"json.yaml":      plain,
		"comment.yaml":   append(bytes.Clone(plain), " # note"...),
		"two.json":       append([]byte(`{"$schema": "x", "nodes": null}`+"\n"), plain...),
	}
	for name, data := range forms {
		if got := content(t, name, data); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	var got model.Problem
	if err := json.Unmarshal(plain, &got); err != nil || !reflect.DeepEqual(&got, want) {
		t.Errorf("encoding/json: got %+v, %v", got, err)
	}
}

func TestMergeKeys(t *testing.T) {
	p := content(t, "p.yaml", []byte(`
nodes:
  - &a {name: a, site: x, fixed_cost: 1}
  - &b {<<: *a, name: b, fixed_cost: 2}
  - {<<: [*b, *a], name: c}`))
	if want := (model.Node{Name: "c", Site: "x", FixedCost: 2}); !reflect.DeepEqual(p.Nodes[2], want) {
		t.Errorf("got %+v", p.Nodes[2])
	}
}

func TestFaultsNameLineAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for _, c := range [][2]string{
		{"nodes:\n  - name: a\n    capcity: {}", `p:3: unknown field "capcity" in a node; did you mean "capacity"?`},
		{"{\"nodes\": [\n{\"name\": \"a\",\n \"Site\": 1}]}", `p:3: unknown field "Site" in a node; did you mean "site"?`},
		{"nodes:\n- capacity: {cpu: .nan}", "p:2: cpu: .nan is not a finite number"},
		{"nodes:\n- capacity: {cpu: 1e999}", "not a finite number"},
		{"nodes:\n- capacity: {cpu: 8GB}", "unknown suffix"},
		{"nodes:\n- capacity: {cpu: 1,5}", "5: expected a number, found nothing"},
		{"nodes:\n- capacity: {cpu: 1, cpu: 2}", "p:2: cpu: duplicate key"},
		{"{\"nodes\": [],\n\"nodes\": []}", "p:2: nodes: duplicate key"},
		{"nodes: a", `p:1: nodes: expected a list, found "a"`},
		{"nodes:\n- name:", "p:2: name: expected text, found nothing"},
		{"queries:\n- operators:\n  - parallelism: 0", "p:3: parallelism: must be at least 1"},
		{"queries:\n- operators:\n  - parallelism: 1.5", "not a whole number"},
		{"queries:\n- operators:\n  - nodes:", "nodes: expected a list, found nothing"},
		{"queries:\n- max_latency: soon", "is not a duration"},
		{"network: {default: {cost: 1}}\n---\nnetwork: {default: {cost: 1}}", "p:3: default: is already given"},
		{"shiny: 1\nversion: 2", "p:2: version: this berth reads format version 1, not 2"},
		{`{"shiny": [1], "version": 2}`, "format version 1, not 2"},
		{"{\"nodes\": [\n{\"name\": \"a", "p:2: invalid JSON: unexpected end of file"},
		{"{\"nodes\": [\n{\"name\": \"a\"},]}", "p:2: invalid JSON"},
		{"{\"nodes\": []}\n]", "p:2: invalid JSON"},
		{"nodes:\n- capacity:\n    cpu 4", `p:3: capacity: expected a map, found "cpu 4"`},
		{"nodes:\n  - {name: a,", "p:2: invalid YAML"},
		{"nodes:\n  - name: caf\xe9", "p:2: the file is not UTF-8"},
		{"nodes:\n\t- name: a", "p:2: invalid YAML: the line is indented with a tab"},
		{"version:\u00a01\nnodes: []", "p:1: invalid YAML: a no-break space"},
		{"```yaml\nnodes: []", "near \"```yaml\""},
		{`{"version": NaN}`, `near "{\"version\": NaN}"`},
		{`{"queries": [{"streams": [{"rate": null}]}]}`, "rate: expected a number, found null"},
		{"network: {links: [{cost: ~}]}", "cost: expected a number, found null"},
		{"# nothing\n", "p: the file is empty"},
		{"[1]", "expected a map with the fields of a problem, found a list"},
		{"nodes: &a [*a]", "inside its own anchor"},
		{bomb, "aliases expand to more than the limit"},
		{"nodes: " + strings.Repeat("[", 1000), "depth"},
	} {
		_, err := Parse("p", []byte(c[0]))
		wantFault(t, err, c[1])
	}
}

func TestFoldersMergeAndKeepPositions(t *testing.T) {
	dir := t.TempDir()
	for name, data := range map[string]string{
		"a.yaml":    "nodes:\n  - name: a\n    labels:\n      x/y: 1\n      7: 2\nnetwork:\n  links:\n    - {from: a, to: b}\n",
		"b.json":    "{\"nodes\": [{\"name\": \"b\"},\n  {\"name\": \"c\",\n   \"site\": \"s\"}],\n\"network\": {\"links\": [{}]}}",
		".hid.yaml": "broken: [",
		"notes.txt": "broken: [",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	p := must(Load(strings.NewReader("\nnodes: [{name: d}]"), dir, "-"))
	if len(p.Nodes) != 4 || len(p.Network.Links) != 2 {
		t.Fatalf("got %+v", p)
	}
	for pointer, want := range map[string]string{
		"/nodes/0/labels/x~1y": "a.yaml:4", "/nodes/0/labels/7": "a.yaml:5", "/nodes/0/site": "a.yaml:2",
		"/nodes/1/name": "b.json:1", "/nodes/2": "b.json:2", "/nodes/2/site": "b.json:3", "/nodes/3/name": "<stdin>:2",
		"/network/links/0/to": "a.yaml:8", "/network/links/1/to": "b.json:4",
	} {
		if got := filepath.Base(p.Locate(pointer).String()); got != want {
			t.Errorf("%s is at %s, want %s", pointer, got, want)
		}
	}
	_, err := Load(nil, t.TempDir())
	wantFault(t, err, "holds no .yaml")
	_, err = Load(nil, filepath.Join(dir, "absent.yaml"))
	wantFault(t, err, "absent.yaml: no such file")
}

// A long file is scanned in many batches, and in YAML in several runs.
func TestALongFileKeepsItsLines(t *testing.T) {
	const documents, nodes = 3, 3000
	for name, form := range map[string]struct{ head, node, tail, broken string }{
		"p.yaml": {"---\nnodes:\n", "- {name: n%d, site: " + strings.Repeat("s", 80) + "}\n", "\n", "---\nnodes: [a\n"},
		"p.json": {"{\n\"nodes\": [{}\n", `, {"name": "\u006e%d"}` + "\n", "]}\n", "{\n\"nodes\": [a\n"},
	} {
		var file strings.Builder
		for range documents {
			file.WriteString(form.head)
			for i := range nodes {
				fmt.Fprintf(&file, form.node, i)
			}
			file.WriteString(form.tail)
		}
		lines, p := strings.Count(file.String(), "\n"), must(Parse(name, []byte(file.String())))
		last := len(p.Nodes) - 1
		if at := p.Locate(fmt.Sprint("/nodes/", last, "/name")); last < documents*nodes-1 || p.Nodes[last].Name != "n2999" || at.Line != lines-1 {
			t.Errorf("%s: node %d is %q at %v, want line %d", name, last, p.Nodes[last].Name, at, lines-1)
		}
		_, err := Parse(name, []byte(file.String()+form.broken))
		wantFault(t, err, fmt.Sprintf("%s:%d: invalid", name, lines+2))
		_, err = Parse(name, []byte(strings.Replace(file.String(), "name", "nam", 1)))
		wantFault(t, err, name+`:3: unknown field "nam"`)
	}
}

func TestPlans(t *testing.T) {
	plan := must(ParsePlan("p", []byte("placement: {main/1: 2}")))
	if plan.Placement["main/1"] != "2" {
		t.Errorf("got %+v", plan)
	}
	for data, want := range map[string]string{
		"cost: 3":                           "has no placement",
		"placement: {a: x, a: y}":           "duplicate key",
		"placement: {}\n---\nplacement: {}": "p:3: a plan is one document",
		"version: 9\nplacement: {}":         "not 9",
	} {
		_, err := ParsePlan("p", []byte(data))
		wantFault(t, err, want)
	}
}

// FuzzParse checks that whatever is read is refused as input or survives being
// written and read again.
func FuzzParse(f *testing.F) {
	f.Add(everyField())
	f.Add(must(json.Marshal(content(f, "p", everyField()))))
	f.Add([]byte("nodes: [&a {name: a}, {<<: *a}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		problem, err := Parse("p", data)
		if err != nil {
			wantFault(t, err, "")
			return
		}
		problem.Locate("/queries/0/operators/1")
		problem.Version = model.Version
		for _, syntax := range []Syntax{YAML, JSON} {
			var out bytes.Buffer
			if err := WriteProblem(&out, problem, syntax); err != nil {
				t.Fatal(err)
			}
			if again := content(t, "p", out.Bytes()); !bytes.Equal(must(json.Marshal(again)), must(json.Marshal(problem))) {
				t.Errorf("changed when written as:\n%s", &out)
			}
		}
	})
}

func FuzzParsePlan(f *testing.F) {
	f.Add([]byte("cost: 1\nbreakdown: {traffic: 1}\nplacement: {q/a#0: n}\nviolations: [{kind: rule}]"))
	f.Add([]byte(`{"version": 1, "bound": 2, "placement": {"q/a": "n"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := ParsePlan("p", data); err != nil {
			wantFault(t, err, "")
		}
	})
}
