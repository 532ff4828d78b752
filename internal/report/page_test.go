package report

import (
	"bytes"
	"fmt"
	"image/color"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/testenv/browser"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestMain(m *testing.M) {
	defer browser.Close()
	m.Run()
}

const hostile = `</script><img src=x onerror=alert(1)>`

// The colours of the light theme.
var (
	blue  = color.RGBA{0x1d, 0x5f, 0xd6, 0xff}
	red   = color.RGBA{0xb3, 0x26, 0x1e, 0xff}
	green = color.RGBA{0x15, 0x71, 0x3a, 0xff}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func problemOf(text string) *model.Problem { return must(format.Parse("problem.yaml", []byte(text))) }

func planOf(text string) *model.Plan { return must(format.ParsePlan("plan.yaml", []byte(text))) }

func save(t *testing.T, path string, p Page) string {
	t.Helper()
	var page bytes.Buffer
	if err := Write(&page, p); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return "file://" + path
}

func open(t *testing.T, p Page) *browser.Tab {
	t.Helper()
	return browser.Open(t, save(t, filepath.Join(t.TempDir(), "report.html"), p))
}

// painted returns how many pixels of an element the window shows in a colour.
func painted(tab *browser.Tab, selector string, paint color.RGBA) int {
	box := tab.Box(selector, "", true)
	return browser.Colours(tab.Screen(), box)[paint]
}

func search(tab *browser.Tab, section, text string) {
	tab.Click(section+" input", "")
	tab.Do(chromedp.KeyEvent(text))
}

const (
	zoneA, zoneB = "northamerica-northeast1-a", "northamerica-northeast1-b"
	orders       = "Source: KafkaSource-orders"
	payments     = "Source: KafkaSource-payments"
)

// cluster has 30 nodes, n0 to n29, in two zones with long names. Query qI sends a rate of I+1
// from nI to the other zone. Node n7 is over its capacity, the query late is rejected, and the
// query wide has 1,000 replicas.
func cluster() Page {
	var problem, plan strings.Builder
	problem.WriteString("network: {default: {cost: 1, latency: 1}}\nnodes:\n")
	for i := range 30 {
		fmt.Fprintf(&problem, "- {name: n%d, site: %s, capacity: {cpu: 1000, memory: 32Gi}}\n", i, []string{zoneA, zoneB}[i%2])
	}
	problem.WriteString("queries:\n")
	plan.WriteString("placement:\n")
	for i := range 30 {
		cpu := 10 * (i + 1)
		if i == 7 {
			cpu = 1002
		}
		fmt.Fprintf(&problem, "- {name: q%d, operators: [{name: in, demand: {cpu: %d, memory: 18Gi}}, {name: out}], streams: [{from: in, to: out, rate: %d}]}\n", i, cpu, i+1)
		fmt.Fprintf(&plan, "  q%d/in: n%[1]d\n  q%[1]d/out: n%d\n", i, (i+1)%30)
	}
	fmt.Fprintf(&problem, `- {name: late, value: 2.89, operators: [{name: x}]}
- name: wide
  operators: [{name: %q, cost: 1234100}, {name: %q}, {name: join, parallelism: 1000}]
  streams: [{from: %[1]q, to: join, rate: 0}, {from: %[2]q, to: join, rate: 0}]
`, orders, payments)
	fmt.Fprintf(&plan, "  %q: n0\n  %q: n0\n", "wide/"+orders, "wide/"+payments)
	for i := range 1000 {
		fmt.Fprintf(&plan, "  wide/join#%d: n%d\n", i, i%5)
	}
	return Page{Problem: problemOf(problem.String()), Plan: planOf(plan.String())}
}

func TestWhatIsFull(t *testing.T) {
	tab := open(t, cluster())
	tab.Photograph("light")
	tab.Reads("#nodes tbody tr", `^n7 \S+ 2 100.2% 1,002 / 1,000 18Gi / 32Gi n`)
	if painted(tab, "#nodes .bar", red) < 300 || painted(tab, "#nodes .map", blue) < 3000 {
		t.Error("the loads are not drawn")
	}
	tab.Click("#nodes th button", "cpu")
	tab.Reads("#nodes tbody .name", "^n7 n29 n28 ")
	tab.Click("#nodes th button", "cpu")
	tab.Reads("#nodes tbody .name", "^n0 n1 n2 ")
	tab.Click("#nodes th button", "Replicas")

	search(tab, "#nodes", "n2")
	tab.Reads("#nodes tbody .name", `^n2 n2\d `)
	tab.Do(chromedp.KeyEvent(kb.Tab + strings.Repeat(kb.Tab, 6) + kb.Enter)) // past the titles
	tab.Reads("#details", `^Node n2 .*cpu 30 / 1,000 memory 18Gi / 32Gi .*wide/join 200 of 1,000`)
	if painted(tab, "#details", blue) < 500 {
		t.Error("the selected node's load is not in view")
	}
	tab.Photograph("node")
	tab.Do(chromedp.KeyEvent(kb.Escape))
	tab.Expect(`details.hidden && document.activeElement.textContent === "n2" && !document.querySelector(".hit")`)
}

func TestWhoLoadsALink(t *testing.T) {
	tab := open(t, cluster())
	tab.Click("#traffic .name", zoneA+" → "+zoneB)
	tab.Reads("#details tbody tr", "^q28 29 29 12.9% q26 27 ")
	tab.Reads("#queries .card h3", "^q28 .* q26 ")
	tab.Click("#details .name", "q26")
	tab.Reads("#details", "^Query q26 .* in n26 1 out n27 1 ")
	tab.Click("#clear", "")
	tab.Click("#traffic .flow", zoneB+" → ")
	tab.Reads("#details", "^Link "+zoneB+" → .* q29 30 ")
}

func TestTroubleComesFirstAndCanBeSelected(t *testing.T) {
	tab := open(t, cluster())
	tab.Reads("#attention tbody", "^n7 broken limit .* late rejected .* 2.89$")
	if box := tab.Box("#attention", "", false); box.Max.Y > 400 {
		t.Errorf("it is at %v", box)
	}
	tab.Reads("#queries .card h3", "^late ?rejected")
	tab.Click("#attention .name", "n7")
	tab.Reads("#details", "^Node n7 .* 1,002 / 1,000")
	tab.Click("#attention .name", "late")
	tab.Reads("#details", "^Query late .*does not run")
	tab.Do(chromedp.KeyEvent(kb.Escape))
	search(tab, "#queries", "q1")
	tab.Reads("#queries .card .name", "^q1 q19 ")
}

func TestFiguresAndNamesAreWhole(t *testing.T) {
	tab := open(t, cluster())
	tab.Reads("#summary", "^Cost 1,234,567.89 ")
	// A name may be broken into lines.
	tab.Reads("#queries .operator text", "Source: KafkaSource- ?orders .*Source: KafkaSource- ?payments")
	tab.Reads("#traffic .place text", "northeast1-a .*northeast1-b")
	tab.Reads("#queries .operator text", "join ×1,000 600 in northamerica- ?northeast1- ?a 400 in")
	tab.Expect(`[...document.querySelectorAll(".operator text")].every((e) => e.getBBox().width < e.parentNode.querySelector(".frame").getBBox().width)`)
}

func TestACycleIsDrawnInTheOrderOfItsStreams(t *testing.T) {
	tab := open(t, Page{Problem: problemOf(`nodes: [{name: n}]
queries:
  - name: q
    operators: [{name: sink}, {name: body}, {name: head}, {name: source}]
    streams: [{from: source, to: head, rate: 1}, {from: head, to: body, rate: 2}, {from: body, to: head, rate: 1}, {from: body, to: sink, rate: 1}]`),
		Plan: planOf("placement: {q/sink: n, q/body: n, q/head: n, q/source: n}")})
	right := 0
	for _, name := range []string{"source", "head", "body", "sink"} {
		box := tab.Box(".operator", name, false)
		if box.Min.X <= right {
			t.Errorf("%s is at %v, and the one before ends at %d", name, box, right)
		}
		right = box.Max.X
	}
}

func TestOnAPhone(t *testing.T) {
	tab := open(t, cluster())
	tab.Phone()
	tab.Dark()
	tab.Photograph("dark")
	tab.Click("#traffic .name", zoneA+" → ")
	if header, details := tab.Box("header", "", false), tab.Box("#details", "", false); header.Dy() > 50 || details.Dy() > 310 || details.Max.Y != 760 {
		t.Errorf("the header takes %v, and the details %v", header, details)
	}
	tab.Expect("document.documentElement.scrollWidth === 390")
	tab.Expect(`[...document.querySelectorAll(".scroll")].every((e) => e.scrollWidth <= e.clientWidth)`)
	tab.Expect(`[...document.querySelectorAll(".number, .figure")].every((e) => {
		const text = document.createRange();
		text.selectNodeContents(e);
		return text.getBoundingClientRect().height < 34;
	})`)
	dark := color.RGBA{0x1c, 0x21, 0x29, 0xff}
	if painted(tab, "header", dark) < 10_000 {
		t.Error("the page is not dark")
	}
	tab.Click("#theme", "")
	if painted(tab, "header", dark) > 0 {
		t.Error("the page is still dark")
	}
}

func TestPrintKeepsBarsAndRows(t *testing.T) {
	tab := open(t, cluster())
	tab.Dark()
	text, sheet := tab.Print()
	for i := range 30 {
		if !strings.Contains(text, fmt.Sprintf("q%d cost", i)) || i != 7 && !strings.Contains(text, fmt.Sprintf(" %d / 1,000", 10*(i+1))) {
			t.Fatalf("node or query %d is not printed:\n%s", i, text)
		}
	}
	if colours := browser.Colours(sheet, sheet.Bounds()); colours[blue] < 5000 || colours[red] < 500 {
		t.Errorf("%d blue and %d red pixels are printed", colours[blue], colours[red])
	}
	tab.Expect(`document.querySelectorAll("#nodes tbody tr").length === 10`)
}

const replanned = `nodes: [{name: a, capacity: {cpu: 4}, fixed_cost: 10}, {name: b, capacity: {cpu: 4}, fixed_cost: 10}]
queries:
  - name: q
    operators: [{name: x, pin: a}, {name: y, parallelism: 2, demand: {cpu: 1}, move_cost: 1.5}]
    streams: [{from: x, to: y, rate: 7}]
  - {name: dear, value: 1, operators: [{name: z, cost: 5}]}
  - {name: new, value: 3, operators: [{name: z}]}
`

func TestWhatChanged(t *testing.T) {
	p := Page{Problem: problemOf(replanned), Options: model.Options{From: planOf("placement: {q/x: a, q/y#0: b, q/y#1: b, dear/z: b}")}}
	p.Plan = must(berth.Place(t.Context(), p.Problem, p.Options))
	tab := open(t, p)
	tab.Photograph("light")
	tab.Reads("#changes .figures", `^Cost 35 → 14 21 less \(60%\) .*Moves 2 Stops 1 Starts 1$`)
	tab.Reads("#changes tbody", "^dear/z stops b new/z starts a q/y ×2 moves b a fixed costs 20 10 −10 ")

	p.Options.From = nil
	tab = open(t, p)
	tab.Reads("#summary", "^Cost 14 proved optimal")
	tab.Reads("#changes", "Moves 2 .* q/y ×2 moves b a .*--from")

	p.Options.From = planOf("{status: optimal, cost: 50, placement: {q/x: gone, old/z: a}}")
	p.Plan = must(berth.Place(t.Context(), p.Problem, p.Options))
	tab = open(t, p)
	tab.Reads("#changes", "Cost 50 → 11 .* old/z stops a .* q/x must move gone a .*when it was made")
}

// sized has two zones of two nodes. Each replica of score takes a quarter of a node, but for
// the hot one, which takes half.
const sized = `nodes:
  - {name: a, count: 2, site: east, capacity: {cpu: 8}, fixed_cost: 10}
  - {name: b, count: 2, site: west, capacity: {cpu: 8}, fixed_cost: 10}
queries:
  - name: q
    operators: [{name: read}, {name: score, parallelism: 3, weights: [2, 1, 1], load_per_rate: {cpu: 0.08}, max_load: {cpu: 5}}]
    streams: [{from: read, to: score, rate: 100}]
`

func TestWhatBreaksFirst(t *testing.T) {
	tab := open(t, Page{
		Problem:  problemOf(sized),
		Plan:     planOf("placement: {q/read: a-1, q/score#0: a-1, q/score#1: b-1, q/score#2: b-2}"),
		Frontier: &model.Frontier{Points: []model.FrontierPoint{{Headroom: 1, Cost: 10, Bound: new(10.0)}, {Headroom: 1.25, Cost: 20, Bound: new(15.0)}}},
	})
	tab.Photograph("light")
	tab.Reads("#summary", "Headroom 1.25× set by max_load of q/score#0/cpu Peak load 50% on a-1")
	tab.Reads("#growth tbody", "^max_load of q/score#0/cpu 4 / 5 1.25× cpu of a-1 4 / 8 2× cpu of b-1 2 / 8 4× ")
	tab.Reads("#growth", "q/score#0 holds the headroom to 1.25×: .* 50% of the load")
	if cheap, own := tab.Box("#frontier .point", "1× costs 10", true), tab.Box("#frontier .plan", "", false); own.Min.X < cheap.Max.X+100 || own.Max.Y > cheap.Min.Y-50 || painted(tab, "#frontier", blue) < 300 {
		t.Errorf("the frontier starts at %v, and the plan is at %v", cheap, own)
	}
	tab.Click("#growth .name", "cpu of b-1")
	tab.Reads("#details", "^Node b-1 ")
}

func TestALossAndItsFailover(t *testing.T) {
	tab := open(t, Page{Problem: problemOf(sized + "survive: [{by: site}]"), Plan: planOf(`
placement: {q/read: a-1, q/score#0: a-1, q/score#1: a-1, q/score#2: b-1}
standby: [b-2]
failover: {east: {q/read: b-1, q/score#0: b-2, q/score#1: b-1}, west: {q/score#2: a-1}}`)})
	tab.Reads("#losses > .beside > :first-child", "west 1 100% east 3 50% 1 node on standby: 10 of the cost")
	tab.Click("#losses .name", "east")
	tab.Photograph("light")
	tab.Reads("#failover", "^Without east .* b-1 4 / 8 b-2 ?standby 4 / 8 .* q/score#0 moves a-1 b-2")
	if painted(tab, "#failover .map", green) < 400 || len(browser.Colours(tab.Screen(), tab.Box("#failover .lost", "", false).Inset(3))) < 2 {
		t.Error("the failover is not drawn")
	}
}

func TestHeadroomBeforeALossIsNotDrawnOnTheFrontier(t *testing.T) {
	tab := open(t, Page{
		Problem:  problemOf(sized + "survive: [{by: site}]"),
		Plan:     planOf("placement: {q/read: a-1, q/score#0: a-1, q/score#1: a-1, q/score#2: b-1}\nstandby: [b-2]"),
		Frontier: &model.Frontier{Points: []model.FrontierPoint{{Headroom: 1, Cost: 10}, {Headroom: 1.2, Cost: 500, Bound: new(500.0)}}},
	})
	tab.Reads("#growth", "hold after each loss too")
	tab.Expect(`document.querySelectorAll("#frontier .point").length === 2`)
}

func TestNoLineCrossesARate(t *testing.T) {
	tab := open(t, Page{Plan: planOf("placement: {q/a: n, q/b: n, q/c: n}"), Problem: problemOf(`
nodes: [{name: n}]
queries:
- name: q
  operators: [{name: a}, {name: b}, {name: c}]
  streams: [{from: a, to: c, rate: 3000}, {from: a, to: b, rate: 1}, {from: b, to: c, rate: 2}]`)})
	label := tab.Box(".rate", "3,000", true)
	with := browser.Colours(tab.Screen(), label.Inset(1))
	tab.Expect(`document.querySelectorAll(".stream").forEach((line) => line.remove()) ?? true`)
	if without := browser.Colours(tab.Screen(), label.Inset(1)); !maps.Equal(with, without) {
		t.Error("a stream shows through its rate")
	}
	if graph := tab.Box("svg:has(.rate)", "", false); !label.In(graph) {
		t.Errorf("the rate at %v is cut off by its graph at %v", label, graph)
	}
}

func TestAPlanThatNoLongerHoldsSaysSo(t *testing.T) {
	p := Page{Problem: problemOf(replanned)}
	p.Plan = must(berth.Place(t.Context(), p.Problem, p.Options))
	p.Problem.Nodes[0].FixedCost = 12
	tab := open(t, p)
	tab.Reads("#summary", "^Cost 13 no bound is proved .* costs 13, not 11")
	tab.Reads("#status", "^feasible$")
}

func TestTheGapIsAShareOfTheBound(t *testing.T) {
	p := Page{Problem: problemOf("{nodes: [{name: a}], queries: [{name: q, operators: [{name: x, cost: 122.4}]}]}")}
	p.Plan = planOf("{status: feasible, cost: 122.4, welfare: -122.4, bound: 100, placement: {q/x: a}}")
	open(t, p).Reads("#summary", "at most 22.4% above")
}

// market is two tenants on three nodes, with a hostile name in each place that takes one.
func market(t *testing.T) Page {
	t.Helper()
	slots := map[string]model.Quantity{model.OperatorsResource: 1}
	p := Page{
		Title: hostile,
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
		Options: model.Options{From: &model.Plan{Placement: map[string]string{"second/only": "<!--<script>"}}},
	}
	p.Plan = must(berth.Market(t.Context(), p.Problem, p.Options))
	return p
}

func TestNamesStayText(t *testing.T) {
	p := market(t)
	tab := open(t, p)
	tab.Click("#nodes .name", hostile)
	for _, selector := range []string{"h1", "#nodes", "#payments", "#traffic", "#changes", "#details", "#queries"} {
		if !strings.Contains(tab.Text(selector), hostile) {
			t.Errorf("%s lacks the name", selector)
		}
	}
	tab.Expect("document.images.length === 0")
	if box := tab.Box("#payments", "", false); box.Min.Y > 300 {
		t.Errorf("the payments are at %v", box)
	}

	delete(p.Plan.Placement, "second/only")
	open(t, p).Reads("#payments", "stale, and left out: the plan's moves")
}

func TestAnyPlanDraws(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.html")
	tab := browser.Open(t, save(t, path, market(t)))
	for seed := range 12 {
		c := testkit.Extended(seed, testkit.Shape{Nodes: 40, Queries: 3, Replicas: 12 * (seed + 1), Parallelism: 3})
		in := c.Instance(t)
		at := in.Empty()
		for replica := range at {
			at[replica] = int32(replica*7%(len(in.Nodes)+1)) - 1
		}
		tab.Do(chromedp.Navigate(save(t, path, Page{Problem: c.Problem, Plan: in.Plan(at), Options: c.Options()})))
		tab.Expect(fmt.Sprintf(`document.querySelectorAll("#queries .card").length === %d`, len(in.Queries)))
		tab.Expect(`[...document.querySelectorAll("main .name")].slice(0, 40).every((e) => (e.click(), !/NaN|undefined|\[object/.test(document.querySelector("main").innerHTML + details.innerHTML)))`)
	}
}

func TestALargePlanDrawsFewElements(t *testing.T) {
	options := generate.DefaultEdge
	options.Operators = 10_000
	problem, planted, err := generate.Edge(options)
	if err != nil {
		t.Fatal(err)
	}
	tab := open(t, Page{Problem: problem, Plan: planted})
	tab.Photograph("light")
	tab.Click(".cell", "")
	tab.Expect(`document.querySelectorAll("*").length < 5000 && document.querySelector("#queries .card.hit")`)
}
