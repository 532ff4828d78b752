//go:build amd64 && !amd64.v3

// Package records holds every engine to the placements, costs and bounds that it gave
// before, at a fixed effort. A change that only moves or renames code must reproduce them.
// After a change that is meant to alter an engine, rewrite them and review the difference:
//
//	BERTH_RECORD=1 go test ./internal/solve/records
//
// With -run, only the chosen engines are rewritten. The test is left out where the compiler
// fuses multiplications with additions, since that rounds differently.
package records

import (
	"context"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/solve/anneal"
	"github.com/berth-placement/berth/internal/solve/assign/gap"
	"github.com/berth-placement/berth/internal/solve/assign/gqap"
	"github.com/berth-placement/berth/internal/solve/assign/qap"
	"github.com/berth-placement/berth/internal/solve/bound"
	"github.com/berth-placement/berth/internal/solve/bound/boundtest"
	"github.com/berth-placement/berth/internal/solve/columns"
	"github.com/berth-placement/berth/internal/solve/dpop"
	"github.com/berth-placement/berth/internal/solve/exact"
	"github.com/berth-placement/berth/internal/solve/lns"
	"github.com/berth-placement/berth/internal/solve/multilevel"
	"github.com/berth-placement/berth/internal/solve/random"
	"github.com/berth-placement/berth/internal/solve/rounding"
	"github.com/berth-placement/berth/internal/solve/solvetest"
	"github.com/berth-placement/berth/model"
)

// engines lists what each engine solves. The names of problems are keys of problems.
var engines = []struct {
	name     string
	method   solve.Method
	effort   int
	problems string
}{
	{"lns", improve, 30, "tiny small mixed moved edge large-edge trees"},
	{"repair", repair, 30, "moved shrunk"},
	{"greedy", greedy, 30, "edge large-edge trees"},
	{"multilevel", multilevel.Solve, 200, "bisection mesh mapping large-mesh"},
	{"qap", qap.Solve, 40, "qap sparse-qap"},
	{"gap", gap.Solve, 40, "gap"},
	{"gqap", gqap.Solve, 40, "gqap"},
	{"columns", boundtest.Priced(columns.Solve), 60, "pipelines"},
	{"bound", boundtest.Priced(func(context.Context, *solve.Run, *bound.Presolve) {}), 30, "small mixed moved edge trees gap pipelines"},
	{"exact", exact.Solve, 30, "tiny small few-pipelines"},
	{"dpop", dpop.Solve, 30, "tiny"},
	{"rounding", rounding.Solve, 30, "few-pipelines small-trees"},
	{"anneal", anneal.Solve, 20, "small mixed moved"},
	{"random", random.Solve, 20, "small mixed edge"},
}

func improve(ctx context.Context, run *solve.Run) error { return lns.Improve(ctx, run, nil) }

func repair(ctx context.Context, run *solve.Run) error {
	lns.Repair(ctx, run)
	return nil
}

func greedy(ctx context.Context, run *solve.Run) error {
	lns.Greedy(ctx, run)
	return nil
}

func TestEnginesReproduceTheirRecords(t *testing.T) {
	for _, engine := range engines {
		t.Run(engine.name, func(t *testing.T) {
			got := ""
			for name := range strings.FieldsSeq(engine.problems) {
				run := solvetest.Run(t, engine.method, problems[name](t), model.Options{Effort: engine.effort, Threads: 2, Seed: 1})
				got += fmt.Sprintf("%s: %s, bound %.12g\n", name, describe(run.Instance, run.Plan()), run.Bound())
			}
			path := filepath.Join("testdata", engine.name+".txt")
			if os.Getenv("BERTH_RECORD") != "" {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if got != strings.ReplaceAll(string(want), "\r", "") {
				t.Errorf("got\n%sbut %s has\n%s", got, path, want)
			}
		})
	}
}

// describe returns a hash of a plan's placement, and its cost.
func describe(in *instance.Instance, plan *model.Plan) string {
	nodes, err := in.Assignment(plan)
	if err != nil || !plan.Status.Usable() {
		return "no plan"
	}
	hash := fnv.New64a()
	fmt.Fprint(hash, []int32(nodes))
	return fmt.Sprintf("placement %016x, cost %.12g", hash.Sum64(), plan.Cost)
}
