package formats

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/model"
)

func read(source string) (*Instance, error) { return Read(text.File{Name: "f", Data: []byte(source)}) }

func optimum(t *testing.T, in *Instance) string {
	t.Helper()
	r, err := dcop.Solve(t.Context(), in.Problem, dcop.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if r.Assignment == nil {
		return "infeasible"
	}
	return in.Amount(r.Cost)
}

// xcsp wraps a relation R over the variables X and Y, which take 2, 5 or 6.
func xcsp(presentation, relation, constraints string) string {
	return fmt.Sprintf(`<instance><presentation %s/>
<domains><domain name="D">5..6 2</domain></domains>
<variables><variable name="X" domain="D"/><variable name="Y" domain="D"/></variables>
<relations><relation name="R" %s</relation></relations>
<constraints %s><constraint name="C" scope="X Y" reference="R"/></constraints></instance>`, presentation, relation, constraints)
}

const soft = `semantics="soft" defaultCost="9">`

var samples = []struct{ name, source, want string }{
	{"a constant and an unused variable", "p 2 2 2 99 2 2  0 7 0  1 0 3 1 1 2", "9"},
	{"two functions on one scope", "p 1 2 2 99 2  1 0 0 1 0 5  1 0 0 1 1 4", "4"},
	{"a shared table ignores its new default", "p 2 2 2 99 2 2  -1 0 3 1 0 8  1 1 0 -1", "6"},
	{"a cost at the bound", "p 1 2 1 5 2  1 0 5 1 1 6", "infeasible"},
	{"a sum at the bound", "p 2 1 2 5 1 1  1 0 2 0  1 1 3 0", "infeasible"},
	{"costs past 53 bits", "p 1 2 2 9223372036854775807 2  1 0 9007199254740993 0  1 0 9223372036854775807 1 1 0", "9007199254740993"},
	{"a prefix holds on", xcsp("", soft+"7:2 2|3:9 9|5 6", ""), "3"},
	{"utilities", xcsp(`maximize="true"`, `semantics="soft" defaultCost="-infinity">4:2 2|-1:5 5`, ""), "4"},
	{"fractions", xcsp("", soft+"-0.25:2 6", `initialCost="0.1"`), "-0.15"},
	{"maximalCost", xcsp("", soft+"8:2 2", `maximalCost="8"`), "infeasible"},
	{"values are not indices", xcsp("", `semantics="supports">0 1|1 2`, ""), "infeasible"},
	{"conflicts", xcsp("", `semantics="conflicts">2 2|5 5|`, ""), "0"},
	{"another encoding", `<?xml version="1.0" encoding="ISO-8859-1"?>` + xcsp("name='\xe9'", soft, ""), "9"},
}

func TestSamplesAndTheirWCSP(t *testing.T) {
	for _, s := range samples {
		in, err := read(s.source)
		if err != nil {
			t.Fatalf("%s: %v", s.name, err)
		}
		if got := optimum(t, in); got != s.want {
			t.Errorf("%s: %s, want %s", s.name, got, s.want)
		}
		file, err := NewWCSP(in.Problem)
		var written bytes.Buffer
		if err != nil || file.Write(&written) != nil {
			t.Fatalf("%s: %v", s.name, err)
		}
		back, err := read(written.String())
		if err != nil {
			t.Fatalf("%s: %v", s.name, err)
		}
		got := optimum(t, back)
		if units, err := strconv.ParseInt(got, 10, 64); err == nil {
			got = in.Amount(dcop.Cost(units) + file.Offset)
		}
		if got != s.want {
			t.Errorf("%s: %s after writing, want %s", s.name, got, s.want)
		}
	}
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	for source, want := range map[string]string{
		"":                                           "f:1: the file ends before the problem's name",
		"p 1 2 1 9\n2\n1 0 -1 salldiff":              `f:3: the keyword function "salldiff"`,
		"p 1 2 1 9\n2\n1 0 0 1\n2 1":                 "f:4: a tuple's value must be",
		"p 1 2 1 9\n2\n1 0 0 2000000000\n":           "f:3: the file ends before",
		"p 2 2 1 9\n2 2\n2 0 0 0 0":                  "f:3: variable 0 is in the scope twice",
		"p 2 3 2 9\n2 3\n-1 0 0 0\n1 1 0 -1":         "f:4: shared table 1 has another",
		"p 1 2 0 9\n2\n1 0 0 0":                      "f:3: unexpected",
		"p 2 2 0 9\n16777216 2":                      "f:2: the domains have more than the limit",
		"<instance>\n<domains>":                      "f:2: bad XML",
		"<html/>":                                    "f:1: not an XCSP instance",
		xcsp("", soft+"1:2 2|\n2 2 2", ""):           "f:5: relation \"R\": a tuple has 3 values",
		xcsp("", soft+"2 2", ""):                     "has no cost before it",
		xcsp("", soft+"-infinity:2 2", ""):           "endless gain",
		xcsp(`type="QCSP"`, soft, ""):                "f:1: quantified problems",
		xcsp("", soft+"<tuple><i>2</i></tuple>", ""): `f:4: "R" holds the element <tuple>`,
		strings.Replace(xcsp("", soft, ""), `reference="R"`, `reference="P0"`, 1): `f:5: "P0" is not a relation`,
		strings.Replace(xcsp("", soft, ""), `"X Y"`, `"X Z"`, 1):                  `f:5: unknown variable "Z"`,
	} {
		if _, err := read(source); !errors.As(err, new(*model.InputError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error %v, want %s", source, err, want)
		}
	}
}

// The wider files are left to the benchmark.
func TestKnownOptima(t *testing.T) {
	folder := testenv.Data(t, "dcop")
	table, err := os.ReadFile(filepath.Join(folder, "known.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		fields := strings.Fields(line)
		if digits, err := strconv.ParseFloat(fields[3], 64); err != nil || digits > 7 {
			continue
		}
		file, err := text.Open(nil, filepath.Join(folder, fields[0]))
		if err != nil {
			t.Fatal(err)
		}
		if in, err := Read(file); err != nil {
			t.Error(err)
		} else if got := optimum(t, in); got != fields[4] {
			t.Errorf("%s: %s, want %s", fields[0], got, fields[4])
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, s := range samples {
		f.Add(s.source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		in, err := read(source)
		if err == nil {
			_, err = dcop.Solve(t.Context(), in.Problem, dcop.Options{Memory: 1 << 20, Work: 1e6})
		}
		if err != nil && !errors.As(err, new(*model.InputError)) && !errors.As(err, new(*dcop.TooLargeError)) {
			t.Fatal(err)
		}
	})
}
