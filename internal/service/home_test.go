package service

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/testenv/browser"
)

const hostile = `</script><img src=x onerror=alert(1)>`

// visitor uses the home page.
type visitor struct {
	t   *testing.T
	tab context.Context
}

func (v visitor) await(id, pattern string) {
	v.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		got := browser.Get[string](v.tab, v.t, `document.getElementById("`+id+`").textContent`)
		if regexp.MustCompile(pattern).MatchString(got) {
			return
		}
		if time.Now().After(deadline) {
			v.t.Fatalf("#%s reads %q, without %q", id, got, pattern)
		}
	}
}

func (v visitor) expect(condition string) {
	v.t.Helper()
	if !browser.Get[bool](v.tab, v.t, condition) {
		v.t.Errorf("not true: %s", condition)
	}
}

func (v visitor) fill(id, text string) {
	v.t.Helper()
	browser.Get[string](v.tab, v.t, `document.getElementById("`+id+`").value = `+string(jsonReply(text).Body))
}

func (v visitor) solve(problem string) {
	v.t.Helper()
	v.fill("problem", problem)
	browser.Do(v.tab, v.t, chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl)))
}

// photograph saves a screenshot in the folder that BERTH_SCREENSHOTS names, if any.
func (v visitor) photograph(name, scheme string) {
	v.t.Helper()
	folder := os.Getenv("BERTH_SCREENSHOTS")
	if folder == "" {
		return
	}
	_, err := chromedp.Call(v.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	must(v.t, err)
	time.Sleep(2 * time.Second) // the frame draws in its own time
	image, err := chromedp.Run(v.tab, chromedp.CaptureScreenshot())
	must(v.t, err)
	must(v.t, os.WriteFile(filepath.Join(folder, name+".png"), image, 0o600))
}

func TestTheHomePage(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	f := start(t, func(c *Config) { c.Token = token })
	v := visitor{t, browser.Open(t, f.url+"/")}

	// By keyboard: past the link and the examples to the token, then to Solve.
	browser.Do(v.tab, t, chromedp.KeyEvent("\t\t\t"+token+"\t\t\t\t"+kb.Enter))
	v.await("status", "^(Optimal|Feasible): cost")
	v.expect(`!report.hidden && report.srcdoc.includes("fraud") && !document.getElementById("save-plan").hidden`)
	v.photograph("home", "light")

	browser.Do(v.tab, t, chromedp.SendKeys(chromedp.CSS("#example"), kb.ArrowDown))
	v.expect(`task.value === "market"`)
	v.solve(browser.Get[string](v.tab, t, "problem.value"))
	v.await("status", "^(Optimal|Feasible): cost")
	v.expect(`report.srcdoc.includes("marketing")`)
	v.photograph("home-market", "dark")
	v.fill("task", "place")

	v.solve(strings.Replace(small, "pin: a", "pin: '"+hostile+"'", 1))
	v.await("faults", regexp.QuoteMeta(hostile))
	v.expect(`problem.value.slice(problem.selectionStart, problem.selectionEnd).includes("onerror") && report.hidden`)

	named := strings.NewReplacer("name: y", "name: '"+hostile+"'", "to: y", "to: '"+hostile+"'")
	v.solve(named.Replace(strings.Replace(small, "name: y,", "name: y, pin: a,", 1)))
	v.await("status", "cannot all be met")
	v.await("faults", regexp.QuoteMeta(hostile))
	v.expect(`document.images.length === 0`)
	v.photograph("home-conflict", "light")

	v.solve(named.Replace(small))
	v.await("status", "Optimal: cost 7,")

	v.fill("time", "4m")
	v.solve(unprovable(t))
	v.await("status", "Solving: cost")
	browser.Do(v.tab, t, chromedp.SendKeys(chromedp.CSS("#stop"), kb.Enter))
	v.await("status", "Feasible: cost")
}

// unprovable is too large for the default solver to branch on, so its solve lasts
// until it is stopped.
func unprovable(t *testing.T) string {
	t.Helper()
	options := generate.DefaultEdge
	options.Operators, options.Seed = 400, 1
	problem, _, err := generate.Edge(options)
	must(t, err)
	var text strings.Builder
	must(t, format.WriteProblem(&text, problem, format.JSON))
	return text.String()
}
