package solve_test

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/registry"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

// optimal lists the solvers that must reach the optimum of a tiny problem that they accept.
var optimal = []string{"auto", "exact", "dpop", "highs"}

// reference is a case with the cost that brute force finds.
type reference struct {
	testkit.Case
	optimum float64
}

func solved(t *testing.T, c testkit.Case) reference {
	t.Helper()
	_, optimum := testkit.BruteForce(c.Instance(t))
	return reference{c, optimum}
}

// TestConformance runs each feature, and mixtures of them, through each solver. A solver
// honours a feature or refuses it by name.
func TestConformance(t *testing.T) {
	cases := map[string][]reference{}
	for _, feature := range testkit.Features {
		for seed := 0; seed < testkit.Count(8) && !feature.Outer; seed++ {
			cases[feature.Name] = append(cases[feature.Name], solved(t, testkit.Plain(seed).With(seed, feature)))
		}
	}
	for seed := range testkit.Count(100) {
		cases["mixed"] = append(cases["mixed"], solved(t, testkit.Mixed(seed)))
	}
	for _, solver := range registry.Names() {
		t.Run(solver, func(t *testing.T) {
			share := 1
			if solver == "highs" {
				testenv.Program(t, "highs")
				share = 4 // each case starts a process
			}
			for feature, list := range cases {
				for seed, c := range list[:len(list)/share] {
					if err := conforms(t, solver, c); err != "" {
						t.Errorf("%s, seed %d: %s\n%v", feature, seed, err, c.Case)
					}
				}
			}
		})
	}
}

// conforms returns what a solver gets wrong about a case, or nothing.
func conforms(t *testing.T, solver string, c reference) string {
	t.Helper()
	options, in := c.Options(), c.Instance(t)
	options.Solver, options.Threads, options.Effort = solver, 1, 2
	if slices.Contains(optimal, solver) {
		options.Effort = 0
	}
	chain, err := registry.Choose(options)
	if err != nil {
		t.Fatal(err)
	}
	result, err := chain.Solve(t.Context(), in, options, nil)
	if refusal, ok := errors.AsType[*model.InputError](err); ok && solver != "auto" && solver != "search" && solver != "exact" {
		if _, named, _ := strings.Cut(refusal.Cause, "does not support: "); named != "" && strings.Contains(in.Features().String(), strings.Split(named, "; ")[0]) {
			return ""
		}
	}
	if err = errors.Join(err, result.Fault); err != nil {
		return err.Error()
	}
	plan, cost := result.Plan(), math.Inf(1)
	if plan.Status.Usable() {
		breakdown, feasible := testkit.Naive(c.Case, plan.Placement)
		if cost = plan.Cost; !feasible || !testkit.Close(breakdown.Total(), cost) {
			return "the naive twin disagrees with the plan"
		}
	}
	exact := !in.Features().Has(^instance.Core) || solver == "auto" || solver == "exact"
	switch {
	case result.Bound > c.optimum && solve.Gap(result.Bound, c.optimum) > 1e-7:
		return fmt.Sprintf("a bound of %v, for an optimum of %v", result.Bound, c.optimum)
	case slices.Contains(optimal, solver) && exact && !testkit.Close(cost, c.optimum):
		return fmt.Sprintf("a cost of %v, for an optimum of %v", cost, c.optimum)
	}
	return ""
}

// A feature that nothing read would pass the conformance suite, so each must change an optimum.
func TestEveryFeatureChangesSomeOptimum(t *testing.T) {
	for _, feature := range testkit.Features {
		changed := feature.Outer
		for seed := 0; seed < 100 && !changed; seed++ {
			plain := testkit.Plain(seed)
			changed = !testkit.Close(solved(t, plain).optimum, solved(t, plain.With(seed, feature)).optimum)
		}
		if !changed {
			t.Errorf("%s never changes the optimum", feature.Name)
		}
	}
}

func TestEveryFieldOfTheModelBelongsToAFeature(t *testing.T) {
	owned := slices.Clone(testkit.PlainFields)
	for _, feature := range testkit.Features {
		owned = append(owned, feature.Fields...)
		used := map[string]bool{}
		for seed := 0; seed < 100 && !feature.Outer; seed++ {
			markUsed(reflect.ValueOf(testkit.Plain(seed).With(seed, feature).Problem), used)
		}
		for _, field := range feature.Fields {
			if !used[field] && !feature.Outer {
				t.Errorf("the feature %s never sets its field %s", feature.Name, field)
			}
		}
	}
	for _, field := range fieldsUnder(reflect.TypeFor[model.Problem]()) {
		if !slices.Contains(owned, field) {
			t.Errorf("%s belongs to no feature of testkit.Features", field)
		}
	}
}

func fieldsUnder(typ reflect.Type) (fields []string) {
	switch typ.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return fieldsUnder(typ.Elem())
	case reflect.Struct:
		for field := range typ.Fields() {
			fields = append(append(fields, typ.Name()+"."+field.Name), fieldsUnder(field.Type)...)
		}
	}
	return fields
}

// markUsed marks the fields under a value that are not zero.
func markUsed(v reflect.Value, used map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		markUsed(v.Elem(), used)
	case reflect.Slice:
		for i := range v.Len() {
			markUsed(v.Index(i), used)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !value.IsZero() {
				used[v.Type().Name()+"."+field.Name] = true
				markUsed(value, used)
			}
		}
	}
}
