// Package promise holds berth's public surface to the lists under testdata/promised,
// from which nothing may disappear.
package promise

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/testenv"
)

// Hold fails the test if a line of the named list is not among those given, or the
// reverse. With BERTH_PROMISE=1 it adds the new lines to the list. It removes none.
func Hold(t *testing.T, list string, now []string) {
	t.Helper()
	path := filepath.Join(testenv.Root(t), "testdata", "promised", list)
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, now))))
	adding := os.Getenv("BERTH_PROMISE") == "1"
	for _, line := range all {
		if !slices.Contains(now, line) {
			t.Errorf("users rely on this, but it is gone or changed: %s", line)
		} else if !adding && !slices.Contains(promised, line) {
			t.Errorf("this is new; to promise it for good, run the test with BERTH_PROMISE=1: %s", line)
		}
	}
	if adding {
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

// JSON lists the fields of a document, each as its path and its kind of value.
func JSON[T any](name string) []string { return fields("json "+name, reflect.TypeFor[T]()) }

func fields(path string, t reflect.Type) (lines []string) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return fields(path, t.Elem())
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
		return []string{path}
	case t == reflect.TypeFor[json.Number]():
		return []string{path + " number"}
	case kind == reflect.Slice || kind == reflect.Array:
		return fields(path+"[]", t.Elem())
	case kind == reflect.Map:
		return fields(path+".*", t.Elem())
	case kind == reflect.String || kind == reflect.Bool:
		return []string{path + " " + kind.String()}
	case kind != reflect.Struct:
		return []string{path + " number"}
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			lines = append(lines, fields(path, field.Type)...)
		case field.IsExported() && name == "":
			lines = append(lines, fields(path+"."+field.Name, field.Type)...)
		case field.IsExported() && name != "-":
			lines = append(lines, fields(path+"."+name, field.Type)...)
		}
	}
	return lines
}
