package service

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/testenv/browser"
)

// TestMain lets the test binary be a worker: a real one, or one that is deaf.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "worker":
		if err := Work(os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	case "deaf":
		_, _ = io.Copy(io.Discard, os.Stdin)
	default:
		defer browser.Close()
		m.Run()
	}
}

const small = `nodes:
  - {name: a, capacity: {cpu: 2}}
  - {name: b, capacity: {cpu: 2}}
queries:
  - name: q
    operators:
      - {name: x, demand: {cpu: 2}, pin: a}
      - {name: y, demand: {cpu: 2}}
    streams:
      - {from: x, to: y, rate: 7}
`

// endless are the options of a solve that goes on until it is stopped.
const endless = "solver=search&time=4m&threads=1"

func largeProblem(t *testing.T) string {
	t.Helper()
	problem, err := generate.Trees(30, 1)
	must(t, err)
	var text strings.Builder
	must(t, format.WriteProblem(&text, problem, format.JSON))
	return text.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

// object returns a request object whose fields are all text.
func object(fields map[string]string) string { return string(jsonReply(fields).Body) }

// fixture is a server on a free port of loopback.
type fixture struct {
	t        *testing.T
	url      string
	header   http.Header
	shutDown func()
}

func start(t *testing.T, adjust func(*Config)) *fixture {
	t.Helper()
	program, err := os.Executable()
	must(t, err)
	config := Defaults()
	config.Address, config.Worker, config.Workers, config.Drain = "127.0.0.1:0", []string{program, "worker"}, 1, 0
	config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	if adjust != nil {
		adjust(&config)
	}
	listener, err := config.Listen()
	must(t, err)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- config.Serve(ctx, listener) }()
	f := &fixture{t: t, url: "http://" + listener.Addr().String(), header: http.Header{}}
	f.shutDown = sync.OnceFunc(func() {
		stop()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(f.shutDown)
	return f
}

func (f *fixture) request(method, path string, body io.Reader) *http.Request {
	f.t.Helper()
	r, err := http.NewRequestWithContext(f.t.Context(), method, f.url+path, body)
	must(f.t, err)
	r.Header, r.Host = f.header.Clone(), f.header.Get("Host")
	return r
}

// do returns an answer, which must have the status and satisfy the OpenAPI document.
func (f *fixture) do(r *http.Request, status int) (string, http.Header) {
	f.t.Helper()
	response, err := http.DefaultClient.Do(r)
	must(f.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(f.t, err)
	if response.StatusCode != status {
		f.t.Fatalf("%s %s: got %s, want %d: %.500s", r.Method, r.URL, response.Status, status, body)
	}
	path := regexp.MustCompile(`jobs/[^/]+`).ReplaceAllString(r.URL.Path, "jobs/{id}")
	if operation, listed := describe("").Paths[path][strings.ToLower(r.Method)]; listed {
		mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
		answer, described := operation.Responses[strconv.Itoa(status)]
		if _, typed := answer.Content[mediaType]; !described || !typed && len(body) > 0 {
			f.t.Errorf("%s: the document has no answer %d of type %s", path, status, mediaType)
		} else if mediaType == jsonType {
			conforms(f.t, body, "paths", path, strings.ToLower(r.Method), "responses", strconv.Itoa(status), "content", jsonType, "schema")
		}
	}
	return string(body), response.Header
}

func (f *fixture) get(path string, status int) string {
	f.t.Helper()
	body, _ := f.do(f.request(http.MethodGet, path, nil), status)
	return body
}

func (f *fixture) post(path, body string, status int) string {
	f.t.Helper()
	answer, _ := f.do(f.request(http.MethodPost, path, strings.NewReader(body)), status)
	return answer
}

// startJob returns the job's path.
func (f *fixture) startJob(query, body string) string {
	f.t.Helper()
	_, header := f.do(f.request(http.MethodPost, "/v1/jobs?"+query, strings.NewReader(body)), http.StatusAccepted)
	return header.Get("Location")
}

// await asks a route again and again until its answer holds a text.
func (f *fixture) await(path, text string) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(f.get(path, http.StatusOK), text); {
		if time.Now().After(deadline) {
			f.t.Fatalf("%s never showed %q", path, text)
		}
	}
}

// strictSchemas holds the OpenAPI document, changed so that a field which it does
// not describe is a fault.
var strictSchemas = sync.OnceValues(func() (*jsonschema.Compiler, error) {
	d := describe("")
	for _, s := range d.Components.Schemas.Derived {
		s.Additional = false
	}
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(jsonReply(d).Body))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	return compiler, compiler.AddResource("urn:berth", parsed)
})

// conforms checks JSON against the schema at a place in the OpenAPI document.
func conforms(t *testing.T, data []byte, place ...string) {
	t.Helper()
	compiler, err := strictSchemas()
	must(t, err)
	location := "urn:berth#"
	for _, step := range place {
		location += "/" + strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(step)
	}
	compiled, err := compiler.Compile(location)
	must(t, err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	must(t, err)
	if err := compiled.Validate(value); err != nil {
		t.Errorf("%v\nin %.500s", err, data)
	}
}
