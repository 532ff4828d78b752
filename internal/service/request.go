package service

import (
	"bytes"
	"errors"
	"maps"
	"net/url"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// request is a body with its query string, parsed. Its tags describe the JSON object
// that a body may be instead of a bare problem.
type request struct {
	Problem *model.Problem `json:"problem"`
	Plan    *model.Plan    `json:"plan,omitzero" doc:"The plan to check, explain or draw."`
	From    *model.Plan    `json:"from,omitzero" doc:"The plan in force, against which moves are counted."`
	Options options        `json:"options,omitzero"`
}

// requestFields shares no name with a problem's, so a body's first key tells which it is.
var requestFields = func() (names []string) {
	for field := range reflect.TypeFor[request]().Fields() {
		names = append(names, jsonName(field))
	}
	return names
}()

// parse reads the body and options. Faults are *model.InputError.
func (work *workRequest) parse() (*request, error) {
	body, err := text.Decode("body", work.Body)
	if err != nil {
		return nil, err
	}
	r, values := &request{}, url.Values{}
	maps.Copy(values, work.Query)
	if isRequestObject(body.Data) {
		err = r.readObject(body, values)
	} else {
		r.Problem, err = format.Parse(body.Name, body.Data)
	}
	switch {
	case err != nil:
		return nil, err
	case r.Problem == nil:
		return nil, body.Errorf(0, "the request has no problem")
	case r.Plan != nil && !tasks[work.Task].takesPlan:
		return nil, body.Errorf(0, `%s takes no "plan"; give the plan in force as "from"`, work.Task)
	}
	r.Options, err = parseOptions(work.Task, values, work.MaxTime)
	return r, err
}

func isRequestObject(body []byte) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body))
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return false
	}
	key, err := decoder.ReadToken()
	return err == nil && slices.Contains(requestFields, key.String())
}

// readObject fills in the problem and the plans, and adds the options to values.
func (r *request) readObject(body text.File, values url.Values) error {
	var members map[string]member
	if err := json.Unmarshal(body.Data, &members); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return body.Errorf(body.LineAt(min(int(syntax.ByteOffset), len(body.Data))), "invalid JSON: %v", syntax.Err)
		}
		return body.Errorf(0, "invalid JSON: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		m, err := members[name], error(nil)
		switch {
		case !slices.Contains(requestFields, name):
			err = body.Errorf(body.LineAt(m.offset), "unknown field %.60q in a request%s", name, suggest.Hint(name, slices.Values(requestFields)))
		case m.value.Kind() == 'n':
		case name == "problem":
			r.Problem, err = format.Parse(m.file(body, name))
		case name == "plan":
			r.Plan, err = format.ParsePlan(m.file(body, name))
		case name == "from":
			r.From, err = format.ParsePlan(m.file(body, name))
		default:
			err = m.addOptions(body, values)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// member is a value of the request object, and where in the body it starts.
type member struct {
	value  jsontext.Value
	offset int
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (m *member) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	m.value, m.offset = value.Clone(), int(decoder.InputOffset())-len(value)
	return err
}

// file returns a member as a file for the readers. A string is a file's text, with
// lines of its own; anything else keeps the lines that it has in the body.
func (m member) file(body text.File, field string) (name string, data []byte) {
	if m.value.Kind() == '"' {
		return field, []byte(scalarText(m.value))
	}
	return body.Name, append(bytes.Repeat([]byte{'\n'}, body.LineAt(m.offset)-1), m.value...)
}

// addOptions spells the options as a query string would.
func (m member) addOptions(body text.File, values url.Values) error {
	var given map[string]jsontext.Value
	if json.Unmarshal(m.value, &given) != nil {
		return body.Errorf(body.LineAt(m.offset), "options: expected an object")
	}
	for name, value := range given {
		var items []jsontext.Value // null gives none
		if json.Unmarshal(value, &items) != nil {
			items = []jsontext.Value{value}
		}
		for _, item := range items {
			values.Add(name, scalarText(item))
		}
	}
	return nil
}

// scalarText returns valid JSON as it is written, less any quoting.
func scalarText(value jsontext.Value) string {
	if unquoted, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(unquoted)
	}
	return string(value)
}
