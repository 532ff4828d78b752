package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth-placement/berth"
)

// lines passes on each write.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestWatchWritesOnlyPlansThatAreNeededOrRepay(t *testing.T) {
	dir := t.TempDir()
	cluster, queries, planPath := filepath.Join(dir, "cluster.yaml"), filepath.Join(dir, "queries"), filepath.Join(dir, "plan.yaml")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	save := func(path, content string) { // as an editor does
		draft := filepath.Join(filepath.Dir(path), ".draft")
		must(os.WriteFile(draft, []byte(content), 0o600))
		must(os.Rename(draft, path))
	}
	query := func(name string, onB, moveCost float64) {
		save(filepath.Join(queries, name+".yaml"), fmt.Sprintf(
			`queries: [{name: %s, operators: [{name: op, demand: {cpu: 1}, move_cost: %g, cost: {"*": 100, b: %g}}]}]`, name, moveCost, onB))
	}
	nodes := func(a, b int) {
		save(cluster, fmt.Sprintf("nodes: [{name: a, capacity: {cpu: %d}}, {name: b, capacity: {cpu: %d}}]", a, b))
	}
	must(os.Mkdir(queries, 0o700))
	nodes(2, 2)
	query("q", 200, 5)

	messages := make(lines, 100)
	start := func() (stop func()) {
		ctx, cancel := context.WithCancel(t.Context())
		root, done := newRoot(), make(chan error, 1)
		root.SetArgs([]string{"place", cluster, queries, "--watch", "-o", planPath, "--effort", "5"})
		root.SetErr(messages)
		go func() { done <- root.ExecuteContext(ctx) }()
		return func() { cancel(); must(<-done) }
	}
	expect := func(message, placement string) {
		t.Helper()
		for heard := ""; !strings.Contains(heard, "plan"); {
			select {
			case heard = <-messages:
				if strings.Contains(heard, "plan") && !strings.Contains(heard, message) {
					t.Fatalf("heard %q, want %q", heard, message)
				}
			case <-time.After(time.Minute):
				t.Fatalf("never heard %q", message)
			}
		}
		plan, err := berth.LoadPlan(planPath)
		must(err)
		if got := fmt.Sprint(plan.Placement); got != "map["+placement+"]" {
			t.Fatalf("after %q the plan is %s, want %s", message, got, placement)
		}
	}
	stop := start()
	expect("new plan", "q/op:a")
	query("q", 96, 5)
	expect("no change repays", "q/op:a") // saves less than the move costs
	query("q", 94.5, 5)
	expect("no change repays", "q/op:a") // saves less than 1%
	query("r", 200, 0)
	expect("new plan: 0 moved", "q/op:a r/op:a") // needed, but no excuse to move q
	must(os.WriteFile(cluster, []byte("nodes:\n  - {label: a}\n"), 0o600))
	expect("cluster.yaml:2", "q/op:a r/op:a")
	nodes(1, 0)
	expect("no plan can meet every limit", "q/op:a r/op:a")
	nodes(1, 2)
	expect("new plan: 1 move", "q/op:b r/op:a")
	query("r", 50, 0)
	expect("new plan: 1 move", "q/op:b r/op:b")
	must(os.RemoveAll(queries))
	expect("queries: no such file", "q/op:b r/op:b")
	must(os.Mkdir(queries+".new", 0o700))
	must(os.WriteFile(filepath.Join(queries+".new", "none.yaml"), []byte("queries: [{name: q, operators: [{name: op}]}]"), 0o600))
	must(os.Rename(queries+".new", queries))
	expect("new plan: 0 moved", "q/op:b")
	stop()

	stop = start() // a restart takes up the plan that it left
	expect("no change repays", "q/op:b")
	must(os.Remove(planPath))
	expect("is written again", "q/op:b")
	stop()
}
