package format

import (
	"bytes"
	"iter"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-placement/berth/internal/format/text"
)

// shape is what a value looks like, whatever its syntax.
type shape uint8

const (
	scalarShape shape = iota // also the shape of a syntax error, which scalar reports
	listShape
	mapShape
	nullShape
	blankShape // a YAML key with nothing after it
)

func (s shape) String() string {
	return [...]string{"a single value", "a list", "a map", "null", "nothing"}[s]
}

// cursor walks one YAML or JSON document, so that a single decoder gives both
// the same meaning. It stands on a value, which exactly one call of scalar,
// items, members or skip consumes.
type cursor interface {
	shape() shape
	// line is where the current value starts.
	line() int
	// scalar returns the value as it is written, less any quoting.
	scalar() (string, error)
	// items and members stand on each element in turn and call visit, which
	// must consume it.
	items(visit func() error) error
	members(visit func(key string, line int) error) error
	skip() error
	// restart returns a new cursor at the start of the document.
	restart() cursor
}

// documents yields a cursor for each document of a file. The caller consumes
// each one before it asks for the next.
func documents(file text.File) iter.Seq2[cursor, error] {
	if !utf8.Valid(file.Data) {
		return failed(file.Errorf(file.LineAt(validPrefix(file.Data)), "the file is not UTF-8 text; save it as UTF-8"))
	}
	if isJSON(file) {
		return jsonDocuments(file)
	}
	return yamlDocuments(file)
}

func failed(err error) iter.Seq2[cursor, error] {
	return func(yield func(cursor, error) bool) { yield(nil, err) }
}

// excerpt returns the text around a syntax error, from its line. Quoted, it
// shows what an editor may not, such as a no-break space.
func excerpt(data []byte, offset int) string {
	const reach = 24
	offset = min(offset, len(data))
	before, after := data[max(0, offset-reach):offset], data[offset:min(len(data), offset+reach)]
	before = before[bytes.LastIndexByte(before, '\n')+1:]
	after, _, _ = bytes.Cut(after, []byte("\n"))
	return strings.Trim(strings.ToValidUTF8(string(before)+string(after), ""), " \r")
}

// validPrefix returns the number of bytes before the first that is not UTF-8.
func validPrefix(data []byte) int {
	offset := 0
	for offset < len(data) {
		r, size := utf8.DecodeRune(data[offset:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		offset += size
	}
	return offset
}

// isJSON goes by content, since output that was redirected to a file may have
// any name. A file named as YAML may start like JSON and go on as YAML.
func isJSON(file text.File) bool {
	rest, ok := bytes.CutPrefix(bytes.TrimSpace(file.Data), []byte("{"))
	if !ok {
		return false
	}
	switch strings.ToLower(filepath.Ext(file.Name)) {
	case ".json":
		return true
	case ".yaml", ".yml":
		return jsontext.Value(file.Data).IsValid(jsontext.AllowDuplicateNames(true))
	}
	return bytes.HasPrefix(bytes.TrimSpace(rest), []byte(`"`))
}
