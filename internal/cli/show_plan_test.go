package cli

import (
	"strings"
	"testing"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/model"
)

func TestTheTableShowsParallelismStandbyAndFailover(t *testing.T) {
	problem, err := format.Parse("p", []byte(`
nodes: [{name: m, count: 12, site: a, fixed_cost: 10}, {name: spare, site: b, fixed_cost: 7}]
queries: [{name: q, operators: [{name: op, max_parallelism: 9}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	plan, err := format.ParsePlan("plan", []byte(`
status: feasible
cost: 57
headroom: 1.25
goal_bound: 1.5
parallelism: {q/op: 6}
placement: {q/op#0: m-10, q/op#1: m-2, q/op#2: m-2, q/op#3: m-3, q/op#4: m-4, q/op#5: m-5}
standby: [spare]
failover: {a: {q/op#0: spare, q/op#1: spare}, b: {}}`))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := draw(&out, func(s *screen) { showPlan(s, problem, plan, model.ThroughputGoal, false) }); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"q/op ×6 m-2 ×2, m-3 ×1, m-4 ×1 and 2 more a ×6",
		"IF LOST MOVES TO a 2 spare ×2 b 0",
		"5 m a 10 50 1 spare b 7 7",
		"headroom: 1.25; no plan has more than 1.5 parallelism: q/op ×6 standby: spare failover: for 2 losses, moving at most 2 replicas",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the table lacks %q:\n%s", want, &out)
		}
	}
}

func TestAnEmptyLastCellKeepsTheColumnsAligned(t *testing.T) {
	var out strings.Builder
	err := draw(&out, func(s *screen) { s.table([]string{"LOST", "MOVES", "TO"}, [][]string{{"a", "0", ""}, {"b", "1", "x"}}) })
	if want := "LOST  MOVES  TO\na     0\nb     1      x\n"; err != nil || out.String() != want {
		t.Errorf("got %v and:\n%s", err, &out)
	}
}

func TestTimeIsAdvisedOnlyWhereItMayHelp(t *testing.T) {
	for _, c := range []struct {
		plan    model.Plan
		options model.Options
		advised bool
	}{
		{model.Plan{Solver: "auto", Status: model.Feasible, Gap: new(0.3)}, model.Options{}, true},
		{model.Plan{Solver: "auto", Status: model.Unknown}, model.Options{}, true},
		{model.Plan{Solver: "auto", Status: model.Feasible, Gap: new(0.01)}, model.Options{}, false},
		{model.Plan{Solver: "auto", Status: model.Feasible, Gap: new(0.3)}, model.Options{Time: 1}, false},
		{model.Plan{Solver: "auto", Status: model.Feasible, Gap: new(0.3)}, model.Options{Gap: 0.5}, false},
		{model.Plan{Solver: "random", Status: model.Unknown}, model.Options{}, false},
	} {
		if got := timeAdvice(&c.plan, c.options); strings.Contains(got, "--time") != c.advised {
			t.Errorf("%+v with %+v: got %q", c.plan, c.options, got)
		}
	}
}
