package instance_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

func compile(t *testing.T, text string) (*instance.Instance, error) {
	t.Helper()
	problem, err := format.Parse("p.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return instance.Compile(problem)
}

const (
	twoNodes = "nodes: [{name: east, labels: {zone: a}, capacity: {cpu: 4}}, {name: west}]\n"
	// A query's further fields follow on line 4.
	twoOperators = twoNodes + "queries:\n- {name: q, operators: [{name: read}, {name: filter}, {name: wide, parallelism: 2}],\n  "
	// An operator's further fields follow on line 3.
	oneOperator = twoNodes + "queries: [{name: q, operators: [{name: x,\n  "
)

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"queries: []", "the problem has no nodes"},
		{"nodes:\n- name: a\n- name: a", `:3: duplicate node name "a" (first at p.yaml:2)`},
		{"nodes: [{name: '*'}]", `cannot be named "*"`},
		{"nodes: [{name: a,\n  capacity: {cpu: -1}}]", `:2: capacity of "cpu" must not be negative`},
		{twoNodes + "network: {links: [{between: [east, wst]}]}", `:2: unknown site "wst"; did you mean "west"?`},
		{twoNodes + "network:\n  links:\n  - between: [east, west]\n  - {from: west, to: east}", `:5: duplicate link from "west" to "east"`},
		{twoNodes + "network: {links: [{from: east}]}", "either between"},
		{twoNodes + "queries: [{name: a/b, operators: [{name: x}]}]", "must not contain /"},
		{twoNodes + "queries: [{name: q, operators: [{name: 'x#1'}]}]", "must not contain #"},
		{twoNodes + "queries: [{name: q, operators: []}]", "has no operators"},
		{twoNodes + "queries: [{name: q, operators: [{name: x}]}]\nrules: [{apart: [q/x], penalty: 1}]", ":3: a rule across queries must be a hard"},
		{oneOperator + "pin: esat}]}]", `:3: unknown node "esat"; did you mean "east"?`},
		{oneOperator + "demand: {cpus: 1}}]}]", `:3: no node limits or prices resource "cpus"; did you mean "cpu"?`},
		{oneOperator + "demand: {operators: 2}}]}]", "is built in"},
		{oneOperator + "demand: {cpu: {'*': -1}}}]}]", ":3: demand on \"*\" must not be negative"},
		{oneOperator + "cost: {east: 1}}]}]", `:3: cost does not cover node "west"`},
		{oneOperator + "cost: 1e31}]}]", "past the limit of 1e+30"},
		{oneOperator + "parallelism: 1000000000}]}]", ":3: parallelism 1000000000 is outside the limits"},
		{twoOperators + "streams: [{from: read, to: read, rate: 0}]}", ":4: a stream leads from \"read\" to itself"},
		{twoOperators + "streams: [{from: read, to: wide, partitioning: forward, rate: 0}]}", "needs equal parallelism"},
		{twoOperators + "max_latency: 5, streams: [{from: read, to: filter}, {from: filter, to: read}]}", "form a cycle"},
		{twoOperators + "max_latency: 5}\nnetwork: {links: [{between: [east, west]}]}", `:5: no latency is given here, but the max_latency of query "q" needs one`},
		{twoOperators + "rules: [{over: [read], must: 'latency(read, read) < 1'}]}\nnetwork: {default: {cost: 1}}", ":5: no latency is given here"},
		{twoOperators + "rules: [{apart: [wide], by: zone}]}", `:4: node "west", which operator "q/wide" may use, has no label "zone"`},
		{twoOperators + "rules: [{apart: [wide], max_skew: 1}]}", "max_skew does not apply to apart"},
		{twoOperators + "rules: [{over: [wide], must: 'true'}]}", "parallelism 1"},
		{twoOperators + "rules: [{over: [read]}]}", "exactly one of must"},
		{twoOperators + "rules: [{over: [read], must: 'raed.name == \"east\"'}]}", `did you mean "read"?`},
		{twoOperators + "rules: [{over: [read], must: 'op[\"filter\"].name == \"east\"'}]}", `"filter" is not listed under over`},
		{twoOperators + "rules: [{over: [read], utility: 'read.capacity.cpus'}]}", `did you mean "cpu"?`},
		{twoOperators + "rules: [{over: [read], must: 'read.labels.zoen == \"a\"'}]}", `:4: must: no node has label "zoen"; did you mean "zone"?`},
		{twoOperators + "rules: [{over: [read], must: 'op.read.labels[\"accelerator\"] == \"\"'}]}", `no node has label "accelerator"; if that is as meant`},
		{twoOperators + "rules: [{over: [read], must: 'read.name'}]}", "expected bool"},
		{twoOperators + "rules: [{over: [read], utility: 'now().Unix()'}]}", "now"},
		{twoOperators + "rules: [{over: [read], table: [{at: [east]}, {at: [east]}]}]}", "duplicate table row"},
	} {
		_, err := compile(t, c.text)
		if _, ok := errors.AsType[*model.InputError](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngot  %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestAnOperatorMayHaveTheNameOfABuiltIn(t *testing.T) {
	in, err := compile(t, twoOperators+"rules: [{over: [read, filter], utility: 'filter.name == \"west\" ? hops(read, filter) : 7'}]}")
	if err != nil {
		t.Fatal(err)
	}
	if got := in.Evaluate(instance.Assignment{0, 1, 0, 0}).Cost; got != -1 {
		t.Errorf("cost %v, want -1", got)
	}
}

func TestALabelMayBeAbsent(t *testing.T) {
	in, err := compile(t, twoOperators+`rules: [{over: [read], must: 'read.labels.zone + read.labels?.gpu + read.labels?.["a/b"] + read.labels.site == "west"'}]}`)
	if err != nil {
		t.Fatal(err)
	}
	if !in.Evaluate(instance.Assignment{1, 0, 0, 0}).Feasible() {
		t.Errorf("the rule is broken; fault: %v", in.Fault())
	}
}

// A plan is the same whether it amends the old placement or is built anew, and a
// problem this large is validated and compiled on several cores.
func TestALargeReplacement(t *testing.T) {
	problem := &model.Problem{Nodes: []model.Node{{Name: "a"}, {Name: "b"}, {Name: "c"}}}
	for q := range 5000 {
		problem.Queries = append(problem.Queries, model.Query{
			Name: strconv.Itoa(q), Operators: []model.Operator{{Name: "x"}, {Name: "y", Parallelism: 2}},
			Streams: []model.Stream{{From: "x", To: "y", Rate: 2}},
		})
	}
	in, err := instance.Compile(problem)
	if err != nil {
		t.Fatal(err)
	}
	before, after, random := in.Empty(), in.Empty(), rand.New(rand.NewPCG(1, 2))
	for replica := range before {
		before[replica], after[replica] = random.Int32N(4)-1, random.Int32N(4)-1
	}
	old, want := in.Plan(before), in.Plan(after)
	for _, stale := range []bool{false, true} {
		if stale {
			old.Placement["gone/x"] = "a"
		}
		kept, replacing := maps.Clone(old.Placement), in.Replacing(old, nil)
		if got := replacing.Plan(after); !slices.Equal(replacing.Home, before) || !maps.Equal(got.Placement, want.Placement) || !maps.Equal(old.Placement, kept) {
			t.Errorf("with a stale name: %t: the homes or a placement differ", stale)
		}
	}

	problem.Queries[4000].Operators[0].Pin, problem.Queries[4999].Operators[0].Pin = "first", "second"
	if err := problem.Validate(); err == nil || !strings.Contains(err.Error(), `"first"`) {
		t.Errorf("got %v, want the first fault", err)
	}
	problem.Queries = problem.Queries[:4000]
	for q := range problem.Queries {
		problem.Queries[q].Operators[1].Parallelism = 1500 // no half of the queries has too many
	}
	if err := problem.Validate(); err == nil || !strings.Contains(err.Error(), `"y" takes the problem past the limit`) {
		t.Errorf("got %v, want the limit on replicas", err)
	}
}

func TestAFailingExpressionIsAFault(t *testing.T) {
	in, err := compile(t, twoOperators+"rules: [{over: [read], utility: 'int(read.labels.zone)'}]}")
	if err != nil {
		t.Fatal(err)
	}
	feasible := in.Evaluate(instance.Assignment{0, 0, 0, 0}).Feasible()
	if err := in.Fault(); feasible || err == nil || !strings.Contains(err.Error(), `p.yaml:4: the expression fails with "read" on "east"`) {
		t.Errorf("feasible: %t, fault: %v", feasible, err)
	}
}

func TestRoutesBreakTiesByLatencyLinksAndNames(t *testing.T) {
	for links, want := range map[string]string{
		"{between: [a, m], cost: 0.1}, {between: [m, z], cost: 0.2}, {between: [a, n], cost: 0.3, latency: 1}, {between: [n, z], cost: 0}": "m->z",
		"{between: [a, m]}, {between: [m, n]}, {between: [n, z]}, {between: [a, o]}, {between: [o, z]}":                                    "o->z",
		"{between: [a, n]}, {between: [n, o]}, {between: [o, z]}, {between: [a, m]}, {between: [m, p]}, {between: [p, z]}":                 "p->z",
		"{between: [a, z], cost: 9}, {between: [a, m], cost: 0}, {between: [m, z], cost: 0}":                                               "a->z",
	} {
		in, err := compile(t, "nodes: [{name: a}, {name: z}]\nnetwork: {sites: [p, o, n, m], links: ["+links+"]}")
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for link := range in.Network.Route(0, 1) {
			got = in.Network.LinkName(link)
			break
		}
		if got != want {
			t.Errorf("%s: the route ends with %s, want %s", links, got, want)
		}
	}
}

func TestFirstReplicaKeepsItsHomeWhenParallelismChanges(t *testing.T) {
	in, err := compile(t, twoOperators+"}")
	if err != nil {
		t.Fatal(err)
	}
	in = in.Replacing(&model.Plan{Placement: map[string]string{"q/read#0": "west", "q/filter": "gone", "q/wide": "east"}}, nil)
	plan := in.Plan(instance.Assignment{0, 0, 0, 1})
	if len(plan.Moves) != 1 || plan.Moves[0].Operator != "q/read" || len(plan.ForcedMoves) != 1 || plan.ForcedMoves[0].From != "gone" {
		t.Errorf("moves %v and forced moves %v", plan.Moves, plan.ForcedMoves)
	}
}

func TestAnExpressionsLoopsAreBounded(t *testing.T) {
	for expression, want := range map[string]string{
		"let r = 1..1000; all(r, {all(r, {all(r, {# > hops(read, read)})})})":             "past the limit of 10000 steps",
		"len(uniq(hops(read, read)..900000)) > 0":                                         "memory budget exceeded",
		"sum(map(filter(1..6, # % 2 == 0), # * #index)) == 16 && count(1..9, # > 7) == 2": "",
		`any(["a", "b"], {# == read.labels.zone}) && reduce(1..4, #acc * #) == 24`:        "",
	} {
		in, err := compile(t, twoOperators+"rules: [{over: [read], must: '"+expression+"'}]}")
		if err != nil {
			t.Fatal(err)
		}
		feasible := in.Evaluate(instance.Assignment{0, 0, 0, 0}).Feasible()
		if err := in.Fault(); feasible != (want == "") || !feasible && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: feasible: %t, fault: %v, want %q", expression, feasible, err, want)
		}
	}
}
