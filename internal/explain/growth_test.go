package explain

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// about returns a query on a problem and a plan in YAML; with an empty plan, it has none.
func about(t *testing.T, problem, plan string) (q query) {
	t.Helper()
	var err error
	if q.Problem, err = format.Parse("problem.yaml", []byte(problem)); err != nil {
		t.Fatal(err)
	}
	if plan != "" {
		if q.Plan, err = format.ParsePlan("plan.yaml", []byte(plan)); err != nil {
			t.Fatal(err)
		}
	}
	return q
}

func TestNoPlacementBeatsAHotReplicasHeadroom(t *testing.T) {
	named := 0
	solved(t, 300, true, func(seed int, _ testkit.Case, in *instance.Instance, q query) {
		x, err := Examine(q.Problem, q.Plan, q.Options)
		if err != nil {
			t.Fatal(err)
		}
		for _, hot := range hotReplicas(in, math.Inf(1), func(op int32) bool { return x.At.Runs(in.Operators[op].Replicas) }) {
			named++
			for a := range testkit.Assignments(in) {
				if plan := in.Plan(a); plan.Placement[hot.Name] != "" && plan.Status.Usable() && *plan.Headroom > hot.Headroom*sameFactor {
					t.Fatalf("seed %d: %+v, but %+v has %v", seed, hot, plan.Placement, *plan.Headroom)
				}
			}
		}
	})
	if named < 10 {
		t.Errorf("only %d replicas were named", named)
	}
}

func TestWhatOneMoreNodeOrReplicaGains(t *testing.T) {
	q := about(t, `nodes: [{name: n, count: 3, capacity: {cpu: 12}, fixed_cost: 5}]
queries:
  - name: q
    operators: [{name: x, parallelism: 3, load: {cpu: 6}, nodes: [n], cost: {n: 1}}, {name: y, parallelism: 3}]
    streams: [{from: x, to: y, rate: 0, partitioning: forward}]`,
		"placement: {q/x#0: n-1, q/x#1: n-1, q/x#2: n-2, q/y#0: n-1, q/y#1: n-1, q/y#2: n-2}")
	for scale, headrooms := range map[float64][]float64{1: {3, 6, 4}, 6: {0.5, 1, 4.0 / 6}} {
		q.Options.Scale = scale
		growth := ask(t, q).Growth
		if first := growth.Breaks[0]; first != (Break{model.ViolatesCapacity, "n-1/cpu", 12, 4 * scale, 3 / scale}) || len(growth.Gains) != 3 {
			t.Fatalf("at scale %v: %+v", scale, growth)
		}
		for i, want := range []Gain{{Kind: MoveReplicas}, {Kind: AddNode, Subject: "n-1", Extra: 5}, {Kind: AddReplica, Subject: "q/x", Extra: 1}} {
			if got := growth.Gains[i]; got.Kind != want.Kind || got.Subject != want.Subject || got.Extra != want.Extra || !testkit.Close(got.Headroom, headrooms[i]) {
				t.Errorf("at scale %v: %+v, want %+v and a headroom of %v", scale, got, want, headrooms[i])
			}
		}
	}
}

func TestALargeCatalogueHidesNoGain(t *testing.T) {
	q := about(t, `nodes: [{name: n, count: 100000, capacity: {cpu: 4}, fixed_cost: 5}]
queries: [{name: q, operators: [{name: x, parallelism: 20, load: {cpu: 4}}]}]`, "")
	q.Plan = &model.Plan{Placement: map[string]string{}}
	for i := range 20 {
		q.Plan.Placement[fmt.Sprint("q/x#", i)] = "n-30"
	}
	if gain := ask(t, q).Growth.Gains[1]; gain.Kind != AddNode || !testkit.Close(gain.Headroom, 2) {
		t.Errorf("got %+v, want a headroom of 2 from one more node", gain)
	}
}

const surviving = `nodes: [{name: a, count: 2, capacity: {cpu: 4}, fixed_cost: 5}, {name: b, count: 2, capacity: {cpu: 4}, fixed_cost: 6}]
survive: [{by: site}]
queries: [{name: q, operators: [{name: broker, pin: a-1}, {name: x, max_parallelism: 8, load: {cpu: 4}, max_load: {cpu: 2}}]}]`

