package service

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/testenv/browser"
	"github.com/berth-placement/berth/model"
)

const hostile = `</script><img src=x onerror=alert(1)>`

// visitor uses the home page.
type visitor struct {
	*browser.Tab
	t *testing.T
}

func visit(t *testing.T, address string) visitor {
	t.Helper()
	if testing.Short() {
		t.Skip("starts a browser")
	}
	return visitor{browser.Open(t, address+"/"), t}
}

// gate is a proxy before a server. It cuts the connection of each request whose URL has
// the text in cut, and keeps one waiting whose URL has the text in hold.
type gate struct {
	*httptest.Server
	cut, hold atomic.Pointer[string]
}

func newGate(f *fixture) *gate {
	target, err := url.Parse(f.url)
	must(f.t, err)
	proxy, g := httputil.NewSingleHostReverseProxy(target), &gate{}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	g.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		has := func(text *string) bool { return text != nil && strings.Contains(r.URL.String(), *text) }
		switch {
		case has(g.cut.Load()):
			panic(http.ErrAbortHandler)
		case has(g.hold.Load()):
			<-f.t.Context().Done()
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	f.t.Cleanup(g.Close)
	return g
}

func (v visitor) fill(id, text string) {
	v.t.Helper()
	const set = `((e) => ((e.value = %s), e.dispatchEvent(new Event("input", {bubbles: true})), e.dispatchEvent(new Event("change"))))(document.getElementById(%q))`
	browser.Get[bool](v.Tab, fmt.Sprintf(set, browser.Literal(text), id))
}

func (v visitor) start() {
	v.t.Helper()
	v.Do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl)))
}

func (v visitor) finish() {
	v.t.Helper()
	v.Until("the end of the work", func() bool { return browser.Get[bool](v.Tab, `document.getElementById("working").hidden`) })
}

func (v visitor) solve(problem string) {
	v.t.Helper()
	v.fill("problem", problem)
	v.start()
	v.finish()
}

// solveEndlessly returns once a solve that will not end by itself has a plan.
func (v visitor) solveEndlessly() {
	v.t.Helper()
	options := generate.DefaultEdge
	options.Operators, options.Seed = 400, 1 // too large to be proved optimal
	problem, _, err := generate.Edge(options)
	must(v.t, err)
	var text strings.Builder
	must(v.t, format.WriteProblem(&text, problem, format.JSON))
	v.fill("time", "4m")
	v.fill("problem", text.String())
	v.start()
	v.Await("#status", "Solving: cost")
}

// awaitReport waits until the frame is painted in more colours than an empty box has.
func (v visitor) awaitReport() {
	v.t.Helper()
	box := v.Box("#report", "", false)
	v.Until("the report to be drawn", func() bool { return len(browser.Colours(v.Screen(), box.Inset(8))) > 100 })
}

func (v visitor) text() string { return browser.Get[string](v.Tab, "problem.value") }

// download clicks a link or a button, and returns the file that the browser saves.
func (v visitor) download(selector string) string {
	v.t.Helper()
	folder := v.t.TempDir()
	_, err := chromedp.CallBrowser(v, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{
		Behavior: "allow", DownloadPath: folder, BrowserContextID: chromedp.FromContext(v).BrowserContextID,
	})
	must(v.t, err)
	v.Click(selector, "")
	var saved []string
	v.Until("the download", func() bool {
		saved, _ = filepath.Glob(filepath.Join(folder, "p*.????")) // plan.json or problem.yaml
		return len(saved) > 0
	})
	data, err := os.ReadFile(saved[0])
	must(v.t, err)
	return string(data)
}

