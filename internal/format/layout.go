package format

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// layout sets compact, valid JSON out on lines, as JSON or as YAML, with a line for each record.
// With the YAML library's emitter, checking a plan of 100,000 replicas takes five times as long.
type layout struct {
	out    io.Writer
	syntax Syntax
	// placement, if it has entries, is written for the document's field of that name. It is most
	// of a plan: left to encoding/json, checking 200,000 replicas takes 40% more CPU time.
	placement map[string]string

	pending []byte
	err     error // the first from out
}

// flushAt is how many pending bytes are written at the end of a line.
const flushAt = 1 << 16

func (l *layout) text(s string)  { l.pending = append(l.pending, s...) }
func (l *layout) bytes(b []byte) { l.pending = append(l.pending, b...) }

func (l *layout) flush() {
	if l.err == nil {
		_, l.err = l.out.Write(l.pending)
	}
	l.pending = l.pending[:0]
}

// isBlock reports whether the elements of the value that raw starts with get a line
// each: those of the top two levels do, and any that hold a list of records.
func isBlock(raw []byte, depth int, inList bool) bool {
	return isOpening(raw[0]) && !isClosing(raw[1]) && (depth == 0 || depth == 1 && !inList || holdsRecords(raw))
}

func isOpening(c byte) bool { return c == '{' || c == '[' }
func isClosing(c byte) bool { return c == '}' || c == ']' }

// holdsRecords reports whether "[{" occurs in the object or array that raw starts with.
func holdsRecords(raw []byte) bool {
	for i, open, quoted := 0, 0, false; i == 0 || open > 0; i++ {
		switch c := raw[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case c == '[' && raw[i+1] == '{':
			return true
		case quoted:
		case isOpening(c):
			open++
		case isClosing(c):
			open--
		}
	}
	return false
}

// cutScalar splits raw after the string, number or literal that it starts with.
func cutScalar(raw []byte) (scalar, rest []byte) {
	end := 1
	if raw[0] != '"' {
		for end < len(raw) && raw[end] != ',' && !isClosing(raw[end]) {
			end++
		}
		return raw[:end], raw[end:]
	}
	for ; raw[end] != '"'; end++ {
		if raw[end] == '\\' {
			end++
		}
	}
	return raw[:end+1], raw[end+1:]
}

// value writes the value that raw starts with, and returns what follows it. Its elements
// are indented depth levels in YAML, where a block's first goes on the current line.
func (l *layout) value(raw []byte, depth int, block bool) (rest []byte) {
	if !isOpening(raw[0]) {
		scalar, rest := cutScalar(raw)
		l.scalar(scalar)
		return rest
	}
	l.open(raw[0], block)
	rest = raw[1:]
	for i := 0; !isClosing(rest[0]); i++ {
		if i > 0 {
			rest = rest[len(","):]
		}
		var key []byte
		if raw[0] == '{' {
			key, rest = cutScalar(rest)
			rest = rest[len(":"):]
		}
		if depth == 0 && len(l.placement) > 0 && string(key) == `"placement"` {
			l.element(i, key, depth, block, true)
			l.writePlacement()
			rest = rest[len("{}"):]
			continue
		}
		nested := block && isBlock(rest, depth+1, key == nil)
		l.element(i, key, depth, block, nested)
		rest = l.value(rest, depth+1, nested)
	}
	l.close(rest[0], depth, block)
	return rest[1:]
}

func (l *layout) writePlacement() {
	type entry struct{ replica, node string }
	entries := make([]entry, 0, len(l.placement))
	for replica, node := range l.placement {
		entries = append(entries, entry{replica, node})
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.replica, b.replica) })
	l.open('{', true)
	var quoted []byte
	for i, e := range entries {
		quoted, _ = jsontext.AppendQuote(quoted[:0], e.replica) // it replaces what is not UTF-8
		l.element(i, quoted, 1, true, false)
		quoted, _ = jsontext.AppendQuote(quoted[:0], e.node)
		l.scalar(quoted)
	}
	l.close('}', 1, true)
}

func (l *layout) open(bracket byte, block bool) {
	if !block || l.syntax == JSON {
		l.pending = append(l.pending, bracket)
	}
}

func (l *layout) close(bracket byte, depth int, block bool) {
	if block && l.syntax == JSON {
		l.newline(depth)
	}
	l.open(bracket, block)
}

// element writes all that comes before the value of element i: a separator, and its
// key unless that is nil. nested says that the value is a block too.
func (l *layout) element(i int, key []byte, depth int, block, nested bool) {
	switch {
	case block && l.syntax == YAML:
		l.yamlElement(i, key, depth, nested)
		return
	case block:
		if i > 0 {
			l.text(",")
		}
		l.newline(depth + 1)
	case i > 0:
		l.text(", ")
	}
	if key != nil {
		if l.syntax == YAML && len(key) > maxImplicitKey {
			l.text("? ")
		}
		l.scalar(key)
		l.text(": ")
	}
}

func (l *layout) yamlElement(i int, key []byte, depth int, nested bool) {
	if i > 0 {
		l.newline(depth)
	}
	switch {
	case key == nil:
		l.text("- ")
		return
	case len(key) > maxImplicitKey:
		l.text("? ")
		l.scalar(key)
		l.newline(depth)
	default:
		l.scalar(key)
	}
	if nested {
		l.text(":")
		l.newline(depth + 1)
	} else {
		l.text(": ")
	}
}

// maxImplicitKey is the longest key, in bytes of JSON, that is sure to stay
// within the 1,024 characters that YAML allows a key without "?".
const maxImplicitKey = 250

func (l *layout) newline(depth int) {
	l.text("\n")
	if len(l.pending) >= flushAt {
		l.flush()
	}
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
	case isSimple(raw[1 : len(raw)-1]):
		l.bytes(raw)
	default:
		// Go's escapes are all YAML's too, and cover what YAML may not hold raw.
		unquoted, _ := jsontext.AppendUnquote(nil, raw)
		l.text(strconv.Quote(string(unquoted)))
	}
}

// isSimple reports whether the inside of a JSON string is printable ASCII with no escape.
func isSimple(word []byte) bool {
	return !slices.ContainsFunc(word, func(c byte) bool { return c < ' ' || c > '~' || c == '\\' })
}

// isPlain reports whether every version of YAML reads a word as that text when
// it has no quotes.
func isPlain(word []byte) bool {
	for i, c := range word {
		letter := 'a' <= c|0x20 && c|0x20 <= 'z'
		if !letter && (i == 0 || (c < '-' || c > '9') && c != '_' && c != '#') { // from - to 9 are -./ and the digits
			return false
		}
	}
	if len(word) <= len("false") {
		var lower [len("false")]byte
		for i, c := range word {
			lower[i] = c | 0x20
		}
		switch string(lower[:len(word)]) {
		case "", "null", "true", "false", "yes", "no", "on", "off", "y", "n":
			return false
		}
	}
	return true
}
