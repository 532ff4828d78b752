package format

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-placement/berth/model"
)

// Syntax is the notation of a file.
type Syntax int

// The notations that berth writes.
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

// documentOperators is how many operators a YAML document holds before the
// next query starts another. A reader holds one document's tree at a time.
const documentOperators = 100_000

// WriteProblem writes a problem, with its format version.
func WriteProblem(w io.Writer, problem *model.Problem, syntax Syntax) error {
	document := *problem
	document.Version = model.Version
	first, operators := 0, 0
	for i, query := range problem.Queries {
		if syntax == YAML && operators >= documentOperators {
			document.Queries = problem.Queries[first:i]
			if err := Write(w, &document, syntax); err != nil {
				return err
			}
			if _, err := io.WriteString(w, "---\n"); err != nil {
				return err
			}
			document, first, operators = model.Problem{Version: model.Version}, i, 0
		}
		operators += len(query.Operators)
	}
	document.Queries = problem.Queries[first:]
	return Write(w, &document, syntax)
}

// WritePlan writes a plan, with its format version, and with its placement,
// rejected queries and violations even if there are none.
func WritePlan(w io.Writer, plan *model.Plan, syntax Syntax) error {
	whole := *plan
	whole.Version = model.Version
	if whole.Placement == nil {
		whole.Placement = map[string]string{}
	}
	whole.Rejected = append([]string{}, plan.Rejected...)
	whole.Violations = append([]model.Violation{}, plan.Violations...)
	return Write(w, &whole, syntax)
}

// Write writes whatever encoding/json can marshal. Both syntaxes give a line
// to each record, such as a node, an operator or an entry of a placement.
func Write(w io.Writer, value any, syntax Syntax) error {
	var compact bytes.Buffer
	encoder := json.NewEncoder(&compact)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	l := layout{out: bufio.NewWriterSize(w, 1<<16), syntax: syntax}
	l.value(bytes.TrimSpace(compact.Bytes()), 0, false)
	l.text("\n")
	return l.out.Flush()
}

// layout sets compact, valid JSON out on lines. The YAML library's emitter
// would need a tree of some 40 times the output's size.
type layout struct {
	out     *bufio.Writer // keeps its first error for Flush
	syntax  Syntax
	readers []*jsontext.Decoder // idle ones, for reuse
}

func (l *layout) text(s string)  { _, _ = l.out.WriteString(s) }
func (l *layout) bytes(b []byte) { _, _ = l.out.Write(b) }

// isBlock reports whether a value's elements get a line each: those of the top
// two levels do, and any that hold a list of records.
func isBlock(raw []byte, depth int, inList bool) bool {
	return len(raw) > len("{}") && (raw[0] == '{' || raw[0] == '[') &&
		(depth == 0 || depth == 1 && !inList || bytes.Contains(raw, []byte("[{")))
}

// value writes raw, whose elements are indented depth levels in YAML. In YAML
// a block's first element goes on the current line.
func (l *layout) value(raw []byte, depth int, inList bool) {
	if raw[0] != '{' && raw[0] != '[' {
		l.scalar(raw)
		return
	}
	block := isBlock(raw, depth, inList)
	if block && l.syntax == YAML {
		l.yamlBlock(raw, depth)
		return
	}
	l.bytes(raw[:1])
	l.elements(raw, func(i int, key, element []byte) {
		if i > 0 {
			l.text(",")
		}
		if block {
			l.newline(depth + 1)
		} else if i > 0 {
			l.text(" ")
		}
		if key != nil {
			l.key(key)
			l.text(" ")
		}
		l.value(element, depth+1, key == nil)
	})
	if block {
		l.newline(depth)
	}
	l.bytes(raw[len(raw)-1:])
}

func (l *layout) yamlBlock(raw []byte, depth int) {
	l.elements(raw, func(i int, key, element []byte) {
		if i > 0 {
			l.newline(depth)
		}
		if key == nil {
			l.text("- ")
			l.value(element, depth+1, true)
			return
		}
		if len(key) > maxImplicitKey {
			l.text("? ")
			l.scalar(key)
			l.newline(depth)
		} else {
			l.scalar(key)
		}
		l.text(":")
		if isBlock(element, depth+1, false) {
			l.newline(depth + 1)
		} else {
			l.text(" ")
		}
		l.value(element, depth+1, false)
	})
}

// maxImplicitKey is the longest key, in bytes of JSON, that is sure to stay
// within the 1,024 characters that YAML allows a key without "?".
const maxImplicitKey = 250

func (l *layout) key(raw []byte) {
	if l.syntax == YAML && len(raw) > maxImplicitKey {
		l.text("? ")
	}
	l.scalar(raw)
	l.text(":")
}

// elements visits the members of an object, or with a nil key the items of an
// array.
func (l *layout) elements(raw []byte, visit func(i int, key, element []byte)) {
	reader := new(jsontext.Decoder)
	if last := len(l.readers) - 1; last >= 0 {
		reader, l.readers = l.readers[last], l.readers[:last]
	}
	reader.Reset(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true))
	next := func() []byte {
		value, _ := reader.ReadValue() // raw is valid
		end := int(reader.InputOffset())
		return raw[end-len(value) : end]
	}
	_, _ = reader.ReadToken()
	for i := 0; int(reader.InputOffset()) < len(raw)-1; i++ {
		var key []byte
		if raw[0] == '{' {
			key = next()
		}
		visit(i, key, next())
	}
	l.readers = append(l.readers, reader)
}

func (l *layout) newline(depth int) {
	l.text("\n")
	for range depth {
		l.text("  ")
	}
}

func (l *layout) scalar(raw []byte) {
	switch {
	case l.syntax == JSON:
		l.bytes(raw)
	case raw[0] != '"':
		// YAML 1.1 takes 1e-7 for text; it wants 1.0e-7.
		if i := bytes.IndexByte(raw, 'e'); i > 0 && raw[0] <= '9' && !bytes.Contains(raw, []byte(".")) {
			raw = []byte(string(raw[:i]) + ".0" + string(raw[i:]))
		}
		l.bytes(raw)
	case isPlain(raw[1 : len(raw)-1]):
		l.bytes(raw[1 : len(raw)-1])
	default:
		// Go's escapes are all YAML's too, and cover what YAML may not hold raw.
		unquoted, _ := jsontext.AppendUnquote(nil, raw)
		l.text(strconv.Quote(string(unquoted)))
	}
}

// isPlain reports whether every version of YAML reads a word as that text when
// it has no quotes.
func isPlain(word []byte) bool {
	for i, c := range word {
		letter := 'a' <= c|0x20 && c|0x20 <= 'z'
		if !letter && (i == 0 || strings.IndexByte("0123456789-_./#", c) < 0) {
			return false
		}
	}
	if len(word) <= len("false") {
		switch strings.ToLower(string(word)) {
		case "", "null", "true", "false", "yes", "no", "on", "off", "y", "n":
			return false
		}
	}
	return true
}
