package report

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/testenv"
	"github.com/berth-placement/berth/internal/testenv/browser"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

const hostile = `</script><img src=x onerror=alert(1)>`

// market is two tenants on three nodes, with a hostile name in each place that takes one.
func market(t *testing.T) (*instance.Instance, *model.Plan) {
	t.Helper()
	slots := map[string]model.Quantity{model.OperatorsResource: 1}
	c := testkit.Case{
		Problem: &model.Problem{
			Nodes: []model.Node{{Name: hostile, Capacity: slots}, {Name: "b", Site: `"\&lt;`, Capacity: slots}, {Name: "c", Capacity: slots}},
			Queries: []model.Query{
				{
					Name: "first", Tenant: hostile, Value: new(model.Quantity(20)), Streams: []model.Stream{{From: hostile, To: "sink", Rate: 2}},
					Operators: []model.Operator{{Name: hostile, Pin: hostile, Latency: 1}, {Name: "sink", Pin: "b"}},
				},
				{Name: "second", Value: new(model.Quantity(9)), Operators: []model.Operator{{Name: "only"}}},
			},
		},
		From: &model.Plan{Placement: map[string]string{"second/only": "gone"}},
	}
	plan, err := berth.Market(t.Context(), c.Problem, model.Options{From: c.From})
	if err != nil {
		t.Fatal(err)
	}
	return c.Instance(t), plan
}

func save(t *testing.T, path string, in *instance.Instance, plan *model.Plan) string {
	t.Helper()
	var page bytes.Buffer
	if err := Write(&page, Page{Problem: in.Problem, Plan: plan}); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return "file://" + path
}

func expect[T comparable](tab context.Context, t *testing.T, expression string, want T) {
	t.Helper()
	if got := browser.Get[T](tab, t, expression); got != want {
		t.Errorf("%s is %v, want %v", expression, got, want)
	}
}

func counting(selector string) string {
	return fmt.Sprintf("document.querySelectorAll(%q).length", selector)
}

func TestPage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.html")
	in, plan := market(t)
	tab := browser.Open(t, save(t, path, in, plan))

	t.Run("names stay text", func(t *testing.T) {
		expect(tab, t, "document.images.length", 0)
		expect(tab, t, `document.querySelector("#sites h3").textContent`, hostile)
		expect(tab, t, `[...document.querySelectorAll("#queries .operator title")].some((e) => e.textContent.startsWith("`+hostile+`"))`, true)
		expect(tab, t, `document.querySelector("#payments").innerText.includes("`+hostile+`")`, true)
	})
	t.Run("a click selects a query", func(t *testing.T) {
		browser.Do(tab, t, chromedp.Click(chromedp.CSS("#queries button.name")))
		expect(tab, t, `document.querySelector("#selection").textContent`, "Query first: on 2 nodes")
		for selector, want := range map[string]int{".node.hit": 2, ".node.dim": 1, ".flow.hit": 1, "#payments .hit": 1, "#moves .dim": 1, ".stream.critical": 1} {
			expect(tab, t, counting(selector), want)
		}
		browser.Do(tab, t, chromedp.KeyEvent(kb.Escape))
		expect(tab, t, counting(".hit, .dim"), 0)
	})
	t.Run("the keyboard selects a node", func(t *testing.T) {
		browser.Do(tab, t, chromedp.Focus(chromedp.CSS(".node")), chromedp.KeyEvent(kb.Tab+kb.Tab+kb.Enter))
		expect(tab, t, `document.querySelector("#queries .card.hit button").textContent`, "second")
		expect(tab, t, counting("#moves .hit, .operator.hit"), 2)
	})
	t.Run("the theme turns", func(t *testing.T) {
		const background = "getComputedStyle(document.body).backgroundColor"
		before := browser.Get[string](tab, t, background)
		browser.Do(tab, t, chromedp.Click(chromedp.CSS("#theme")))
		expect(tab, t, fmt.Sprintf("%s === %q", background, before), false)
	})
	t.Run("stale payments say so", func(t *testing.T) {
		in, plan := market(t)
		delete(plan.Placement, "second/only")
		browser.Do(tab, t, chromedp.Navigate(save(t, path, in, plan)))
		expect(tab, t, `document.querySelector("#payments").innerText.includes("stale, and left out: the plan costs 11, not 2")`, true)
	})
	t.Run("any plan draws", func(t *testing.T) {
		for seed := range 12 {
			in := testkit.Random(seed, testkit.Shape{Nodes: 40, Queries: 3, Replicas: 12 * (seed + 1), Parallelism: 3}).Instance(t)
			at := in.Empty()
			for replica := range at {
				at[replica] = int32(replica*7%(len(in.Nodes)+1)) - 1
			}
			browser.Do(tab, t, chromedp.Navigate(save(t, path, in, in.Plan(at))))
			expect(tab, t, counting("#queries .card"), len(in.Queries))
		}
	})
	t.Run("a large plan is aggregated", func(t *testing.T) {
		options := generate.DefaultEdge
		options.Operators = 10_000
		problem, planted, err := generate.Edge(options)
		if err != nil {
			t.Fatal(err)
		}
		browser.Do(tab, t, chromedp.Navigate(save(t, path, testkit.Case{Problem: problem}.Instance(t), planted)), chromedp.Click(chromedp.CSS(".cell")))
		expect(tab, t, counting("*")+" < 5000", true)
		expect(tab, t, counting("#queries .card.hit")+" > 0", true)
	})
}

