// Package promise keeps what the manual has shown: the lists under testdata/promised
// name it, and nothing on them may disappear from the product.
package promise

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/testenv"
)

// Hold fails the test if a line of the named list is not among those given, or if the manual
// shows one of those that the list lacks. With BERTH_PROMISE=1 it adds the new lines to the list. It removes none.
func Hold(t *testing.T, list string, now []string) {
	t.Helper()
	path := filepath.Join(testenv.Root(t), "testdata", "promised", list)
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	words := manualWords(t)
	shown := slices.DeleteFunc(slices.Clone(now), func(line string) bool { return !words[subject(line)] })
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, shown))))
	adding := os.Getenv("BERTH_PROMISE") == "1"
	for _, line := range all {
		if !slices.Contains(now, line) {
			t.Errorf("users rely on this, but it is gone or changed: %s", line)
		} else if !adding && !slices.Contains(promised, line) {
			t.Errorf("the manual shows this; to promise it for good, run the test with BERTH_PROMISE=1: %s", line)
		}
	}
	if adding {
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

// manualWords returns every word that the manual's pages set as code.
func manualWords(t *testing.T) map[string]bool {
	t.Helper()
	pages, _ := filepath.Glob(filepath.Join(testenv.Root(t), "docs", "*.md")) // the pattern is valid
	code, word := regexp.MustCompile("(?s)```.*?```|`[^`]*`"), regexp.MustCompile(`[\w-]+`)
	words := map[string]bool{"": true}
	for _, path := range append(pages, filepath.Join(testenv.Root(t), "README.md")) {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if name := filepath.Base(path); name == "architecture.md" || name == "benchmarks.md" {
			continue // these are for maintainers
		}
		for _, span := range code.FindAllString(string(page), -1) {
			for _, w := range word.FindAllString(span, -1) {
				words[w] = true
			}
		}
	}
	return words
}

var (
	goName   = regexp.MustCompile(`^\w+\.(?:\w+\.)?(\w+) (?:field json:(\w+))?`)
	jsonName = regexp.MustCompile(`^json \S*?(\w+)[\[\].*]*(?: |$)`)
	lastWord = regexp.MustCompile(`^(?:berth|solver|pod) .*?([\w-]+)(?: VALUE)?$`)
)

// subject returns the word by which the manual would show a line: a Go name, a field of
// a document, a command or a flag. It is empty for any other line, which is always kept.
func subject(line string) string {
	for _, pattern := range []*regexp.Regexp{goName, jsonName, lastWord} {
		if match := pattern.FindStringSubmatch(line); match != nil {
			return cmp.Or(match[len(match)-1], match[1])
		}
	}
	return ""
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
