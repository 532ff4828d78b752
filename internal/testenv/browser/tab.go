package browser

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/berth-placement/berth/internal/testenv"
)

// Tab is a page under test. Its methods fail the test when they cannot do their work.
type Tab struct {
	context.Context
	t *testing.T
}

// Literal writes a string in JavaScript.
func Literal(text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return string(quoted)
}

func run[T any](tab *Tab, what string, action chromedp.Action[T]) T {
	tab.t.Helper()
	value, err := chromedp.Run(tab, action)
	if err != nil {
		tab.t.Fatalf("%s: %v", what, err)
	}
	return value
}

// Do runs actions.
func (tab *Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	run(tab, "in the browser", chromedp.Steps(actions...))
}

// Get returns the value of a JavaScript expression, or what it promises.
func Get[T any](tab *Tab, expression string) T {
	tab.t.Helper()
	return run(tab, expression, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Expect checks that a JavaScript condition holds.
func (tab *Tab) Expect(condition string) {
	tab.t.Helper()
	if !Get[bool](tab, "Boolean("+condition+")") {
		tab.t.Errorf("not true: %s", condition)
	}
}

// Until draws frame after frame until a condition holds.
func (tab *Tab) Until(what string, holds func() bool) {
	tab.t.Helper()
	for !holds() {
		run(tab, "waiting for "+what, chromedp.Evaluate[float64]("new Promise(requestAnimationFrame)", chromedp.EvalAwaitPromise))
	}
}

// Text returns the visible text of what a selector finds, with one space for each gap.
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	const shown = `[...document.querySelectorAll(%s)].filter((e) => e.checkVisibility()).map((e) => e.innerText ?? e.textContent).join(" ")`
	return strings.Join(strings.Fields(Get[string](tab, fmt.Sprintf(shown, Literal(selector)))), " ")
}

// Reads checks that the Text of a selector matches a regular expression.
func (tab *Tab) Reads(selector, pattern string) {
	tab.t.Helper()
	if text := tab.Text(selector); !regexp.MustCompile(pattern).MatchString(text) {
		tab.t.Errorf("%s reads %.600q, without %q", selector, text, pattern)
	}
}

// Await waits until the Text of a selector matches a regular expression.
func (tab *Tab) Await(selector, pattern string) {
	tab.t.Helper()
	tab.Until(fmt.Sprintf("%q in %s", pattern, selector), func() bool { return regexp.MustCompile(pattern).MatchString(tab.Text(selector)) })
}

// Box returns the place in the window of the first visible element that a selector finds and
// that has some text. If scroll is set, it first scrolls there.
func (tab *Tab) Box(selector, text string, scroll bool) image.Rectangle {
	tab.t.Helper()
	const find = `((e) => (%t && e.scrollIntoView({block: "nearest"}), ((r) => [r.left, r.top, r.right, r.bottom].map(Math.round))(e.getBoundingClientRect())))(
		[...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && e.textContent.includes(%s)))`
	edges := Get[[4]int](tab, fmt.Sprintf(find, scroll, Literal(selector), Literal(text)))
	return image.Rect(edges[0], edges[1], edges[2], edges[3])
}

// Click presses the mouse where Box says, and so misses an element that another one covers.
func (tab *Tab) Click(selector, text string) {
	tab.t.Helper()
	box := tab.Box(selector, text, true)
	middle := box.Min.Add(box.Max).Div(2)
	tab.Do(chromedp.MouseClickXY(float64(middle.X), float64(middle.Y)))
}

// Phone makes the window 390 by 760 pixels.
func (tab *Tab) Phone() {
	tab.t.Helper()
	tab.Do(chromedp.EmulateViewport(390, 760, chromedp.EmulateMobile))
	Get[float64](tab, "new Promise(requestAnimationFrame)")
}

// Dark makes the system's theme dark.
func (tab *Tab) Dark() {
	tab.t.Helper()
	dark := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}
	if _, err := chromedp.Call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: dark}); err != nil {
		tab.t.Fatal(err)
	}
}

// Screen returns what the window shows.
func (tab *Tab) Screen() image.Image {
	tab.t.Helper()
	return tab.decode(run(tab, "a screenshot", chromedp.CaptureScreenshot()))
}

// Print returns the text of the page as it is printed, and a picture of its first sheet.
func (tab *Tab) Print() (string, image.Image) {
	tab.t.Helper()
	document := run(tab, "printing", chromedp.PrintToPDF())
	tab.keep("print.pdf", document)
	convert := func(program string, args ...string) []byte {
		cmd := exec.CommandContext(tab, testenv.Program(tab.t, program), args...)
		cmd.Stdin = bytes.NewReader(document)
		output, err := cmd.Output()
		if err != nil {
			tab.t.Fatalf("%s: %v", program, err)
		}
		return output
	}
	return string(convert("pdftotext", "-layout", "-", "-")), tab.decode(convert("pdftoppm", "-png", "-r", "96", "-singlefile", "-"))
}

func (tab *Tab) decode(data []byte) image.Image {
	tab.t.Helper()
	picture, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		tab.t.Fatal(err)
	}
	return picture
}

// Photograph saves the whole page in the folder that BERTH_SCREENSHOTS names, if it is set.
func (tab *Tab) Photograph(name string) {
	tab.t.Helper()
	if os.Getenv("BERTH_SCREENSHOTS") != "" {
		tab.keep(name+".png", run(tab, "a screenshot", chromedp.FullScreenshot(100)))
	}
}

func (tab *Tab) keep(name string, data []byte) {
	tab.t.Helper()
	if folder := os.Getenv("BERTH_SCREENSHOTS"); folder != "" {
		if err := os.WriteFile(filepath.Join(folder, strings.ReplaceAll(tab.t.Name(), "/", "-")+"-"+name), data, 0o600); err != nil {
			tab.t.Fatal(err)
		}
	}
}

// Colours counts the pixels of each colour in a part of a picture.
func Colours(picture image.Image, part image.Rectangle) map[color.RGBA]int {
	counts := map[color.RGBA]int{}
	part = part.Intersect(picture.Bounds())
	for y := part.Min.Y; y < part.Max.Y; y++ {
		for x := part.Min.X; x < part.Max.X; x++ {
			counts[color.RGBAModel.Convert(picture.At(x, y)).(color.RGBA)]++
		}
	}
	return counts
}
