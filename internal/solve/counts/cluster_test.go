package counts

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/counts/countstest"
	"github.com/berth-placement/berth/internal/solve/search"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func generated(t *testing.T, shape string, replicas int) *instance.Instance {
	t.Helper()
	problem, err := generate.Cluster(generate.ClusterOptions{Shape: shape, Replicas: replicas, Seed: 7})
	if err != nil {
		t.Fatal(err)
	}
	return testkit.Case{Problem: problem}.Instance(t)
}

func typed(t *testing.T, text string) *instance.Instance {
	t.Helper()
	problem, err := format.Parse("problem.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return testkit.Case{Problem: problem}.Instance(t)
}

func TestEveryShapeGetsAPlanAndACloseBound(t *testing.T) {
	for _, shape := range generate.ClusterShapes() {
		in := generated(t, shape, 200)
		if role := RoleIn(in); role != Leads {
			t.Errorf("%s: the role is %v", shape, role)
		}
		run := solvetest.Run(t, Solve, in, model.Options{Effort: 100})
		best, cost := run.Best()
		// A tight packing's traffic is due to which replicas fit together, which the bound does not see.
		if gap := solve.Gap(cost, run.Bound()); best == nil || gap > 0.02 && shape != "tight" {
			t.Errorf("%s: the cost is %v and the bound %v", shape, cost, run.Bound())
		}
	}
}

func TestThreadsChangeNothingAndMoreEffortNeverLowersTheBound(t *testing.T) {
	for _, shape := range []string{"brokers", "keyby", "tight"} {
		in, bound := generated(t, shape, 400), math.Inf(-1)
		for _, effort := range []int{1, 5, 25} {
			one := solvetest.Run(t, Solve, in, model.Options{Effort: effort, Threads: 1})
			three := solvetest.Run(t, Solve, in, model.Options{Effort: effort, Threads: 3})
			a, _ := one.Best()
			if b, _ := three.Best(); !slices.Equal(a, b) || one.Bound() != three.Bound() {
				t.Errorf("%s, effort %d: the result depends on the threads", shape, effort)
			}
			if one.Bound() < bound {
				t.Errorf("%s, effort %d: the bound fell from %v to %v", shape, effort, bound, one.Bound())
			}
			bound = one.Bound()
		}
	}
}

func TestOptimaThatAreKnownByHand(t *testing.T) {
	const zones = `
network: {default: {cost: 1}}
nodes:
  - {name: a, count: %[1]d, capacity: {cpu: 8}, fixed_cost: %[2]d}
  - {name: b, count: %[1]d, capacity: {cpu: 8}, fixed_cost: %[2]d}
  - {name: c, count: %[1]d, capacity: {cpu: 8}, fixed_cost: %[2]d}
`
	for name, c := range map[string]struct {
		problem string
		optimum float64
	}{
		"large nodes are cheaper by the core, and small ones take the rest": {`
nodes:
  - {name: small, count: 5000, capacity: {cpu: 4}, fixed_cost: 6}
  - {name: large, count: 5000, capacity: {cpu: 32}, fixed_cost: 30}
queries: [{name: q, operators: [{name: o, parallelism: 103, demand: {cpu: 1}}]}]`, 3*30 + 2*6},
		"two kinds that lean opposite ways beat a balanced one": {`
nodes:
  - {name: compute, count: 50, capacity: {cpu: 12, memory: 4}, fixed_cost: 10}
  - {name: storage, count: 50, capacity: {cpu: 4, memory: 12}, fixed_cost: 10}
  - {name: general, count: 50, capacity: {cpu: 8, memory: 8}, fixed_cost: 11}
queries:
  - {name: q, operators: [{name: a, parallelism: 40, demand: {cpu: 3, memory: 1}}, {name: b, parallelism: 40, demand: {cpu: 1, memory: 3}}]}`, 200},
		"replicas that must be apart take the cheapest nodes": {`
nodes:
  - {name: small, count: 50, capacity: {cpu: 4}, fixed_cost: 6}
  - {name: large, count: 50, capacity: {cpu: 32}, fixed_cost: 30}
queries: [{name: q, operators: [{name: o, parallelism: 20, demand: {cpu: 2}}], rules: [{apart: [o]}]}]`, 20 * 6},
		"no two of these fit together": {`
nodes: [{name: n, count: 9, capacity: {cpu: 10, memory: 10}, fixed_cost: 1}]
queries:
  - {name: q, operators: [{name: a, parallelism: 3, demand: {cpu: 7, memory: 4}}, {name: b, parallelism: 3, demand: {cpu: 4, memory: 7}}]}`, 6},
		"a shuffle that no zone can hold keeps seven eighths of both ends in one": {fmt.Sprintf(zones, 14, 0) + `
queries:
  - name: q
    operators: [{name: a, parallelism: 64, demand: {cpu: 1}}, {name: b, parallelism: 64, demand: {cpu: 1}}]
    streams: [{from: a, to: b, rate: 64}]`, 64 * 2 * 7 / 64.0},
		"a forward stream follows a spread for free, and each zone rents whole nodes": {fmt.Sprintf(zones, 9, 10) + `
queries:
  - name: q
    operators: [{name: a, parallelism: 15, demand: {cpu: 1}}, {name: b, parallelism: 15, demand: {cpu: 1}}]
    streams: [{from: a, to: b, rate: 900, partitioning: forward}, {from: b, to: b, rate: 21}]
    rules: [{spread: [a], by: site}]`, 6*10 + 21*10/14.0},
		"more than the nodes can hold": {fmt.Sprintf(zones, 2, 1) + `
queries: [{name: q, operators: [{name: a, parallelism: 13, demand: {cpu: 3}}]}]`, math.Inf(1)},
	} {
		run := solvetest.Run(t, Solve, typed(t, c.problem), model.Options{Effort: 100})
		if _, cost := run.Best(); !testkit.Close(cost, c.optimum) || !testkit.Close(run.Bound(), c.optimum) {
			t.Errorf("%s: the cost is %v and the bound %v, not %v", name, cost, run.Bound(), c.optimum)
		}
	}
}

// Brute force reaches only a few replicas, so wider problems are held to the plans that two searches find.
func TestNoPlanOfAWideProblemBeatsTheBound(t *testing.T) {
	plans := 0
	for seed := range testkit.Count(40) {
		c, factor := countstest.Cluster(seed), 2+seed%11
		for i, node := range c.Problem.Nodes {
			for twin := 1; twin < factor-seed%2; twin++ {
				node.Name = fmt.Sprint("twin", i, "-", twin)
				c.Problem.Nodes = append(c.Problem.Nodes, node)
			}
		}
		for _, q := range c.Problem.Queries {
			for i := range q.Operators {
				if op := &q.Operators[i]; op.Pin == "" {
					op.Parallelism *= factor
				}
			}
			for i := range q.Streams {
				if q.Streams[i].Partitioning == model.Forward {
					q.Streams[i].Partitioning = model.Rescale
				}
			}
		}
		in, options := c.Instance(t), model.Options{Effort: 10, Threads: 1}
		other, _ := solvetest.Run(t, search.Solve, in, options).Best()
		run := solvetest.Run(t, Solve, in, options)
		if other != nil {
			run.Offer(other)
		}
		if best, cost := run.Best(); run.Bound() > cost+1e-9*math.Abs(cost) {
			t.Fatalf("seed %d: the bound is %v, but a plan costs %v", seed, run.Bound(), cost)
		} else if best != nil {
			plans++
		}
	}
	if plans == 0 {
		t.Error("no problem had a plan")
	}
}

func TestPartnersShareTheirNodes(t *testing.T) {
	for _, partitioning := range []string{"local", "rescale", "nearest"} {
		in := typed(t, `
nodes: [{name: n, count: 8, capacity: {cpu: 8}}]
queries:
  - name: q
    operators:
      - {name: a, parallelism: 8, demand: {cpu: 1}}
      - {name: b, parallelism: 24, demand: {cpu: 1}}
      - {name: c, parallelism: 24, demand: {cpu: 1}}
    streams: [{from: a, to: b, rate: 5, partitioning: `+partitioning+`}, {from: b, to: c, rate: 1, partitioning: forward}]`)
		if _, cost := solvetest.Run(t, Solve, in, model.Options{Effort: 50}).Best(); cost > 1e-9 {
			t.Errorf("%s: the cost is %v", partitioning, cost)
		}
	}
}

func TestALimitOnMovesGoesToEmptyingNodes(t *testing.T) {
	in := typed(t, `
nodes: [{name: n, count: 12, capacity: {cpu: 8}, fixed_cost: 10}]
queries: [{name: q, operators: [{name: a, parallelism: 40, demand: {cpu: 1}}]}]`)
	in.Home, in.MaxMoves = nil, 5
	for node, replicas := range []int{5, 1, 5, 5, 2, 5, 3, 5, 2, 7} {
		in.Home = append(in.Home, slices.Repeat([]int32{int32(node)}, replicas)...)
	}
	if _, cost := solvetest.Run(t, Solve, in, model.Options{Effort: 20}).Best(); cost != 70 {
		t.Errorf("the cost is %v, but five moves can empty three nodes of ten", cost)
	}
}

func TestLittleThatIsInterchangeableIsLeftToOthers(t *testing.T) {
	mesh := typed(t, `
nodes: [{name: n, count: 4, capacity: {operators: 1}}]
queries: [{name: q, operators: [{name: a}, {name: b}], streams: [{from: a, to: b, rate: 1}]}]`)
	for name, in := range map[string]*instance.Instance{"trees": solvetest.Trees(t, 5, 1), "mesh": mesh} {
		if role := RoleIn(in); role != Unsuited {
			t.Errorf("%s: the role is %v", name, role)
		}
	}
}
