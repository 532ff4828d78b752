package search

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/lns"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func open(t *testing.T, c testkit.Case, options model.Options) (run *solve.Run, enough bool) {
	t.Helper()
	_, run = solve.Start(context.Background(), c.Instance(t), options)
	defer run.Stop()
	return run, FirstPlan(context.Background(), run)
}

func TestADraftIsAPlanThatNoMethodStartsFrom(t *testing.T) {
	tree, err := generate.Trees(60, 3)
	if err != nil {
		t.Fatal(err)
	}
	queries, _ := solvetest.Edge(t, 6000, 0.85)
	for name, problem := range map[string]*model.Problem{"tree": tree, "queries": queries} {
		c := testkit.Case{Problem: problem}
		run, enough := open(t, c, model.Options{Time: time.Hour})
		draft, searched := run.Plan(), solvetest.Run(t, Solve, c.Instance(t), model.Options{Effort: 20}).Plan()
		if best, _ := run.Best(); enough || best != nil || !draft.Status.Usable() || draft.Cost > 1.25*searched.Cost {
			t.Errorf("%s: enough is %v and the draft %s at %v, where a search finds %v", name, enough, draft.Status, draft.Cost, searched.Cost)
		}
	}
}

func TestOpensAnyProblemAlikeAtAnyThreads(t *testing.T) {
	opened := 0
	for seed := range 60 {
		c := testkit.Random(seed, testkit.Shape{Nodes: 5 + seed, Queries: 1 + seed, Replicas: 400, Parallelism: 1 + seed%5, Valued: seed%2 == 0})
		one, _ := open(t, c, model.Options{Threads: 1})
		two, _ := open(t, c, model.Options{Threads: 2})
		if !maps.Equal(one.Plan().Placement, two.Plan().Placement) {
			t.Errorf("seed %d: one thread and two open differently", seed)
		}
		if one.Feasible() {
			opened++
		}
	}
	if opened < 10 {
		t.Errorf("only %d problems got a first plan", opened)
	}
}

func TestALargePlanIsRepairedAndLeftAlone(t *testing.T) {
	problem, planted := solvetest.Edge(t, manyReplicas, 1)
	if _, enough := open(t, testkit.Case{Problem: problem, From: planted}, model.Options{}); enough {
		t.Error("a plan that holds is not searched, though improving it is all there is to ask for")
	}
	// The node's replicas have latency limits, and its neighbours are nearly full.
	problem.Nodes[0].Capacity = nil
	c := testkit.Case{Problem: problem, From: planted}
	run, enough := open(t, c, model.Options{})
	if plan := run.Plan(); !enough || !plan.Status.Usable() || len(plan.Moves) == 0 || len(plan.Moves) > manyReplicas/10 {
		t.Errorf("enough is %v, and the plan %s with %d moves", enough, plan.Status, len(plan.Moves))
	}
	for _, options := range []model.Options{{Effort: 1000}, {Time: time.Hour}, {Gap: 0.01}} {
		if run, enough := open(t, c, options); enough || !run.Feasible() {
			t.Errorf("%+v: enough is %v, and feasible %v", options, enough, run.Feasible())
		}
	}
}

// halved returns a large problem with an old plan for half of its queries.
func halved(t *testing.T) testkit.Case {
	t.Helper()
	problem, planted := solvetest.Edge(t, manyReplicas, 0.85)
	kept := map[string]bool{}
	for i := range problem.Queries {
		kept[problem.Queries[i].Name] = i%2 == 0
	}
	maps.DeleteFunc(planted.Placement, func(replica, _ string) bool {
		query, _, _ := strings.Cut(replica, "/")
		return !kept[query]
	})
	return testkit.Case{Problem: problem, From: planted}
}

func TestAPlanThatLacksMuchIsSearchedWhateverItsRepairTook(t *testing.T) {
	if run, enough := open(t, halved(t), model.Options{Effort: 1}); enough || !run.Feasible() {
		t.Errorf("enough is %v, and feasible %v", enough, run.Feasible())
	}
}

func TestALateRepairMeetsTheLimitsButDoesNotPolish(t *testing.T) {
	in := halved(t).Instance(t)
	effort := func(limit time.Duration) int {
		_, run := solve.Start(context.Background(), in, model.Options{Time: limit})
		defer run.Stop()
		repaired := lns.Repair(context.Background(), run)
		if !run.Feasible() {
			t.Errorf("no plan in %v", limit)
		}
		return repaired.Effort
	}
	if late, early := effort(time.Nanosecond), effort(time.Hour); late >= early {
		t.Errorf("a repair takes an effort of %d after its deadline, and %d before", late, early)
	}
}

func TestRepairFindsAQueryThatHasBecomeLate(t *testing.T) {
	problem, old := cluster(8, model.Node{}), &model.Plan{Placement: map[string]string{}}
	for i := range manyReplicas / 2 {
		query := chain(2)
		query.Name = fmt.Sprint(i)
		problem.Queries = append(problem.Queries, query)
		old.Placement[query.Name+"/0"], old.Placement[query.Name+"/1"] = "n0", "n1"
	}
	problem.Queries[7].MaxLatency = new(model.Millis(5))
	run, enough := open(t, testkit.Case{Problem: problem, From: old, MaxMoves: new(1)}, model.Options{})
	if plan := run.Plan(); !enough || len(plan.Moves) != 1 || !strings.HasPrefix(plan.Moves[0].Operator, "7/") {
		t.Errorf("enough is %v, and the plan %s with moves %v", enough, plan.Status, plan.Moves)
	}
}

// Each node is left with half the room that the lost node's replica needs.
func TestRepairDisplacesOthers(t *testing.T) {
	problem, old := &model.Problem{}, &model.Plan{Placement: map[string]string{}}
	add := func(name, node string, demand model.Quantity) {
		operator := model.Operator{Name: "op", Demand: map[string]model.Figure{"cpu": {Value: demand}}}
		problem.Queries = append(problem.Queries, model.Query{Name: name, Operators: []model.Operator{operator}})
		old.Placement[name+"/op"] = node
	}
	for i := range 500 {
		node := fmt.Sprint("n", i)
		problem.Nodes = append(problem.Nodes, model.Node{Name: node, Capacity: map[string]model.Quantity{"cpu": 12}})
		for j := range 11 {
			add(fmt.Sprint(node, "-", j), node, 1)
		}
	}
	for i := range 6 {
		add(fmt.Sprint("homeless", i), "gone", 2)
	}
	// A limit keeps the problem from a specialist.
	run, enough := open(t, testkit.Case{Problem: problem, From: old, MaxMoves: new(100)}, model.Options{})
	if plan := run.Plan(); !enough || len(plan.ForcedMoves) != 6 || len(plan.Moves) != 6 {
		t.Errorf("%s with %d forced moves and %d others, want 6 of each", plan.Status, len(plan.ForcedMoves), len(plan.Moves))
	}
}