func TestEverySolveDrawsItsReportAndWhatChanged(t *testing.T) {
	v := visit(t, start(t, nil).url)
	v.Do(chromedp.KeyEvent(strings.Repeat(kb.Tab, 13) + kb.Enter))
	v.Await("#status", "^Optimal: cost 47.1,")
	v.finish()
	v.awaitReport()
	v.Photograph("first")

	v.solve(strings.Replace(v.text(), "value: 40", "value: 1", 1))
	v.awaitReport()
	v.Photograph("second")
	v.Expect(`report.srcdoc.includes('"kind":"stops","name":"dashboard/count"')`)
	if text, _ := v.Print(); !strings.Contains(text, "What changed?") || !strings.Contains(text, "value: 1 ") {
		t.Errorf("printed:\n%s", text)
	}

	v.Click("#status", "") // a window may be opened only after a click
	v.Expect(`window.opened = open(document.getElementById("open-report").href)`)
	_, err := chromedp.Call(v, page.BringToFront, cdp.Empty{})
	must(t, err)
	v.Until("the report in its own window", func() bool { return browser.Get[bool](v.Tab, `Boolean(opened.document.querySelector("#changes h2"))`) })
}

func TestTheUsersTextIsKept(t *testing.T) {
	v := visit(t, start(t, nil).url)
	example := v.text()
	v.Click("#problem", "")
	v.Do(chromedp.KeyEvent(kb.End + " # mine"))
	mine := v.text()
	v.Do(chromedp.Reload())
	if !strings.Contains(mine, "# mine") || v.text() != mine {
		t.Errorf("after a reload: %s", v.text())
	}
	v.Do(chromedp.SendKeys(chromedp.CSS("#example"), kb.ArrowDown))
	if v.text() != example {
		t.Errorf("the example reads: %s", v.text())
	}
	v.fill("problem", "# other")
	v.Do(chromedp.SendKeys(chromedp.CSS("#example"), kb.Home))
	if v.text() != mine || v.download("#save") != mine {
		t.Errorf("after another example: %s", v.text())
	}
}

func TestFilesCanBeOpenedAndDropped(t *testing.T) {
	v := visit(t, start(t, nil).url)
	nodes, queries, _ := strings.Cut(small, "queries:")
	paths := []string{filepath.Join(t.TempDir(), "cluster.yaml"), filepath.Join(t.TempDir(), "job.yaml")}
	must(t, os.WriteFile(paths[0], []byte(strings.TrimSpace(nodes)), 0o600))
	must(t, os.WriteFile(paths[1], []byte("\ufeffqueries:"+strings.ReplaceAll(queries, "\n", "\r\n")), 0o600))
	v.Do(chromedp.SetUploadFiles(chromedp.CSS("#files"), paths))
	v.Await("#example", `cluster.yaml \+ job.yaml`)
	v.solve(v.text())
	v.Reads("#status", "^Optimal: cost 7,")

	v.Expect(`((dataTransfer) => (dataTransfer.items.add(new File(["# dropped\n"], "dropped.yaml")),
		!problem.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}))))(new DataTransfer())`)
	v.Until("the dropped text", func() bool { return v.text() == "# dropped\n" })
}

func TestASlipPointsAtItsOwnLine(t *testing.T) {
	v := visit(t, start(t, nil).url)
	v.Reads("#gutter", "^1 2 3 4 ")
	for _, slip := range []struct{ right, wrong, line string }{
		{"2}}\n  - {name: b", "2}\n  - {name: b", "2"},
		{"queries:", "queries", "4"},
		{"- {name: x", "  {name: x", "7"},
		{"name: q", `name: "q`, "5"},
		{"pin: a", "pin: '" + hostile + "'", "7"},
	} {
		v.solve(strings.Replace(small, slip.right, slip.wrong, 1))
		v.Reads("#faults button, #gutter .bad", "^"+slip.line+" Line "+slip.line+"$")
		v.Expect(`problem.value.slice(0, problem.selectionStart).split("\n").length === ` + slip.line)
	}
	v.Reads("#faults", regexp.QuoteMeta(hostile))
	v.Expect("document.images.length === 0")
	v.Dark()
	v.Photograph("dark")
}

