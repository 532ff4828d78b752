package berth_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/berth-placement/berth"

func goList(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	return string(out)
}

// layers reads the table in docs/architecture.md. It returns a function that
// gives a package's row, from the top; helpers come below every row.
func layers(t *testing.T) func(importPath string) int {
	t.Helper()
	doc, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(doc), "## Layers")
	table, _, _ = strings.Cut(table, "\n## ")
	rows := regexp.MustCompile("(?m)^\\| (`.*?`) \\|").FindAllStringSubmatch(table, -1)
	if len(rows) < 10 {
		t.Fatalf("found only %d layers", len(rows))
	}
	return func(importPath string) int {
		for i, row := range rows {
			for folder := range strings.FieldsSeq(strings.ReplaceAll(row[1], "`", "")) {
				if folder == "." && importPath == module || strings.HasPrefix(importPath+"/", module+"/"+folder+"/") {
					return i
				}
			}
		}
		return len(rows)
	}
}

func TestNoPackageImportsOneAboveIt(t *testing.T) {
	row := layers(t)
	helper := row("")
	shipped := goList(t, "-deps", "-f", "{{.ImportPath}} {{join .Imports \" \"}}", "./cmd/berth", "./bench")
	for line := range strings.Lines(shipped) {
		packages := strings.Fields(line)
		for _, imported := range packages[1:] {
			if row(imported) < row(packages[0]) {
				t.Errorf("%s imports %s, which is above it", packages[0], imported)
			}
			ignorant := strings.HasPrefix(packages[0], module+"/internal/dcop") || strings.HasPrefix(packages[0], module+"/internal/lp")
			if ignorant && imported == module+"/internal/instance" {
				t.Errorf("%s must know nothing of placement", packages[0])
			}
		}
	}
	if row(module+"/model") != helper-1 || row(module+"/internal/cli") >= row(module) {
		t.Error("the table of layers was misread")
	}
}

func TestTheLibraryImportsNothingHeavy(t *testing.T) {
	heavy := regexp.MustCompile(`(?m)^.*(nats-io|modernc\.org|k8s\.io|gonum\.org/v1/plot|spf13/cobra|prometheus).*$`)
	if found := heavy.FindString(goList(t, "-deps", ".")); found != "" {
		t.Errorf("the root package depends on %s", found)
	}
}
