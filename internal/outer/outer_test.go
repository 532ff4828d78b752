package outer_test

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/outer"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func parse(t *testing.T, text string) *model.Problem {
	t.Helper()
	p, err := format.Load(strings.NewReader(text), "-")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// place returns a usable plan, which Check confirms.
func place(t *testing.T, p *model.Problem, options model.Options) *model.Plan {
	t.Helper()
	return placeUntil(t.Context(), t, p, options)
}

func placeUntil(ctx context.Context, t *testing.T, p *model.Problem, options model.Options) *model.Plan {
	t.Helper()
	plan, err := outer.Place(ctx, p, options)
	if err != nil || !plan.Status.Usable() {
		t.Fatalf("got %+v, %v", plan, err)
	}
	checked, err := outer.Check(p, plan, options)
	if err != nil || checked.Status != model.Feasible || !testkit.Close(checked.Cost, plan.Cost) {
		t.Fatalf("a plan that costs %v is checked as %+v, %v", plan.Cost, checked, err)
	}
	return plan
}

// nodesOf returns the different nodes of the replicas whose names have a prefix.
func nodesOf(plan *model.Plan, prefix string) (nodes []string) {
	for replica, node := range plan.Placement {
		if strings.HasPrefix(replica, prefix) {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func pipeline(withinSite float64, partitioning model.Partitioning) string {
	return fmt.Sprintf(`
nodes: [{name: tm, count: 4, capacity: {cpu: 4, operators: 8}}]
network: {within_site: {cost: %v}}
queries:
- name: job
  operators:
  - {name: read, parallelism: 4, demand: {cpu: 100m}}
  - {name: score, parallelism: 4, demand: {cpu: 900m}}
  - {name: write, parallelism: 4, demand: {cpu: 100m}}
  streams:
  - {from: read, to: score, rate: 10, partitioning: %s}
  - {from: score, to: write, rate: 10, partitioning: %[2]s}`, withinSite, partitioning)
}

func TestEqualCostsGoToEvenLoad(t *testing.T) {
	for _, text := range []string{pipeline(0, model.Shuffle), pipeline(1, model.Forward)} {
		for seed := range uint64(10) {
			if plan := place(t, parse(t, text), model.Options{Seed: seed}); plan.Cost != 0 || len(nodesOf(plan, "job/score")) != 4 {
				t.Errorf("seed %d: got %v at a cost of %v", seed, plan.Placement, plan.Cost)
			}
		}
	}
}

func TestEvenLoadIsNoReasonToMove(t *testing.T) {
	old := &model.Plan{Placement: map[string]string{}}
	for i := range 4 {
		old.Placement[fmt.Sprint("job/score#", i)] = "tm-1"
	}
	plan := place(t, parse(t, pipeline(0, model.Shuffle)), model.Options{From: old, MinSaving: new(0.0)})
	if len(plan.Moves) > 0 || slices.Contains(nodesOf(plan, "job/read"), "tm-1") {
		t.Errorf("got %v", plan.Placement)
	}
}

// fleet has several jobs on a catalogue in three zones. Its verbs take the count of each node, and more fields.
const fleet = `
nodes:
- {name: a, count: %d, site: a, capacity: {cpu: 8, memory: 32}, fixed_cost: 280}
- {name: b, count: %[1]d, site: b, capacity: {cpu: 8, memory: 32}, fixed_cost: 280}
- {name: c, count: %[1]d, site: c, capacity: {cpu: 4, memory: 16}, fixed_cost: 150}
network: {default: {cost: 0.5}}
%s
queries:
- &job
  name: one
  operators:
  - {name: read, parallelism: 3, load_per_rate: {cpu: 0.005}, demand: {memory: 1}}
  - {name: score, max_parallelism: 32, load_per_rate: {cpu: 0.02}, max_load: {cpu: 1}, demand: {memory: 1}}
  - {name: rank, parallelism: 3, weights: [4, 1, 1], load: {cpu: 1.5}, demand: {memory: 2}}
  streams: [{from: read, to: score, rate: 200}, {from: score, to: rank, selectivity: 0.1}]
  rules: [{spread: [read], by: site}]
- {<<: *job, name: two}
- {<<: *job, name: three}`

const byZone = "survive: [{by: site}]"

var goals = []model.Goal{model.CostGoal, model.ThroughputGoal, model.BalanceGoal}

func TestAResultDoesNotDependOnThreads(t *testing.T) {
	t.Parallel()
	p := parse(t, fmt.Sprintf(fleet, 4, byZone))
	for _, goal := range goals {
		one, two := place(t, p, model.Options{Goal: goal, Effort: 40, Threads: 1}), place(t, p, model.Options{Goal: goal, Effort: 40, Threads: 2})
		if one.Seconds = two.Seconds; !reflect.DeepEqual(one, two) {
			t.Errorf("%s: one thread gives %+v, and two give %+v", goal, one, two)
		}
	}
}

func TestCancellingKeepsTheBestSoFar(t *testing.T) {
	for _, survive := range []string{"", byZone} {
		for _, goal := range goals {
			ctx, cancel := context.WithCancel(t.Context())
			placeUntil(ctx, t, parse(t, fmt.Sprintf(fleet, 4, survive)), model.Options{Goal: goal, Effort: 60, Progress: func(model.Progress) { cancel() }})
			if ctx.Err() == nil {
				t.Errorf("%s: no progress was reported", goal)
			}
			cancel()
		}
	}
}

// With this effort, only the time can end the loops.
func TestTimeEndsEveryLoop(t *testing.T) {
	t.Parallel()
	p, options := parse(t, fmt.Sprintf(fleet, 4, byZone)), model.Options{Time: 100 * time.Millisecond, Effort: 1 << 30}
	if _, err := outer.Frontier(t.Context(), p, options); err != nil {
		t.Error(err)
	}
	for _, options.Goal = range goals {
		if plan, err := outer.Place(t.Context(), p, options); err != nil || plan.Status == model.Infeasible {
			t.Errorf("%s: got %+v, %v", options.Goal, plan, err)
		}
	}
}

func TestABaselineRefusesTheLoopsByName(t *testing.T) {
	p := parse(t, fmt.Sprintf(fleet, 4, byZone))
	for _, solver := range []string{"random", "anneal", "rounding", "dpop", "search,anneal"} {
		_, err := outer.Place(t.Context(), p, model.Options{Solver: solver, Goal: model.BalanceGoal})
		if err == nil || !strings.HasSuffix(err.Error(), "does not support: --goal balance; max_parallelism; survive") {
			t.Errorf("%s: got %v", solver, err)
		}
	}
}

func TestReplanningKeepsWhatIsInForce(t *testing.T) {
	t.Parallel()
	for _, survive := range []string{"", byZone} {
		p := parse(t, fmt.Sprintf(fleet, 4, survive))
		for _, goal := range goals {
			old := place(t, p, model.Options{Goal: goal, Effort: 60})
			plan := place(t, p, model.Options{Goal: goal, Effort: 60, From: old, Seed: 1, MinSaving: new(0.5)})
			if !maps.Equal(plan.Placement, old.Placement) || plan.Cost > old.Cost {
				t.Errorf("%s, %s: %+v became %+v", goal, survive, old, plan)
			}
		}
	}
}

func TestParallelismChangesOnlyWhereItMust(t *testing.T) {
	p := parse(t, `
nodes: [{name: n, capacity: {cpu: 64}}]
queries:
- name: q
  operators:
  - {name: wide, max_parallelism: 50, load: {cpu: 2}, max_load: {cpu: 1}}
  - {name: hot, max_parallelism: 50, load: {cpu: 5}, max_load: {cpu: 1}}
  - {name: after, max_parallelism: 50}
  streams: [{from: hot, to: after, rate: 1, partitioning: forward}]`)
	if plan, want := place(t, p, model.Options{}), (map[string]int{"q/wide": 2, "q/hot": 5, "q/after": 5}); !maps.Equal(plan.Parallelism, want) || plan.Status != model.Optimal {
		t.Errorf("afresh, got %v, which is %s", plan.Parallelism, plan.Status)
	}
	old := &model.Plan{Placement: map[string]string{"q/hot": "n", "q/after": "n"}}
	for i := range 9 {
		old.Placement[fmt.Sprint("q/wide#", i)] = "n"
	}
	if plan, want := place(t, p, model.Options{From: old}), (map[string]int{"q/wide": 9, "q/hot": 5, "q/after": 5}); !maps.Equal(plan.Parallelism, want) {
		t.Errorf("from an old plan, got %v", plan.Parallelism)
	}
}

func TestMoreReplicasCanFillCheaperNodes(t *testing.T) {
	p := parse(t, `
nodes: [{name: n, count: 40, capacity: {cpu: 1.5}, fixed_cost: 10}]
queries: [{name: q, operators: [{name: x, max_parallelism: 400, load: {cpu: 30}, max_load: {cpu: 1}}]}]`)
	// The 30 replicas that max_load asks for would take a node each.
	if plan := place(t, p, model.Options{}); plan.Cost != 200 || plan.Parallelism["q/x"] != 40 {
		t.Errorf("got %v, at a cost of %v", plan.Parallelism, plan.Cost)
	}
}

func TestThroughputIsFoundBelowOne(t *testing.T) {
	p := parse(t, `
nodes: [{name: n, count: 3, capacity: {cpu: 1}}]
queries: [{name: q, operators: [{name: x, parallelism: 4, load: {cpu: 4}}]}]`)
	if plan := place(t, p, model.Options{Goal: model.ThroughputGoal}); *plan.Headroom != 0.5 || *plan.GoalBound != 0.5 || plan.Status != model.Optimal {
		t.Errorf("got %+v", plan)
	}
}

func TestThroughputComesNearItsBoundAtSize(t *testing.T) {
	t.Parallel()
	p := parse(t, `
nodes: [{name: small, count: 12, site: a, capacity: {cpu: 8, memory: 40}}, {name: large, count: 6, site: b, capacity: {cpu: 24, memory: 64}}]
queries: [{name: q, operators: [{name: light, parallelism: 300, load: {cpu: 50}, demand: {memory: 1}}, {name: keyed, load: {cpu: 100}, demand: {memory: 2}}],
  streams: [{from: light, to: keyed, rate: 5}]}]`)
	keyed := &p.Queries[0].Operators[1]
	for keyed.Parallelism = 0; keyed.Parallelism < 120; keyed.Parallelism++ {
		keyed.Weights = append(keyed.Weights, 1/model.Quantity(keyed.Parallelism+3))
	}
	if plan := place(t, p, model.Options{Goal: model.ThroughputGoal, Effort: 100}); *plan.Headroom < 0.99*240/150 || *plan.GoalBound > 1.001*240/150 {
		t.Errorf("a headroom of %v and a bound of %v, where the cores allow 1.6", *plan.Headroom, *plan.GoalBound)
	}
}

const threeNodes = `
nodes:
- {name: a, capacity: {cpu: 4}, fixed_cost: 10}
- {name: b, capacity: {cpu: 2}, fixed_cost: 20}
- {name: c, capacity: {cpu: 4}, fixed_cost: 30}
survive: [{}]
queries: [{name: q, operators: [{name: x, demand: {cpu: 3}}, {name: fixed, pin: a}]}]`

func TestCheckNamesWhatIsWrongWithAFailover(t *testing.T) {
	for _, c := range []struct {
		standby []string
		moves   map[string]string
		want    string
	}{
		{[]string{"c"}, map[string]string{"q/x": "c"}, ""},
		{[]string{"c"}, nil, ""},
		{nil, nil, "the loss of node a: no failover was found"},
		{nil, map[string]string{"q/x": "c"}, "to c, which the plan does not pay for"},
		{[]string{"b"}, map[string]string{"q/x": "b"}, "b/cpu has a load of 3, over its capacity of 2"},
		{[]string{"c"}, map[string]string{"q/x": "a"}, "to a, which is lost"},
		{[]string{"c"}, map[string]string{"q/x": "c", "q/fixed": "c"}, "q/fixed, to c, which it may not use"},
		{[]string{"c"}, map[string]string{}, "q/x has no node"},
		{[]string{"d"}, nil, `unknown node "d"`},
		{[]string{"c"}, map[string]string{"q/y": "c"}, `unknown operator "q/y"`},
	} {
		plan := &model.Plan{Placement: map[string]string{"q/x": "a", "q/fixed": "a"}, Standby: c.standby}
		if c.moves != nil {
			plan.Failover = map[string]map[string]string{"a": c.moves}
		}
		checked, err := outer.Check(parse(t, threeNodes), plan, model.Options{})
		switch {
		case err != nil && c.want != "" && strings.Contains(err.Error(), c.want):
		case err == nil && c.want == "" && checked.Status == model.Feasible && checked.Cost == 40 && checked.Failover["a"]["q/x"] == "c":
		case err == nil && c.want != "" && checked.Status == model.Violated && strings.Contains(checked.Violations[0].Subject, c.want):
		default:
			t.Errorf("%+v: got %+v, %v", c, checked, err)
		}
	}
}

func TestAPlanSaysWhichReplicasStop(t *testing.T) {
	plan := place(t, parse(t, threeNodes), model.Options{})
	if want := "these replicas stop, as no node left may host them: q/fixed after the loss of node a"; !slices.Contains(plan.Notes, want) {
		t.Errorf("got %q", plan.Notes)
	}
}

func TestALossOfEveryNodeIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"nodes: [{name: w, count: 4}, {name: v, count: 0}]\n" + byZone: `:2: every node has the site "w", so no plan can survive its loss`,
		"nodes: [{name: w}]\nsurvive: [{}]":                            ":2: there is only one node",
	} {
		_, err := outer.Place(t.Context(), parse(t, text+"\nqueries: [{name: q, operators: [{name: x}]}]"), model.Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTooSmallAFleetIsProvedInfeasible(t *testing.T) {
	plan, err := outer.Place(t.Context(), parse(t, fmt.Sprintf(fleet, 1, byZone)), model.Options{Effort: 40})
	if err != nil || plan.Status != model.Infeasible || !strings.Contains(strings.Join(plan.Causes, ""), "the loss of site") {
		t.Errorf("got %+v, %v", plan, err)
	}
}

// Each of these is too large to enumerate, and the cheapest placement without a loss does not survive.
func TestAPlacementLeavesRoomForItsFailovers(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"others hold the only room": `
nodes:
- {name: gpu, count: 6, labels: {gpu: yes}, capacity: {cpu: 4}}
- {name: plain, count: 6, capacity: {cpu: 8}, price: {cpu: 1}}
survive: [{}]
queries: [{name: q, operators: [{name: train, parallelism: 4, require: {gpu: yes}, demand: {cpu: 3}}, {name: serve, parallelism: 20, demand: {cpu: 1}}]}]`,
		"a peer is too far": `
nodes:
- {name: near, count: 4, site: near, capacity: {cpu: 8}, price: {cpu: 1}}
- {name: next, count: 4, site: next, capacity: {cpu: 8}, price: {cpu: 1}}
- {name: far, count: 1, site: far, capacity: {cpu: 100}}
network: {default: {cost: 0, latency: 50}, links: [{between: [near, next], latency: 1}]}
survive: [{by: site}]
queries:
- &job {name: one, max_latency: 5, operators: [{name: x, parallelism: 4, demand: {cpu: 1}}, {name: y, parallelism: 4, demand: {cpu: 1}}], streams: [{from: x, to: y, rate: 1}]}
- {<<: *job, name: two, rules: [{together: [y]}]}
- {<<: *job, name: three, rules: [{spread: [x], by: site, max_skew: 4}]}`,
	} {
		t.Run(name, func(t *testing.T) { place(t, parse(t, text), model.Options{Effort: 300}) })
	}
}

// Nodes that are alone in their sites form one clique, which leaves gaps in the cliques' numbers.
func TestEveningTakesLoneNodesBeforeASite(t *testing.T) {
	place(t, parse(t, `
nodes: [{name: a, capacity: {cpu: 2}}, {name: b, capacity: {cpu: 2}}, {name: c, count: 2, capacity: {cpu: 2}}]
network: {default: {cost: 1}}
queries: [{name: q, operators: [{name: x, parallelism: 3, demand: {cpu: 1}}]}]`), model.Options{})
}

func TestQueriesAreRejectedSoThatTheRestSurvive(t *testing.T) {
	p := parse(t, "nodes: [{name: a, count: 10, capacity: {cpu: 4}}, {name: b, count: 10, capacity: {cpu: 4}}]\n"+byZone+"\nqueries: [{name: q, operators: [{name: x}]}]")
	for i := range 80 {
		p.Queries = append(p.Queries, model.Query{Name: fmt.Sprint("q", i), Value: new(model.Quantity(i + 1)), Operators: []model.Operator{
			{Name: "x", Demand: map[string]model.Figure{"cpu": {Value: 1}}},
		}})
	}
	if plan := place(t, p, model.Options{Effort: 100}); len(plan.Rejected) != 40 || plan.Cost != 40*41/2 || *plan.Gap > 1e-4 {
		t.Errorf("got %+v", plan)
	}
}
