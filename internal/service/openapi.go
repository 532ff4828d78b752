package service

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/schema"
)

// document is an OpenAPI 3.1 description.
type document struct {
	OpenAPI    string                          `json:"openapi"`
	Info       map[string]string               `json:"info"`
	Security   []map[string][]string           `json:"security"`
	Paths      map[string]map[string]operation `json:"paths"`
	Components struct {
		Schemas struct {
			Problem jsontext.Value            `json:"Problem"`
			Derived map[string]*schema.Schema `json:",embed"`
		} `json:"schemas"`
		SecuritySchemes map[string]map[string]string `json:"securitySchemes"`
	} `json:"components"`
}

type operation struct {
	ID         string                `json:"operationId"`
	Summary    string                `json:"summary"`
	Parameters []parameter           `json:"parameters,omitzero"`
	Body       *payload              `json:"requestBody,omitzero"`
	Responses  map[string]payload    `json:"responses"`
	Security   []map[string][]string `json:"security,omitzero"`
}

type parameter struct {
	Name        string         `json:"name"`
	In          string         `json:"in"`
	Description string         `json:"description,omitzero"`
	Required    bool           `json:"required,omitzero"`
	Schema      *schema.Schema `json:"schema"`
}

// payload is a request's body or a response.
type payload struct {
	Description string           `json:"description"`
	Required    bool             `json:"required,omitzero"`
	Content     map[string]media `json:"content,omitzero"`
}

type media struct {
	Schema *schema.Schema `json:"schema"`
}

func carrying(description, mediaType string, s *schema.Schema) payload {
	return payload{Description: description, Content: map[string]media{mediaType: {s}}}
}

// describe returns the API's description.
func describe(version string) *document {
	c := newCatalog()
	d := &document{
		OpenAPI:  "3.1.0",
		Info:     map[string]string{"title": "berth", "version": version, "description": "Places stream-processing operators on a network of nodes."},
		Security: []map[string][]string{{"token": {}}, {}},
		Paths:    c.jobPaths(),
	}
	d.Components.Schemas.Problem, d.Components.Schemas.Derived = jsontext.Value(format.Schema), c.Components
	d.Components.SecuritySchemes = map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}}
	for _, t := range taskNames() {
		d.Paths["/v1/"+string(t)] = map[string]operation{"post": c.taskOperation(t)}
	}
	plain := func(description string) map[string]payload {
		return map[string]payload{"200": carrying(description, "text/plain", schema.Of("string"))}
	}
	d.Paths["/healthz"] = map[string]operation{"get": {ID: "health", Summary: "Say that the server is up", Responses: plain("ok"), Security: []map[string][]string{}}}
	d.Paths["/metrics"] = map[string]operation{"get": {ID: "metrics", Summary: "Give Prometheus metrics", Responses: c.orFailures(plain("The metrics."))}}
	return d
}

func (c catalog) taskOperation(t task) operation {
	answers := map[string]payload{"200": carrying("The page.", "text/html", schema.Of("string"))}
	if answer := tasks[t].answer; answer != nil {
		answers["200"] = carrying("The answer. Its status says whether there is a plan within every limit.", jsonType, c.Schema(answer))
	}
	if t == "check" {
		answers["204"] = payload{Description: "No plan was given, and the problem is valid."}
	}
	return operation{
		ID: string(t), Summary: tasks[t].summary, Parameters: c.optionParameters(t), Body: c.requestBody(),
		Responses: c.orFailures(answers, invalid, tooLarge, unfinished, busy, broken, stopping),
	}
}

func (c catalog) jobPaths() map[string]map[string]operation {
	theJob, text := carrying("The job.", jsonType, c.Schema(reflect.TypeFor[job]())), schema.Of("string")
	onJob := func(id, summary string, answers map[string]payload, failures ...code) operation {
		return operation{
			ID: id, Summary: summary, Parameters: []parameter{{Name: "id", In: "path", Required: true, Schema: text}},
			Responses: c.orFailures(answers, append(failures, notFound)...),
		}
	}
	start := operation{
		ID: "startJob", Summary: "Start a task as a job", Body: c.requestBody(),
		Parameters: append([]parameter{{Name: "task", In: "query", Required: true, Schema: c.Schema(reflect.TypeFor[task]())}}, c.optionParameters("")...),
		Responses:  c.orFailures(map[string]payload{"202": theJob}, invalid, tooLarge, busy),
	}
	events := carrying("Server-sent events. The data of each is a Job; the last is done or failed.", eventsType, text)
	result := carrying("What the task's own route would have answered.", jsonType, &schema.Schema{AnyOf: []*schema.Schema{c.Schema(tasks["place"].answer), c.Schema(tasks["explain"].answer), c.Schema(tasks["frontier"].answer)}})
	result.Content["text/html"] = media{text}
	return map[string]map[string]operation{
		"/v1/jobs":             {"post": start},
		"/v1/jobs/{id}":        {"get": onJob("getJob", "Give a job's state and progress", map[string]payload{"200": theJob})},
		"/v1/jobs/{id}/events": {"get": onJob("watchJob", "Follow a job to its end", map[string]payload{"200": events})},
		"/v1/jobs/{id}/cancel": {"post": onJob("cancelJob", "End a job, which keeps its best plan so far", map[string]payload{"200": theJob})},
		"/v1/jobs/{id}/result": {"get": onJob("getResult", "Wait for a job's answer",
			map[string]payload{"200": result, "204": {Description: "The checked problem is valid."}}, invalid, unfinished, broken, stopping)},
	}
}

func (c catalog) requestBody() *payload {
	return &payload{Description: "A request object, or a bare problem.", Required: true, Content: map[string]media{
		jsonType:           {&schema.Schema{AnyOf: []*schema.Schema{c.Schema(reflect.TypeFor[request]()), schema.Component("Problem")}}},
		"application/yaml": {schema.Component("Problem")},
	}}
}

// optionParameters lists a task's options, or with no task all of them.
func (c catalog) optionParameters(t task) (parameters []parameter) {
	for _, name := range slices.Sorted(maps.Keys(optionFields)) {
		if field := optionFields[name]; t == "" || takesOption(t, field) {
			parameters = append(parameters, parameter{Name: name, In: "query", Description: field.Tag.Get("doc"), Schema: c.Schema(field.Type)})
		}
	}
	return parameters
}

// orFailures adds these failures to the responses, and those of the guards.
func (c catalog) orFailures(responses map[string]payload, failures ...code) map[string]payload {
	for _, kind := range append(failures, unauthorized, forbidden) {
		responses[strconv.Itoa(codes[kind].status)] = carrying(codes[kind].meaning, jsonType, c.Schema(reflect.TypeFor[failure]()))
	}
	return responses
}
