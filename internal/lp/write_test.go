package lp_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/lp"
	"github.com/berth-placement/berth/internal/testenv"
)

func TestOtherSolversReadBothFormats(t *testing.T) {
	// Every kind of bound and row. The optimum is x = (2, -4, 3.5, -2, 7, 1).
	p := &lp.Problem{
		Offset: -1.25,
		Columns: []lp.Column{
			{Note: "a\nEnd\nENDATA\r\n*\\ \u2028", Cost: -1, Upper: inf, Integer: true},
			{Note: strings.Repeat("long ", 900), Cost: 1, Lower: -inf, Upper: inf},
			{Cost: -2, Upper: inf},
			{Cost: -1, Lower: -inf, Upper: -2},
			{Cost: 1e-3, Lower: 7, Upper: 7},
			{Cost: 3, Upper: 1, Integer: true},
		},
		Rows: []lp.Row{
			{Terms: []lp.Term{{Column: 0, Value: 2}}, Lower: -inf, Upper: 5},
			{Terms: []lp.Term{{Column: 1, Value: 1}}, Lower: -4, Upper: inf},
			{Terms: []lp.Term{{Column: 2, Value: 2}}, Lower: 1, Upper: 7},
			{Terms: []lp.Term{{Column: 5, Value: 1}, {Column: 4, Value: -1}}, Lower: -6, Upper: -6},
			{Terms: []lp.Term{{Column: 0, Value: 1}}, Lower: -inf, Upper: inf},
			{Lower: -1, Upper: 1},
		},
	}
	const want = -1.25 - 2 - 4 - 7 + 2 + 0.007 + 3
	for name, write := range map[string]func(io.Writer) error{"p.lp": p.WriteLP, "p.mps": p.WriteMPS} {
		var text bytes.Buffer
		if err := write(&text); err != nil {
			t.Fatal(err)
		}
		if bad := regexp.MustCompile(`[^\n -~]|.{256}`).Find(text.Bytes()); bad != nil {
			t.Errorf("%s holds %q", name, bad)
		}
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, name), text.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
		for program, args := range map[string][]string{"highs": {name}, "scip": {"-f", name}} {
			t.Run(program+"/"+name, func(t *testing.T) {
				cmd := exec.Command(testenv.Program(t, program), args...)
				cmd.Dir = dir
				log, err := cmd.CombinedOutput()
				match := regexp.MustCompile(`(?i)primal bound[ :]+(\S+)`).FindSubmatch(log)
				if err != nil || match == nil {
					t.Fatalf("%v\n%s", err, log)
				}
				if got, _ := strconv.ParseFloat(string(match[1]), 64); !near(got, want) {
					t.Errorf("cost %v, want %v", got, want)
				}
			})
		}
	}
}
