package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/model"
)

const docPath = "docs/benchmarks.md"

// section is a set's part of the document, in Markdown.
type section struct{ strings.Builder }

// textf adds a paragraph.
func (s *section) textf(format string, args ...any) { fmt.Fprintf(s, format+"\n\n", args...) }

// table adds a table. Its header is the columns' titles joined by " | ".
func (s *section) table(header string, rows [][]string) {
	fmt.Fprintf(s, "| %s |\n|%s\n", header, strings.Repeat("---|", strings.Count(header, " | ")+1))
	for _, row := range rows {
		fmt.Fprintf(s, "| %s |\n", strings.Join(row, " | "))
	}
	s.WriteByte('\n')
}

// rewriteSection replaces what stands between a set's marks in a document. A
// set that has none yet goes at the end.
func rewriteSection(path, name, content string) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	begin, end := "<!-- begin "+name+" -->\n", "<!-- end "+name+" -->\n"
	before, rest, found := strings.Cut(string(old), begin)
	_, after, closed := strings.Cut(rest, end)
	if found && !closed {
		return fmt.Errorf("%s: the section %s has no end mark", path, name)
	}
	if !found {
		before += "\n"
	}
	return format.WriteFile(path, func(w io.Writer) error {
		_, err := io.WriteString(w, before+begin+content+end+after)
		return err
	})
}

// amount shows a number to the nearest whole one, in groups of three digits.
func amount(x float64) string {
	digits := strconv.FormatFloat(math.Abs(x), 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	if x <= -0.5 {
		return "-" + digits
	}
	return digits
}

// costOf shows a plan's cost, or the status of one that is not usable.
func costOf(plan *model.Plan) string {
	if !plan.Status.Usable() {
		return string(plan.Status)
	}
	return amount(plan.Cost)
}

// timedCost shows a cost, which is +Inf without a plan, and the wall time that it took.
func timedCost(cost float64, wall time.Duration) string {
	if math.IsInf(cost, 1) {
		return "no plan (" + seconds(wall) + ")"
	}
	return amount(cost) + " (" + seconds(wall) + ")"
}

// listed joins names for a sentence.
func listed(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }

func percent(share float64) string     { return fmt.Sprintf("%.2f%%", 100*share) }
func finePercent(share float64) string { return fmt.Sprintf("%.3f%%", 100*share) }
func seconds(d time.Duration) string   { return fmt.Sprintf("%.2f s", d.Seconds()) }
func milliseconds(d time.Duration) string {
	if d < 100*time.Millisecond {
		return fmt.Sprintf("%.1f ms", 1000*d.Seconds())
	}
	return amount(1000*d.Seconds()) + " ms"
}

func mebibytes(bytes int64) string { return amount(float64(bytes)/(1<<20)) + " MiB" }
