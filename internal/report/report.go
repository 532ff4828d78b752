// Package report draws a plan: as one self-contained HTML page, or as a Graphviz graph.
//
// The page carries its data as JSON and builds its elements with textContent, so that
// users' names stay text; its policy lets no other script, style or request through.
package report

import (
	"crypto/sha256"
	_ "embed" // for the page
	"encoding/base64"
	"html/template"
	"io"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/dom.js
	domJS string
	//go:embed page/cluster.js
	clusterJS string
	//go:embed page/queries.js
	queriesJS string
	//go:embed page/page.js
	pageJS string

	script = domJS + clusterJS + queriesJS + pageJS
)

// Policy returns the sources that a Content-Security-Policy must allow for the page.
func Policy() (scriptSource, styleSource string) { return InlineSource(script), InlineSource(pageCSS) }

// InlineSource names an inline script or style in a Content-Security-Policy.
func InlineSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Page is what a report shows.
type Page struct {
	// Title heads the page; "berth plan" if empty.
	Title   string
	Problem *model.Problem
	Plan    *model.Plan
	// Options are those under which the plan was made. Their From is the placement
	// before it, with which the page compares it.
	Options model.Options
}

// Write writes the page for a plan, which it evaluates afresh.
func Write(w io.Writer, p Page) error {
	in, err := instance.Prepare(p.Problem, p.Options)
	if err != nil {
		return err
	}
	v, err := newView(in, p.Plan)
	if err != nil {
		return err
	}
	page, err := template.New("page").Parse(pageHTML)
	if err != nil {
		return err
	}
	scriptSource, styleSource := Policy()
	return page.Execute(w, struct {
		Policy string
		Style  template.CSS
		Script template.JS
		View   *view
	}{"default-src 'none'; img-src data:; script-src " + scriptSource + "; style-src " + styleSource, template.CSS(pageCSS), template.JS(script), v})
}
