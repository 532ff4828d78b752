package format

import (
	"bytes"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-placement/berth/internal/format/text"
)

// Syntax is the notation of a file.
type Syntax int

// The notations that berth reads and writes.
const (
	YAML Syntax = iota
	JSON
)

// SyntaxOf returns JSON for a name that ends in .json, and otherwise YAML.
func SyntaxOf(path string) Syntax {
	if strings.EqualFold(filepath.Ext(path), ".json") {
		return JSON
	}
	return YAML
}

// scan sends the tokens of each of a file's documents to out.
func scan(file text.File, out *feed) error {
	switch {
	case !utf8.Valid(file.Data):
		return file.Errorf(file.LineAt(validPrefix(file.Data)), "the file is not UTF-8 text; save it as UTF-8")
	case isJSON(file):
		return scanJSON(file, out)
	}
	return scanYAML(file, out)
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
		return SyntaxOf(file.Name) == JSON && bytes.HasPrefix(rest, []byte("/")) // so that a comment is named as the fault
	}
	switch strings.ToLower(filepath.Ext(file.Name)) {
	case ".json":
		return true
	case ".yaml", ".yml":
		return jsontext.Value(file.Data).IsValid(jsontext.AllowDuplicateNames(true))
	}
	return bytes.HasPrefix(bytes.TrimSpace(rest), []byte(`"`))
}
