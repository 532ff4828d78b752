package text

import (
	"math"
	"strconv"
)

// Tokens reads a file as words between white space. The first fault sticks:
// after it every read returns nothing, so a caller may check Err once after a
// bounded run of reads. A copy of a Tokens reads ahead without moving the
// original.
type Tokens struct {
	file     File
	offset   int
	line     int // of the byte at offset
	lastLine int // of the last token read
	err      error
}

// Tokens starts reading the file.
func (f File) Tokens() *Tokens { return &Tokens{file: f, line: 1, lastLine: 1} }

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

// skipSpace moves to the next token, or to the end of the line if inLine. A
// line ends with LF, CRLF or CR.
func (t *Tokens) skipSpace(inLine bool) {
	for data := t.file.Data; t.offset < len(data) && isSpace(data[t.offset]); t.offset++ {
		if t.atLineEnd() {
			if inLine {
				return
			}
			t.line++
		}
	}
}

func (t *Tokens) atLineEnd() bool {
	rest := t.file.Data[t.offset:]
	return len(rest) == 0 || rest[0] == '\n' || rest[0] == '\r' && (len(rest) == 1 || rest[1] != '\n')
}

// Next returns the next token, or nil at the end of the file.
func (t *Tokens) Next() []byte {
	t.skipSpace(false)
	data, start := t.file.Data, t.offset
	if t.err != nil || start == len(data) {
		return nil
	}
	for t.offset < len(data) && !isSpace(data[t.offset]) {
		t.offset++
	}
	t.lastLine = t.line
	return data[start:t.offset]
}

// Line returns the line of the last token read.
func (t *Tokens) Line() int { return t.lastLine }

// Remaining counts the tokens not yet read, in time proportional to them.
func (t *Tokens) Remaining() int {
	ahead, count := *t, 0
	for ahead.Next() != nil {
		count++
	}
	return count
}

// RemainingOnLine counts the tokens before the end of the current line.
func (t *Tokens) RemainingOnLine() int {
	ahead, count := *t, 0
	for ; ahead.PeekOnLine() != 0; count++ {
		ahead.Next()
	}
	return count
}

// PeekOnLine returns the first byte of the next token if that is on the
// current line, and otherwise 0.
func (t *Tokens) PeekOnLine() byte {
	t.skipSpace(true)
	if t.err != nil || t.atLineEnd() {
		return 0
	}
	return max(t.file.Data[t.offset], 1)
}

// NextLine skips the rest of the current line, and reports whether a line
// break ended it.
func (t *Tokens) NextLine() bool {
	for !t.atLineEnd() {
		t.offset++
	}
	if t.err != nil || t.offset == len(t.file.Data) {
		return false
	}
	t.offset++
	t.line++
	return true
}

// Word reads a token that must be there. what names it in a fault, as in "the
// number of nodes".
func (t *Tokens) Word(what string) []byte {
	token := t.Next()
	if token == nil {
		t.Failf("the file ends before %s", what)
	}
	return token
}

// Int reads a whole number from low to high. After a fault it returns low.
func (t *Tokens) Int(what string, low, high int) int {
	token := t.Word(what)
	if token == nil {
		return low
	}
	value, err := strconv.Atoi(string(token))
	if err != nil || value < low || value > high {
		t.Failf("%s must be a whole number from %d to %d, not %.40q", what, low, high, token)
		return low
	}
	return value
}

// Float reads a finite number. After a fault it returns 0.
func (t *Tokens) Float(what string) float64 {
	token := t.Word(what)
	if token == nil {
		return 0
	}
	value, err := strconv.ParseFloat(string(token), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		t.Failf("%s must be a finite number, not %.40q", what, token)
		return 0
	}
	return value
}

// Failf records a fault at the last token read, unless there is one already.
func (t *Tokens) Failf(format string, args ...any) {
	if t.err == nil {
		t.err = t.file.Errorf(t.lastLine, format, args...)
	}
}

// Err returns the first fault, if any.
func (t *Tokens) Err() error { return t.err }

// End returns the first fault; a token left unread is one.
func (t *Tokens) End() error {
	if token := t.Next(); token != nil {
		t.Failf("unexpected %.40q after the end of the data that the header announces", token)
	}
	return t.err
}
