package service

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/berth-placement/berth/model"
)

// schema is the part of JSON Schema that describes the API's types.
type schema struct {
	Ref         string             `json:"$ref,omitzero"`
	Description string             `json:"description,omitzero"`
	Type        string             `json:"type,omitzero"`
	Enum        []string           `json:"enum,omitzero"`
	Properties  map[string]*schema `json:"properties,omitzero"`
	Required    []string           `json:"required,omitzero"`
	Values      *schema            `json:"additionalProperties,omitzero"`
	Items       *schema            `json:"items,omitzero"`
	AnyOf       []*schema          `json:"anyOf,omitzero"`
}

func reference(name string) *schema { return &schema{Ref: "#/components/schemas/" + name} }

func enum[T ~string](values ...T) *schema {
	s := &schema{Type: "string"}
	for _, value := range values {
		s.Enum = append(s.Enum, string(value))
	}
	return s
}

// catalog derives schemas from Go types, so that the two cannot differ. It holds
// those of the named structs met so far.
type catalog map[string]*schema

func (c catalog) of(t reflect.Type) *schema {
	switch t {
	case reflect.TypeFor[time.Duration]():
		return &schema{Type: "string"}
	case reflect.TypeFor[model.Status]():
		return enum(model.Optimal, model.Feasible, model.Infeasible, model.Unknown, model.Violated)
	case reflect.TypeFor[jobState]():
		return enum(jobQueued, jobRunning, jobDone, jobFailed)
	case reflect.TypeFor[task]():
		return enum(taskNames()...)
	case reflect.TypeFor[code]():
		return enum(slices.Sorted(maps.Keys(codes))...)
	case reflect.TypeFor[model.Problem]():
		return orText(reference("Problem"))
	}
	switch t.Kind() {
	case reflect.Pointer:
		return c.of(t.Elem())
	case reflect.Struct:
		return c.named(t)
	case reflect.Slice, reflect.Array:
		return &schema{Type: "array", Items: c.of(t.Elem())}
	case reflect.Map:
		return &schema{Type: "object", Values: c.of(t.Elem())}
	case reflect.String:
		return &schema{Type: "string"}
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.Float32, reflect.Float64:
		return &schema{Type: "number"}
	}
	return &schema{Type: "integer"}
}

func orText(s *schema) *schema {
	return &schema{AnyOf: []*schema{s, {Type: "string", Description: "The text of a YAML or JSON file."}}}
}

func (c catalog) named(t reflect.Type) *schema {
	name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
	if c[name] == nil {
		c[name] = &schema{Type: "object", Properties: map[string]*schema{}}
		c.addFields(c[name], t)
	}
	return reference(name)
}

func (c catalog) addFields(object *schema, t reflect.Type) {
	for field := range t.Fields() {
		if name, optional := jsonName(field); field.IsExported() && name != "-" {
			object.Properties[name] = c.ofField(t, field)
			object.Properties[name].Description = field.Tag.Get("doc")
			if !optional {
				object.Required = append(object.Required, name)
			}
		}
	}
}

func (c catalog) ofField(owner reflect.Type, field reflect.StructField) *schema {
	if owner != reflect.TypeFor[request]() || field.Type != reflect.TypeFor[*model.Plan]() {
		return c.of(field.Type)
	}
	// A plan that a client sends needs only its placement.
	placement := c.of(reflect.TypeFor[map[string]string]())
	return orText(&schema{Type: "object", Properties: map[string]*schema{"placement": placement}, Required: []string{"placement"}})
}
