package format

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/internal/testenv/property"
	"github.com/berth-placement/berth/model"
)

var halves = Machine{Hierarchy: []int{2}, Distances: []float64{1}}

var importers = map[string]func(text.File) (*model.Problem, error){
	"qaplib": QAPLIB,
	"gqap":   GQAP,
	"gap":    func(f text.File) (*model.Problem, error) { return GAP(f, 0) },
	"metis":  func(f text.File) (*model.Problem, error) { return METIS(f, halves) },
}

func fileOf(data string) text.File { return must(text.Decode("f", []byte(data))) }

// evaluate costs a node, from 0, for each operator.
func evaluate(problem *model.Problem, nodes []int) *model.Plan {
	in := must(instance.Compile(problem))
	placement := map[string]string{}
	for operator, node := range nodes {
		placement[fmt.Sprint("main/", operator+1)] = fmt.Sprint(node + 1)
	}
	return in.Plan(must(in.Assignment(&model.Plan{Placement: placement})))
}

func drawMatrix(t *rapid.T, rows, columns int) [][]int {
	return rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 9), columns, columns), rows, rows).Draw(t, "matrix")
}

// numbers writes nested lists as tokens.
func numbers(values ...any) string {
	return strings.NewReplacer("[", "", "]", "\n").Replace(fmt.Sprintln(values...))
}

func TestQAPLIBCostsAsItsDefinition(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 5).Draw(t, "n")
		flow, distance := drawMatrix(t, n, n), drawMatrix(t, n, n)
		header := rapid.SampledFrom([][]int{{n}, {n, 77}}).Draw(t, "header")
		at, want := rapid.Permutation([]int{0, 1, 2, 3, 4}[:n]).Draw(t, "at"), 0
		for i := range n {
			for j := range n {
				want += flow[i][j] * distance[at[i]][at[j]]
			}
		}
		plan := evaluate(must(QAPLIB(fileOf(numbers(header, flow, distance)))), at)
		if plan.Cost != float64(want) || !plan.Status.Usable() {
			t.Fatalf("got %+v, want a cost of %d", plan, want)
		}
	})
}

func TestGAPAndGQAPCostAsTheirDefinitions(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		tasks, nodes := rapid.IntRange(1, 4).Draw(t, "tasks"), rapid.IntRange(1, 3).Draw(t, "nodes")
		at := rapid.SliceOfN(rapid.IntRange(0, nodes-1), tasks, tasks).Draw(t, "at")
		capacity := drawMatrix(t, 1, nodes)[0]
		compare := func(problem *model.Problem, cost, demand func(task int) int) {
			want, fits, load := 0, true, make([]int, nodes)
			for task, node := range at {
				want += cost(task)
				load[node] += demand(task)
				fits = fits && load[node] <= capacity[node]
			}
			if plan := evaluate(problem, at); plan.Cost != float64(want) || plan.Status.Usable() != fits {
				t.Fatalf("got %+v, want a cost of %d; fits: %t", plan, want, fits)
			}
		}

		cost, demand := drawMatrix(t, nodes, tasks), drawMatrix(t, nodes, tasks)
		compare(must(GAP(fileOf(numbers([]int{nodes, tasks}, cost, demand, capacity)), 0)),
			func(i int) int { return cost[at[i]][i] }, func(i int) int { return demand[at[i]][i] })

		flow, distance, cost := drawMatrix(t, tasks, tasks), drawMatrix(t, nodes, nodes), drawMatrix(t, tasks, nodes)
		for node := range nodes {
			distance[node][node] = 0
		}
		compare(must(GQAP(fileOf(numbers([]int{tasks, nodes, 3}, flow, distance, cost, demand[0], capacity)))),
			func(i int) int {
				total := cost[i][at[i]]
				for j := range tasks {
					total += 3 * flow[i][j] * distance[at[i]][at[j]]
				}
				return total
			}, func(i int) int { return demand[0][i] })
	})
}

func TestNodesOfAHierarchyMeetAtTheRightLevel(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.IntRange(1, 3), 1, 4).Draw(t, "sizes")
		machine := Machine{Hierarchy: sizes, Distances: []float64{2, 700, 30, 5000}[:len(sizes)]}
		at := rapid.SliceOfN(rapid.IntRange(0, machine.parts()-1), 2, 2).Draw(t, "at")
		want := 0.0
		for level, a, b := 0, at[0], at[1]; a != b; level++ {
			want, a, b = 3*machine.Distances[level], a/sizes[level], b/sizes[level]
		}
		if plan := evaluate(must(METIS(fileOf("2 1 1\n2 3\n1 3\n"), machine)), at); plan.Cost != want {
			t.Fatalf("got %v, want %v", plan.Cost, want)
		}
	})
}

