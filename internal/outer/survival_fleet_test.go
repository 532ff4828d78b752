package outer_test

import (
	"testing"

	"github.com/berth-placement/berth/model"
)

// Large nodes are cheaper by the core, but the loss of one takes more reserve. The spread needs some
// of the small ones in each site.
func TestSmallNodesAreBoughtWhereTheyNeedLessReserve(t *testing.T) {
	plan := place(t, parse(t, `
nodes:
  - {name: s-a, count: 40, site: a, capacity: {cpu: 4, memory: 16Gi}, fixed_cost: 140}
  - {name: s-b, count: 40, site: b, capacity: {cpu: 4, memory: 16Gi}, fixed_cost: 140}
  - {name: s-c, count: 40, site: c, capacity: {cpu: 4, memory: 16Gi}, fixed_cost: 140}
  - {name: l-a, count: 40, site: a, capacity: {cpu: 16, memory: 64Gi}, fixed_cost: 520}
  - {name: l-b, count: 40, site: b, capacity: {cpu: 16, memory: 64Gi}, fixed_cost: 520}
  - {name: l-c, count: 40, site: c, capacity: {cpu: 16, memory: 64Gi}, fixed_cost: 520}
network: {default: {cost: 0.5}}
survive: [{}]
queries:
  - name: q
    operators:
      - {name: read, parallelism: 24, load: {cpu: 10}, demand: {memory: 1Gi}}
      - {name: join, parallelism: 64, load: {cpu: 60}, demand: {memory: 5Gi}}
      - {name: write, parallelism: 12, load: {cpu: 6}}
    streams: [{from: read, to: join, rate: 600}, {from: join, to: write, rate: 120}]
    rules: [{spread: [read], by: site}]`), model.Options{Effort: 300})
	if plan.Breakdown.Fixed > 24*140 {
		t.Errorf("the rent is %v, though 24 small nodes survive", plan.Breakdown.Fixed)
	}
}
