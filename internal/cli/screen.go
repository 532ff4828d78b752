package cli

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// screen lays out text for a person. Everything on it is escaped first,
// so users' names may be passed as they are.
type screen struct {
	out     *bufio.Writer // keeps its first error for Flush
	started bool
}

// draw has show fill a screen on w.
func draw(w io.Writer, show func(*screen)) error {
	s := &screen{out: bufio.NewWriter(w)}
	show(s)
	return s.out.Flush()
}

// linef adds a line of text.
func (s *screen) linef(format string, args ...any) {
	fmt.Fprintln(s.out, harmless(fmt.Sprintf(format, args...)))
	s.started = true
}

// gap sets what follows apart from what came before.
func (s *screen) gap() {
	if s.started {
		fmt.Fprintln(s.out)
	}
}

// table adds aligned rows under a header, or nothing if there are no rows.
func (s *screen) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	s.gap()
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = harmless(cell)
		}
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	_ = aligned.Flush() // a Builder cannot fail
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(s.out, strings.TrimRight(line, " \n"))
	}
	s.started = true
}

// harmless spells out the characters that could steer a terminal, break a line
// or reorder the text around them.
func harmless(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// harmlessLines is harmless for a message of several lines.
func harmlessLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = harmless(line)
	}
	return strings.Join(lines, "\n")
}

// number shows an amount to six significant digits, or all of its whole part.
func number(x float64) string {
	if magnitude := math.Abs(x); magnitude >= 1e5 && magnitude < 1e18 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x+0, 'g', 6, 64) // adding 0 drops the sign of -0
}

// countOf shows a number with the singular or the plural of a noun.
func countOf(n int, singular, plural string) string {
	if n == 1 {
		return "1 " + singular
	}
	return strconv.Itoa(n) + " " + plural
}

// percent shows a share, such as a gap.
func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }
