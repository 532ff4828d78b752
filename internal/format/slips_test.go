package format

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func TestSlipsNameLineAndMend(t *testing.T) {
	const node = "nodes: [{name: a, labels: {gpu: yes}, capacity: {memory: 1Gi, cpu: 4}, price: {memory: 1m}}]\n"
	operator := func(fields string) string { return "queries: [{name: q, operators: [\n{name: t, " + fields + "}]}]\n" }
	streams := func(query, first, second string) string {
		return node + "queries: [{name: q, " + query + " operators: [{name: s}, {name: t}], streams: [\n" +
			"{from: s, to: t, " + first + "},\n{from: s, to: t, " + second + "}]}]"
	}
	links := func(network, first, second string) string {
		return "nodes: [{name: a}, {name: b}, {name: c}]\nnetwork: {" + network + " links: [{between: [a, b], " + first + "},\n{between: [a, c], " + second + "}]}"
	}
	for _, c := range []struct{ file, want string }{
		{"nodes:\n- {name: a, capacity: {cpu: 4}}\n- {name: b, price: {CPU: 1}}", `p:3: resources "cpu" and "CPU" differ only`},
		{"nodes:\n- {name: a, capacity: {cpus: 4},\n  price: {cpu: 1}}", `p:3: resources "cpus" and "cpu"`},
		{"nodes: [{name: a, capacity: {operator: 4}}]", `write "operators"`},
		{"nodes: [{name: a, capacity: {cpu: 4, gpu: 1}}]", ""},

		{node + operator("require: {gpus: yes}"), `p:3: operator "t" requires the label "gpus", but node "a" has "gpu"`},
		{node + operator("require: {Site: a}"), `has "site"`},
		{"nodes: [{name: a, labels: {os: x}}, {name: b, labels: {OS: x}}]\n" + operator("require: {os: x}"), `node "b" has "OS"`},
		{"nodes: [{name: a, labels: {sites: x}}, {name: b}]\n" + operator("require: {sites: x}"), ""},
		{node + operator("require: {gpu: yes, tpu: yes, site: a}"), ""},

		{links("", "cost: 1", "bandwidth: 9"), "p:3: this link has no cost"},
		{links("default: {cost: 2},", "cost: 1", "bandwidth: 9"), ""},
		{links("", "cost: 1", "cost: 0"), ""},
		{links("", "latency: 1", "latency: 2"), ""},

		{streams("", "", ""), `p:3: this stream of query "q" has no rate`},
		{streams("max_latency: 5,", "rate: 0", ""), "p:4: this stream"},
		{streams("max_latency: 5,", "", ""), ""},
		{streams("", "rate: 0", "rate: 1"), ""},
		{streams("", "rate: 1", "rate: 0, selectivity: 1"), "p:4: streams: a stream takes a rate or a selectivity"},
		{node + operator("max_load: {memory: 512m}"), "p:3: memory: the m of 512m"},

		{node + operator("demand: {memory: 512m}"), "p:3: memory: the m of 512m means thousandths, but the capacity at p:1 is 1Gi; write 512Mi"},
		{operator("demand: {memory: {a: 512m}}") + node, "p:2: memory: the m of 512m"},
		{"nodes: [{name: a, capacity: {memory: 1Gi}},\n{name: b, capacity: {memory: 512m}}]", "p:2: memory: the m of 512m"},
		{node + operator("demand: {memory: 1288490188800m, cpu: 500m}, cost: 5m"), ""},
	} {
		problem, err := Parse("p", []byte(c.file))
		if err == nil {
			err = problem.Validate()
		}
		if c.want != "" {
			wantFault(t, err, c.want)
		} else if err != nil {
			t.Errorf("%v in:\n%s", err, c.file)
		}
	}
}

func TestSuffixesAreComparedAcrossFiles(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"job.yaml":   "queries: [{name: q, operators: [{name: t, demand: {disk: 10m}}]}]",
		"nodes.json": `{"nodes": [{"name": "a", "capacity": {"disk": "1Ti"}}]}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, err := Load(nil, dir)
	wantFault(t, err, "job.yaml:1: disk: the m of 10m")
}

func TestASelectivityIsWrittenWithoutARate(t *testing.T) {
	want := content(t, "p", []byte("{version: 1, queries: [{name: q, operators: [], streams: [{from: a, to: b, rate: 0}, {from: b, to: c, selectivity: 0}]}]}"))
	for _, syntax := range []Syntax{YAML, JSON} {
		var out bytes.Buffer
		if err := WriteProblem(&out, want, syntax); err != nil {
			t.Fatal(err)
		}
		if got := content(t, "p", out.Bytes()); !reflect.DeepEqual(got, want) {
			t.Errorf("wrote %s", &out)
		}
	}
}
