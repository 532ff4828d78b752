package fluid_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/solve/fluid"
	"github.com/berth-placement/berth/internal/testkit"
)

func TestTheFleetSurvivesTheLossOfItsLargestNode(t *testing.T) {
	for replicas := 60; replicas < 100; replicas++ {
		problem, err := format.Parse("problem.yaml", fmt.Appendf(nil, `
nodes:
  - {name: small, count: 120, capacity: {cpu: 4}, fixed_cost: 140}
  - {name: large, count: 120, capacity: {cpu: 16}, fixed_cost: 520}
queries: [{name: q, operators: [{name: x, parallelism: %d, demand: {cpu: 1}}]}]`, replicas))
		if err != nil {
			t.Fatal(err)
		}
		in := testkit.Case{Problem: problem}.Instance(t)
		var losses [][]int32
		for node := range int32(len(in.Nodes)) {
			losses = append(losses, []int32{node})
		}
		_, fleet := fluid.New(in, nil, losses).Cheapest(t.Context(), fluid.Level{Headroom: 1, Failover: 1, Peak: math.Inf(1)})
		total, largest := 0.0, 0.0
		for _, order := range fleet {
			cpu := float64(in.Problem.Nodes[order.Nodes[0]].Capacity["cpu"])
			total, largest = total+float64(order.Count)*cpu, max(largest, cpu)
		}
		if total-largest < float64(replicas) {
			t.Errorf("a fleet for %d cpu has %v, of which %v on one node", replicas, total, largest)
		}
	}
}
