package format

import (
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-placement/berth/internal/format/text"
)

// jsonCursor reads tokens straight from the file's bytes, and builds no tree.
type jsonCursor struct {
	file    text.File
	decoder *jsontext.Decoder
	base    int // offset in the file of the decoder's input
	start   int // offset of the current document

	counted, newlines int // file.Data[:counted] holds this many line breaks

	// recent lets a name that recurs, as keys and node names do, be stored once.
	recent [1024]string
	seed   maphash.Seed
}

func newJSONCursor(file text.File, base int) *jsonCursor {
	// The decoder finds duplicate keys itself, more cheaply.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(file.Data[base:]), jsontext.AllowDuplicateNames(true))
	return &jsonCursor{file: file, decoder: decoder, base: base, seed: maphash.MakeSeed()}
}

func jsonDocuments(file text.File) iter.Seq2[cursor, error] {
	file.Data = bytes.TrimRight(file.Data, " \t\r\n") // so that a cut inside a string reads as one
	return func(yield func(cursor, error) bool) {
		c := newJSONCursor(file, 0)
		for c.start < len(file.Data) && yield(c, nil) {
			c.start = len(file.Data) - len(bytes.TrimLeft(file.Data[c.offset():], " \t\r\n"))
		}
	}
}

func (c *jsonCursor) restart() cursor { return newJSONCursor(c.file, c.start) }

// offset is the end of the last token read.
func (c *jsonCursor) offset() int { return c.base + int(c.decoder.InputOffset()) }

func (c *jsonCursor) shape() shape {
	switch c.decoder.PeekKind() {
	case '{':
		return mapShape
	case '[':
		return listShape
	case 'n':
		return nullShape
	}
	return scalarShape
}

func (c *jsonCursor) line() int {
	data, next := c.file.Data, c.offset()
	for next < len(data) && (data[next] <= ' ' || data[next] == ',' || data[next] == ':') {
		next++
	}
	c.newlines += bytes.Count(data[c.counted:next], []byte{'\n'})
	c.counted = next
	return c.newlines + 1
}

func (c *jsonCursor) scalar() (string, error) {
	raw, err := c.decoder.ReadValue()
	if err != nil {
		return "", c.fault(err)
	}
	if raw[0] == '"' {
		if bytes.IndexByte(raw, '\\') >= 0 {
			unquoted, err := jsontext.AppendUnquote(nil, raw)
			return string(unquoted), c.fault(err)
		}
		raw = raw[1 : len(raw)-1]
	}
	slot := &c.recent[maphash.Bytes(c.seed, raw)%uint64(len(c.recent))]
	if *slot != string(raw) {
		*slot = string(raw)
	}
	return *slot, nil
}

func (c *jsonCursor) items(visit func() error) error { return c.elements(']', visit) }

func (c *jsonCursor) members(visit func(key string, line int) error) error {
	return c.elements('}', func() error {
		line := c.line()
		key, err := c.scalar()
		if err != nil {
			return err
		}
		return visit(key, line)
	})
}

func (c *jsonCursor) elements(closing jsontext.Kind, visit func() error) error {
	if _, err := c.decoder.ReadToken(); err != nil {
		return c.fault(err)
	}
	for c.decoder.PeekKind() != closing {
		if err := visit(); err != nil {
			return err
		}
	}
	_, err := c.decoder.ReadToken()
	return c.fault(err)
}

func (c *jsonCursor) skip() error { return c.fault(c.decoder.SkipValue()) }

// fault gives a syntax error its line.
func (c *jsonCursor) fault(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return c.file.Errorf(c.file.LineAt(len(c.file.Data)), "invalid JSON: unexpected end of file; is it truncated?")
	}
	offset := c.offset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = c.base+int(syntax.ByteOffset), syntax.Err
	}
	return c.file.Errorf(c.file.LineAt(offset), "invalid JSON: %v, near %q", err, excerpt(c.file.Data, offset))
}
