// Package schema derives JSON Schemas from Go types, so that the two cannot differ.
package schema

import (
	"encoding/json"
	"reflect"
	"strings"
)

// Schema is the part of JSON Schema that berth needs. It is valid in draft 7 and in OpenAPI 3.1.
type Schema struct {
	Dialect     string             `json:"$schema,omitzero"`
	Ref         string             `json:"$ref,omitzero"`
	Title       string             `json:"title,omitzero"`
	Description string             `json:"description,omitzero"`
	Type        Types              `json:"type,omitzero"`
	Pattern     string             `json:"pattern,omitzero"`
	Enum        []string           `json:"enum,omitzero"`
	Minimum     *int               `json:"minimum,omitzero"`
	Required    []string           `json:"required,omitzero"`
	Items       *Schema            `json:"items,omitzero"`
	Properties  map[string]*Schema `json:"properties,omitzero"`
	// Additional is the *Schema of the members that Properties does not name, or false to forbid them.
	Additional any       `json:"additionalProperties,omitzero"`
	AnyOf      []*Schema `json:"anyOf,omitzero"`
}

// Types lists the JSON types that a value may have.
type Types []string

// MarshalJSON writes a single type without a list around it.
func (t Types) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

// Of returns the schema that allows any value of some JSON types.
func Of(types ...string) *Schema { return &Schema{Type: types} }

// Enum returns the schema that allows only these strings.
func Enum[T ~string](values ...T) *Schema {
	s := Of("string")
	for _, value := range values {
		s.Enum = append(s.Enum, string(value))
	}
	return s
}

// Component returns a reference to a schema among an OpenAPI document's components.
func Component(name string) *Schema { return &Schema{Ref: "#/components/schemas/" + name} }

// Generator describes Go types as encoding/json writes them. A field is required
// unless its json tag may omit it, and its description is its doc tag.
type Generator struct {
	// Types has the schemas of the types that their kind does not describe.
	Types map[reflect.Type]*Schema
	// Components, if not nil, receives the schema of each struct by its name, and
	// Schema refers to it there. Otherwise structs are described in place.
	Components map[string]*Schema
	// Amend, if not nil, may change the schema of each struct once it is derived.
	Amend func(t reflect.Type, object *Schema)
}

// Schema returns a new schema for a type.
func (g *Generator) Schema(t reflect.Type) *Schema {
	if given, ok := g.Types[t]; ok {
		return new(*given)
	}
	switch t.Kind() {
	case reflect.Pointer:
		return g.Schema(t.Elem())
	case reflect.Struct:
		return g.structSchema(t)
	case reflect.Slice, reflect.Array:
		return &Schema{Type: Types{"array"}, Items: g.Schema(t.Elem())}
	case reflect.Map:
		return &Schema{Type: Types{"object"}, Additional: g.Schema(t.Elem())}
	case reflect.String:
		return Of("string")
	case reflect.Bool:
		return Of("boolean")
	case reflect.Float32, reflect.Float64:
		return Of("number")
	}
	return Of("integer")
}

func (g *Generator) structSchema(t reflect.Type) *Schema {
	object := &Schema{Type: Types{"object"}, Properties: map[string]*Schema{}}
	result := object
	if g.Components != nil {
		name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
		result = Component(name)
		if g.Components[name] != nil {
			return result
		}
		g.Components[name] = object
	}
	g.addFields(object, t)
	if g.Amend != nil {
		g.Amend(t, object)
	}
	return result
}

func (g *Generator) addFields(object *Schema, t reflect.Type) {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			g.addFields(object, field.Type)
		case field.IsExported() && name != "" && name != "-":
			property := g.Schema(field.Type)
			if doc := field.Tag.Get("doc"); doc != "" {
				property.Description = doc
			}
			object.Properties[name] = property
			if !strings.Contains(options, "omit") {
				object.Required = append(object.Required, name)
			}
		}
	}
}