func TestGoalsHeadroomAndCellsCanBeChosen(t *testing.T) {
	v := visit(t, start(t, nil).url)
	const loaded = `nodes: [{name: n, count: 4, capacity: {cpu: 4}, fixed_cost: 1}]
queries: [{name: q, operators: [{name: x, parallelism: 4, load: {cpu: 4}}]}]`
	v.fill("headroom", "1.5")
	v.solve(loaded)
	v.Reads("#status", "cost 2, .*headroom 2×")
	v.fill("goal", "throughput")
	v.Click("#frontier", "")
	v.solve(loaded)
	v.Reads("#status", "cost 4, .*headroom 4×")
	v.Expect(`report.srcdoc.includes('"frontier":[{')`)

	v.Do(chromedp.SendKeys(chromedp.CSS("#example"), kb.End))
	v.fill("cells", "each")
	v.solve(v.text())
	v.awaitReport()
	v.Photograph("market")
	if plan := decode[model.Plan](t, v.download("#save-plan")); plan.Cells == nil || plan.Cells.Count != len(plan.Tenants) {
		t.Errorf("cells: %+v", plan.Cells)
	}
}

func TestAPlanCanBeSavedWithoutItsReport(t *testing.T) {
	g := newGate(start(t, nil))
	g.cut.Store(new("task=report"))
	v := visit(t, g.URL)
	v.solve(small)
	v.Reads("#notice", "report was not drawn")
	if plan := decode[model.Plan](t, v.download("#save-plan")); plan.Cost != 7 {
		t.Errorf("saved %+v", plan)
	}
}

func TestAStoppingServerHandsOverTheBestPlan(t *testing.T) {
	f := start(t, nil)
	v := visit(t, f.url)
	v.solveEndlessly()
	f.shutDown()
	v.finish()
	v.Reads("#notice", "The server has stopped")
	plan := decode[model.Plan](t, v.download("#save-plan"))
	if !plan.Status.Usable() || plan.Bound == nil {
		t.Fatalf("saved %+v", plan)
	}
	var stated float64
	_, gap, _ := strings.Cut(v.Text("#status"), "at most ")
	if _, err := fmt.Sscanf(strings.ReplaceAll(gap, ",", ""), "%f%% above", &stated); err == nil && plan.Cost > *plan.Bound*(1+stated/100) {
		t.Errorf("a cost of %v may be more than %v%% above a bound of %v", plan.Cost, stated, *plan.Bound)
	}
}

func TestACutConnectionRejoinsItsJob(t *testing.T) {
	g := newGate(start(t, nil))
	v := visit(t, g.URL)
	v.solveEndlessly()
	g.cut.Store(new("/v1/"))
	g.CloseClientConnections()
	v.Await("#notice", "connection is cut")
	g.cut.Store(nil)
	v.Await("#notice", "^$")
	v.Click("#stop", "")
	v.finish()
	v.Reads("#status", "^Feasible: cost")
	v.awaitReport()
}

func TestAWrongTokenIsCalledWrong(t *testing.T) {
	v := visit(t, start(t, func(c *Config) { c.Token = token }).url)
	v.fill("token", "not "+token)
	v.solve(small)
	v.Reads("#status", "^The token is wrong")
	v.Do(chromedp.KeyEvent(token + kb.Enter)) // the wrong one is selected
	v.Await("#status", "^Optimal: cost 7,")
}

func TestTheSimpleCauseComesBeforeTheConflict(t *testing.T) {
	f := start(t, nil)
	g := newGate(f)
	g.hold.Store(new("task=explain"))
	crowded := strings.Replace(small, "name: y,", "name: y, pin: a,", 1)
	v := visit(t, g.URL)
	v.fill("problem", crowded)
	v.start()
	v.Await("#faults", "^Line 7 ?operators such as q/x need 4 cpu")

	v = visit(t, f.url)
	v.solve(crowded)
	v.Reads("#status", "cannot all be met")
	v.Reads("#gutter .bad", "^2 5 7 8$")
	v.Photograph("light")
}

func TestOnAPhoneTheResultComesIntoView(t *testing.T) {
	v := visit(t, start(t, nil).url)
	v.Phone()
	v.Click("#solve", "")
	v.finish()
	if status, report := v.Box("#status", "", false), v.Box("#report", "", false); status.Min.Y < 0 || report.Min.Y > 200 || report.Max.Y > 760 {
		t.Errorf("the status is at %v, and the report at %v", status, report)
	}
	v.awaitReport()
	v.Expect("document.documentElement.scrollWidth === 390")
	v.Photograph("light")
}