func TestMETISWeightsAndLines(t *testing.T) {
	const weighted = "% sizes, two weights, edge weights\n\n3 1 111 2\n9 150 1 3 7\n% none\n9 20 2\n9 30 0 1 7\n\n"
	machine := Machine{Hierarchy: []int{2}, Distances: []float64{1}, Imbalance: 0.15}
	p := must(METIS(fileOf(weighted), machine))
	if want := (map[string]model.Quantity{"weight": 115, "weight2": 2}); !reflect.DeepEqual(p.Nodes[1].Capacity, want) {
		t.Errorf("capacity %v", p.Nodes[1].Capacity)
	}
	if q := p.Queries[0]; q.Operators[1].Demand["weight2"].Value != 2 || !reflect.DeepEqual(q.Streams, []model.Stream{{From: "1", To: "3", Rate: 7}}) {
		t.Errorf("query %+v", q)
	}
	for _, ending := range []string{"\r\n", "\r", " \t\n"} {
		if got := must(METIS(fileOf("\ufeff"+strings.ReplaceAll(weighted, "\n", ending)), machine)); !reflect.DeepEqual(got, p) {
			t.Errorf("lines that end in %q give %+v", ending, got)
		}
	}
	isolated := must(METIS(fileOf("4 1\n3\n\n1\n\n"), halves))
	if q := isolated.Queries[0]; len(q.Operators) != 4 || q.Streams[0].To != "3" || isolated.Nodes[0].Capacity[model.OperatorsResource] != 2 {
		t.Errorf("got %+v", isolated)
	}
}

func TestImportersRefuseBrokenFiles(t *testing.T) {
	for _, c := range [][3]string{
		{"qaplib", "", "f:1: the file ends before the size"},
		{"qaplib", "2 9\n0 1\n1 0\n0 1\n1", "announces 8 numbers, but the file ends after 7"},
		{"qaplib", "100000000\n1 2 3", "is it truncated"},
		{"qaplib", "1\n0\n0\n0", `f:4: unexpected "0"`},
		{"qaplib", "1\n0\nNaN", "f:3: a distance must be a finite number"},
		{"qaplib", "1\n-1\n0", "f:2: a flow must not be negative"},
		{"gqap", "1 1 1\n0\n4\n0 1 1", "distance to itself"},
		{"gap", "100000000 100000000\n1", "the file ends before a cost"},
		{"gap", "1 2\n1,5 2\n1 1\n2", `f:2: a cost must be a finite number, not "1,5"`},
		{"metis", "100000000 0\n", "ends after 1 of 100000000 vertices"},
		{"metis", "2 1\n2\n\n", "f:2: vertex 1 lists 2 more often"},
		{"metis", "2 1\n2 2\n1 1\n", "f:2: vertex 1 lists 2 twice"},
		{"metis", "2 2\n2\n1\n", "f:1: the header announces 2 edges"},
		{"metis", "2 1\n1\n0\n", "f:2: vertex 1 lists itself"},
		{"metis", "2 1\n2\n3\n", "f:3: a neighbour must be a whole number from 1 to 2"},
		{"metis", "2 1 1\n2 5\n1 6\n", "f:3: the edge 1-2 has weight 6 here and 5"},
		{"metis", "2 1 1\n2\n1 6\n", "f:2: the line ends before an edge's weight"},
		{"metis", "2 1\n2\n1\n1\n", "f:4: the header announces 2 vertices"},
		{"metis", "2 1 2\n2\n1\n", "format code"},
	} {
		_, err := importers[c[0]](fileOf(c[1]))
		wantFault(t, err, c[2])
	}
}

func TestPublicBenchmarksImport(t *testing.T) {
	for kind, folder := range map[string]string{"qaplib": "qaplib", "gqap": "gqap", "gap": "gap", "metis": "graphs"} {
		for _, path := range must(filepath.Glob(filepath.Join(testenv.Data(t, folder), "*"))) {
			if filepath.Ext(path) == ".tsv" || testing.Short() && must(os.Stat(path)).Size() > 10_000 {
				continue
			}
			if _, err := importers[kind](must(text.Open(nil, path))); err != nil {
				t.Error(err)
			}
		}
	}
}

// fuzzImporter checks that a file is refused as input or gives a problem that
// can be validated.
func fuzzImporter(f *testing.F, kind, seed string) {
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data string) {
		problem, err := importers[kind](fileOf(data))
		if err == nil {
			err = problem.Validate()
		}
		if err != nil {
			wantFault(t, err, "")
		}
	})
}

func FuzzQAPLIB(f *testing.F) { fuzzImporter(f, "qaplib", "2\n0 1\n2 0\n0 3\n4 0\n") }
func FuzzGQAP(f *testing.F)   { fuzzImporter(f, "gqap", "1 2 2\n0\n0 1 1 0\n3 4\n1\n1 1\n") }
func FuzzGAP(f *testing.F)    { fuzzImporter(f, "gap", "1\n2 1\n1 2\n3 4\n5 6\n") }
func FuzzMETIS(f *testing.F)  { fuzzImporter(f, "metis", "% c\n3 1 11\n1 2 4\n1 1 4\n1\n") }
