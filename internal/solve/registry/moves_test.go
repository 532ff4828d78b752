package registry_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve/registry"
	"github.com/berth-placement/berth/model"
)

func TestMovesMustSaveEnough(t *testing.T) {
	for name, c := range map[string]struct {
		operators string
		minSaving *float64
		moves     int
		noted     bool
	}{
		"too little":              {"{name: x, cost: {a: 1000, b: 999}}", nil, 0, true},
		"enough":                  {"{name: x, cost: {a: 1000, b: 980}}", nil, 1, false},
		"any saving":              {"{name: x, cost: {a: 1000, b: 999}}", new(0.0), 1, false},
		"a move_cost decides":     {"{name: x, cost: {a: 1000, b: 999}, move_cost: 0.5}", nil, 1, false},
		"beside a new operator":   {"{name: x, cost: {a: 1000, b: 999}}, {name: y}", nil, 0, true},
		"a move that is required": {"{name: x, cost: 1000, demand: {cpu: 1}}, {name: y, pin: a, demand: {cpu: 1}}", nil, 1, false},
	} {
		problem, err := format.Load(strings.NewReader(fmt.Sprintf(
			"nodes: [{name: a, capacity: {cpu: 1}}, {name: b, capacity: {cpu: 1}}]\nqueries: [{name: q, operators: [%s]}]", c.operators)), "-")
		if err != nil {
			t.Fatal(err)
		}
		options := model.Options{From: &model.Plan{Placement: map[string]string{"q/x": "a"}}, MinSaving: c.minSaving}
		in, err := instance.Prepare(problem, options)
		if err != nil {
			t.Fatal(err)
		}
		chain, err := registry.Choose(options)
		if err != nil {
			t.Fatal(err)
		}
		result, err := chain.Solve(t.Context(), in, options, nil)
		if err != nil {
			t.Fatal(err)
		}
		if plan := result.Plan(); !plan.Status.Usable() || len(plan.Moves) != c.moves || (len(plan.Notes) > 0) != c.noted || c.noted && plan.Status == model.Optimal {
			t.Errorf("%s: got %+v", name, plan)
		}
	}
}
