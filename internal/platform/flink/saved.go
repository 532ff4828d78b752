package flink

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/format/text"
)

// planHeading precedes the StreamGraph in the output of EXPLAIN JSON_EXECUTION_PLAN
// and of "flink info".
var planHeading = regexp.MustCompile(`== Physical Execution Plan ==|--- Execution Plan -+`)

// savedDocument has the fields of every document that can be imported, and those
// that tell the others apart.
type savedDocument struct {
	jobDetails
	Nodes        []planNode     `json:"nodes"`
	Edges        []compiledEdge `json:"edges"`
	FlinkVersion string         `json:"flinkVersion"`
	TaskManagers []taskManager  `json:"taskmanagers"`

	VertexID        json.RawMessage `json:"id"`
	Subtasks        json.RawMessage `json:"subtasks"`
	Slots           json.RawMessage `json:"slotsNumber"`
	ExecutionConfig json.RawMessage `json:"execution-config"`
	Errors          []string        `json:"errors"`
}

// Saved imports files: StreamGraphs, also in the output of "flink info" and of EXPLAIN
// JSON_EXECUTION_PLAN, compiled plans, and the answers to /jobs/ID, /jobs/ID/plan and /taskmanagers.
func Saved(files []text.File, options Options) (*Import, error) {
	if options.PinEnds {
		return nil, inputf("--pin-ends needs a running job; for a saved one, use --pin")
	}
	if options.Cores != nil {
		return nil, inputf("--cores needs a running job")
	}
	if err := options.validate(); err != nil {
		return nil, err
	}
	m, taken := &measurement{}, namer{}
	for _, file := range files {
		document, err := decodeSaved(file)
		if err != nil {
			return nil, err
		}
		if document.Plan == nil {
			m.managers = append(m.managers, document.TaskManagers...)
			continue
		}
		stem := strings.TrimSuffix(filepath.Base(file.Name), filepath.Ext(file.Name))
		name := cmp.Or(options.Job, document.Name, document.Plan.Name, strings.Trim(stem, "<>"))
		j, err := document.job(taken.unique(queryEscaper.Replace(name)))
		if err != nil {
			return nil, file.Errorf(0, "%v", err)
		}
		j.chosen = true
		j.setLifetimeRates(document.Vertices)
		m.jobs = append(m.jobs, j)
		m.warnings = append(m.warnings, file.Name+document.caveat(j))
	}
	zones, warnings, err := assignZones(m.managers, options.Zones)
	if err != nil {
		return nil, err
	}
	m.warnings = append(m.warnings, warnings...)
	if m.anchors, err = findAnchors(m.jobs, zones, options); err != nil {
		return nil, err
	}
	return source{measurement: m, jobs: m.jobs, zones: zones, options: options}.build(), nil
}

// caveat says what the figures of a saved job are worth.
func (d *savedDocument) caveat(j *job) string {
	switch {
	case j.measured:
		return ": rates are averages since the job started, and there are no loads"
	case d.Vertices != nil:
		return " counts no bytes, as Flink's first answer never does, so every rate is a stand-in of 1; save it again"
	case d.FlinkVersion != "" && slices.ContainsFunc(d.Nodes, func(n planNode) bool { return n.Parallelism == 0 }):
		return " is a compiled plan, so every rate and parallelism is a stand-in of 1; edit them, or import the running job"
	}
	return " is a plan without metrics, so every rate is a stand-in of 1; edit them, or import the running job"
}

// setLifetimeRates sets averages since each vertex started, unless no byte was counted.
func (j *job) setLifetimeRates(summaries []vertexSummary) {
	byID := map[string]activity{}
	for _, v := range summaries {
		if ms := cmp.Or(v.Metrics.clock()/float64(max(v.Parallelism, 1)), v.Duration); ms > 0 {
			byID[v.ID] = activityBetween(counters{}, v.Metrics, ms)
		}
	}
	for _, v := range j.vertices {
		v.total = byID[v.id]
	}
	if slices.ContainsFunc(j.vertices, func(v *vertex) bool { return v.total.read > 0 }) {
		j.setRates()
	}
}

// decodeSaved returns a document that has a Plan or lists TaskManagers.
func decodeSaved(file text.File) (*savedDocument, error) {
	const wanted = "give a job's plan, or the answer to /jobs/ID, /jobs/ID/plan or /taskmanagers"
	start, explained := 0, !bytes.HasPrefix(bytes.TrimSpace(file.Data), []byte("{"))
	if heading := planHeading.FindIndex(file.Data); explained && heading != nil {
		start = heading[1]
	}
	switch rest := bytes.TrimSpace(file.Data[start:]); {
	case len(rest) == 0:
		return nil, file.Errorf(0, "the file holds no plan; %s", wanted)
	case rest[0] == '[' && bytes.Contains(rest, []byte(`"id"`)):
		return nil, file.Errorf(0, "this is a list of metrics, which has no graph; %s", wanted)
	case rest[0] != '{' && bytes.Contains(rest, []byte("== Optimized")):
		return nil, file.Errorf(0, "this EXPLAIN has no JSON plan; run EXPLAIN JSON_EXECUTION_PLAN")
	case rest[0] != '{':
		return nil, file.Errorf(0, "this is neither a JSON object nor the output of flink info or EXPLAIN JSON_EXECUTION_PLAN; %s", wanted)
	}
	d, decoder := &savedDocument{}, json.NewDecoder(bytes.NewReader(file.Data[start:]))
	if err := decoder.Decode(d); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, file.Errorf(file.LineAt(start+int(syntax.Offset)), "%v", err)
		}
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, file.Errorf(file.LineAt(start+int(mismatch.Offset)), "%s cannot be a JSON %s", mismatch.Field, mismatch.Value)
		}
		return nil, file.Errorf(file.LineAt(len(file.Data)), "the JSON is cut short")
	}
	if !explained && decoder.More() {
		return nil, file.Errorf(file.LineAt(int(decoder.InputOffset())), "more follows the JSON object; give each answer a file")
	}
	if d.Nodes != nil && (d.Edges != nil || d.FlinkVersion != "") {
		operators, err := compiledOperators(d.Nodes, d.Edges)
		if err != nil {
			return nil, file.Errorf(0, "%v", err)
		}
		d.Plan = &jobPlan{Nodes: operators}
	} else if d.Nodes != nil {
		d.Plan = &jobPlan{Nodes: d.Nodes}
	}
	if what := d.unusable(); what != "" {
		return nil, file.Errorf(0, "this is %s; %s", what, wanted)
	}
	return d, nil
}

// unusable says what a document is, if it cannot be imported.
func (d *savedDocument) unusable() string {
	switch {
	case d.Plan != nil:
		return ""
	case d.Subtasks != nil:
		return "the subtasks of one vertex, without the job's graph"
	case d.TaskManagers != nil && d.VertexID != nil:
		return "the TaskManagers of one vertex, without the job's graph"
	case len(d.TaskManagers) > 0:
		return ""
	case d.TaskManagers != nil:
		return "a cluster without TaskManagers"
	case d.Slots != nil:
		return "one TaskManager's details, not the cluster's list"
	case d.ExecutionConfig != nil:
		return "a job's configuration, without its graph"
	case d.Errors != nil:
		return "an error from Flink, " + excerpt(strings.Join(d.Errors, " "))
	}
	return "JSON with no plan in it"
}
