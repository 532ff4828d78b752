package topology

import (
	"cmp"
	"slices"
	"strings"
)

// entry is a cell of a table, with the sites that it joins.
type entry struct {
	arc
	figure
	cell  string
	sheet *sheet
	row   row
	// mirrored lets the entry stand for the opposite direction, if that has none.
	mirrored bool
}

// table is a sheet read as latencies or as prices.
type table struct {
	entries []entry
	prices  bool
}

var (
	priceWords   = []string{"cost", "price", "usd", "eur"}
	latencyWords = []string{"latency", "rtt", "ping", "delay", "ms"}
	remarkWords  = []string{"note", "notes", "remark", "remarks", "comment", "comments", "description"}
	// summaries head rows and columns that hold no site.
	summaries = []string{"total", "grand total", "sum", "average", "avg", "mean", "median", "min", "max"}
)

// tables reads a square sheet, or each column of figures in a long one.
func (s *sheet) tables(prices bool, options *MatrixOptions) (tables []*table, err error) {
	columns := []int{0}
	if s.long() {
		if columns, err = s.figureColumns(options.Value, prices); err != nil {
			return nil, err
		}
	}
	for _, column := range columns {
		t, err := s.table(column, prices, options)
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, nil
}

// table reads the entries that a column heads; in a square sheet, that is the
// corner. Unless prices is set, a long table's heading says whether they are prices.
func (s *sheet) table(column int, prices bool, options *MatrixOptions) (*table, error) {
	t, heading := &table{prices: prices}, s.header.cells[column]
	var err error
	if s.long() {
		t.entries, err = s.longEntries(column, options)
		t.prices = prices || mentions(heading, priceWords...)
	} else {
		t.entries, err = s.squareEntries()
	}
	if err != nil {
		return nil, err
	}
	cells := make([]string, len(t.entries))
	for i, e := range t.entries {
		cells[i] = e.cell
	}
	n := notation{mark: cmp.Or(options.Decimal, decimalMark(cells)), semicolons: s.separator == ';'}
	roundTrip := false
	if !t.prices {
		roundTrip = options.RoundTrip || !options.OneWay && mentions(heading, "rtt", "ping", "round", "roundtrip")
		if !roundTrip && !options.OneWay {
			return nil, s.file.Errorf(s.header.line, "the table does not say what it holds: give --round-trip or --one-way for latencies, or name it with --prices")
		}
		n.unit = millisIn[options.Unit]
		for _, word := range words(heading) {
			if s.long() {
				n.unit = cmp.Or(n.unit, millisIn[word])
			}
		}
		n.unit = cmp.Or(n.unit, 1)
	}
	for i := range t.entries {
		e := &t.entries[i]
		if e.figure, err = n.parse(e.cell); err != nil {
			return nil, s.file.Errorf(e.row.line, "%s: %.40q %v", e.arc, e.cell, err)
		}
		e.mirrored = roundTrip || options.Symmetric
		if e.known && roundTrip {
			e.figure = known(e.value / 2)
		}
	}
	if !slices.ContainsFunc(t.entries, func(e entry) bool { return e.known }) {
		return nil, s.file.Errorf(s.header.line, "the table has no entries, or none that --where keeps")
	}
	return t, nil
}

// holdsRemarks reports whether a column of a square sheet is text for people: no row has
// its heading, and either it has text but no figure, or the heading calls it remarks.
func (s *sheet) holdsRemarks(column int) bool {
	heading := fold(s.header.cells[column])
	if slices.ContainsFunc(s.rows, func(r row) bool { return fold(r.cells[0]) == heading }) {
		return false
	}
	hasText := slices.ContainsFunc(s.rows, func(r row) bool { return !slices.Contains(blanks, fold(r.cell(column))) })
	hasFigure := slices.ContainsFunc(s.rows, func(r row) bool { return startsAsFigure(r.cell(column)) })
	return hasText && !hasFigure || slices.Contains(remarkWords, heading)
}

func (s *sheet) squareEntries() (entries []entry, err error) {
	ignored := make([]bool, len(s.header.cells))
	for i, heading := range s.header.cells {
		ignored[i] = slices.Contains(summaries, fold(heading)) || s.holdsRemarks(i)
	}
	for _, r := range s.rows {
		// A line of text alone is a note, unless it is a site without entries.
		if slices.Contains(summaries, fold(r.cells[0])) || len(r.cells) == 1 && !slices.ContainsFunc(s.header.cells[1:], func(c string) bool { return fold(c) == fold(r.cells[0]) }) {
			continue
		}
		for i := 1; i < len(r.cells); i++ {
			switch to := s.header.cells[i]; {
			case r.cells[i] == "" || ignored[i]:
			case r.cells[0] == "" || to == "":
				return nil, s.file.Errorf(r.line, "%.40q is in a row or a column that has no site", r.cells[i])
			default:
				entries = append(entries, entry{arc: arc{r.cells[0], to}, cell: r.cells[i], sheet: s, row: r})
			}
		}
	}
	return entries, nil
}

func (s *sheet) longEntries(column int, options *MatrixOptions) (entries []entry, err error) {
	accepted := map[int][]string{}
	for _, condition := range options.Where {
		name, value, _ := strings.Cut(condition, "=")
		if i := namedColumn(s.header.cells, []string{name}); i >= 0 {
			accepted[i] = append(accepted[i], fold(value))
		}
	}
	for _, r := range s.rows {
		wanted := len(r.cells) > 1 // a line of text alone is a note
		for i, values := range accepted {
			wanted = wanted && slices.Contains(values, fold(r.cell(i)))
		}
		switch a := (arc{r.cell(s.from), r.cell(s.to)}); {
		case !wanted || a.to == "" && slices.Contains(summaries, fold(r.cells[0])):
		case a.from == "" || a.to == "":
			return nil, s.file.Errorf(r.line, "this row lacks its %s or its %s", s.header.cells[s.from], s.header.cells[s.to])
		default:
			entries = append(entries, entry{arc: a, cell: r.cell(column), sheet: s, row: r})
		}
	}
	return entries, nil
}

// figureColumns returns the named columns. Without any, it returns the only one
// left, or else those headed as a price and as a latency; of several, the average.
func (s *sheet) figureColumns(names []string, onlyPrices bool) (columns []int, err error) {
	header := s.header.cells
	headed := func(columns []int, words ...string) []int {
		return slices.DeleteFunc(slices.Clone(columns), func(i int) bool { return !mentions(header[i], words...) })
	}
	for _, name := range names {
		if i := namedColumn(header, []string{name}); i >= 0 {
			columns = append(columns, i)
		}
	}
	var candidates []int
	var others []string
	for i, heading := range header {
		if i != s.from && i != s.to && heading != "" {
			candidates, others = append(candidates, i), append(others, heading)
		}
	}
	unclear := s.file.Errorf(s.header.line, "name the column of latencies or prices with --value; there are: %.300s", cmp.Or(strings.Join(others, ", "), "none"))
	switch {
	case len(columns) > 0:
	case len(candidates) == 1:
		columns = candidates
	default:
		for _, kind := range [][]string{priceWords, latencyWords} {
			found := headed(candidates, kind...)
			if len(found) > 1 {
				found = headed(found, "avg", "average", "mean")
				if len(found) != 1 {
					return nil, unclear
				}
			}
			columns = append(columns, found...)
		}
	}
	if onlyPrices && len(columns) > 1 {
		columns = headed(columns, priceWords...)
	}
	if len(columns) == 0 {
		return nil, unclear
	}
	return columns, nil
}