func TestAnEditedPlanLosesItsBoundAndPayments(t *testing.T) {
	in, plan := market(t)
	delete(plan.Placement, "second/only")
	v, err := newView(in, plan)
	if err != nil || v.Plan.Cost != plan.Cost+9 || v.Plan.Bound != nil || v.Plan.Tenants != nil || v.Plan.Status != model.Feasible {
		t.Errorf("got %+v, %v", v.Plan, err)
	}
}

func TestAChangedValueCostsAPlanItsBoundAndPayments(t *testing.T) {
	in, plan := market(t)
	problem := in.Problem.Clone()
	*problem.Queries[0].Value = 1 // the cost stays, but rejecting the query is now cheaper
	v, err := newView(testkit.Case{Problem: problem}.Instance(t), plan)
	if err != nil || v.Plan.Cost != plan.Cost || v.Plan.Bound != nil || v.Plan.Tenants != nil || v.Plan.Status != model.Feasible {
		t.Errorf("got %+v, %v", v.Plan, err)
	}
}

func TestGraphvizDrawsNamesAsTheyAre(t *testing.T) {
	in, plan := market(t)
	at, err := in.Assignment(plan)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		at    instance.Assignment
		texts []string
	}{{nil, []string{"first", hostile, "2"}}, {at, []string{`"\&lt;`, "first/" + hostile, "2"}}} {
		var graph strings.Builder
		if err := WriteDOT(&graph, in, c.at); err != nil {
			t.Fatal(err)
		}
		dot := exec.CommandContext(t.Context(), testenv.Program(t, "dot"), "-Tjson")
		dot.Stdin = strings.NewReader(graph.String())
		output, err := dot.Output()
		var drawn struct {
			Objects, Edges []struct {
				Label []struct{ Text string } `json:"_ldraw_"`
			}
		}
		if err != nil || json.Unmarshal(output, &drawn) != nil {
			t.Fatalf("dot: %v\n%s", err, graph.String())
		}
		var texts []string
		for _, object := range append(drawn.Objects, drawn.Edges...) {
			for _, step := range object.Label {
				texts = append(texts, step.Text)
			}
		}
		for _, want := range c.texts {
			if !slices.Contains(texts, want) {
				t.Errorf("dot drew %q, without %q", texts, want)
			}
		}
	}
}
