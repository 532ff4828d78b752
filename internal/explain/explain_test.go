package explain

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/outer"
	"github.com/berth-placement/berth/internal/solve/state"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// query is a question with all that it is about.
type query struct {
	Question
	Problem *model.Problem
	Options model.Options
}

// solved yields tiny problems, until it has enough, with their optimum or nil.
func solved(t *testing.T, enough int, feasible bool, test func(seed int, c testkit.Case, in *instance.Instance, q query)) {
	t.Helper()
	for seed := 0; enough > 0; seed++ {
		c := testkit.Tiny(seed / 2)
		if seed%2 == 1 {
			c = testkit.Mixed(seed / 2)
		}
		in := c.Instance(t)
		q := query{Problem: c.Problem, Options: c.Options()}
		q.Options.Effort, q.Options.Threads = 5, 1
		if best, _ := testkit.BruteForce(in); best != nil {
			q.Plan = in.Plan(best)
		}
		if feasible == (q.Plan != nil) {
			test(seed, c, in, q)
			enough--
		}
	}
}

func ask(t *testing.T, q query) *Answer {
	t.Helper()
	answer, err := Explain(t.Context(), q.Problem, q.Question, q.Options)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestConflictsAreMinimal(t *testing.T) {
	kinds := map[RequirementKind]bool{}
	solved(t, 200, false, func(seed int, c testkit.Case, in *instance.Instance, q query) {
		conflict := ask(t, q).Conflict
		if conflict == nil || !conflict.Minimal {
			t.Fatalf("seed %d: conflict %+v\n%v", seed, conflict, c)
		}
		feasible := func(kept []Requirement) bool {
			problem, options := relax(state.NewTables(in), q.Options, kept)
			relaxed, err := instance.Prepare(problem, options)
			if err != nil {
				t.Fatal(err)
			}
			for a := range testkit.Assignments(relaxed) {
				if relaxed.Evaluate(a).Feasible() {
					return true
				}
			}
			return false
		}
		if feasible(conflict.Requirements) {
			t.Fatalf("seed %d: %+v can hold together\n%v", seed, conflict, c)
		}
		for i, r := range conflict.Requirements {
			if kinds[r.Kind] = true; !feasible(slices.Delete(slices.Clone(conflict.Requirements), i, i+1)) {
				t.Fatalf("seed %d: %+v is infeasible without %q\n%v", seed, conflict, r.Text, c)
			}
		}
	})
	if len(kinds) < 11 {
		t.Errorf("only these kinds were in a conflict: %v", kinds)
	}
}

func TestALongConflictComesWithItsCause(t *testing.T) {
	big := model.Operator{Name: "big", Demand: map[string]model.Figure{"cpu": {Value: 2}}}
	p := &model.Problem{Queries: []model.Query{{Name: "q", Operators: []model.Operator{big}}}}
	for _, name := range "abcdefghijkl" {
		p.Nodes = append(p.Nodes, model.Node{Name: string(name), Capacity: map[string]model.Quantity{"cpu": 1}})
	}
	if answer := ask(t, query{Problem: p}); len(answer.Conflict.Requirements) != 13 || len(answer.Causes) == 0 {
		t.Errorf("conflict %+v, causes %q", answer.Conflict, answer.Causes)
	}
}

func TestAVeryLongConflictIsMadeMinimalOnlyOnRequest(t *testing.T) {
	q := about(t, "{nodes: [{name: n, count: 140, capacity: {cpu: 1}}], queries: [{name: q, operators: [{name: x, demand: {cpu: 2}}]}]}", "")
	for _, q.Options.Time = range []time.Duration{0, time.Hour} {
		if answer := ask(t, q); answer.Conflict.Minimal != (q.Options.Time > 0) || len(answer.Conflict.Requirements) != 141 || len(answer.Causes) == 0 {
			t.Errorf("within %v: minimal is %v, causes %q", q.Options.Time, answer.Conflict.Minimal, answer.Causes)
		}
	}
}

func TestAllRequirementsTogetherAreTheProblem(t *testing.T) {
	solved(t, 100, true, func(seed int, _ testkit.Case, in *instance.Instance, q query) {
		if conflict, err := findConflict(t.Context(), in, q.Options); conflict != nil || err != nil {
			t.Fatalf("seed %d is feasible, but got %+v, %v", seed, conflict, err)
		}
	})
}

func TestEveryOtherNodeAgreesWithCheck(t *testing.T) {
	solved(t, 150, true, func(seed int, c testkit.Case, in *instance.Instance, q query) {
		for _, q.Operator = range slices.Sorted(maps.Keys(q.Plan.Placement)) {
			replica, seen := ask(t, q).Replicas[0], 1
			check := func(node string) *model.Plan {
				seen++
				changed := &model.Plan{Placement: maps.Clone(q.Plan.Placement)}
				changed.Placement[q.Operator] = node
				checked, err := outer.Check(c.Problem, changed, q.Options)
				if err != nil {
					t.Fatal(err)
				}
				return checked
			}
			for _, a := range replica.Alternatives {
				if checked := check(a.Node); checked.Status != model.Feasible || checked.Cost != a.Cost || a.Extra != a.Cost-q.Plan.Cost {
					t.Fatalf("seed %d: %s: %+v, but check gives %+v", seed, q.Operator, a, checked)
				}
			}
			for _, exclusion := range replica.RuledOut {
				for _, node := range exclusion.Nodes {
					if v := check(node).Violations; !slices.ContainsFunc(v, func(v model.Violation) bool { return v.Kind == exclusion.Kind }) {
						t.Fatalf("seed %d: %s: %+v, but check gives %+v", seed, q.Operator, exclusion, v)
					}
				}
			}
			if seen != len(in.Nodes) {
				t.Fatalf("seed %d: %+v covers %d of %d nodes", seed, replica, seen, len(in.Nodes))
			}
		}
	})
}

func TestCostsAddUpAndRejectionsLose(t *testing.T) {
	displaced := 0
	solved(t, 150, true, func(seed int, _ testkit.Case, _ *instance.Instance, q query) {
		answer := ask(t, q)
		queries, tenants, traffic := answer.Costs.Hosting, answer.Costs.Hosting, 0.0
		for _, share := range answer.Costs.Queries {
			queries += share.Cost
		}
		for _, share := range answer.Costs.Tenants {
			tenants += share.Cost
		}
		for _, link := range answer.Costs.Links {
			traffic += link.Cost
		}
		if !testkit.Close(queries, q.Plan.Cost) || !testkit.Close(tenants, q.Plan.Cost) || !testkit.Close(traffic, q.Plan.Breakdown.Traffic) {
			t.Fatalf("seed %d: %+v does not add up to %+v", seed, answer.Costs, q.Plan)
		}
		for _, r := range answer.Rejections {
			if displaced += len(r.DisplacedBy); r.Extra != nil && *r.Extra < -1e-9 {
				t.Fatalf("seed %d: %+v beats the optimum", seed, r)
			}
		}
	})
	if displaced == 0 {
		t.Error("no query was displaced")
	}
}

func TestALossFitsExactlyIfBruteForceSaysSo(t *testing.T) {
	solved(t, 150, true, func(seed int, c testkit.Case, in *instance.Instance, q query) {
		q.Without, q.Options.From, q.Options.MaxMoves = []string{in.Nodes[0].Name}, nil, nil
		// Without the node, a spread may count fewer groups.
		if slices.ContainsFunc(in.Rules, func(r instance.Rule) bool { return r.Kind == instance.Spread }) {
			return
		}
		in = in.Replacing(q.Plan, nil)
		fewest := math.MaxInt
		for a := range testkit.Assignments(in) {
			same := slices.EqualFunc(a, in.Home, func(x, y int32) bool { return x != 0 && (x == instance.None) == (y == instance.None) })
			if e := in.Evaluate(a); same && e.Feasible() {
				fewest = min(fewest, e.Moves)
			}
		}
		loss := ask(t, q).Loss
		if loss.Fits != (fewest < math.MaxInt) || loss.Plan != nil && slices.Contains(slices.Collect(maps.Values(loss.Plan.Placement)), q.Without[0]) {
			t.Fatalf("seed %d: %+v, but brute force needs %d moves\n%v", seed, loss, fewest, c)
		}
	})
}
