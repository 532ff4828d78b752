package service

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"strings"

	"github.com/berth-placement/berth/examples"
	"github.com/berth-placement/berth/internal/report"
)

//go:embed home
var homeFiles embed.FS

var (
	homeStyle  = report.BaseStyle + report.Join(homeFiles, "home/", "home.css")
	homeScript = report.BaseScript + report.Join(homeFiles, "home/", "editor.js", "jobs.js", "home.js")
)

// example is a problem that the home page offers.
type example struct {
	Title string `json:"title"`
	Task  task   `json:"task"`
	Text  string `json:"text"`
	// files is a pattern of names among the examples.
	files string
}

// home returns the handler of the home page. The report, in a frame there, inherits
// the page's policy, which therefore admits its script and style too.
func (s *server) home() http.HandlerFunc {
	reportScript, reportStyle := report.Policy()
	policy := fmt.Sprintf("default-src 'none'; connect-src 'self'; img-src data:; script-src %s %s; style-src %s %s; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'", report.InlineSource(homeScript), reportScript, report.InlineSource(homeStyle), reportStyle)
	page, err := homePage(s.Token != "")
	if err != nil {
		return constant(failf(broken, "cannot make the home page: %v", err))
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		page.send(w)
	}
}

func homePage(needsToken bool) (*reply, error) {
	offered := []example{
		{Title: "Two queries in three zones", Task: "place", files: "multi-zone.yaml"},
		{Title: "A job sized to survive a zone", Task: "place", files: "sizing.yaml"},
		{Title: "Tenants who compete", Task: "market", files: "tenants/*.yaml"},
	}
	for i := range offered {
		if err := offered[i].read(); err != nil {
			return nil, err
		}
	}
	layout, err := template.New("home").Parse(report.Join(homeFiles, "home/", "home.html"))
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	err = layout.Execute(&page, struct {
		Style      template.CSS
		Script     template.JS
		NeedsToken bool
		Examples   []example
	}{template.CSS(homeStyle), template.JS(homeScript), needsToken, offered})
	return &reply{Type: htmlType, Body: page.Bytes()}, err
}

// read joins the example's files as the documents of one text.
func (e *example) read() error {
	names, err := fs.Glob(examples.Files, e.files)
	if err != nil {
		return err
	}
	var documents []string
	for _, name := range names {
		data, err := examples.Files.ReadFile(name)
		if err != nil {
			return err
		}
		documents = append(documents, string(data))
	}
	e.Text = strings.Join(documents, "---\n")
	return nil
}
