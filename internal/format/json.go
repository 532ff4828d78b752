package format

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-placement/berth/internal/format/text"
)

// scanJSON builds no tree and copies no text: tokens point into the file.
func scanJSON(file text.File, out *feed) error {
	file.Data = bytes.TrimRight(file.Data, " \t\r\n") // so that a cut inside a string reads as one
	data := unsafe.String(unsafe.SliceData(file.Data), len(file.Data))
	// The decoder finds duplicate keys itself, more cheaply.
	reader := jsontext.NewDecoder(bytes.NewBuffer(file.Data), jsontext.AllowDuplicateNames(true))
	line, lineEnd, escape := int32(1), indexFrom(data, 0, '\n'), indexFrom(data, 0, '\\')
	for end := 0; !out.stopped.Load(); {
		if _, err := reader.ReadToken(); err != nil {
			if errors.Is(err, io.EOF) {
				return nil
			}
			return jsonFault(file, end, err)
		}
		start := end
		for data[start] <= ' ' || data[start] == ',' || data[start] == ':' {
			start++
		}
		end = int(reader.InputOffset())
		for ; lineEnd < start; line++ {
			lineEnd = indexFrom(data, lineEnd+1, '\n')
		}
		switch data[start] {
		case '"':
			unquoted := data[start+1 : end-1]
			if escape < end {
				unescaped, _ := jsontext.AppendUnquote(nil, data[start:end]) // the reader has checked it
				unquoted, escape = string(unescaped), indexFrom(data, end, '\\')
			}
			out.add(scalarShape, unquoted, line)
		case '{':
			out.open(mapShape, line)
		case '[':
			out.open(listShape, line)
		case '}', ']':
			out.close()
		case 'n':
			out.add(nullShape, "", line)
		default:
			out.add(scalarShape, data[start:end], line)
		}
	}
	return nil
}

// indexFrom returns the offset of the first c from start on, or else len(s).
func indexFrom(s string, start int, c byte) int {
	if i := strings.IndexByte(s[start:], c); i >= 0 {
		return start + i
	}
	return len(s)
}

// jsonFault gives a line to a syntax error that came after offset.
func jsonFault(file text.File, offset int, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return file.Errorf(file.LineAt(len(file.Data)), "invalid JSON: unexpected end of file; is it truncated?")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = int(syntax.ByteOffset), syntax.Err
	}
	return file.Errorf(file.LineAt(offset), "invalid JSON: %v, near %q", err, excerpt(file.Data, offset))
}
