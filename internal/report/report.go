// Package report draws a plan: as one self-contained HTML page, or as a Graphviz graph.
//
// The page carries its data as JSON and builds its elements with textContent, so that
// users' names stay text; its policy lets no other script, style or request through.
package report

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"io/fs"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-placement/berth/internal/outer"
	"github.com/berth-placement/berth/model"
)

//go:embed page
var files embed.FS

var (
	// BaseScript is the script that the report shares with the service's home page.
	BaseScript = Join(files, "page/", "base.js")
	// BaseStyle is the style that they share.
	BaseStyle = Join(files, "page/", "base.css")

	style  = BaseStyle + Join(files, "page/", "page.css")
	script = BaseScript + Join(files, "page/", "data.js", "selection.js", "list.js", "parts.js", "summary.js", "changes.js",
		"growth.js", "nodes.js", "traffic.js", "graph.js", "queries.js", "details.js", "page.js")
)

// Join returns the text of some embedded files. Its line ends are those that a browser
// hashes, whatever a checkout has made of them.
func Join(embedded fs.FS, folder string, names ...string) (text string) {
	for _, name := range names {
		data, err := fs.ReadFile(embedded, folder+name)
		if err != nil {
			panic(err)
		}
		text += strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	return text
}

// Policy returns the sources that a Content-Security-Policy must allow for the page.
func Policy() (scriptSource, styleSource string) { return InlineSource(script), InlineSource(style) }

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
	// Frontier, if not nil, is drawn beside the plan's headroom.
	Frontier *model.Frontier
}

// AddFrontier solves for the least cost at each headroom, whatever the plan was made for.
func (p *Page) AddFrontier(ctx context.Context) (err error) {
	options := p.Options
	options.Goal, options.Headroom, options.From, options.MaxMoves, options.Progress = "", 0, nil, nil, nil
	p.Frontier, err = outer.Frontier(ctx, p.Problem, options)
	return err
}

// Write writes the page for a plan, which it evaluates afresh.
func Write(w io.Writer, p Page) error {
	v, err := newView(p)
	if err != nil {
		return err
	}
	// An empty list is written as [], never null, and nothing in a name can end the script element.
	data, err := json.Marshal(v, json.Deterministic(true), jsontext.EscapeForHTML(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	page, err := template.New("page").Parse(Join(files, "page/", "page.html"))
	if err != nil {
		return err
	}
	scriptSource, styleSource := Policy()
	return page.Execute(w, struct {
		Title, Policy string
		Style         template.CSS
		Script, View  template.JS
	}{
		Title:  cmp.Or(p.Title, "berth plan"),
		Policy: "default-src 'none'; img-src data:; script-src " + scriptSource + "; style-src " + styleSource,
		Style:  template.CSS(style), Script: template.JS(script), View: template.JS(data),
	})
}