func TestAPlannedLossFollowsItsFailover(t *testing.T) {
	q := about(t, surviving, "")
	q.Without = []string{"a"}
	answer := ask(t, q)
	if loss := answer.Loss; answer.Cost != 11 || !loss.Fits || !loss.Planned || !slices.Equal(loss.Excused, []string{"q/broker"}) || len(loss.Plan.Placement) != 2 {
		t.Errorf("cost %v, loss %+v", answer.Cost, loss)
	}
	q.Without, q.Operator = nil, "q/x#1"
	if replica := ask(t, q).Replicas[0]; replica.Alternatives[0].Extra != 0 || replica.Alternatives[0].Cost != 11 {
		t.Errorf("a node that is paid for already costs more: %+v", replica)
	}
}

func TestAConflictMayHoldALossOrTheHeadroom(t *testing.T) {
	q := about(t, surviving, "")
	q.Options.Headroom = 2.5
	var kinds []RequirementKind
	for _, r := range ask(t, q).Conflict.Requirements {
		kinds = append(kinds, r.Kind)
	}
	if !slices.Equal(slices.Compact(kinds), []RequirementKind{MustRun, Capacity, Survival, Headroom}) {
		t.Errorf("got %v", kinds)
	}
}

func TestAHotReplicaIsNamedWhenThereIsNoPlan(t *testing.T) {
	answer := ask(t, about(t, `nodes: [{name: n, count: 4, capacity: {cpu: 8}}]
queries: [{name: q, operators: [{name: top, parallelism: 4, weights: [1, 7, 1, 1], load: {cpu: 2}, max_load: {cpu: 1}}]}]`, ""))
	if len(answer.Hot) != 1 || answer.Hot[0].Name != "q/top#1" || !testkit.Close(answer.Hot[0].Headroom, 1/1.4) || !strings.Contains(answer.Hot[0].Why, "70%") {
		t.Errorf("hot: %+v", answer.Hot)
	}
	if c := answer.Conflict; len(c.Requirements) != 2 || c.Requirements[1].Kind != MaxLoad || c.Requirements[1].Line != 2 {
		t.Errorf("conflict: %+v", c)
	}
}

func TestALossNamesTheNodesThatAreNotPaidFor(t *testing.T) {
	q := about(t, `nodes: [{name: n, count: 3, site: s, capacity: {cpu: 4}, fixed_cost: 5}, {name: spare, capacity: {cpu: 4}, fixed_cost: 7}]
queries: [{name: q, operators: [{name: x, parallelism: 4, demand: {cpu: 1}}, {name: y, demand: {cpu: 3}}]}]`,
		"placement: {q/x#0: n-1, q/x#1: n-1, q/x#2: n-2, q/x#3: n-2, q/y: n-3}")
	// y fits on the paid nodes only if another replica makes room for it.
	q.Without = []string{"n-3"}
	if loss := ask(t, q).Loss; !loss.Fits || loss.Unpaid != nil || len(loss.Plan.Moves) != 1 {
		t.Errorf("without one: %+v", loss)
	}
	q.Without = []string{"n-2", "n-3"}
	if loss := ask(t, q).Loss; !loss.Fits || !slices.Equal(loss.Unpaid, []Share{{"spare", 7}}) {
		t.Errorf("without two: %+v", loss)
	}
	q.Without = []string{"n"}
	if loss := ask(t, q).Loss; loss.Fits || len(loss.Nodes) != 3 {
		t.Errorf("without all that are counted: %+v", loss)
	}
}

func TestAWideShuffleIsPooledAndStillAddsUp(t *testing.T) {
	q := about(t, `nodes: [{name: zoned, count: 2}]
queries: [{name: q, operators: [{name: x, parallelism: 300}, {name: y, parallelism: 300}], streams: [{from: x, to: y, rate: 9}]}]`, "")
	for i := range 100 {
		q.Problem.Nodes = append(q.Problem.Nodes, model.Node{Name: strings.Repeat("n", i+1)})
	}
	in := testkit.Case{Problem: q.Problem}.Instance(t)
	at := in.Empty()
	for replica := range at {
		at[replica] = int32(replica % len(in.Nodes))
	}
	q.Plan = in.Plan(at)
	links, total := ask(t, q).Costs.Links, 0.0
	for _, link := range links {
		total += link.Cost
	}
	if len(links) != 4 || links[0].From != PooledSites || links[0].To != PooledSites || !testkit.Close(total, q.Plan.Cost) {
		t.Errorf("%.4v do not add up to %v", links, q.Plan.Cost)
	}
}
