package traffic_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/platform/kube/traffic"
)

func describe(flows []traffic.Flow, err error) string {
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, f := range flows {
		parts = append(parts, fmt.Sprintf("%s>%s %.6g", f.From, f.To, f.Rate))
	}
	return strings.Join(parts, ", ")
}

func TestTables(t *testing.T) {
	for table, want := range map[string]string{
		"from,to,rate\nweb,data/db,12.5\n":                            "web>data/db 12.5",
		"Our traffic\r\n\r\nRate (GB);To;From\r\n1.200,5;DB;Web\r\n":  "web>db 1200.5",
		"| source | target | rate |\n|---|---|---|\n| a | b | 3 GB |": "a>b 3",
		"from,to,rate\na,b,\n":                                        `t:2: the rate "" is not a plain number`,
		"from,to,rate\na,b,-1\n":                                      "t:2: the rate",
		"from,to,rate\na,b,5 TB\n":                                    "t:2: the rate",
		"from,to,rate\na,b,5s\n":                                      "t:2: the rate",
		"from,to,rate\na,b,\"1,234\"\n":                               "t:2: the rate",
		"from,to,rate (MB/s)\na,b,5\n":                                "must be in GB a month",
		"from,to,rate\n":                                              "has no rows",
		"a,b,5\n":                                                     "found no header with the columns from, to and rate",
	} {
		if got := describe(traffic.ReadTable(text.File{Name: "t", Data: []byte(table)})); !strings.Contains(got, want) {
			t.Errorf("%q: %s, want %s", table, got, want)
		}
	}
}

// The presets are tested on a real Prometheus, in package kube.
func TestAFailingPrometheusIsNeverReadAsSilence(t *testing.T) {
	reply := func(series, more string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "vector", "result": [%s]}%s}`, series, more)
		}
	}
	const series = `{"metric": {"from": "web", "to": "db", "to_namespace": "data"}, "value": [1, "1e6"]}`
	for name, c := range map[string]struct {
		serve       http.HandlerFunc
		query, want string
	}{
		"sound":      {reply(series, ""), "q", "web>data/db 2628"},
		"absent":     {nil, "", "Prometheus at http://127.0.0.1"},
		"empty":      {reply("", ""), "", "no traffic in the last 1h from istio"},
		"no series":  {reply("", ""), "q", "the query gives no series"},
		"stuck":      {reply(strings.Replace(series, "1e6", "0", 1), ""), "", "no traffic in the last"},
		"partial":    {reply(series, `, "warnings": ["a store is down"]`), "q", "may be partial: a store is down"},
		"unlabelled": {reply(`{"metric": {"pod": "web"}, "value": [1, "1"]}`, ""), "q", "need the labels from and to"},
		"no number":  {reply(strings.Replace(series, "1e6", "NaN", 1), ""), "q", "is NaN"},
		"a web site": {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }, "", "this is not its API"},
		"slow": {func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}, "", "no result within 50ms"},
	} {
		server := httptest.NewServer(c.serve)
		p := traffic.Prometheus{URL: server.URL, Query: c.query, Window: time.Hour, Timeout: time.Minute}
		switch name {
		case "absent":
			server.Close()
		case "slow":
			p.Timeout = 50 * time.Millisecond
		}
		flows, _, err := p.Measure(t.Context())
		if got := describe(flows, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
		server.Close()
	}
}
