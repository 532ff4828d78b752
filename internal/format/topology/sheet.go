package topology

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/berth-placement/berth/internal/format/text"
)

// maxTitleRows is how many rows may stand above a header.
const maxTitleRows = 20

// row is a record that is not blank, with its cells trimmed.
type row struct {
	line  int
	cells []string
}

// cell is empty past the row's end.
func (r row) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

// sheet is a table whose header has been found.
type sheet struct {
	file      text.File
	separator rune
	header    row
	rows      []row
	// from and to are the columns of a long table's sites; -1 in a square one.
	from, to int
}

func (s *sheet) long() bool { return s.from >= 0 }

// readSheet takes the separator under which the file has a header.
func readSheet(file text.File, options *MatrixOptions) (*sheet, error) {
	file.Data = bytes.ReplaceAll(bytes.ReplaceAll(file.Data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	if !utf8.Valid(file.Data) || bytes.IndexByte(file.Data, 0) >= 0 {
		return nil, file.Errorf(0, "the file is not UTF-8 text; save the table as CSV in UTF-8")
	}
	for _, separator := range ",;\t|" {
		if !bytes.ContainsRune(file.Data, separator) {
			continue
		}
		rows, fault := readRows(file, separator)
		s := &sheet{file: file, separator: separator}
		if !s.findHeader(rows, options) {
			continue
		}
		if fault != nil {
			return nil, fault
		}
		return s, s.checkWidths()
	}
	return nil, file.Errorf(0, "found no header: a square table has the same sites in its first row and first column, "+
		"and a long one has columns such as src and dst, or those that --from and --to name; cells are parted by commas, semicolons, tabs or bars")
}

// readRows returns the rows up to any fault, without empty columns at the left.
func readRows(file text.File, separator rune) (rows []row, fault error) {
	reader := csv.NewReader(bytes.NewReader(file.Data))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	margin := len(file.Data)
	for {
		cells, err := reader.Read()
		if parse, ok := errors.AsType[*csv.ParseError](err); ok {
			fault = file.Errorf(parse.StartLine, "%v", parse.Err)
		}
		if errors.Is(err, io.EOF) || fault != nil {
			break
		}
		for i, cell := range cells {
			if separator == '|' {
				cell = strings.Trim(strings.TrimSpace(cell), "*`") // Markdown's bold and code
			}
			cells[i] = norm.NFC.String(strings.Join(strings.Fields(cell), " "))
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) == 0 || strings.HasPrefix(cells[0], "# ") || separator == '|' && isMarkdownRule(cells) {
			continue
		}
		line, _ := reader.FieldPos(0)
		rows = append(rows, row{line, cells})
		if len(cells) > 1 { // a title need not keep to the margin
			margin = min(margin, slices.IndexFunc(cells, func(c string) bool { return c != "" }))
		}
	}
	for i := range rows {
		rows[i].cells = rows[i].cells[min(margin, len(rows[i].cells)-1):]
	}
	return rows, fault
}

// isMarkdownRule reports whether a row is the line of dashes under a Markdown table's header.
func isMarkdownRule(cells []string) bool {
	line := strings.Join(cells, "")
	return strings.Contains(line, "-") && strings.Trim(line, "-:+") == ""
}

func (s *sheet) findHeader(rows []row, options *MatrixOptions) bool {
	lastRowOf := map[string]int{}
	for i, r := range rows {
		lastRowOf[fold(r.cells[0])] = i
	}
	for i, r := range rows[:min(len(rows), maxTitleRows+1)] {
		s.header, s.rows = r, rows[i+1:]
		s.from = siteColumn(r.cells, options.From, "src", "source", "from", "origin")
		s.to = siteColumn(r.cells, options.To, "dst", "dest", "destination", "to", "target")
		if s.from >= 0 && s.to >= 0 && s.from != s.to {
			return true
		}
		s.from, s.to = -1, -1
		shared := 0
		for _, name := range r.cells[1:] {
			if name != "" && lastRowOf[fold(name)] > i {
				shared++
			}
		}
		if shared == 0 || 2*shared < min(len(r.cells)-1, len(s.rows)) {
			continue
		}
		if r.cells[0] == "" || lastRowOf[fold(r.cells[0])] <= i {
			return !s.namesInCells(lastRowOf) && !unlabelled(rows, i)
		}
		// A site in the corner: either the corner was left out, or this row is no header.
		s.header.cells = append([]string{""}, r.cells...)
		return slices.ContainsFunc(s.rows, func(below row) bool { return len(below.cells) > len(r.cells) })
	}
	return false
}

// namesInCells reports whether the first row's first figure is a site's name, as
// in a long table without a header.
func (s *sheet) namesInCells(sites map[string]int) bool {
	cell := s.rows[0].cell(1)
	_, isSite := sites[fold(cell)]
	return isSite && strings.ContainsFunc(cell, unicode.IsLetter)
}

// unlabelled reports whether row i is the first row of figures in a square table
// that names no site down its side. If that is symmetric, the row reads like a
// header of numbered sites; but its corner is a figure, or the true header is above.
func unlabelled(rows []row, i int) bool {
	cells := rows[i].cells
	if slices.ContainsFunc(cells[1:], func(cell string) bool { return cell != "" && !cellParts().MatchString(cell) }) {
		return false
	}
	return cellParts().MatchString(cells[0]) || i > 0 && len(rows[i-1].cells) == len(cells) && len(rows)-i == len(cells)
}

// checkWidths drops repeats of the header, and refuses a row that is longer than
// it. What a shorter row lacks counts as missing.
func (s *sheet) checkWidths() error {
	s.rows = slices.DeleteFunc(s.rows, func(r row) bool { return slices.Equal(r.cells, s.header.cells) })
	for _, r := range s.rows {
		if len(r.cells) > len(s.header.cells) {
			return s.file.Errorf(r.line, "this row has %d cells, but the header has %d", len(r.cells), len(s.header.cells))
		}
	}
	return nil
}

// fold returns the form in which names are compared.
func fold(name string) string { return strings.ToLower(name) }

// words splits a heading such as "avg_rtt", "AvgRtt" or "Latency (ms)".
func words(heading string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range heading {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(r)
		previous = r
	}
	return strings.FieldsFunc(fold(spaced.String()), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func mentions(heading string, wanted ...string) bool {
	return slices.ContainsFunc(words(heading), func(word string) bool { return slices.Contains(wanted, word) })
}

// namedColumn returns the column with the first of names that the header has, or -1.
func namedColumn(header, names []string) int {
	for _, name := range names {
		if i := slices.IndexFunc(header, func(heading string) bool { return heading != "" && slices.Equal(words(heading), words(name)) }); i >= 0 {
			return i
		}
	}
	return -1
}

// siteColumn returns a named column, or else one headed by a prefix, alone or
// before a word for a place.
func siteColumn(header, names []string, prefixes ...string) int {
	names = slices.Clone(names)
	for _, place := range []string{"", "site", "region", "zone", "city", "location", "name"} {
		for _, prefix := range prefixes {
			names = append(names, prefix+" "+place)
		}
	}
	return namedColumn(header, names)
}
