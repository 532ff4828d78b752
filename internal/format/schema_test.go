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

	"github.com/berth-placement/berth/internal/schema"
	"github.com/berth-placement/berth/model"
)

var update = flag.Bool("update", false, "rewrite problem.schema.json")

var requiredFields = map[string][]string{
	"Node": {"name"}, "Query": {"name", "operators"}, "Operator": {"name"}, "Stream": {"from", "to"}, "Row": {"at"},
}

// scalarSchemas describes the types that a file may write in more than one way.
func scalarSchemas() map[reflect.Type]*schema.Schema {
	const decimal = `[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?`
	name := schema.Of("string", "number", "boolean")
	quantity := &schema.Schema{Type: schema.Types{"number", "string"}, Pattern: "^" + decimal + " ?([numkMGTPE]|[KMGTPE]i)?$"}
	return map[reflect.Type]*schema.Schema{
		reflect.TypeFor[string]():             name,
		reflect.TypeFor[model.Expression]():   name,
		reflect.TypeFor[int]():                {Type: schema.Types{"integer"}, Minimum: new(0)},
		reflect.TypeFor[model.Quantity]():     quantity,
		reflect.TypeFor[model.Millis]():       {Type: quantity.Type, Pattern: "^(" + decimal + " ?(ns|us|µs|ms|s|m|h))*(" + decimal + ")?$"},
		reflect.TypeFor[model.Figure]():       {Type: append(quantity.Type, "object"), Pattern: quantity.Pattern, Additional: quantity},
		reflect.TypeFor[model.Values]():       {Type: append(name.Type, "array"), Items: name},
		reflect.TypeFor[model.Location]():     {Type: append(name.Type, "null")},
		reflect.TypeFor[model.Partitioning](): schema.Enum(model.Partitionings()...),
	}
}

// Descriptions come from the manual, which must therefore have a row for every field.
func TestSchemaIsCurrent(t *testing.T) {
	manual := string(must(os.ReadFile("../../docs/format.md")))
	generator := schema.Generator{Types: scalarSchemas(), Amend: func(typ reflect.Type, object *schema.Schema) {
		object.Additional, object.Required = false, requiredFields[typ.Name()]
		_, section, _ := strings.Cut(manual, "\n### "+typ.Name()+"\n")
		section, _, _ = strings.Cut(section, "\n##")
		for name, property := range object.Properties {
			row := regexp.MustCompile("\n\\| `" + name + "` \\| .*? \\| (.*) \\|").FindStringSubmatch(section)
			if row == nil {
				t.Fatalf("docs/format.md has no row for the field %s of %s", name, typ.Name())
			}
			property.Description = row[1]
			if name == "parallelism" {
				property.Minimum = new(1)
			}
		}
	}}
	s := generator.Schema(reflect.TypeFor[model.Problem]())
	s.Dialect, s.Title = "http://json-schema.org/draft-07/schema#", "A berth problem"
	s.Properties["$schema"] = schema.Of("string")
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
