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
	"github.com/berth-placement/berth/model"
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
	im, taken := &Import{Problem: &model.Problem{}}, namer{}
	var managers []taskManager
	for _, file := range files {
		document, err := decodeSaved(file)
		if err != nil {
			return nil, err
		}
		if document.Plan == nil {
			managers = append(managers, document.TaskManagers...)
			continue
		}
		stem := strings.TrimSuffix(filepath.Base(file.Name), filepath.Ext(file.Name))
		name := cmp.Or(options.Job, document.Name, document.Plan.Name, strings.Trim(stem, "<>"))
		j, err := document.job(taken.unique(queryEscaper.Replace(name)))
		if err != nil {
			return nil, file.Errorf(0, "%v", err)
		}
		q := j.query()
		if of := lifetimeActivity(j, document.Vertices); of != nil {
			j.apply(&q, of)
			im.warnf("%s: rates are averages since the job started", file.Name)
		} else if document.Vertices != nil {
			im.warnf("%s counts no bytes, as Flink's first answer never does, so every rate is a stand-in of 1; save it again", file.Name)
		} else {
			im.warnf("%s is a plan without metrics, so every rate is a stand-in of 1; edit them, or import the running job", file.Name)
		}
		if document.FlinkVersion != "" && slices.ContainsFunc(document.Nodes, func(n planNode) bool { return n.Parallelism == 0 }) {
			im.warnf("%s is a compiled plan that gives no parallelism, so each operator has 1; edit them", file.Name)
		}
		im.Problem.Queries = append(im.Problem.Queries, q)
	}
	_, err := im.addCluster(managers, nil, options)
	return im, err
}

// lifetimeActivity returns averages since each vertex started, or nil if no byte was counted.
func lifetimeActivity(j *job, summaries []vertexSummary) map[*vertex]activity {
	byID, read := map[string]activity{}, 0.0
	for _, v := range summaries {
		if ms := cmp.Or(v.clock(), v.Duration); ms > 0 {
			byID[v.ID] = activityBetween(counters{}, v.Metrics, ms)
			read += byID[v.ID].read
		}
	}
	if read <= 0 {
		return nil
	}
	of := map[*vertex]activity{}
	for _, v := range j.vertices {
		of[v] = byID[v.id]
	}
	return of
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
