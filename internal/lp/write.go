package lp

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Both formats name column j "x<j>" and row i "r<i>". The offset is the cost of
// a last column fixed at 1, since readers disagree on constants in an objective.

// ColumnName returns the name that the writers give to a column.
func ColumnName(column int) string { return "x" + strconv.Itoa(column) }

// columnsWithOffset returns the columns to write.
func (p *Problem) columnsWithOffset() []Column {
	return append(slices.Clip(p.Columns), Column{Note: "the constant 1", Cost: p.Offset, Lower: 1, Upper: 1})
}

// number gives the fewest digits that read back as the same value.
func number(x float64) string { return strconv.FormatFloat(x+0, 'g', -1, 64) }

// writeNotes writes the columns' notes as comments of printable ASCII, on lines
// short enough for every reader.
func writeNotes(w *bufio.Writer, mark string, columns []Column) {
	const width = 200
	for j, c := range columns {
		var text strings.Builder
		for _, r := range c.Note {
			if ' ' <= r && r <= '~' {
				text.WriteRune(r)
			} else {
				text.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
			}
		}
		for line := range slices.Chunk([]byte(text.String()), width) {
			fmt.Fprintf(w, "%s %s: %s\n", mark, ColumnName(j), line)
		}
	}
}

// failed reports whether an earlier write has failed, so that a long file need
// not be formatted to its end.
func failed(w *bufio.Writer) bool {
	_, err := w.Write(nil)
	return err != nil
}

// WriteLP writes p in the CPLEX LP format. A row with two sides becomes two.
func (p *Problem) WriteLP(out io.Writer) error {
	w, columns := bufio.NewWriter(out), p.columnsWithOffset()
	writeNotes(w, `\`, columns)
	fmt.Fprint(w, "Minimize\n cost:")
	// Naming every column here makes readers number them in our order.
	objective := make([]Term, len(columns))
	for j, c := range columns {
		objective[j] = Term{j, c.Cost}
	}
	writeTerms(w, objective)
	fmt.Fprint(w, "\nSubject To\n")
	for i, r := range p.Rows {
		if failed(w) {
			return w.Flush()
		}
		side := func(suffix, sense string, bound float64) {
			if math.IsInf(bound, 0) {
				return
			}
			fmt.Fprintf(w, " r%d%s:", i, suffix)
			if len(r.Terms) == 0 {
				r.Terms = []Term{{len(p.Columns), 0}}
			}
			writeTerms(w, r.Terms)
			fmt.Fprintf(w, " %s %s\n", sense, number(bound))
		}
		switch {
		case r.Lower == r.Upper:
			side("", "=", r.Lower)
		case math.IsInf(r.Lower, -1):
			side("", "<=", r.Upper)
		default:
			side("", ">=", r.Lower)
			side("u", "<=", r.Upper)
		}
	}
	fmt.Fprint(w, "Bounds\n")
	for j, c := range columns {
		switch {
		case c.Lower == c.Upper:
			fmt.Fprintf(w, " x%d = %s\n", j, number(c.Lower))
		case math.IsInf(c.Lower, -1) && math.IsInf(c.Upper, 1):
			fmt.Fprintf(w, " x%d free\n", j)
		default:
			fmt.Fprintf(w, " %s <= x%d <= %s\n", strings.ToLower(number(c.Lower)), j, strings.ToLower(number(c.Upper)))
		}
	}
	heading := "General\n"
	for j, c := range columns {
		if c.Integer {
			fmt.Fprintf(w, "%s x%d\n", heading, j)
			heading = ""
		}
	}
	fmt.Fprint(w, "End\n")
	return w.Flush()
}

func writeTerms(w *bufio.Writer, terms []Term) {
	const perLine = 6
	for k, t := range terms {
		if k > 0 && k%perLine == 0 {
			fmt.Fprint(w, "\n ")
		}
		sign := '+'
		if t.Value < 0 {
			sign = '-'
		}
		fmt.Fprintf(w, " %c %s x%d", sign, number(math.Abs(t.Value)), t.Column)
	}
}

// WriteMPS writes p in the free MPS format.
func (p *Problem) WriteMPS(out io.Writer) error {
	w, columns := bufio.NewWriter(out), p.columnsWithOffset()
	writeNotes(w, "*", columns)
	fmt.Fprint(w, "NAME berth\nROWS\n N cost\n")
	entries := make([]vector, len(columns))
	var sides, ranges strings.Builder
	for i, r := range p.Rows {
		if failed(w) {
			return w.Flush()
		}
		kind, side := 'G', r.Lower
		switch {
		case math.IsInf(r.Lower, -1) && math.IsInf(r.Upper, 1):
			continue
		case r.Lower == r.Upper:
			kind = 'E'
		case math.IsInf(r.Lower, -1):
			kind, side = 'L', r.Upper
		case !math.IsInf(r.Upper, 1):
			fmt.Fprintf(&ranges, "    range r%d %s\n", i, number(r.Upper-r.Lower))
		}
		fmt.Fprintf(w, " %c r%d\n", kind, i)
		if side != 0 {
			fmt.Fprintf(&sides, "    side r%d %s\n", i, number(side))
		}
		for _, t := range r.Terms {
			entries[t.Column].push(int32(i), t.Value)
		}
	}
	fmt.Fprint(w, "COLUMNS\n")
	integer := false // and so it ends, as the last column is the offset
	for j, c := range columns {
		if failed(w) {
			return w.Flush()
		}
		if c.Integer != integer {
			marker := "INTEND"
			integer = c.Integer
			if integer {
				marker = "INTORG"
			}
			fmt.Fprintf(w, "    m%d 'MARKER' '%s'\n", j, marker)
		}
		fmt.Fprintf(w, "    x%d cost %s\n", j, number(c.Cost))
		for k, i := range entries[j].index {
			fmt.Fprintf(w, "    x%d r%d %s\n", j, i, number(entries[j].value[k]))
		}
	}
	fmt.Fprintf(w, "RHS\n%sRANGES\n%sBOUNDS\n", &sides, &ranges)
	for j, c := range columns {
		writeBounds(w, j, c)
		if failed(w) {
			break
		}
	}
	fmt.Fprint(w, "ENDATA\n")
	return w.Flush()
}

// writeBounds states both bounds, since readers differ in their defaults for
// integer columns and for negative upper bounds.
func writeBounds(w *bufio.Writer, j int, c Column) {
	if c.Lower == c.Upper {
		fmt.Fprintf(w, " FX bound x%d %s\n", j, number(c.Lower))
		return
	}
	if math.IsInf(c.Lower, -1) {
		fmt.Fprintf(w, " MI bound x%d\n", j)
	} else {
		fmt.Fprintf(w, " LO bound x%d %s\n", j, number(c.Lower))
	}
	if math.IsInf(c.Upper, 1) {
		fmt.Fprintf(w, " PL bound x%d\n", j)
	} else {
		fmt.Fprintf(w, " UP bound x%d %s\n", j, number(c.Upper))
	}
}
