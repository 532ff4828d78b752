package cause

import (
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestNeverBlamesAFeasibleProblem(t *testing.T) {
	proved := 0
	for seed := range testkit.Count(1500) {
		c := testkit.Tiny(seed)
		in := c.Instance(t)
		if causes := Find(in); len(causes) > 0 {
			if a, _ := testkit.BruteForce(in); a != nil {
				t.Fatalf("seed %d: %v, but %v is feasible\n%v", seed, causes, a, c)
			}
			proved++
		}
	}
	if proved == 0 {
		t.Error("no problem was proved infeasible")
	}
}

func TestNamesTheCause(t *testing.T) {
	const cluster = `nodes: [{name: a, capacity: {cpu: 4}}, {name: b, capacity: {cpu: 2}}, {name: c, capacity: {cpu: 1}}]
network: {links: [{between: [a, b], latency: 9}]}
queries:
- name: q
  `
	for query, want := range map[string]string{
		`operators: [{name: x, require: {gpu: yes}}]`:              "p.yaml:5: operator q/x may use no node: none meets its require gpu=yes",
		`operators: [{name: x, demand: {cpu: 5}}]`:                 "it needs 5 cpu, and the nearest, a, has 4",
		`operators: [{name: x, parallelism: 8, demand: {cpu: 1}}]`: "need 8 cpu, and all nodes together have 7",

		`operators: [{name: x, parallelism: 3, pin: b, demand: {cpu: 1}}]`:                                   "need 3 cpu, but may use only node b, which has 2",
		"operators: [{name: x, parallelism: 4}]\n  rules: [{apart: [x]}]":                                    "4 replicas to keep apart, and only 3 places",
		"operators: [{name: x, pin: a}, {name: y, pin: b}]\n  rules: [{together: [x, y]}]":                   "may use no place in common",
		"operators: [{name: x, pin: a}, {name: y, pin: c}]\n  streams: [{from: x, to: y, rate: 0}]":          "no route brings all the streams of operator q/y",
		"max_latency: 5\n  operators: [{name: x, pin: a}, {name: y, pin: b}]\n  streams: [{from: x, to: y}]": "takes at least 9 ms up to operator y, over its max_latency of 5 ms",
	} {
		problem, err := format.Parse("p.yaml", []byte(cluster+query))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(Find(testkit.Case{Problem: problem}.Instance(t)), "\n"); !strings.Contains(got, want) {
			t.Errorf("%s\ngot  %s\nwant %s", query, got, want)
		}
	}
}

func TestNamesANodeThatCannotKeepItsReplicas(t *testing.T) {
	problem, err := format.Parse("p.yaml", []byte(`nodes: [{name: a, capacity: {cpu: 4}}, {name: b, capacity: {cpu: 0}}]
queries: [{name: q, operators: [{name: x, parallelism: 2, demand: {cpu: 1}}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	c := testkit.Case{Problem: problem, From: &model.Plan{Placement: map[string]string{"q/x#0": "b", "q/x#1": "b"}}, MaxMoves: new(1)}
	if got := strings.Join(Find(c.Instance(t)), ""); !strings.Contains(got, "q/x#0 no longer fits on node b; that takes 2 moves in all") {
		t.Errorf("got %q", got)
	}
	if c.MaxMoves = new(2); Find(c.Instance(t)) != nil {
		t.Error("two moves are blamed, though they are enough")
	}
}
