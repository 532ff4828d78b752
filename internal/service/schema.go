package service

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/schema"
	"github.com/berth-placement/berth/model"
)

// catalog describes the API's types. It holds the schemas of the structs met so far.
type catalog struct{ *schema.Generator }

func newCatalog() catalog {
	orText := func(s *schema.Schema) *schema.Schema {
		return &schema.Schema{AnyOf: []*schema.Schema{s, {Type: schema.Types{"string"}, Description: "The text of a YAML or JSON file."}}}
	}
	g := &schema.Generator{Components: map[string]*schema.Schema{}, Types: map[reflect.Type]*schema.Schema{
		reflect.TypeFor[time.Duration](): schema.Of("string"),
		reflect.TypeFor[cells]():         schema.Of("integer", "string"),
		reflect.TypeFor[model.Status]():  schema.Enum(model.Optimal, model.Feasible, model.Infeasible, model.Unknown, model.Violated),
		reflect.TypeFor[model.Goal]():    schema.Enum(model.CostGoal, model.ThroughputGoal, model.BalanceGoal),
		reflect.TypeFor[jobState]():      schema.Enum(jobQueued, jobRunning, jobDone, jobFailed),
		reflect.TypeFor[task]():          schema.Enum(taskNames()...),
		reflect.TypeFor[code]():          schema.Enum(slices.Sorted(maps.Keys(codes))...),
		reflect.TypeFor[model.Problem](): orText(schema.Component("Problem")),
	}}
	// A plan that a client sends needs only its placement.
	sentPlan := schema.Of("object")
	sentPlan.Properties = map[string]*schema.Schema{"placement": g.Schema(reflect.TypeFor[map[string]string]())}
	sentPlan.Required = []string{"placement"}
	g.Amend = func(t reflect.Type, object *schema.Schema) {
		if t == reflect.TypeFor[request]() {
			for _, name := range []string{"plan", "from"} {
				object.Properties[name].Ref, object.Properties[name].AnyOf = "", orText(sentPlan).AnyOf
			}
		}
	}
	return catalog{g}
}
