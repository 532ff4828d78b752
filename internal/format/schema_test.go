package format

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/berth-placement/berth/model"
)

var update = flag.Bool("update", false, "rewrite problem.schema.json")

// schema is the part of JSON Schema, draft 7, that a problem needs.
type schema struct {
	Dialect     string             `json:"$schema,omitzero"`
	Title       string             `json:"title,omitzero"`
	Description string             `json:"description,omitzero"`
	Type        []string           `json:"type,omitzero"`
	Pattern     string             `json:"pattern,omitzero"`
	Enum        []any              `json:"enum,omitzero"`
	Minimum     *int               `json:"minimum,omitzero"`
	Required    []string           `json:"required,omitzero"`
	Items       *schema            `json:"items,omitzero"`
	Properties  map[string]*schema `json:"properties,omitzero"`
	Additional  any                `json:"additionalProperties,omitzero"` // a schema, or false
}

var requiredFields = map[string][]string{
	"Node": {"name"}, "Query": {"name", "operators"}, "Operator": {"name"}, "Stream": {"from", "to"}, "Row": {"at"},
}

// schemaOf describes a type of the model. Descriptions come from the manual,
// which must therefore have a row for every field.
func schemaOf(t *testing.T, typ reflect.Type, manual string) *schema {
	const decimal = `[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?`
	name := &schema{Type: []string{"string", "number", "boolean"}}
	quantity := schema{Type: []string{"number", "string"}, Pattern: "^" + decimal + " ?([numkMGTPE]|[KMGTPE]i)?$"}
	switch typ {
	case reflect.TypeFor[model.Quantity]():
		return &quantity
	case reflect.TypeFor[model.Millis]():
		return &schema{Type: quantity.Type, Pattern: "^(" + decimal + " ?(ns|us|µs|ms|s|m|h))*(" + decimal + ")?$"}
	case reflect.TypeFor[model.Figure]():
		return &schema{Type: append(quantity.Type, "object"), Pattern: quantity.Pattern, Additional: quantity}
	case reflect.TypeFor[model.Values]():
		return &schema{Type: append(name.Type, "array"), Items: name}
	case reflect.TypeFor[model.Location]():
		return &schema{Type: append(name.Type, "null")}
	case reflect.TypeFor[model.Partitioning]():
		return &schema{Enum: []any{model.Shuffle, model.Forward, model.Broadcast}}
	}
	switch typ.Kind() {
	case reflect.String:
		return name
	case reflect.Bool:
		return &schema{Type: []string{"boolean"}}
	case reflect.Int:
		return &schema{Type: []string{"integer"}, Minimum: new(0)}
	case reflect.Pointer:
		return schemaOf(t, typ.Elem(), manual)
	case reflect.Slice:
		return &schema{Type: []string{"array"}, Items: schemaOf(t, typ.Elem(), manual)}
	case reflect.Map:
		return &schema{Type: []string{"object"}, Additional: schemaOf(t, typ.Elem(), manual)}
	}
	s := &schema{Type: []string{"object"}, Properties: map[string]*schema{}, Additional: false, Required: requiredFields[typ.Name()]}
	_, section, _ := strings.Cut(manual, "\n### "+typ.Name()+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	for _, f := range fieldsOf(typ) {
		row := regexp.MustCompile("\n\\| `" + f.name + "` \\| .*? \\| (.*) \\|").FindStringSubmatch(section)
		if row == nil {
			t.Fatalf("docs/format.md has no row for the field %s of %s", f.name, typ.Name())
		}
		property := schemaOf(t, f.Type, manual)
		property.Description = row[1]
		if f.name == "parallelism" {
			property.Minimum = new(1)
		}
		s.Properties[f.name] = property
	}
	return s
}

func TestSchemaIsCurrent(t *testing.T) {
	s := schemaOf(t, reflect.TypeFor[model.Problem](), string(must(os.ReadFile("../../docs/format.md"))))
	s.Dialect, s.Title = "http://json-schema.org/draft-07/schema#", "A berth problem"
	s.Properties["$schema"] = &schema{Type: []string{"string"}}
	want := string(must(json.MarshalIndent(s, "", " "))) + "\n"
	if *update {
		if err := os.WriteFile("problem.schema.json", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if Schema != want {
		t.Error("the schema is stale; run go generate ./internal/format")
	}
}

func TestSchemaAcceptsTheExamplesAndRefusesSlips(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("problem.json", must(jsonschema.UnmarshalJSON(strings.NewReader(Schema)))); err != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("problem.json")
	validate := func(data []byte) error {
		var document any
		if err := yaml.Load(data, &document); err != nil {
			t.Fatal(err)
		}
		return compiled.Validate(document)
	}
	examples := append(must(filepath.Glob("../../examples/tenants/*.yaml")), "../../examples/multi-zone.yaml", "testdata/every-field.yaml")
	for _, path := range examples {
		if err := validate(must(os.ReadFile(path))); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, slip := range []string{
		"nodes: [{name: a, capcity: {}}]",
		"nodes: [{name: a, capacity: {memory: 8GB}}]",
		"nodes: [{site: a}]",
		"queries: [{name: q, max_latency: soon, operators: []}]",
		"queries: [{name: q, operators: [{name: a, parallelism: 0}]}]",
	} {
		if validate([]byte(slip)) == nil {
			t.Errorf("accepted %s", slip)
		}
	}
}
