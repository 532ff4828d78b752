package instance_test

import (
	"testing"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/testkit"
)

func TestAReceiverReadsInItsOwnSiteIfNoSenderIsNearer(t *testing.T) {
	problem, err := format.Parse("problem.yaml", []byte(`
nodes: [{name: broker-a, site: a}, {name: broker-b, site: b}, {name: worker, site: b}]
network: {within_site: {cost: 1}, links: [{between: [a, b], cost: 1, bandwidth: 1}]}
queries:
  - name: q
    operators: [{name: topic, parallelism: 2}, {name: parse}]
    streams: [{from: topic, to: parse, rate: 400, partitioning: nearest}]`))
	if err != nil {
		t.Fatal(err)
	}
	in := testkit.Case{Problem: problem}.Instance(t)
	if e := in.Evaluate([]int32{0, 1, 2}); !e.Feasible() {
		t.Errorf("the stream crosses sites: %v", e.Violations)
	}
}
