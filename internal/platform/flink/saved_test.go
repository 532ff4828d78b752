package flink

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/internal/testenv/property"
	"github.com/berth-placement/berth/model"
)

func saved(content string) (*Import, error) {
	return Saved([]text.File{{Name: "f.json", Data: []byte(content)}}, Options{})
}

func validate(p *model.Problem) error {
	p = p.Clone()
	p.Nodes = append(p.Nodes, model.Node{Name: "spare", Capacity: map[string]model.Quantity{cpu: 1}})
	return p.Validate()
}

func TestEveryRecordedFileImportsOrSaysWhatItIs(t *testing.T) {
	dir := testenv.Data(t, "flink")
	refused := map[string]string{
		`metric`: "a list of metrics", `^v\d\.json`: "the subtasks of one vertex", `^v\d-taskmanagers`: "the TaskManagers of one vertex",
		`^taskmanager-`: "one TaskManager's details", `^config`: "a job's configuration", `^URLS`: "neither a JSON object",
	}
	operators := map[string][]string{}
files:
	for _, path := range append(must(filepath.Glob(dir+"/*.*")), must(filepath.Glob(dir+"/*/*"))...) {
		im, err := Saved([]text.File{must(text.Open(nil, path))}, Options{})
		for pattern, cause := range refused {
			if regexp.MustCompile(pattern).MatchString(filepath.Base(path)) {
				wantError(t, err, cause)
				continue files
			}
		}
		if err != nil || validate(im.Problem) != nil || len(im.Problem.Queries)+len(im.Problem.Nodes) == 0 {
			t.Fatalf("%s: %v, %+v", path, err, im)
		}
		name := must(filepath.Rel(dir, path))
		for _, q := range im.Problem.Queries {
			for _, operator := range q.Operators {
				operators[name] = append(operators[name], members(operator.Name)...)
			}
		}
		slices.Sort(operators[name])
	}
	for _, pair := range [][2]string{
		{"datastream-streamgraph.json", "rest-alternating/plan.json"}, {"rest-alternating/plan.json", "rest-alternating/job.json"},
		{"sql-join-streamgraph.json", "rest-sql/plan.json"}, {"rest-sql/plan.json", "rest-sql/job.json"},
	} {
		if a, b := operators[pair[0]], operators[pair[1]]; len(a) == 0 || !slices.Equal(a, b) {
			t.Errorf("%s has the operators %q, but %s has %q", pair[0], a, pair[1], b)
		}
	}
}

func savedFile(name string) *Import {
	return must(Saved([]text.File{must(text.Open(nil, filepath.Join("testdata", name)))}, Options{}))
}

func TestPlansKeepTheirEdges(t *testing.T) {
	union := must(saved(`{"flinkVersion": "2.2", "nodes": [
		{"id": 1, "type": "a", "parallelism": 2}, {"id": 2, "type": "b", "parallelism": 2}, {"id": 3, "type": "stream-exec-union_1"},
		{"id": 4, "type": "stream-exec-exchange_1", "description": "Exchange(distribution=[broadcast])"}, {"id": 5, "type": "c"}],
		"edges": [{"source": 4, "target": 5}, {"source": 1, "target": 3}, {"source": 2, "target": 3}, {"source": 3, "target": 4}]}`))
	const compiled = "Source: meters[1] > GroupAggregate[3] ;GroupAggregate[3] > Sink: bills[4] forward;"
	for im, want := range map[*Import]string{
		savedFile("flink-compiled.json"):             compiled + "1",
		savedFile("flink-compiled-parallelism.json"): compiled + "2",
		savedFile("flink-info.txt"):                  "Source: meters > Sink: bills ;2",
		union:                                        "a > c broadcast;b > c broadcast;2",
	} {
		q, got := im.Problem.Queries[0], ""
		for _, s := range q.Streams {
			got += fmt.Sprintf("%s > %s %s;", s.From, s.To, s.Partitioning)
		}
		if got += fmt.Sprint(q.Operators[0].Replicas()); got != want || validate(im.Problem) != nil {
			t.Errorf("got the streams and parallelism %q, want %q", got, want)
		}
	}
}

func TestSavedRefuses(t *testing.T) {
	for content, cause := range map[string]string{
		"":                                       "holds no plan",
		"{\n\"nodes\": [\n{,":                    "f.json:3",
		"{\"nodes\": [":                          "cut short",
		"{\"nodes\": [{\"parallelism\":\"x\"}]}": "parallelism cannot be a JSON string",
		`{"nodes": []}`:                          "has no nodes",
		`{"nodes": [{"id":1,"parallelism":-1}]}`: "not decided",
		`{"nodes": [{"id":1,"parallelism":1,"predecessors":[{"id":2}]}]}`: "reads from 2",
		`{"nodes": [{"id":1}], "edges": [{"source":1,"target":2}]}`:       `an edge joins "2"`,
		`{"errors": ["Not found"]}`:                                       "an error from Flink",
		"== Optimized Execution Plan ==":                                  "run EXPLAIN JSON_EXECUTION_PLAN",
	} {
		_, err := saved(content)
		wantError(t, err, cause)
	}
}

