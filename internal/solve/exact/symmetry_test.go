package exact

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// branchAlone has no search to find the optimum for it, so a branch that it wrongly drops shows.
func branchAlone(ctx context.Context, run *solve.Run) error {
	presolve, err := bound.NewPresolve(ctx, run.Instance)
	if err != nil {
		return err
	}
	bound.Prove(ctx, run, presolve)
	return Branch(ctx, run, presolve)
}

// withTwins returns a random problem with wide operators, in which every node has an equal one.
func withTwins(seed int) testkit.Case {
	c := testkit.Random(seed, testkit.Shape{Nodes: 2, Queries: 2, Replicas: 4, Parallelism: 3})
	p := c.Problem
	for n, node := range p.Nodes {
		p.Nodes[n].Site = node.SiteName()
		twin := node
		twin.Name, twin.Site = node.Name+"'", node.SiteName()
		p.Nodes = append(p.Nodes, twin)
		for _, q := range p.Queries {
			for i := range q.Operators {
				op := &q.Operators[i]
				if slices.Contains(op.Nodes, node.Name) {
					op.Nodes = append(op.Nodes, twin.Name)
				}
				for _, f := range append(slices.Collect(maps.Values(op.Demand)), op.Cost, op.Utility) {
					if amount, listed := f.ByNode[node.Name]; listed {
						f.ByNode[twin.Name] = amount
					}
				}
			}
		}
	}
	// Operators gain a replica, unless a rule needs single ones or brute force would take long.
	if q := p.Queries[0]; len(q.Operators) <= 3 && !slices.ContainsFunc(q.Rules, func(r model.Rule) bool { return r.Over != nil }) {
		for i := range q.Operators {
			q.Operators[i].Parallelism = q.Operators[i].Replicas() + 1
		}
	}
	return c
}

func TestTwinsHideNoPlan(t *testing.T) {
	for seed := range testkit.Count(200) {
		c := withTwins(seed)
		if seed%2 == 1 {
			c = testkit.Plain(seed / 2)
		}
		in := c.Instance(t)
		best, optimum := testkit.BruteForce(in)
		plan := solvetest.Run(t, branchAlone, in, model.Options{Threads: 1, Effort: 10_000}).Plan()
		if best == nil && plan.Status != model.Infeasible || best != nil && (plan.Status != model.Optimal || !testkit.Close(plan.Cost, optimum)) {
			t.Fatalf("seed %d: %s at %v, optimum %v\n%v", seed, plan.Status, plan.Cost, optimum, c)
		}
	}
}

func TestWideQueriesOnEqualNodesAreProvedWithLittleWork(t *testing.T) {
	options := generate.DefaultEdge
	options.Queries = 200
	problem, _, err := generate.Edge(options)
	if err != nil {
		t.Fatal(err)
	}
	for query := range slices.Chunk(problem.Queries, 1) {
		problem.Queries = query
		if run := solvetest.Run(t, branchAlone, testkit.Case{Problem: problem}.Instance(t), model.Options{Effort: 100}); !run.Settled() {
			t.Errorf("%s: the bound is %v, and the plan %s", query[0].Name, run.Bound(), run.Plan().Status)
		}
	}
}
