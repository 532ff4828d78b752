package lower_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/model"
)

const cluster = "nodes:\n- {name: big, count: 3, capacity: {cpu: 8}}\n"

func parse(t *testing.T, text string) *model.Problem {
	t.Helper()
	p, err := format.Load(strings.NewReader(text), "-")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func query(operators, streams string) string {
	return fmt.Sprintf("%squeries:\n- name: q\n  operators: [%s]\n  streams: [%s]\n", cluster, operators, streams)
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	const two = "{name: a}, {name: b}"
	for _, c := range []struct{ text, want string }{
		{query(two, "{from: a, to: b, selectivity: 1}"), `:6: no stream enters "a"`},
		{query(two, "{from: a, to: b, selectivity: 1}, {from: b, to: a, selectivity: 1}"), `:6: the stream from "a" to "b" is on a cycle`},
		{query(two, "{from: a, to: b, rate: 1}, {from: b, to: a, selectivity: 1}"), `:6: the stream from "b" to "a" is on a cycle`},
		{query("{name: a, load_per_rate: {cpu: 1}}", ""), `:5: no stream enters or leaves "a"`},
		{query("{name: a, load: {gpu: 1}}", ""), `:5: no node limits or prices resource "gpu"`},
		{query("{name: a, parallelism: 2, weights: [1]}", ""), ":5: operator \"a\" has a parallelism of 2, but 1 weights"},
		{query("{name: a, parallelism: 2, weights: [0, 0]}", ""), "are all 0"},
		{query("{name: a, parallelism: 2, weights: [1, 2], max_parallelism: 4}", ""), "cannot go with max_parallelism"},
		{query("{name: a, parallelism: 4, max_parallelism: 2}", ""), ":5: max_parallelism 2 is under the parallelism of 4"},
		{query("{name: a, parallelism: 2}", "{from: a, to: a, rate: 1, partitioning: local}"), "is a shuffle, and cannot be local"},
		{query("{name: a, pin: big}", ""), `:5: "big" has a count, so it is not one node; name one, such as "big-1"`},
		{query("{name: a, pin: big-4}", ""), `:5: unknown node "big-4"`},
		{query("{name: a, pin: big-03}", ""), `:5: unknown node "big-03"`},
		{cluster + "- {name: big-2}\n", `:3: duplicate node name "big-2"`},
		{cluster + "- {name: huge, count: 1000000}\n", ":3: node \"huge\" takes the problem past the limit"},
		{"nodes: [{name: a, count: 0}]", "the problem has no nodes"},
		{cluster + "survive: [{by: rack}]\n", `:3: node "big" has no label "rack"`},
	} {
		if _, err := instance.Compile(parse(t, c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s, for\n%s", err, c.want, c.text)
		}
	}
}

func TestAnExpandedNodeIsLocatedAtItsEntry(t *testing.T) {
	p, err := lower.Expand(parse(t, cluster+"- {name: small, count: 2}\n"), 1)
	if err != nil {
		t.Fatal(err)
	}
	if node, line := p.Nodes[4], p.Locate("/nodes/4/name").Line; node.Name != "small-2" || node.Site != "small" || line != 3 {
		t.Errorf("got %+v at line %d", node, line)
	}
}

func TestACatalogueIsTrimmedToWhatAPlanCouldUse(t *testing.T) {
	p := parse(t, "nodes: [{name: m, count: 900000}]\nqueries: [{name: q, operators: [{name: a, parallelism: 5}]}]")
	if count := *lower.TrimCounts(p, nil).Nodes[0].Count; count != 6 {
		t.Errorf("%d nodes are kept for 5 replicas", count)
	}
	old := &model.Plan{Placement: map[string]string{"q/a#0": "m-70"}}
	if count := *lower.TrimCounts(p, old).Nodes[0].Count; count < 70 || count > 80 || *p.Nodes[0].Count != 900000 {
		t.Errorf("%d nodes are kept for a plan that uses the 70th", count)
	}
}

func TestARateBesideASelectivityIsRefused(t *testing.T) {
	const want = "a stream takes a rate or a selectivity, not both"
	if _, err := format.Load(strings.NewReader(query("{name: a}, {name: b}", "{from: a, to: b, rate: 1, selectivity: 1}")), "-"); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("from a file, got %v", err)
	}
	p := parse(t, query("{name: a}, {name: b}", "{from: a, to: b, rate: 1}"))
	p.Queries[0].Streams[0].Selectivity = new(model.Quantity(1))
	if _, err := instance.Compile(p); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("from Go, got %v", err)
	}
}