func TestZeroCountersAreNotRates(t *testing.T) {
	im := must(saved((&mockFlink{jobs: only(diamond())}).details("j")))
	if im.Problem.Queries[0].Streams[0].Rate != 1 || !strings.Contains(im.Warnings[0], "first answer") {
		t.Errorf("the first answer gives %+v, with %q", im.Problem.Queries[0].Streams, im.Warnings)
	}
}

// Both sources send 25,133,056 bytes in 124.3 s, but one also writes 198 MB through a chained sink.
func TestAChainedSinksBytesAreNotTraffic(t *testing.T) {
	streams := savedFile("flink-2.2-chained-sink.json").Problem.Queries[0].Streams
	for _, s := range streams {
		if len(streams) != 2 || !within(0.01, float64(s.Rate), monthly(25_133_056/124.3)) {
			t.Errorf("got %+v", streams)
		}
	}
}

func TestGroupsKeepSavedVerticesWhole(t *testing.T) {
	im := must(Saved([]text.File{must(text.Open(nil, "testdata/flink-info.txt"))}, Options{Groups: true}))
	if rules := im.Problem.Queries[0].Rules; len(rules) != 1 || rules[0].Together[0] != "Source: meters" {
		t.Errorf("got the rules %+v", rules)
	}
}

func TestMembers(t *testing.T) {
	for chain, want := range map[string]string{
		"a":                            "a",
		"a, b -> f(x, y)":              "a, b|f(x, y)",
		"a -> (b -> (c, d), e[1, 2])":  "a|b|c|d|e[1, 2]",
		"a -> (Calc(x, y), out: Sink)": "a|Calc(x, y)|out: Sink",
	} {
		if got := strings.Join(members(chain), "|"); got != want {
			t.Errorf("%q has the members %q, want %q", chain, got, want)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	key, literal := regexp.MustCompile(`^[\w-]+$`), regexp.MustCompile(`^"([ !#-\[\]-~]|\\[01][0-7]{2}|\\u(00[89a-f]|0[1-9a-f].|[1-9a-f]..).)*"$`)
	property.Check(t, func(t *rapid.T) {
		pieces := rapid.SampledFrom([]string{"%", "2", "3", "5", "7", "E", "F", "#", "/", " ~2", "_", `"`, `\u0022`, "\n", ";", "é", "😀"})
		name := "x" + strings.Join(rapid.SliceOf(pieces).Draw(t, "name"), "")
		taken := namer{}
		for range 2 {
			if operator := taken.unique(operatorEscaper.Replace(name)); flinkName(operator) != name || strings.Contains(operator, "#") {
				t.Fatalf("the operator %q comes back as %q", operator, flinkName(operator))
			}
		}
		if query := queryEscaper.Replace(name); flinkName(query) != name || strings.Contains(query, "/") {
			t.Fatalf("the query %q comes back as %q", query, flinkName(query))
		}
		if zone, ok := zoneOfResource(resourceOf(name)); !ok || zone != name || !key.MatchString(resourceOf(name)) {
			t.Fatalf("the resource %q comes back as %q", resourceOf(name), zone)
		}
		if !literal.MatchString(javaLiteral(name)) {
			t.Fatalf("%s is not one plain literal", javaLiteral(name))
		}
	})
}

func TestExportRefusesNamesakesInTwoZones(t *testing.T) {
	p := must(saved(`{"nodes": [{"id":1,"type":"Map","parallelism":1}, {"id":2,"type":"Map","parallelism":1}]}`)).Problem
	p.Nodes = []model.Node{{Name: "a"}, {Name: "b"}}
	_, err := Export(p, &model.Plan{Placement: map[string]string{"f/Map": "a", "f/Map ~2": "b"}}, Slot{CPU: 1, Heap: 1})
	wantError(t, err, "tell them apart")
}

func FuzzSaved(f *testing.F) {
	f.Add(string(must(os.ReadFile("testdata/flink-2.2-chained-sink.json"))))
	f.Add(string(must(os.ReadFile("testdata/flink-compiled.json"))))
	f.Add(`== Physical Execution Plan =={"nodes": [{"id":1,"description":"a<br/>+- b","parallelism":1}]}`)
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := saved(content); err != nil {
			if _, ok := errors.AsType[*model.InputError](err); !ok {
				t.Fatalf("%v is not an InputError", err)
			}
		}
	})
}
