package topology

import (
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/format/text"
)

// Rate is a row of a table of traffic.
type Rate struct {
	From, To string
	GB       float64
	Line     int
}

// ReadRates reads a table with the columns from, to and rate, the last in GB.
func ReadRates(file text.File) ([]Rate, error) {
	noHeader := file.Errorf(0, "found no header with the columns from, to and rate, parted by commas, semicolons, tabs or bars")
	s, err := readSheet(file, &MatrixOptions{})
	switch {
	case s != nil && !s.long() || s == nil && strings.Contains(err.Error(), "found no header"):
		return nil, noHeader
	case err != nil:
		return nil, err
	}
	column := slices.IndexFunc(s.header.cells, func(heading string) bool { return mentions(heading, "rate", "gb") })
	if column < 0 {
		return nil, noHeader
	}
	if heading := s.header.cells[column]; mentions(heading, "bytes", "kb", "mb", "tb", "kib", "mib", "gib", "tib", "mbps", "gbps", "s", "sec", "second", "hour", "day") {
		return nil, file.Errorf(s.header.line, "the column %q must be in GB a month", heading)
	}
	entries, err := s.longEntries(column, &MatrixOptions{})
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, file.Errorf(s.header.line, "the table has no rows")
	}
	cells := make([]string, len(entries))
	for i, e := range entries {
		cells[i] = strings.TrimSpace(strings.TrimSuffix(fold(e.cell), "gb"))
	}
	n := notation{mark: decimalMark(cells), semicolons: s.separator == ';', unit: 1}
	rates := make([]Rate, len(entries))
	for i, e := range entries {
		rate, err := n.parse(cells[i])
		if err != nil || !rate.known || !strings.ContainsAny(cells[i][len(cells[i])-1:], "0123456789") {
			return nil, file.Errorf(e.row.line, "the rate %.40q is not a plain number of GB a month, such as 1250.5", e.cell)
		}
		rates[i] = Rate{e.from, e.to, rate.value, e.row.line}
	}
	return rates, nil
}
