package service

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-placement/berth/model"
)

const (
	jsonType   = "application/json"
	htmlType   = "text/html; charset=utf-8"
	eventsType = "text/event-stream"
)

// code names a kind of failure.
type code string

const (
	invalid      code = "invalid"
	unauthorized code = "unauthorized"
	forbidden    code = "forbidden"
	notFound     code = "not_found"
	wrongMethod  code = "wrong_method"
	tooLarge     code = "too_large"
	unfinished   code = "unfinished"
	busy         code = "busy"
	broken       code = "internal"
	stopping     code = "stopping"
)

// codes gives each code's status and meaning.
var codes = map[code]struct {
	status  int
	meaning string
}{
	invalid:      {http.StatusBadRequest, "A fault in the problem, a plan or an option."},
	unauthorized: {http.StatusUnauthorized, "The bearer token is missing or wrong."},
	forbidden:    {http.StatusForbidden, "The request came from another origin's page, or named another host."},
	notFound:     {http.StatusNotFound, "No such route or job."},
	wrongMethod:  {http.StatusMethodNotAllowed, "The route takes another method."},
	tooLarge:     {http.StatusRequestEntityTooLarge, "The body is over the limit."},
	unfinished:   {http.StatusUnprocessableEntity, "The work passed a limit of memory or time, was cancelled with nothing to show, or an outside solver failed."},
	busy:         {http.StatusTooManyRequests, "The queue is full; try again after Retry-After seconds."},
	broken:       {http.StatusInternalServerError, "A fault in berth."},
	stopping:     {http.StatusServiceUnavailable, "The server is shutting down."},
}

// failure is the body of every answer whose status is 400 or more.
type failure struct {
	Error *fault `json:"error"`
}

type fault struct {
	Code    code   `json:"code"`
	Message string `json:"message"`
	File    string `json:"file,omitzero" doc:"body, or the field of the request whose text holds the fault."`
	Line    int    `json:"line,omitzero" doc:"The line in it, from 1."`
}

// reply is an answer to a request. It holds a Fault or else a Body, which may be empty.
type reply struct {
	Type  string
	Body  []byte
	Fault *fault
}

func failf(c code, format string, args ...any) *reply {
	return &reply{Fault: &fault{Code: c, Message: fmt.Sprintf(format, args...)}}
}

// failed sorts errors as the command line does into exit statuses 2 and 3.
func failed(err error) *reply {
	if input, ok := errors.AsType[*model.InputError](err); ok {
		return &reply{Fault: &fault{Code: invalid, Message: input.Cause, File: input.Position.File, Line: input.Position.Line}}
	}
	return failf(unfinished, "%v", err)
}

// jsonReply holds a value as one line of JSON.
func jsonReply[T any](value T) *reply {
	body, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return failf(broken, "cannot write the answer: %v", err)
	}
	return &reply{Type: jsonType, Body: append(body, '\n')}
}

// send answers with the status that the reply implies.
func (r *reply) send(w http.ResponseWriter) {
	switch {
	case r.Fault != nil:
		jsonReply(failure{r.Fault}).sendAs(w, codes[r.Fault.Code].status)
	case len(r.Body) == 0:
		w.WriteHeader(http.StatusNoContent)
	default:
		r.sendAs(w, http.StatusOK)
	}
}

func (r *reply) sendAs(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", r.Type)
	w.Header().Set("Content-Length", strconv.Itoa(len(r.Body)))
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTime)) // fails only with the connection
	w.WriteHeader(status)
	_, _ = w.Write(r.Body) // nobody is left to tell
}

// refuse answers without reading the request's body, which net/http would
// otherwise wait for in order to use the connection again.
func (r *reply) refuse(w http.ResponseWriter) {
	w.Header().Set("Connection", "close")
	r.send(w)
}

// size returns the bytes that the reply holds. A message may quote a long name.
func (r *reply) size() int64 {
	if r.Fault != nil {
		return int64(len(r.Fault.Message))
	}
	return int64(len(r.Body))
}
